package service_test

import (
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These stage the loss of one partition's leader.

var leaderless = lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, Detail: "it has no leader"}

func TestAPartitionStillAwaitsItsTurnBehindOneThatLosesItsLeader(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(2, 2, 2)
		r.backlog(20_000, time.Hour)
		c := r.poller(22, 2*second, 0, 1, 2)
		c.fetchLimit, c.pollLimit = 20_000, 1
		r.rebalanced()
		r.watch(4*minute, func() { r.logs[c.turn].fault = leaderless })
		r.pass(5 * second)
		if answer := r.glance(); answer.Health == isStalled || len(answer.Findings) != 1 {
			r.Errorf("%v: %s", causes(answer), answer.Summary)
		}
	})
}

func TestAStallIsNotExcusedByAnIdleSiblingThatLosesItsLeader(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() { r.hang(1) })
		r.watch(3*minute, func() { r.logs[0].fault = leaderless })
		r.pass(5 * second)
		r.expectHealth(isStalled, lagv1.Cause_CAUSE_PARTITION_UNAVAILABLE, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

// A client waits for its request to a frozen broker to time out, long after another has taken over.
func TestAConsumerGetsTimeToFindANewLeader(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() {})
		r.watch(minute, func() { r.hang(0); r.logs[0].fault = leaderless })
		r.glance()
		r.pass(9*second, func() { r.logs[0].fault, r.logs[0].leader = lag.Fault{}, 7 })
		for range 5 {
			r.pass(10 * second)
			r.forbidAlarm(r.glance())
		}
		r.pass(20 * second)
		r.expectHealth(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestANewLeaderDoesNotHideAnEarlierStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() { r.hang(0) })
		r.watch(2*minute, func() { r.logs[0].leader = 7 })
		r.pass(5 * second)
		r.expectHealth(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}
