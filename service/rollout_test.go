package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

// beforeRollout has two members keep up with 200/s each for ten minutes.
func (r *run) beforeRollout() {
	r.topic(each(4, 100)...)
	r.join(300, 5*second, 0, 1)
	r.join(300, 5*second, 2, 3)
	r.rebalanced()
	r.pass(10 * minute)
}

// rollOut stops all members, and starts so many others.
func (r *run) rollOut(members int, capacity float64) {
	r.change(func() { r.members = nil; r.rebalanced() })
	r.pass(10*second, func() {
		for i, own := range slices.Collect(slices.Chunk([]int{0, 1, 2, 3}, 4/members)) {
			r.join(capacity, 5*second, own...).id = fmt.Sprint("new", i)
		}
		r.rebalanced()
	})
}

func (r *run) setCapacity(capacity float64) {
	for _, c := range r.members {
		c.capacity = capacity
	}
}

func TestARolloutIsBlamedOnlyWhereEachMemberGotSlower(t *testing.T) {
	for name, c := range map[string]struct {
		stage  func(*run)
		blamed bool
		first  lagv1.Cause
	}{
		"half as fast":           {stage: func(r *run) { r.rollOut(2, 100) }, blamed: true},
		"more, and much slower":  {stage: func(r *run) { r.rollOut(4, 80) }, blamed: true},
		"fewer, and as fast":     {stage: func(r *run) { r.rollOut(1, 300) }, first: lagv1.Cause_CAUSE_UNDER_CAPACITY},
		"slower with no rollout": {stage: func(r *run) { r.change(func() { r.setCapacity(100) }) }, first: lagv1.Cause_CAUSE_UNDER_CAPACITY},
		"one by one": {blamed: true, stage: func(r *run) {
			for i := range 2 {
				r.pass(minute, func() { r.members[i].id, r.members[i].capacity = fmt.Sprint("new", i), 100; r.rebalanced() })
			}
		}},
		"a key turned hot": {first: lagv1.Cause_CAUSE_HOT_PARTITION, stage: func(r *run) {
			r.rollOut(4, 300)
			r.change(func() { r.logs[0].rate, r.logs[1].rate, r.logs[2].rate, r.logs[3].rate = 500, 10, 10, 10 })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.commitLog = true
				r.beforeRollout()
				c.stage(r)
				r.pass(8 * minute)
				answer := r.explain()
				if c.blamed {
					c.first = lagv1.Cause_CAUSE_SLOWER_SINCE_ROLLOUT
				}
				if len(answer.Findings) == 0 || answer.Findings[0].Cause != c.first {
					r.Fatalf("found %v: %s", causes(answer), answer.Summary)
				}
				if f := answer.Findings[0]; c.blamed && (f.Confidence != confirmed || !strings.Contains(f.Summary, "Each cleared 200/s before")) {
					r.Errorf("it is %v: %s", f.Confidence, f.Summary)
				}
			})
		})
	}
}

func TestTheTimeBeforeAGroupBeganIsNoPartOfItsRateBeforeARollout(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.commitLog = true
		r.topic(each(4, 0)...)
		r.pass(time.Hour)
		r.change(func() {
			for i := range r.logs {
				r.logs[i].rate = 100
			}
			r.join(300, 5*second, 0, 1)
			r.join(300, 5*second, 2, 3)
			r.rebalanced()
		})
		r.pass(6 * minute)
		r.rollOut(2, 100)
		r.pass(8 * minute)
		if answer := r.explain(); !strings.Contains(answer.Summary, "Each cleared 200/s before") {
			r.Errorf("found %v: %s", causes(answer), answer.Summary)
		}
	})
}
