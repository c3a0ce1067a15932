package service_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestAMemberWithMoreOfACostlyTopicIsNotCalledSlow(t *testing.T) {
	for _, hands := range [][2][]int{{{0, 1, 2}, {3, 4, 5}}, {{0, 1, 3}, {2, 4, 5}}} {
		atEveryPhase(t, func(r *run) {
			r.addTopic("invoices", 2, 2, 2)
			r.topic(8, 8, 8)
			for _, l := range r.logs[:3] {
				l.cost = 70
			}
			for _, own := range hands {
				r.poller(200, second, own...).fetchLimit = 20
			}
			r.watch(4 * minute)
			r.expectHelp(r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT), true)
			if answer := r.size(&sizeRequest{}); answer.Consumers <= 2 {
				r.Error(answer.Summary)
			}
		})
	}
}

func TestTheRangeAssignorIsNamedWhereItKeepsMembersIdle(t *testing.T) {
	once(t, func(r *run) {
		r.assignor = "range"
		r.addTopic("invoices", 40)
		r.topic(40)
		r.join(50, second, 0, 1)
		r.join(50, second)
		r.watch(2 * minute)
		answer := r.expectHealth(fallingBehind, lagv1.Cause_CAUSE_IDLE_MEMBERS)
		r.expectText(answer.Findings[1].Advice, "cooperative-sticky")
		r.expectText(answer.ScalingAdvice, "range assignor", "can use 2")
	})
}

func TestScalingThatGainedNothingIsNotAdvisedAgain(t *testing.T) {
	for speed, want := range map[float64]string{50: "should stay at 4", 100: "should go from 4"} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(12, 40)...)
			r.deal(2, 100)
			r.skip(minute)
			r.watch(2*minute, func() { r.deal(4, speed) })
			r.watch(2 * minute)
			r.expectText(r.size(&sizeRequest{}).Summary, want)
			r.expectHelp(r.explain(), speed == 100)
		})
	}
}

func TestAnAutoscalerIsHeldAfterTheFirstScaleOutThatGainedNothing(t *testing.T) {
	once(t, func(r *run) {
		r.topic(append(each(11, 40), 0)...)
		r.deal(2, 100)
		r.watch(3*minute, func() {
			r.deal(4, 50)
			for _, m := range r.members {
				m.pausedUntil = r.now.Add(15 * second)
			}
		})
		for range 7 {
			r.watch(2 * minute)
			r.expectText(r.size(&sizeRequest{}).Summary, "should stay at 4", "no more than 2 did")
		}
	})
}

func TestTheSpeedOfASlowSpellIsForgottenOnceTheGroupOutrunsIt(t *testing.T) {
	for traffic, every := range map[float64]time.Duration{4: second, 2.5: second, 3: minute} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(6, traffic)...)
			r.deal(2, 5)
			r.members[0].oldestFirst, r.members[1].oldestFirst = true, true
			r.watch(2 * minute)
			r.expectText(r.size(&sizeRequest{}).Summary, "from 2 to 6")
			r.pass(0, func() {
				for _, m := range r.members {
					m.capacity, m.every = 50, every
				}
			})
			r.skip(3*minute + 4*every + every/2)
			r.expectText(r.size(&sizeRequest{}).Summary, "should stay at 2")
		})
	}
}

func TestAMemberThatClearsLessThanTheOthersIsSlowWhateverItsShare(t *testing.T) {
	for name, stage := range map[string]func(*run){
		"one partition more":    func(r *run) { r.topic(each(9, 20)...) },
		"more of two topics":    func(r *run) { r.addTopic("invoices", 30, 20, 20, 20); r.topic(each(5, 20)...) },
		"one of two busy ones":  func(r *run) { r.topic(60, 60, 8, 8, 8, 8, 8, 8) },
		"the busiest partition": func(r *run) { r.topic(90, 20, 20, 20, 20, 20, 20, 20) },
	} {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				stage(r)
				r.deal(4, 300)
				r.members[0].oldestFirst = true
				r.watch(minute, func() { r.members[0].capacity = 10 })
				r.watch(2 * minute)
				r.expectHelp(r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_SLOW_MEMBER), false)
				r.expectText(r.size(&sizeRequest{}).Summary, "should stay at 4")
			})
		})
	}
}

func TestAMemberWithAsMuchAsTwoOthersTogetherIsNotSlow(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.addTopic("invoices", 39, 20, 20)
		r.topic(78, 40, 40, 40, 40, 40, 40)
		for _, l := range r.logs[:3] {
			l.cost = 2
		}
		for _, own := range [][]int{{0, 3}, {1, 2}, {4, 5}, {6, 7}, {8, 9}} {
			r.poller(90, second, own...).style = betweenPolls
		}
		r.watch(5 * minute)
		r.expectHelp(r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT), true)
	})
}

func TestAHotPartitionThatALoopCouldClearAloneIsScaledFor(t *testing.T) {
	for client, want := range map[string]string{"consumer-g-1": "takes up to 8.", "app": "thread of its own", "sarama": "do not help"} {
		once(t, func(r *run) {
			if m := r.workers(client, 30, append([]float64{90}, each(7, 10)...)...); client == "consumer-g-1" {
				m.capacity, m.perPartition, m.fetchLimit, m.pollLimit = 100, false, 500, 500
				m.every, m.style = 30*second, betweenPolls
			}
			r.watch(5 * minute)
			answer := r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_HOT_PARTITION)
			r.expectText(answer.ScalingAdvice, want)
			if size := r.size(&sizeRequest{}); client == "app" && answer.MoreConsumersHelp != nil || size.Consumers == 1 != (client == "sarama") {
				r.Error(answer.ScalingAdvice, size.Summary)
			}
		})
	}
}

func TestTricklesAddNothingToALoopsSpeed(t *testing.T) {
	once(t, func(r *run) {
		r.topic(80, 80, 80, 0.05, 0.05, 0.05, 1, 0)
		r.join(100, 30*second, 0, 1, 2, 3, 4, 5, 6, 7).oldestFirst = true
		r.watch(minute)
		for range 5 {
			r.watch(minute)
			if answer := r.size(&sizeRequest{}); math.Abs(answer.GetConsumerRate()-100) > 5 {
				r.Error(answer.Summary)
			}
		}
	})
}

func TestAWorkerThatFallsBehindIsNotRightSized(t *testing.T) {
	once(t, func(r *run) {
		r.workers("sarama", 10, 13, 2, 2, 2)
		r.backlog(2000, 3*minute)
		r.watch(minute)
		if answer := r.size(&sizeRequest{}); answer.Reason != lagv1.SizingReason_SIZING_REASON_WOULD_NOT_HELP {
			r.Error(answer)
		}
	})
}

func TestMembersThatSlowDownAfterAScaleOutShareNoLimit(t *testing.T) {
	for name, traffic := range map[string]float64{"the fewer kept up": 15, "the more were faster at first": 40} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.commitLog = true
				r.topic(each(12, traffic)...)
				r.deal(2, 100)
				r.skip(minute)
				r.watch(2*minute, func() { r.deal(4, either(traffic < 20, 42.0, 100)) })
				r.watch(3*minute, func() {
					for _, m := range r.members {
						m.capacity = min(m.capacity, 50)
					}
				})
				r.watch(6 * minute)
				r.expectHelp(r.expectHealth(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY), true)
			})
		})
	}
}

func TestASlowMemberIsComparedWithThoseThatReadItsTopic(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.addTopic("invoices", 20, 20)
		r.topic(20, 20)
		r.joinEach(200, second)
		r.members[0].capacity = 8
		r.watch(4 * minute)
		r.expectHelp(r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_SLOW_MEMBER), false)
	})
}

func TestASpeedOutlastsTheLossOfMembers(t *testing.T) {
	for left, after := range map[int]time.Duration{2: 4 * second, 1: 2 * second} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(12, 23)...)
			r.deal(2, 100)
			r.watch(2 * minute)
			r.size(&sizeRequest{})
			r.pass(0, func() { r.deal(4, 100) })
			r.skip(10*minute, func() { r.deal(left, 100) })
			r.pass(after)
			r.expectText(r.size(&sizeRequest{}).Summary, fmt.Sprint("should go from ", left))
		})
	}
}

func TestAGroupWithIdleMembersIsNotWatchedForEverAfterASlowSpell(t *testing.T) {
	once(t, func(r *run) {
		r.topic(each(3, 8)...)
		r.deal(3, 5)
		r.watch(2 * minute)
		r.size(&sizeRequest{})
		r.pass(0, func() { r.deal(5, 50) })
		r.watch(10 * minute)
		r.skip(20 * minute)
		var readings int
		for range 20 {
			r.skip(15 * second)
			readings = r.snapshotsDuring(func() { r.size(&sizeRequest{}) })
		}
		if readings > 1 {
			r.Errorf("the last call took %d readings", readings)
		}
	})
}

func TestMembersThatLeftAllAtOnceAreCountedWithoutTheCommitLog(t *testing.T) {
	once(t, func(r *run) {
		r.topic(each(12, 20)...)
		r.deal(4, 100)
		r.skip(10 * minute)
		r.watch(3*minute, func() {
			for _, m := range r.members {
				m.capacity = 0
			}
		})
		r.watch(minute, r.stop)
		r.watch(minute)
		if answer := r.size(&sizeRequest{}); answer.Consumers != 4 {
			r.Error(answer.Summary)
		}
	})
}

func TestWorkersThatCommitOutOfStepAddUpToTheirSpeed(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(13, 13, 13, 13, 0)
		m := r.join(10, second)
		m.client, m.perPartition, m.logs, m.style, m.quantum = "sarama", true, r.logs, byCount, 200
		for i, l := range r.logs[:4] {
			l.append(2000, r.now.Add(-3*minute))
			l.position = float64(50 * i)
		}
		r.skip(23 * second)
		r.size(&sizeRequest{})
		for range 11 {
			r.skip(23 * second)
			if answer := r.size(&sizeRequest{}); math.Abs(answer.GetConsumerRate()/40-1) > 0.05 {
				r.Error(answer.GetConsumerRate(), answer.Summary)
			}
		}
	})
}

func TestTheOnlyMembersAreNotCalledStandbys(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.join(100, second)
		findings := r.explain().Findings
		r.expectText(findings[len(findings)-1].Advice, "No member reads anything")
	})
}

// Some partitions are still near the end, or have yet to get a turn, while another is plainly behind.
func TestASpeedCountsOnlyWhatWasCommitted(t *testing.T) {
	for _, c := range []struct {
		backlog int64
		fetch   float64
		after   time.Duration
	}{{50, 1, 0}, {50, 1, second}, {150, 1, 3 * second}, {150, 1, 4 * second}, {300, 500, 5 * second}} {
		atEveryPhase(t, func(r *run) {
			r.jitter = 0.05
			r.topic(each(8, 30)...)
			r.backlog(c.backlog, second/10)
			r.pass(3*second, func() {
				r.join(107, second/2, 0, 1, 2, 3, 4, 5, 6, 7).fetch = c.fetch
				r.rebalanced()
			})
			r.pass(c.after)
			var answer *lagv1.RecommendConsumersResponse
			for i := 0; i < 10 && answer.GetConsumerRate() == 0; i++ {
				answer = r.size(&sizeRequest{})
			}
			if math.Abs(answer.GetConsumerRate()/107-1) > 0.2 {
				r.Error(answer.Summary)
			}
		})
	}
}

func TestASpeedOutlastsARiseInTraffic(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(each(12, 20)...)
		r.deal(2, 100)
		r.watch(2 * minute)
		r.size(&sizeRequest{})
		traffic := func(rate float64) func() {
			return func() {
				for _, l := range r.logs {
					l.rate = rate
				}
			}
		}
		r.pass(0, traffic(10), func() { r.members[0].every, r.members[1].every = 30*second, 30*second })
		r.watch(10*minute, traffic(30))
		for range 15 {
			if answer := r.size(&sizeRequest{}); strings.Contains(answer.Summary, "give consumer_rate") {
				r.Fatal(answer.Summary)
			}
			r.pass(2 * second)
		}
	})
}

func TestASkewIsNamedWhereItsOwnerCouldClearATypicalPartition(t *testing.T) {
	for capacity, rates := range map[float64][]float64{400: {2000, 600, 50, 50, 50, 50}, 100: {1000, 150, 100, 100, 100, 100}} {
		atEveryPhase(t, func(r *run) {
			r.topic(rates...)
			r.joinEach(700, 5*second)
			r.members[0].capacity = capacity
			r.pass(2 * minute)
			r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_HOT_PARTITION)
		})
	}
}

func TestMoreConsumersAreNotAdvisedForABacklogOnOnePartition(t *testing.T) {
	for others, help := range map[float64]bool{1: false, 5: true} {
		withLog(t, func(r *run) {
			r.logs[0].rate = 1
			r.addTopic("refunds", others)
			r.join(12, second, 0, 1).fetch = 1
			r.skip(minute, func() { r.logs[0].append(20_000, r.now) })
			r.skip(2 * minute)
			r.expectHelp(r.explain(), help)
		})
	}
}

func TestAPartitionDoesNotGetAllOfAConsumerThatIsBusyOutsideTheScope(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(1, 0.5)
		r.addTopic("other", 80)
		r.join(100, second, 0, 1, 2).fetch = 20
		r.skip(minute, func() { r.logs[0].append(20_000, r.now) })
		r.skip(2 * minute)
		r.expectHelp(r.explainWith(&lagv1.ExplainStallRequest{Topics: []string{"orders"}}), true)
	})
}
