package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// restart takes a member out for a while, and brings it back under a new id.
func (r *run) restart(c *consumer, down time.Duration) {
	r.change(func() {
		r.members = lag.Filter(r.members, func(other *consumer) bool { return other != c })
		r.rebalanced()
	})
	r.pass(down, func() {
		c.id = fmt.Sprint("m", len(r.rebalances), "-new")
		r.members = append(r.members, c)
		r.rebalanced()
	})
}

func (r *run) threeMembers() []*consumer {
	r.commitLog = true
	r.topic(20, 20, 20)
	r.joinEach(1000, second)
	r.rebalanced()
	return slices.Clone(r.members)
}

func TestADeployAndItsRollbackAreNoRebalanceLoop(t *testing.T) {
	for _, apart := range []time.Duration{2 * minute, 10 * minute} {
		once(t, func(r *run) {
			crew := r.threeMembers()
			for range 2 {
				r.pass(apart)
				for _, c := range crew {
					r.restart(c, 5*second)
					r.pass(10 * second)
				}
			}
			r.expectNoAlarm()
		})
	}
}

func TestAMemberThatCrashesEveryFewMinutesIsALoopThoughTheGroupKeepsUp(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		for range 4 {
			r.pass(4 * minute)
			r.restart(crew[0], 5*second)
		}
		r.pass(20 * second)
		r.expectFirst(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
	})
}

func TestALoopOfRebalancesDoesNotPutOffAStall(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		r.pass(10*minute, func() { r.hang(0, 1, 2) })
		for i := range 5 {
			r.pass(25 * second)
			r.restart(crew[i%3], 5*second)
		}
		r.pass(5 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCE_LOOP)
	})
}

func TestStaticMembersAreNotAdvisedToBecomeStatic(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		crew[0].instance = "billing-0"
		for range 5 {
			r.pass(20 * second)
			r.restart(crew[0], 5*second)
		}
		r.expectText(r.explain().Findings[0].Advice, "only if it is back within session.timeout.ms")
	})
}

func TestACrashLoopThatBeginsMinutesAfterADeployIsFoundAsSoon(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(each(12, 2)...)
		r.joinEach(1000, 5*second)
		r.rebalanced()
		crew := slices.Clone(r.members)
		r.pass(minute)
		for _, c := range crew {
			r.restart(c, 2*second)
		}
		r.pass(2 * minute)
		for range 3 {
			r.pass(55 * second)
			r.restart(crew[0], 5*second)
		}
		r.pass(10 * second)
		r.expectFirst(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
	})
}

func TestTwoRestartsOfAGroupThatCommitsSeldomAreNoStall(t *testing.T) {
	for _, up := range []time.Duration{25 * second, 115 * second} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(20, 20)
			r.joinEach(1000, minute)
			r.rebalanced()
			crew := slices.Clone(r.members)
			for _, stay := range []time.Duration{10 * minute, up} {
				r.pass(stay, func() { r.members = nil; r.rebalanced() })
				r.pass(40*second, func() {
					for _, c := range crew {
						c.id, c.nextCommit = c.id+"-new", r.now.Add(minute)
					}
					r.members = crew
					r.rebalanced()
				})
			}
			r.pass(25 * second)
			if answer := r.explain(); answer.Health == isStalled {
				r.Error(answer.Summary)
			}
		})
	}
}

// kafkajs and librdkafka commit nothing on a partition until they have read a record of it.
func TestOldRecordsThatANewGroupMaySkipAreNoSureStallUntilANewOneWaits(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.addTopic("refunds", 0)
		r.backlog(300, time.Hour)
		r.topic(12)
		r.logs[0].committed = lag.Maybe[int64]{}
		r.logs[0].append(1, r.now)
		r.pass(5*second, func() {
			r.join(100, second, 0, 1).style = afterBatch
			r.members[0].fetchLimit, r.members[0].pollLimit = 500, 500
			r.hang(0)
			r.rebalanced()
		})
		r.pass(5 * minute)
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_COMMIT).Summary, "probably stalled", "auto.offset.reset=latest")
		r.change(func() { r.logs[0].append(1, r.now) })
		r.pass(3 * minute)
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_COMMIT).Summary, "g is stalled.")
	})
}

func TestRecordsThatCameAfterTheJoinAreNotSkippedHoweverOld(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(0)
		r.logs[0].committed = lag.Maybe[int64]{}
		r.join(100, second, 0)
		r.hang(0)
		r.rebalanced()
		r.pass(5*minute, func() { r.bulkLoad(5000) })
		r.pass(35 * minute)
		r.expectText(r.explain().Summary, "g is stalled.")
	})
}

func TestTwoRestartsOfASickConsumerDoNotHideItsFault(t *testing.T) {
	for cause, fault := range map[lagv1.Cause]func(*run){
		lagv1.Cause_CAUSE_UNDER_CAPACITY:  func(r *run) { r.members[0].capacity = 18 },
		lagv1.Cause_CAUSE_PARTITION_STUCK: func(r *run) { r.hang(1) },
	} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(3, 10)...)
			c := r.join(100, second, 0, 1, 2)
			c.fetch = 5
			r.rebalanced()
			r.pass(minute, func() { fault(r) })
			for range 2 {
				r.restart(c, 2*second)
				r.pass(100 * second)
			}
			if answer := r.explain(); len(answer.Findings) == 0 || answer.Findings[0].Cause != cause {
				r.Errorf("want %v: %s", cause, answer.Summary)
			}
		})
	}
}

func TestABriefRestartDuringTheCallIsNoStall(t *testing.T) {
	for _, leaves := range []time.Duration{second, 11 * second} {
		withLog(t, func(r *run) {
			r.change(r.start(20 * second))
			r.pass(2*second, func() {
				r.members[0].nextCommit = r.now.Add(minute)
				r.after(leaves, r.stop)
				r.after(leaves+3*second, r.start(second))
			})
			r.forbidAlarm(r.explain())
		})
	}
}
