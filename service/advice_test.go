package service_test

import (
	"strings"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

func TestADeficitSaysWhetherTheSameMembersHaveSlowed(t *testing.T) {
	for _, slowed := range []bool{true, false} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(4, 10)...)
			r.deal(2, 30)
			r.pass(3*minute, func() {
				for _, l := range r.logs {
					if !slowed {
						l.rate = 20
					}
				}
				if slowed {
					r.setCapacity(5)
				}
			})
			r.pass(2 * minute)
			answer := r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
			if slowed != strings.Contains(answer.Summary, "have slowed") || slowed != strings.Contains(answer.ScalingAdvice, "would clear only") {
				r.Errorf("slowed is %t: %s %s", slowed, answer.Summary, answer.ScalingAdvice)
			}
			if slowed {
				r.expectText(answer.Summary, "to 10/s.")
				r.expectText(answer.ScalingAdvice, "only 20/s of the 40/s")
			}
		})
	}
}

func TestADeficitNamesAPartitionThatHasStoodStill(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10, 10)
		c := r.poller(100, second, 0, 1)
		r.pass(2*minute, func() { c.pausedUntil = r.now.Add(minute) })
		r.pass(minute, func() { c.capacity, c.pollLimit, c.turn = 2, 2, 1 })
		r.pass(90 * second)
		found := r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY).Findings[0]
		if r.expectText(found.Summary, "Nothing was committed on orders/1"); found.Confidence != lagv1.Confidence_CONFIDENCE_LIKELY {
			r.Errorf("it is %v", found.Confidence)
		}
	})
}

func TestAnUnownedPartitionWithNoCommitWarnsThatItsRecordsMayBeSkipped(t *testing.T) {
	for _, committed := range []bool{true, false} {
		once(t, func(r *run) {
			r.topic(10, 10)
			r.join(100, second, 0)
			r.logs[1].committed = lag.Maybe[int64]{Known: committed}
			r.pass(minute)
			advice := r.expectFirst(isStalled, lagv1.Cause_CAUSE_UNASSIGNED_PARTITION).Findings[0].Advice
			if committed == strings.HasPrefix(advice, "The group has no commit on orders/1. With auto.offset.reset=latest") {
				r.Errorf("committed is %t: %s", committed, advice)
			}
		})
	}
}
