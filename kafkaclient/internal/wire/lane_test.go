package wire

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// versionLane answers every key with the value of version when its request was sent.
func versionLane(ctx context.Context, version, flights *atomic.Int64, latency func(flight int64) time.Duration) *Lane[int, int64] {
	return NewPromptLane(&Pool{life: ctx}, func(ctx context.Context, keys []int) (map[int]int64, error) {
		answers, seen := map[int]int64{}, version.Load()
		for _, key := range keys {
			answers[key] = seen
		}
		select {
		case <-time.After(latency(flights.Add(1))):
			return answers, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

func TestALaneNeverAnswersWithAReadThatBeganBeforeTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 2000
		var version, flights atomic.Int64
		l := versionLane(t.Context(), &version, &flights, func(flight int64) time.Duration {
			return time.Duration(flight*37%100) * overdueFlight / 50 // half of them are overdue
		})
		random := rand.New(rand.NewPCG(1, 2))
		var wg sync.WaitGroup
		for range callers {
			arrival, key, givesUp := time.Duration(random.IntN(20_000))*time.Millisecond, random.IntN(3), random.IntN(4) == 0
			starts := random.IntN(2) == 0
			wg.Go(func() {
				time.Sleep(arrival)
				limit := time.Hour
				if givesUp {
					limit = overdueFlight / 4
				}
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				defer cancel()
				wrote := version.Add(1)
				var got map[int]int64
				var err error
				if starts {
					got, _, err = l.Start(ctx, key).Wait(ctx)
				} else {
					got, err = l.Ask(ctx, key)
				}
				if err == nil && got[key] < wrote || err != nil && !givesUp {
					t.Errorf("a caller wrote version %d, and read %d with error %v", wrote, got[key], err)
				}
			})
		}
		wg.Wait()
		if flights.Load() > callers/4 {
			t.Errorf("%d callers took %d requests, so they hardly shared", callers, flights.Load())
		}
	})
}

func TestACallerWhoSendsForItselfStillLeavesOnTimeAndFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = overdueFlight / 2
		var version, flights atomic.Int64
		l := versionLane(t.Context(), &version, &flights, func(int64) time.Duration { return time.Second })
		var next sync.WaitGroup
		next.Go(func() {
			time.Sleep(limit / 2)
			if _, err := l.AskOne(t.Context(), 1); err != nil {
				t.Errorf("the next caller got %v", err)
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		began := time.Now()
		if _, err := l.AskOne(ctx, 1); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != limit {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		next.Wait()
	})
}
