package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These are what Kafka Streams does that other consumers seldom do.

func TestALogThatIsPurgedBehindItsCommitsHasLostNothing(t *testing.T) {
	for _, c := range []struct {
		topic string
		every time.Duration
	}{{"g-by-key-repartition", 100 * time.Millisecond}, {"queue", 100 * time.Millisecond}, {"queue", 30 * second}} {
		atEveryPhase(t, func(r *run) {
			r.addTopic(c.topic, 5)
			l := r.logs[0]
			l.poisson = true
			r.join(5000, c.every, 0)
			r.repeat(7*second, func() { l.start = l.committed.Value })
			r.repeat(70*second, func() { l.append(2000, r.now) })
			for range 12 {
				r.pass(19 * second)
				if answer := r.explain(); slices.Contains(causes(answer), lagv1.Cause_CAUSE_RECORDS_EXPIRED) {
					r.Fatalf("%v: %s", c, answer.Summary)
				}
			}
		})
	}
}

func TestALossThatWasSeenIsStillToldOnceTheGroupHasJumpedIt(t *testing.T) {
	once(t, func(r *run) {
		r.topic(10)
		r.backlog(1000, minute)
		r.logs[0].start = 600
		r.explain()
		r.change(func() { r.join(1000, second, 0) })
		r.pass(20 * second)
		r.expectText(r.explain().Summary, "Retention deleted 600 offsets")
	})
}

// A record of one topic may take fifty times as long as one of another, so equal totals are no equal loads.
func TestMoreOfOneTopicIsALargerShareThoughTheTotalsAreEqual(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(3, 100)...)
		r.addTopic("refunds", each(3, 100)...)
		r.join(320, second, 0, 2, 4).fetch = 20
		r.join(170, second, 1, 3, 5).fetch = 20
		r.pass(3 * minute)
		answer := r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT)
		r.expectText(answer.Summary, "larger share of refunds: 200/s on 2 partitions", "typical member gets 100/s")
		if r.expectHelp(answer, true); answer.Findings[0].Confidence != lagv1.Confidence_CONFIDENCE_LIKELY {
			r.Error("it may as well be a slow member")
		}
	})
}

func TestAStreamsApplicationIsNotToldToChangeItsAssignor(t *testing.T) {
	once(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS
		r.topic(each(9, 100)...)
		r.join(430, second, 0, 1, 2, 3, 4).fetch = 20
		r.join(430, second, 5, 6, 7, 8).fetch = 20
		r.pass(2 * minute)
		r.expectText(r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT).Findings[0].Advice, "deals out tasks by their number")
	})
}

func TestATopicThatOnlyASlowMemberReadsIsNoLargerShare(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(6, 100)...)
		r.addTopic("refunds", 20)
		r.logs[0].rate = 30
		r.join(25, second, 0, 6).fetch = 5
		r.join(1000, second, 1, 2, 3)
		r.join(1000, second, 4, 5)
		r.pass(3 * minute)
		if answer := r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_SLOW_MEMBER); answer.Findings[0].Confidence != likely || answer.MoreConsumersHelp != nil {
			r.Errorf("that topic's records may as well be dearer: %v", answer)
		}
	})
}

// Each commit flushes a cache into the next stage's topic, and purges what that stage has committed.
func TestAStageThatIsOneFlushBehindKeepsUp(t *testing.T) {
	for ask := 3 * second; ask < 30*second; ask += 4 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(7, 7)
			r.addTopic("g-store-repartition", 0, 0)
			r.join(0, time.Hour, 0, 1, 2, 3).client = "g-StreamThread-1-consumer"
			flushes := int64(0)
			r.repeat(30*second, func() {
				flushes++
				for _, l := range r.logs {
					l.seek(l.end, r.now)
				}
				for _, next := range r.logs[2:] {
					next.start = next.committed.Value
					for age := 30; age > 0; age-- {
						next.backdate = time.Duration(age) * second
						next.append(5, r.now)
					}
					next.append(flushes, r.now)
				}
			})
			r.pass(3*minute + ask)
			if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.Outcome != caughtUp {
				r.Errorf("%v after a commit: %s", ask, answer.Summary)
			}
		})
	}
}

// chain gives each stage a thread and a partition, and has each write what it reads to the next.
func (r *run) chain(traffic float64, backlog int64, speeds ...float64) {
	r.topic(traffic)
	r.backlog(backlog, minute)
	r.subtopologies = map[string]string{"orders": "0"}
	for i := 1; i < len(speeds); i++ {
		topic := fmt.Sprintf("g-stage%d-repartition", i)
		r.addTopic(topic, 0)
		r.subtopologies[topic] = fmt.Sprint(i)
	}
	for i, speed := range speeds {
		r.join(speed, 5*second, i).client = "g-StreamThread-1-consumer"
	}
	for i, next := range r.logs[1:] {
		r.pipe(r.logs[i], next, 1)
	}
}

// pipe writes so many records for each that is read.
func (r *run) pipe(from, to *log, yield float64) {
	r.every(100*time.Millisecond, func() { to.append(int64(yield*from.position)-to.end, r.now) })
}

func TestAStageThatIsFedByADrainingBacklogWillCatchUp(t *testing.T) {
	for _, commitLog := range []bool{true, false} {
		atEveryPhase(t, func(r *run) {
			r.commitLog = commitLog
			r.chain(10, 8000, 50, 30)
			r.pass(minute)
			r.forbidAlarm(r.explain())
			if answer := r.expectTrueEstimate(0.1); len(answer.Projection) > 0 {
				r.Error("the projection would count the first backlog twice")
			}
		})
	}
}

func TestAStageIsNotAccusedAsTheBacklogThatFedItEnds(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.chain(10, 4000, 50, 30)
		r.pass(80 * second)
		for range 20 {
			r.forbidAlarm(r.explain())
			r.pass(3 * second)
		}
	})
}

func TestALongerChainThatDrainsGetsATimeWithNoUpperEnd(t *testing.T) {
	for _, ask := range []time.Duration{40 * second, 3 * minute} {
		atEveryPhase(t, func(r *run) {
			r.chain(2, 8000, 60, 30, 20)
			r.pass(ask)
			if answer := r.expectOutcome(catchingUp); answer.EtaHighSeconds != nil {
				r.Errorf("after %v: %s", ask, answer.Summary)
			}
		})
	}
}

func TestAStageIsUnjudgedWhileABacklogDrainsThatMayOrMayNotFeedIt(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.chain(40, 0, 1000, 20)
		r.addTopic("audit", 5)
		r.logs[2].append(60_000, r.now)
		r.join(200, 5*second, 2)
		r.pass(2 * minute)
		r.expectText(r.expectOutcome(unknown).Summary, "may end with the application's other backlog")
		r.watch(5 * minute)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
}

// The thread of the first stage keeps up, and is no peer of the second's.
func TestAStageThatIsTooSlowForTheLastingTrafficIsShortOfCapacity(t *testing.T) {
	for _, backlog := range []int64{0, 8000} {
		atEveryPhase(t, func(r *run) {
			r.chain(40, backlog, 60, 30)
			r.pass(2 * minute)
			r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
		})
	}
}

// A busy thread passes records on in bursts, with the timestamps that they came with.
func TestARepartitionTopicBetweenTwoBurstsStillCountsInTheSize(t *testing.T) {
	withLog(t, func(r *run) {
		r.logs[0].rate = 10
		r.addTopic("g-by-key-repartition", 0)
		r.subtopologies = map[string]string{"orders": "0", "g-by-key-repartition": "1"}
		own := r.logs[1]
		own.backdate = time.Hour
		r.join(14, second, 0, 1).fetch = 5
		r.repeat(20*second, func() { own.append(int64(r.logs[0].position)-own.end, r.now) })
		r.pass(4*minute + 5*second)
		if answer := r.size(&sizeRequest{Target: durationpb.New(hour)}); answer.GetConsumers() != 2 {
			r.Error(answer.GetSummary())
		}
	})
}

func TestAnOldBacklogOnARepartitionTopicIsNoTraffic(t *testing.T) {
	withLog(t, func(r *run) {
		r.addTopic("g-by-key-repartition", 20)
		r.subtopologies = map[string]string{"orders": "0", "g-by-key-repartition": "1"}
		r.join(500, 5*second, 0, 1)
		r.skip(10*minute, func() { r.logs[1].append(200_000, r.now) })
		r.skip(4 * minute)
		if answer := r.size(&sizeRequest{Target: durationpb.New(hour)}); answer.GetConsumers() != 1 {
			r.Error(answer.GetSummary())
		}
	})
}
