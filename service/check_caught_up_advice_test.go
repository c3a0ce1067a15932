package service_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// checkpoints commits every minute what had arrived that long before.
func (r *run) checkpoints(delay time.Duration) {
	r.topic(100)
	c := r.join(1000, minute, 0)
	c.hidden, c.short, c.nextCommit = true, int64(100*delay.Seconds()), r.now.Add(minute)
	r.pass(5*minute + 10*second)
}

func TestGateSuggestsAMaxTimeLagThatSuitsStaleCheckpoints(t *testing.T) {
	for _, wait := range []time.Duration{55 * second, 130 * second} {
		once(t, func(r *run) {
			r.checkpoints(15 * second)
			summary := r.expectVerdict(waiting(wait), behind, "about 15s behind").Summary
			suggested, err := time.ParseDuration(strings.TrimPrefix(regexp.MustCompile(`max_time_lag=\w+`).FindString(summary), "max_time_lag="))
			if err != nil || suggested > 2*minute {
				r.Fatalf("%v in: %s", err, summary)
			}
			for range 20 {
				r.pass(7 * second)
				r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(0), MaxTimeLag: durationpb.New(suggested)}, yes)
			}
		})
	}
}

func TestGateSuggestsALongerWaitWhereThatWouldPass(t *testing.T) {
	once(t, func(r *run) {
		r.checkpoints(5 * second)
		r.expectVerdict(waiting(8*second), behind, "no commit was seen", "longer wait", "max_time_lag")
		r.pass(40 * second)
		r.expectVerdict(waiting(8*second), behind, "fell just short", "longer wait")
		r.expectVerdict(waiting(130*second), yes)
	})
}

func TestGateSaysThatTheMembersHaveLeft(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		stop := r.runEvery(time.Hour, 15*second)
		r.pass(minute, stop)
		r.pass(minute)
		for _, request := range []*lagv1.CheckCaughtUpRequest{{}, {MaxPending: new(int64(1))}, {FixedEnd: true}} {
			r.expectVerdict(request, behind, "has no members")
		}
	})
}

func TestGateSuggestsNoLimitForABacklogThatGrowsOrDrains(t *testing.T) {
	for _, capacity := range []float64{50, 150} {
		once(t, func(r *run) {
			r.topic(100)
			r.backlog(6000, minute)
			r.join(capacity, second, 0)
			if summary := r.expectVerdict(waiting(minute), behind).Summary; strings.Contains(summary, "max_time_lag") {
				r.Error(summary)
			}
		})
	}
}
