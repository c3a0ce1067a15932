package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

// These are the incidents of causes_test.go in the other shapes that real groups have.

func (r *run) expectFirst(health lagv1.Health, cause lagv1.Cause) *lagv1.ExplainStallResponse {
	r.Helper()
	answer := r.expectHealth(health, cause)
	if answer.Findings[0].Cause != cause {
		r.Errorf("found %v, want %v first", causes(answer), cause)
	}
	return answer
}

func (r *run) expectHelp(answer *lagv1.ExplainStallResponse, want bool) {
	r.Helper()
	if answer.MoreConsumersHelp == nil || *answer.MoreConsumersHelp != want {
		r.Errorf("more_consumers_help should be %t: %s", want, answer.ScalingAdvice)
	}
}

func TestAWaitForTheNextBatchIsNotTheEndOfTraffic(t *testing.T) {
	for _, every := range []time.Duration{2 * second, 5 * second} {
		for _, backdate := range []time.Duration{0, time.Hour} {
			for _, capacity := range []float64{50, 200} {
				t.Run(fmt.Sprint(every, backdate, capacity), func(t *testing.T) {
					atEveryPhase(t, func(r *run) {
						r.topic(100)
						r.logs[0].batchEvery, r.logs[0].backdate = every, backdate
						r.backlog(50_000, 0)
						r.join(capacity, second, 0)
						r.pass(3*minute + time.Duration(r.random.Float64()*float64(every)))
						if capacity < 100 {
							r.expectOutcome(never)
						} else {
							r.expectTrueEstimate(0.15)
						}
					})
				})
			}
		}
	}
}

func TestOneLullDoesNotExcuseALaterHang(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() {})
		r.explain()
		r.pass(second, func() { r.logs[0].rate = 0 })
		r.pass(80*second, func() { r.logs[0].rate = 100 })
		r.pass(4*second, func() { r.hang(0, 1, 2, 3) })
		r.pass(70 * second)
		for _, p := range r.expectOutcome(stalled).Partitions {
			if p.Outcome != stalled {
				r.Errorf("partition %d is %v", p.Partition, p.Outcome)
			}
		}
	})
}

func TestLateTimestampsHideNoStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.logs[0].backdate = 10 * second
		r.join(0, second, 0)
		r.pass(10 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestBackdatedTrafficThatFallsIsNoStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(1000)
		r.logs[0].backdate = time.Hour
		r.join(30_000, minute, 0)
		r.pass(3*minute, func() { r.logs[0].rate = 20 })
		r.expectNoAlarm()
	})
}

func TestAQuietTopicDoesNotNarrowAStall(t *testing.T) {
	for cause, hung := range map[lagv1.Cause][]int{lagv1.Cause_CAUSE_MEMBER_STUCK: {0, 1}, lagv1.Cause_CAUSE_COMMITS_STOPPED: {0, 1, 2, 3}} {
		atEveryPhase(t, func(r *run) {
			r.topic(each(4, 100)...)
			r.addTopic("retry", each(4, 0)...)
			r.join(1000, second, 0, 1, 4, 5)
			r.join(1000, second, 2, 3, 6, 7)
			r.pass(20*second, func() { r.hang(hung...) })
			r.pass(3 * minute)
			r.expectFirst(isStalled, cause)
		})
	}
}

func TestOneMorePartitionIsAnUnevenShareNotASlowMember(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(9, 100)...)
		r.join(430, second, 0, 1, 2, 3, 4).fetch = 20
		r.join(430, second, 5, 6, 7, 8).fetch = 20
		r.pass(2 * minute)
		r.expectHelp(r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT), true)
	})
}

func TestHalfThePartitionsCanBeHot(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(900, 900, 50, 50)
		r.joinEach(500, second)
		r.pass(minute)
		r.expectHelp(r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_HOT_PARTITION), false)
	})
}

func TestMoreConsumersHelpOnlyWhereWorkCanMove(t *testing.T) {
	for name, c := range map[string]struct {
		helps bool
		stage func(*run)
	}{
		"each busy partition has its own member": {false, func(r *run) {
			r.topic(100, 100)
			r.addTopic("retry", 0, 0)
			r.join(50, second, 0, 2)
			r.join(50, second, 1, 3)
		}},
		"the backlog is on one partition": {false, func(r *run) {
			r.topic(0, 0, 0)
			r.logs[0].append(50_000, r.now)
			r.join(50, second, 0, 1, 2)
		}},
		"one partition and no members": {false, func(r *run) {
			r.topic(100)
			r.join(50, second, 0).hidden, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		}},
		"too few, beside an abandoned topic": {true, func(r *run) {
			r.topic(100, 100, 100)
			r.addTopic("retired", 0)
			r.logs[3].append(5, r.now.Add(-time.Hour))
			r.join(200, second, 0, 1, 2).fetch = 20
		}},
	} {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				c.stage(r)
				r.pass(2 * minute)
				r.expectHelp(r.explain(), c.helps)
			})
		})
	}
}

func TestAMemberThatComesAndGoesIsALikelyLoopAndASurgeIsNot(t *testing.T) {
	for _, crash := range []bool{true, false} {
		once(t, func(r *run) {
			r.steady(func() {})
			time.AfterFunc(second, func() { r.change(func() { r.join(1000, second) }) })
			time.AfterFunc(7*second, func() {
				r.change(func() {
					if !crash { // the newcomer takes the second member's place
						r.members[2].logs, r.members[1] = r.members[1].logs, r.members[2]
					}
					r.members = r.members[:2]
				})
			})
			answer := r.explain()
			if slices.Contains(causes(answer), lagv1.Cause_CAUSE_REBALANCE_LOOP) != crash || answer.GetSuggestedWindowSeconds() < 30 {
				r.Errorf("crash=%t: found %v, and a window of %v is suggested", crash, causes(answer), answer.GetSuggestedWindowSeconds())
			}
		})
	}
}

func TestAnUnreadablePartitionIsNotTakenToHaveNoWork(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100, 100)
		r.join(100, second, 0, 1).perPartition = true
		r.logs[0].ceiling = 50
		r.logs[1].fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_DENIED
		r.pass(minute)
		r.expectHelp(r.explain(), true)
	})
}

// Java's default producer leaves such bursts, where records have no key.
func TestABurstOnAQuietPartitionIsNoDeficit(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(40, 25)
		c := r.join(500, 5*second, 0, 1)
		c.client = "consumer-g-1"
		r.pass(minute, func() { r.logs[1].rate = 0 })
		r.pass(30 * second)
		r.pass(time.Until(c.nextCommit)+second/2, func() { r.logs[1].append(200, r.now) })
		r.pass(2 * second)
		if answer := r.estimate(&lagv1.EstimateCatchUpRequest{Window: durationpb.New(second)}); answer.Outcome == never {
			r.Error(answer.Summary)
		}
		r.expectOutcome(caughtUp)
	})
}

func TestJitterBetweenEqualRatesIsSeldomTakenForASurplus(t *testing.T) {
	const runs = 40
	estimates := map[bool]int{}
	for seed := range uint64(2 * runs) {
		simulate(t, seed, service.Config{}, func(r *run) {
			r.commitLog, r.jitter = seed%2 == 0, 0.1
			r.topic(200)
			r.backlog(20_000, 100*second)
			r.join(200, second, 0)
			r.pass(minute)
			// Twelve seconds of such jitter can look like a surplus, so sampling need only admit "possibly never".
			if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.EtaHighSeconds != nil || r.commitLog && answer.EtaSeconds != nil {
				estimates[r.commitLog]++
			}
		})
	}
	for commitLog, count := range estimates {
		if count > runs/20 {
			t.Errorf("commitLog=%t: %d of %d groups that never catch up were given a time", commitLog, count, runs)
		}
	}
}
