package service_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// inTransactions has a producer commit some records in each period. Its consumer commits its last record's offset plus one,
// as librdkafka and kafkajs do, which is the marker's.
func (r *run) inTransactions(period time.Duration, records int64) {
	r.crew(2, 1, 0, 300, 5*second)
	var send func()
	send = func() {
		for _, l := range r.logs {
			l.append(records+r.random.Int64N(records)+1, r.now)
			l.markers, l.marked = 1, append(l.marked, l.end-1)
		}
		r.after(period+time.Duration(r.random.Int64N(int64(4*second))), send)
	}
	r.change(send)
}

func TestSilencesBetweenTransactionsAreNoHabitOfWaiting(t *testing.T) {
	once(t, func(r *run) {
		r.inTransactions(10*minute, 10)
		r.watch(39*minute, func() { r.hang(0, 1) })
		r.watch(4 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestCommitsThatRestOnMarkersAreNotOneShort(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.inTransactions(4*second, 80)
		r.watch(2 * minute)
		for range 80 {
			r.skip(21 * second)
			if answer := r.glance(); slices.Contains(causes(answer), lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE) {
				r.Fatal(answer.Summary)
			}
		}
	})
}

func TestMarkersThatCannotBeReadRaiseNoAlarm(t *testing.T) {
	once(t, func(r *run) {
		r.describeOnly = true
		r.inTransactions(5*minute, 10)
		r.watch(17 * minute)
		r.forbidAlarm(r.expectCause(lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE, "transaction marker"))
	})
}

func TestRecordsAfterAMarkerThatCannotBeReadHaveNotWaitedAsLongAsIt(t *testing.T) {
	for _, hung := range []bool{false, true} {
		once(t, func(r *run) {
			r.crew(3, 1, 0, 300, 5*second)
			r.watch(minute)
			r.lastTransaction(1, 0, 1, 2)
			r.watch(minute, func() {
				r.members[0].pausedUntil = r.now.Add(either(hung, day, 4*second))
				for _, l := range r.logs {
					l.append(21, r.now)
				}
			})
			r.pass(second)
			if r.forbidAlarm(r.glance()); hung {
				r.watch(3 * minute)
				r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
			}
		})
	}
}

// lastTransaction leaves each of some partitions idle, with its commit before so many markers.
func (r *run) lastTransaction(markers int64, partitions ...int) {
	r.describeOnly = true
	r.skip(minute, func() {
		for _, i := range partitions {
			r.logs[i].append(10+markers, r.now)
			r.logs[i].markers = markers
		}
	})
	r.skip(3 * minute)
}

func TestALoneOffsetThatCannotBeReadIsNoStall(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		once(t, func(r *run) {
			r.crew(2, 1, 0, 300, 5*second)
			r.logs[1].rate = map[bool]float64{false: 20}[stopped]
			if r.lastTransaction(1, 0); stopped {
				r.skip(0, r.stop)
			}
			began := time.Now()
			answer := r.expectHealth(lagv1.Health_HEALTH_UNKNOWN)
			r.expectText(answer.Summary, "orders/0: one offset waits", "Read on the topic")
			if answer.SuggestedWindowSeconds != nil || time.Since(began) >= 12*second || strings.Contains(answer.Summary, "not yet") {
				r.Errorf("a longer look would show nothing, but after %v it says: %v", time.Since(began), answer)
			}
		})
	}
}

func TestALoneOffsetBesideABusyTopicNamesThePermissionThatWouldTell(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.addTopic("refunds", 20)
		r.join(300, 5*second, 0, 1)
		r.lastTransaction(1, 0)
		r.expectText(r.expectHealth(lagv1.Health_HEALTH_UNKNOWN).Summary, "Read on the topic")
	})
}

func TestAFewOffsetsThatCannotBeReadAreOnlyProbablyAStall(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.crew(1, 1, 0, 300, 5*second)
		r.lastTransaction(3, 0)
		r.expectText(r.explain().Summary, "is probably stalled, unless those few offsets are transaction markers")
	})
}

func TestMarkersOnOneTopicAreSeenBesideCommitsAtTheEndOfAnother(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(0, 0, 0)
		r.addTopic("refunds", 0)
		r.logs[3].append(10, r.now)
		r.join(300, 5*second, 0, 1, 2, 3)
		r.lastTransaction(1, 0, 1, 2)
		r.expectNoAlarm()
	})
}

func TestALoneRecordAfterASilenceIsNoMarker(t *testing.T) {
	for _, stuck := range []time.Duration{4 * minute, 3 * time.Hour} {
		once(t, func(r *run) {
			r.crew(1, 1, 0, 300, 5*second)
			r.lastTransaction(0, 0)
			r.skip(10*minute, func() { r.hang(0); r.logs[0].append(1, r.now) })
			r.skip(stuck)
			if answer := r.expectHealth(isStalled); answer.Confidence != likely { // a transaction may last longer still
				r.Error(answer.Summary)
			}
		})
	}
}

func TestAPossibleMarkerDoesNotHideTheTimeOfABacklogBesideIt(t *testing.T) {
	for members := 1; members <= 2; members++ {
		once(t, func(r *run) {
			r.crew(2, members, 0, 300, 5*second)
			r.lastTransaction(1, 0)
			r.skip(0, func() { r.logs[1].append(87_000, r.now) })
			r.skip(minute)
			r.expectText(r.explain().Summary, "in about 3m")
		})
	}
}

func TestAFewStuckRecordsAreGivenNoTimeBesideABacklogThatDrains(t *testing.T) {
	once(t, func(r *run) {
		r.crew(2, 1, 0, 300, 5*second)
		r.describeOnly = true
		r.skip(minute, func() { r.logs[0].append(10, r.now) })
		r.skip(20*second, func() { r.hang(0); r.logs[0].append(5, r.now) })
		r.skip(80*second, func() { r.logs[1].append(87_000, r.now) })
		r.skip(20 * second)
		r.expectOutcome(lagv1.Outcome_OUTCOME_UNKNOWN)
	})
}

func TestAFewOffsetsThatExpireAtTheEndOfALogAreNoConfirmedLoss(t *testing.T) {
	for expired, want := range map[int64]lagv1.Confidence{2: likely, 20: confirmed} {
		once(t, func(r *run) {
			r.topic(0)
			r.logs[0].append(expired, r.now.Add(-day))
			r.logs[0].start = r.logs[0].end
			r.join(100, second, 0).nextCommit = r.now.Add(day)
			if answer := r.expectCause(lagv1.Cause_CAUSE_RECORDS_EXPIRED); answer.Findings[0].Confidence != want {
				r.Errorf("of %d offsets: %v", expired, answer.Findings[0])
			}
		})
	}
}
