package service_test

import (
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// joinWithABacklog has one thread run two tasks. The first holds back its right side, whose records bear later times than its left's backlog.
func (r *run) joinWithABacklog() {
	r.protocol, r.subtopologies = lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS, map[string]string{"orders": "0", "refunds": "0"}
	r.topic(3, 3)
	r.backlog(8000, 20*minute)
	r.addTopic("refunds", 3, 3)
	c := r.join(40, 5*second, 0, 1, 2, 3)
	c.client, c.fetch = "g-StreamThread-1-consumer", 100
	r.hang(2)
}

func TestOneSideOfAJoinIsNotStuckWhileItsTaskDrainsTheOther(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.joinWithABacklog()
		for range 6 {
			r.watch(minute)
			r.expectNoAlarm()
		}
	})
}

func TestOneSideOfAJoinIsStuckOnceTheOtherHasDrained(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.joinWithABacklog()
		r.watch(12 * minute)
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK).Findings[0].Advice, "max.task.idle.ms")
	})
}

func TestCommitsOnBothSidesOfAJoinAreOneTurnThatAnotherTaskMayAwait(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.protocol, r.subtopologies = lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS, map[string]string{"orders": "0", "refunds": "0"}
		r.topic(3, 3)
		r.addTopic("refunds", 3, 3)
		r.backlog(4000, 20*minute)
		r.join(40, 30*second, 0, 1, 2, 3).oldestFirst = true
		r.hang(0, 2)
		for range 3 {
			r.watch(minute)
			r.expectNoAlarm()
		}
		r.watch(4 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestOneSideOfAJoinIsStuckOnceAnOverloadedTaskHasPassedIt(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.protocol, r.subtopologies = lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS, map[string]string{"orders": "0", "refunds": "0"}
		r.topic(3, 3)
		r.addTopic("refunds", 3, 3)
		r.join(8, 5*second, 0, 1, 2, 3).fetch = 100
		r.watch(2*minute, func() { r.hang(2) })
		r.watch(5 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestProbingRebalancesRaiseNoAlarmButFasterOnesDo(t *testing.T) {
	for _, every := range []time.Duration{minute, 20 * second} {
		once(t, func(r *run) {
			r.commitLog, r.assignor = true, lag.StreamAssignor
			r.topic(5, 5)
			r.join(100, 5*second, 0, 1)
			r.join(100, 5*second).standbys = 1
			for range 7 {
				r.skip(every, r.rebalanced)
			}
			if every == minute {
				r.expectText(r.expectNoAlarm().Findings[0].Advice, "probing.rebalance.interval.ms")
			} else {
				r.expectText(r.explain().Summary, "needs a look", "has rebalanced")
			}
		})
	}
}

func TestARestoreIsToldThoughNoRecordsWait(t *testing.T) {
	once(t, func(r *run) {
		r.protocol, r.subtopologies = lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS, map[string]string{"orders": "0"}
		r.topic(0)
		c := r.join(100, second, 0)
		for _, left := range []int64{9000, 0} {
			r.watch(2*minute, func() { c.unrestored = map[lag.Task]int64{{Subtopology: "0"}: left} })
			if answer := r.expectNoAlarm(); slices.Contains(causes(answer), lagv1.Cause_CAUSE_RESTORING_STATE) != (left > 0) {
				r.Errorf("with %d offsets to go: %v", left, answer)
			}
		}
	})
}
