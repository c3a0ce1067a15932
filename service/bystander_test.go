package service_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These stage members that keep their partitions while another comes and goes.

func TestOthersRestartsDoNotHideAHungMember(t *testing.T) {
	for _, every := range []time.Duration{25 * second, 70 * second, 100 * second, 140 * second} {
		for _, commitLog := range []bool{true, false} {
			t.Run(fmt.Sprint(every, ",commitLog=", commitLog), func(t *testing.T) {
				once(t, func(r *run) {
					crew := r.threeMembers()
					r.commitLog = commitLog
					r.pass(minute, func() { r.hang(0) })
					for since := time.Duration(0); since < 7*minute; since += every {
						if !commitLog {
							r.glance()
						}
						r.pass(every - 10*second)
						r.restart(crew[1], 5*second)
						if r.pass(5 * second); since+every <= 2*minute {
							continue
						}
						if stuck := r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK).Findings[0]; stuck.MemberIds[0] != crew[0].id {
							r.Fatal(stuck)
						}
					}
				})
			})
		}
	}
}

func TestAStaticMembersFirstRestartsDoNotHideAHungOne(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		r.commitLog = false
		r.watch(minute, func() { r.hang(0) })
		for i := range 3 {
			r.watch(minute, func() { crew[1].id = fmt.Sprint("again", i) })
		}
		r.pass(5 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)
	})
}

func TestALongDeployOverABacklogDoesNotHideAHungMember(t *testing.T) {
	once(t, func(r *run) {
		crew := r.crew(8, 8, 2, 10, 5*second)
		r.change(func() { r.setCapacity(0) })
		r.skip(time.Hour, func() { r.setCapacity(4) })
		r.skip(minute, func() { r.hang(0) })
		for _, c := range crew[1:5] {
			r.skip(85 * second)
			r.restart(c, 5*second)
		}
		r.pass(5 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)
	})
}

func TestRebalancesThatRestartASlowCommitTimerAreNoHang(t *testing.T) {
	once(t, func(r *run) {
		crew := r.crew(3, 3, 10, 500, minute)
		r.change(func() { crew[1].every, crew[1].nextCommit = second, r.now })
		for range 2 {
			r.change(func() { crew[0].nextCommit = r.now.Add(65 * second) })
			r.restart(crew[2], second)
			r.skip(50 * second)
			r.change(func() { crew[0].nextCommit = r.now.Add(65 * second) })
			r.pass(0, func() { r.join(500, minute); r.rebalanced() })
			r.skip(45 * second)
		}
		if answer := r.explain(); answer.Health == isStalled {
			r.Error(answer.Summary)
		}
	})
}

func TestALongRebalanceIsNotHeldAgainstTheMembersThatItStopped(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		r.pass(5*minute, func() { r.state = lagv1.GroupState_GROUP_STATE_REBALANCING })
		r.pass(3*minute, func() {
			r.state, crew[0].nextCommit, crew[1].nextCommit = lagv1.GroupState_GROUP_STATE_STABLE, r.now.Add(50*second), r.now
			r.rebalanced()
		})
		r.pass(20 * second)
		r.forbidAlarm(r.explain())
	})
}

func TestAMemberThatLosesTheBacklogInHandGetsTimeForItsOtherPartition(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(2, 2)
		r.backlog(20_000, time.Hour)
		c := r.poller(40, 5*second, 0, 1)
		c.fetchLimit, c.pollLimit = 20_000, 100
		r.rebalanced()
		r.pass(3*minute, func() {
			moved := 0
			if r.logs[0].position == 0 {
				moved = 1
			}
			r.poller(40, 5*second, moved).pollLimit = 100
			c.logs, c.nextCommit = []*log{r.logs[1-moved]}, r.now.Add(40*second)
			r.rebalanced()
		})
		r.pass(15 * second)
		r.forbidAlarm(r.explain())
	})
}

func TestAMemberThatGainsPartitionsGetsTimeToTakeThemOn(t *testing.T) {
	for _, watched := range []bool{true, false} {
		once(t, func(r *run) {
			crew := r.crew(4, 4, 10, 500, 5*second)
			for _, gone := range crew[2:] {
				if r.commitLog = !watched; watched {
					r.watch(minute)
				}
				r.skip(20*second, func() {
					r.members = lag.Filter(r.members, func(c *consumer) bool { return c != gone })
					crew[0].logs, crew[0].pausedUntil = append(crew[0].logs, gone.logs...), r.now.Add(100*second)
					r.rebalanced()
				})
				r.skip(15 * second)
			}
			r.skip(75 * second)
			if answer := r.explainWith(&lagv1.ExplainStallRequest{Window: given(3 * second)}); answer.Health == isStalled {
				r.Errorf("watched is %t: %s", watched, answer.Summary)
			}
		})
	}
}

func TestARebalanceThatWaitsForAHungMemberNamesIt(t *testing.T) {
	once(t, func(r *run) {
		r.through(reconciling{r.world, r.now.Add(5 * minute)})
		r.threeMembers()
		r.pass(minute, func() { r.hang(0) })
		r.pass(5 * minute)
		if found := causes(r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)); !slices.Contains(found, lagv1.Cause_CAUSE_REBALANCING) {
			r.Error(found)
		}
	})
}

// reconciling is a KIP-848 group that rebalances from a time on, which hides no assignment and stops no member.
type reconciling struct {
	*world
	from time.Time
}

func (k reconciling) Snapshot(ctx context.Context, q lag.Query) (*lag.Snapshot, error) {
	s, err := k.world.Snapshot(ctx, q)
	if s.Protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER; s.At.After(k.from) {
		s.State = lagv1.GroupState_GROUP_STATE_REBALANCING
	}
	return s, err
}
