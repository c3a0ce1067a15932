package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// flapping stages two members that drain eight partitions in turns of 75 s. Each call of flap adds or removes a third, which borrows some.
func (r *run) flapping(borrowed ...int) (flap func()) {
	r.topic(each(8, 2)...)
	r.backlog(20_000, time.Hour)
	steady := []*consumer{r.poller(40, 5*second, 0, 1, 2, 3), r.poller(40, 5*second, 4, 5, 6, 7)}
	for _, c := range steady {
		c.fetchLimit, c.pollLimit = 3000, 100
	}
	r.rebalanced()
	return func() {
		added := len(r.members) == len(steady)
		r.members, steady[0].logs = slices.Clone(steady), slices.Clone(r.logs[:4])
		if added {
			extra := r.poller(40, 5*second, borrowed...)
			extra.id, extra.fetchLimit, extra.pollLimit = fmt.Sprint("extra", len(r.rebalances)), 3000, 100
			steady[0].logs = slices.DeleteFunc(steady[0].logs, func(l *log) bool { return slices.Contains(extra.logs, l) })
		}
		r.rebalanced()
	}
}

func TestMembersThatOutlastALoopStillTakeTheirPartitionsInTurns(t *testing.T) {
	for _, watched := range []bool{true, false} {
		once(t, func(r *run) {
			r.commitLog = !watched
			flap := r.flapping()
			for range 8 {
				if r.skip(40*second, flap); watched {
					r.glance()
				}
			}
			r.skip(20 * second)
			if loop := r.expectFirst(recovering, lagv1.Cause_CAUSE_REBALANCE_LOOP).Findings[0]; len(loop.Commands) > 0 {
				r.Errorf("watched is %t: %s", watched, loop.Summary)
			}
		})
	}
}

func TestPartitionsThatAnAutoscalerKeepsMovingAreNoStallWhileLagShrinks(t *testing.T) {
	for _, commitLog := range []bool{true, false} {
		once(t, func(r *run) {
			r.commitLog = commitLog
			flap := r.flapping(1, 2, 3)
			for range 12 {
				r.skip(40*second, flap)
				if answer := r.glance(); answer.Health == isStalled {
					r.Fatalf("commitLog is %t, after %d rebalances: %s", commitLog, len(r.rebalances), answer.Summary)
				}
			}
		})
	}
}

func TestTheLastOfManyNewMembersGetsTimeForPartitionsThatAwaitedTheirTurn(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(each(10, 1)...)
		r.backlog(20_000, time.Hour)
		first := r.poller(40, 5*second, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
		first.fetchLimit, first.pollLimit = 20_000, 100
		r.rebalanced()
		for range 4 {
			r.skip(80*second, func() {
				unread := slices.IndexFunc(first.logs, func(l *log) bool { return l.position == 0 })
				added := r.poller(40, 5*second, int(first.logs[unread].id))
				added.pollLimit, added.nextCommit = 100, r.now.Add(20*second)
				first.logs = slices.Delete(first.logs, unread, unread+1)
				r.rebalanced()
			})
		}
		r.pass(2 * second)
		r.forbidAlarm(r.explain())
	})
}
