package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// In these, a second event falls beside a fault, or ends it.

func TestARollingDeployDoesNotHideAnOldDeficit(t *testing.T) {
	once(t, func(r *run) {
		crew := r.crew(12, 6, 20, 500, 5*second)
		r.change(func() { r.setCapacity(25) })
		r.skip(30 * minute)
		r.expectHealth(fallingBehind)
		for i, c := range crew {
			r.restart(c, 3*second)
			r.pass(12 * second)
			if a := r.glance(); a.Health != fallingBehind {
				r.Errorf("after restart %d: %s", i, a.Summary)
			}
		}
	})
}

func TestAddedPartitionsDoNotMakeTheirOwnersLookSlow(t *testing.T) {
	fewSeeds(t, func(r *run) {
		crew := r.crew(4, 2, 30, 200, 5*second)
		r.change(func() {
			r.logs = append(r.logs, &log{topic: "orders", id: 4}, &log{topic: "orders", id: 5})
			for _, l := range r.logs {
				l.rate = 20
			}
			r.uneven()
		})
		r.skip(3 * minute)
		r.explain()
		r.change(func() {
			crew[0].logs, crew[1].logs = append(crew[0].logs, r.logs[4]), append(crew[1].logs, r.logs[5])
			r.rebalanced()
		})
		r.pass(6 * second)
		if a := r.explain(); a.Health == fallingBehind {
			r.Errorf("%v: %s", a.Confidence, a.Summary)
		}
		r.size(&sizeRequest{})
		r.skip(30 * minute)
		r.expectHealth(healthy)
		if s := r.size(&sizeRequest{}); s.Consumers > 2 {
			r.Errorf("30m later, and each can clear 200/s: %s", s.Summary)
		}
	})
}

func TestTheEndOfAHangIsARecovery(t *testing.T) {
	for _, every := range []time.Duration{5 * second, 30 * second} {
		t.Run(every.String(), func(t *testing.T) {
			fewSeeds(t, func(r *run) {
				r.crew(4, 2, 20, 100, every)
				r.change(func() { r.setCapacity(0) })
				r.skip(10 * minute)
				r.explain()
				r.change(func() { r.setCapacity(100) })
				for since := 3 * second; since < 3*minute; since += 3 * second {
					r.pass(3 * second)
					if a := r.glance(); a.Health == fallingBehind {
						r.Fatalf("after %v: %s", since, a.Summary)
					}
				}
				r.expectHealth(recovering)
			})
		})
	}
}

func TestAListSeesAStuckPartitionBesideABacklog(t *testing.T) {
	once(t, func(r *run) {
		r.crew(6, 2, 20, 500, 5*second)
		r.change(func() { r.setCapacity(30) })
		r.skip(10*minute, func() { r.hang(1) })
		seen := r.listFor(20 * minute)
		a := r.expectHealth(isStalled)
		if last := seen[len(seen)-1]; last.Concern != lagv1.Concern_CONCERN_OLD_RECORDS || !strings.Contains(last.Summary, "on orders/1 in") {
			r.Errorf("%s: %s | %s", story(seen), last.Summary, a.Summary)
		}
	})
}

func TestADroppedTopicDoesNotStopScaling(t *testing.T) {
	once(t, func(r *run) {
		r.crew(4, 2, 20, 500, 5*second)
		r.change(func() { r.addTopic("legacy", 5); r.uneven() })
		r.skip(10*minute, func() { r.setCapacity(25) })
		r.skip(10 * minute)
		if s := r.size(&sizeRequest{}); s.Consumers != 4 || !strings.HasSuffix(s.Summary, "That leaves out legacy, to which no member subscribes.") {
			r.Error(s.Summary)
		}
	})
}

func TestATransactionsBacklogIsNoBurst(t *testing.T) {
	once(t, func(r *run) {
		r.crew(4, 2, 20, 100, 5*second)
		r.change(func() {
			for _, l := range r.logs {
				l.openAt, l.openedAt = lag.Some(l.end), r.now
			}
		})
		r.skip(10 * minute)
		r.explain()
		r.change(func() {
			for _, l := range r.logs {
				l.openAt, l.openedAt = lag.Maybe[int64]{}, time.Time{}
			}
		})
		r.pass(30 * second)
		if a := r.expectHealth(recovering); slices.Contains(causes(a), lagv1.Cause_CAUSE_BURST) {
			r.Error(a.Summary)
		}
	})
}

func TestQuietTopicsDoNotHideASpeed(t *testing.T) {
	once(t, func(r *run) {
		r.topic(each(4, 100)...)
		a, b := []int{0, 1}, []int{2, 3}
		for i := range 20 {
			r.addTopic(fmt.Sprint("q", i), 0.01, 0.01)
			a, b = append(a, 4+2*i), append(b, 5+2*i)
		}
		r.uneven()
		r.poller(1000, 5*second, a...)
		r.poller(1000, 5*second, b...)
		r.rebalanced()
		r.skip(20 * minute)
		ask := func() (*lagv1.ExplainStallResponse, *lagv1.RecommendConsumersResponse) {
			e := r.explain()
			r.estimate(&lagv1.EstimateCatchUpRequest{})
			r.gate(&lagv1.CheckCaughtUpRequest{})
			return e, r.size(&sizeRequest{})
		}
		ask()
		r.change(func() { r.setCapacity(150) })
		r.skip(10 * minute)
		if e, s := ask(); s.Consumers <= 2 {
			r.Errorf("%s %s | %s", e.Summary, e.ScalingAdvice, s.Summary)
		}
	})
}
