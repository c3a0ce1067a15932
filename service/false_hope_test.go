package service_test

import (
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These stage faults beside commits that look like a recovery.

func TestWorkOnNewBatchesPromisesNothingForAnOldBacklog(t *testing.T) {
	for phase := range 13 {
		once(t, func(r *run) {
			r.topic(16, 16)
			r.batches(13 * second)
			r.poller(60, second, 0, 1).pollLimit = 10
			r.pass(minute, func() { r.hang(1) })
			r.pass(5*minute + time.Duration(phase)*second)
			if answer := r.explain(); answer.Health != isStalled && answer.Health != cannotTell {
				r.Errorf("at phase %d: %s", phase, answer.Summary)
			}
		})
	}
}

func TestUnseenOwnersThatCommitOutOfStepGiveNoSpeedWithinOneRound(t *testing.T) {
	once(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(40, 40, 40)
		r.joinEach(30, minute)
		for i, c := range r.members {
			c.hidden, c.nextCommit = true, r.now.Add(time.Duration(2+3*i)*second)
		}
		r.pass(10 * minute)
		if answer := r.expectOutcome(unknown); answer.ConsumeRate != nil {
			r.Errorf("it clears 90 a second, and is said to clear %v", answer.GetConsumeRate())
		}
	})
}
