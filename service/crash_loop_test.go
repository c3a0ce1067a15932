package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// crashOnce has a member die without leaving. Its successor joins, and the group rebalances until the dead one's session ends.
func (r *run) crashOnce(c *consumer) {
	r.change(func() { c.pausedUntil = r.now.Add(45 * second) })
	ghost := &consumer{id: c.id, client: c.client, every: time.Hour}
	r.pass(15*second, func() {
		c.id, r.state = fmt.Sprint("n", len(r.rebalances)), lagv1.GroupState_GROUP_STATE_REBALANCING
		r.members = append([]*consumer{ghost}, r.members...)
	})
	r.pass(30*second, func() {
		r.members, r.state = slices.Delete(r.members, 0, 1), lagv1.GroupState_GROUP_STATE_STABLE
		r.rebalanced()
	})
	r.pass(2 * second)
}

// poisonedLoop stages a record that kills each owner, just after it has committed a little of another partition.
func (r *run) poisonedLoop(crashes int) *consumer {
	r.commitLog = true
	r.topic(10, 10)
	c := r.poller(100, second, 0, 1)
	c.pollLimit = 20
	r.rebalanced()
	r.pass(4*minute, func() { r.hang(1) })
	for range crashes {
		r.crashOnce(c)
	}
	return c
}

func TestCommitsBesideAPoisonedPartitionDoNotHideItsStall(t *testing.T) {
	once(t, func(r *run) {
		r.poisonedLoop(5)
		loop := r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCE_LOOP).Findings[0]
		r.expectText(loop.Summary, "5 times in 3m", fmt.Sprintf("starts again on orders/1 at offset %d.", r.logs[1].committed.Value))
	})
}

func TestPartitionsAwaitTheirTurnAgainOnceALoopHasEnded(t *testing.T) {
	once(t, func(r *run) {
		c := r.poisonedLoop(5)
		r.change(func() {
			r.logs[1].hung, c.capacity, c.fetchLimit, c.turn, c.left = false, 22, 10_000, 0, 0
			c.fetchFrom(r.logs[0], r.now)
		})
		r.pass(60 * second)
		if answer := r.explain(); answer.Health == isStalled || r.logs[1].committed.Value > 2400 {
			r.Errorf("with orders/1 at %d: %s", r.logs[1].committed.Value, answer.Summary)
		}
	})
}

func TestARebalanceThatNewMembersKeepOpenIsOneLongStall(t *testing.T) {
	once(t, func(r *run) {
		r.steady(func() {})
		r.expectHealth(healthy)
		r.change(func() { r.state = lagv1.GroupState_GROUP_STATE_REBALANCING })
		for range 3 {
			r.change(func() { r.join(1000, second) })
			r.pass(40 * second)
			r.explain()
		}
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCING).Summary, "under way for at least 2m")
	})
}

func TestACrashLoopNamesTheOffsetThatItCannotPass(t *testing.T) {
	for _, poisoned := range []bool{true, false} {
		once(t, func(r *run) {
			crew := r.threeMembers()
			r.pass(5*minute, func() { r.logs[1].hung = poisoned })
			for range 6 {
				r.pass(10 * second)
				r.restart(crew[1], 5*second)
			}
			r.pass(5 * second)
			loop := r.explain().Findings[0]
			if loop.Cause != lagv1.Cause_CAUSE_REBALANCE_LOOP || poisoned != (len(loop.Commands) > 0) {
				r.Fatalf("poisoned is %t, and the first finding is %v", poisoned, loop)
			}
			if offset := r.logs[1].committed.Value; poisoned {
				r.expectText(loop.Summary, fmt.Sprintf("starts again on orders/1 at offset %d.", offset))
				r.expectText(loop.Commands[0], fmt.Sprint("--partition 1 --offset ", offset))
			}
		})
	}
}

func TestALoopIsNotBlamedOnAnotherFaultsOffset(t *testing.T) {
	for name, fault := range map[string]func(*run){
		"a dropped topic":  func(r *run) { r.addTopic("legacy", 5) },
		"a hung bystander": func(r *run) { r.hang(0) },
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				crew := r.threeMembers()
				r.pass(minute, func() { fault(r) })
				r.pass(3 * minute)
				for range 6 {
					r.pass(10 * second)
					r.restart(crew[1], 5*second)
				}
				r.pass(5 * second)
				answer := r.explain()
				if i := slices.Index(causes(answer), lagv1.Cause_CAUSE_REBALANCE_LOOP); i < 0 || len(answer.Findings[i].Partitions) > 0 {
					r.Error(answer)
				}
			})
		})
	}
}

func TestAPoisonLoopIsNoRecoveryWhileTheOtherPartitionsDrain(t *testing.T) {
	for _, watched := range []bool{true, false} {
		once(t, func(r *run) {
			c := r.poisonedLoop(0)
			for range 3 {
				if watched {
					r.glance()
				}
				r.crashOnce(c)
			}
			answer := r.explainWith(&lagv1.ExplainStallRequest{Window: given(3 * second)})
			if answer.Health == recovering || !slices.Contains(causes(answer), lagv1.Cause_CAUSE_REBALANCE_LOOP) {
				r.Errorf("watched is %t: %v: %s", watched, causes(answer), answer.Summary)
			}
			r.crashOnce(c)
			if answer = r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCE_LOOP); answer.Confidence != lagv1.Confidence_CONFIDENCE_CONFIRMED {
				r.Errorf("watched is %t: %s", watched, answer.Summary)
			}
		})
	}
}

func TestOtherMembersDrainingExcuseAPoisonLoopOnlyForAWhile(t *testing.T) {
	once(t, func(r *run) {
		crew := r.crew(4, 4, 2, 10, 5*second)
		r.change(func() { r.setCapacity(0) })
		r.skip(2*time.Hour, func() { r.setCapacity(8); r.hang(0) })
		for range 12 {
			r.skip(minute)
			r.restart(crew[0], 5*second)
		}
		r.pass(5 * second)
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCE_LOOP).Summary, "starts again on orders/0")
	})
}

func TestTheMemberThatEndsALoopGetsTimeForItsFirstCommit(t *testing.T) {
	once(t, func(r *run) {
		c := r.poisonedLoop(5)
		r.change(func() { r.logs[1].hung, c.nextCommit = false, r.now.Add(110*second) })
		r.pass(70 * second)
		if answer := r.explain(); answer.Health == isStalled {
			r.Error(answer.Summary)
		}
	})
}

func TestTheDowntimeOfASecondDeployIsNoLoop(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		recreate := func() {
			for _, c := range crew {
				c.id = fmt.Sprint(c.id, "+")
			}
			r.members = crew
			r.rebalanced()
		}
		r.pass(100*second, r.stop)
		r.pass(20*second, recreate)
		r.pass(130*second, r.stop)
		r.pass(minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
		r.pass(40*second, recreate)
		r.pass(100 * second)
		r.expectNoAlarm()
	})
}

func TestAPoisonLoopThatBacksOffGetsNoneOfAJobsPatience(t *testing.T) {
	once(t, func(r *run) {
		r.topic(10, 10)
		r.uneven()
		c := r.join(1000, second, 0, 1)
		r.pass(minute, func() { r.hang(0) })
		for range 4 {
			r.pass(3 * second)
			r.restart(c, 15*second)
		}
		r.pass(3*second, r.stop)
		r.pass(12 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCE_LOOP)
	})
}

// In a surge, each new member joins just before the one that it replaces leaves.
func TestASurgeDeployAndAScaleInAreNoLoop(t *testing.T) {
	once(t, func(r *run) {
		crew := r.crew(4, 4, 5, 100, second)
		r.glance()
		for i, old := range crew {
			r.pass(10*second, func() {
				successor := *old
				successor.id = fmt.Sprint("new", i)
				r.state, r.members = lagv1.GroupState_GROUP_STATE_REBALANCING, append(r.members, &successor)
			})
			r.pass(3*second, func() { r.members = r.members[1:] })
			r.pass(3*second, func() { r.state = lagv1.GroupState_GROUP_STATE_STABLE })
		}
		for range 2 {
			r.pass(20*second, func() {
				r.members[1].logs, r.members = slices.Concat(r.members[0].logs, r.members[1].logs), r.members[1:]
			})
		}
		r.pass(5 * second)
		r.forbidAlarm(r.glance())
	})
}

// A server that lingers on a group samples it only once a second.
func TestAServerThatWasAskedBeforeFindsMembersThatLiveBetweenItsSamples(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(second))
		r.pass(20 * second)
		r.expectNoAlarm()
		r.pass(5*second, r.stop, func() { r.hang(0) })
		r.repeat(5*second, func() {
			r.start(second)()
			r.after(tick, r.stop)
		})
		r.pass(minute + 2*second)
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCE_LOOP).Summary, "starts again on orders/0")
	})
}

func TestASecondReadOfTheCommitLogThatGetsNoBudgetIsAWarningUntilTheNext(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(second))
		r.pass(20 * second)
		r.expectNoAlarm()
		r.pass(5*second, r.stop)
		r.pass(15 * second)
		r.explain()
		for _, fails := range []bool{true, false} {
			r.pass(10*second, func() { r.logOverBudget = fails })
			if answer := r.explain(); hasWarning(answer.Warnings, "RECORDS_NOT_READ") != fails {
				r.Errorf("with a read that fails (%t): %v", fails, answer.Warnings)
			}
		}
	})
}

func TestAnOwnerThatNeverCommitsMayBeFailingOnTheFirstRecord(t *testing.T) {
	withLog(t, func(r *run) {
		r.logs[0].committed.Known = false
		r.change(func() { r.start(second)(); r.hang(0) })
		r.skip(5 * minute)
		finding := r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_COMMIT).Findings[0]
		r.expectText(finding.Advice, "failing on the first record", "kafka-console-consumer.sh", "--offset 0")
	})
}

func TestALoopThatWasMendedIsNotBlamedForALaterStop(t *testing.T) {
	withLog(t, func(r *run) {
		for range 10 {
			r.skip(4*second, r.start(second))
			r.skip(2*second, r.stop)
		}
		r.skip(4*second, r.start(second))
		r.skip(100*second, r.stop)
		r.skip(minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}
