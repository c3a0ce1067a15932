package merge_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lagquery/lagquery/internal/merge"
)

const ms = time.Millisecond

// caller arrives, and if patience is set gives up, that long after the start.
type caller struct {
	key               string
	arrives, patience time.Duration
	terms             merge.Terms
}

// outcome is the run that served a caller. It is empty for one who gave up.
type outcome struct {
	began, ended time.Duration
	shared       int
}

// play runs work that takes 100 ms, and returns what each caller got, and when each run ended.
func play(callers ...caller) (got []outcome, ends []time.Duration) {
	var runs merge.Runs[string, int, outcome]
	var mu sync.Mutex
	var calls sync.WaitGroup
	start := time.Now()
	got = make([]outcome, len(callers))
	work := func(ctx context.Context, inputs []int) outcome {
		began := time.Since(start)
		select {
		case <-time.After(100 * ms):
		case <-ctx.Done():
		}
		mu.Lock()
		defer mu.Unlock()
		ends = append(ends, time.Since(start))
		return outcome{began, time.Since(start), len(inputs)}
	}
	for i, c := range callers {
		calls.Go(func() {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			if c.patience > 0 {
				time.AfterFunc(c.patience, cancel)
			}
			time.Sleep(c.arrives)
			got[i], _ = runs.Do(ctx, c.key, c.terms, i, work)
		})
	}
	calls.Wait()
	synctest.Wait()
	mu.Lock()
	defer mu.Unlock()
	return got, ends
}

func TestWhoSharesARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expect := func(name string, callers []caller, want ...outcome) {
			t.Helper()
			if got, _ := play(callers...); !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
		queue := merge.Terms{Queue: time.Second}
		expect("those who come during a run share the next",
			[]caller{{terms: queue}, {arrives: 10 * ms, terms: queue}, {arrives: 20 * ms, terms: queue}, {key: "other", arrives: 30 * ms, terms: queue}},
			outcome{0, 100 * ms, 1}, outcome{100 * ms, 200 * ms, 2}, outcome{100 * ms, 200 * ms, 2}, outcome{30 * ms, 130 * ms, 1})
		expect("a slow run holds the next back for a while only",
			[]caller{{}, {arrives: 10 * ms, terms: merge.Terms{Queue: 5 * ms}}}, outcome{0, 100 * ms, 1}, outcome{15 * ms, 115 * ms, 1})
		late := merge.Terms{Late: true}
		expect("a late caller joins a run, but not one that has ended",
			[]caller{{}, {arrives: 50 * ms, terms: late}, {arrives: 101 * ms, terms: late}},
			outcome{0, 100 * ms, 1}, outcome{0, 100 * ms, 1}, outcome{101 * ms, 201 * ms, 1})
		expect("nor one that was abandoned",
			[]caller{{patience: 10 * ms}, {arrives: 11 * ms, terms: late}}, outcome{}, outcome{11 * ms, 111 * ms, 1})
		expect("a run outlives the caller who opened it",
			[]caller{{patience: 50 * ms}, {arrives: 10 * ms, terms: late}}, outcome{}, outcome{0, 100 * ms, 1})
		tick := time.Now().Add(40 * ms)
		expect("the earliest deadline holds",
			[]caller{{terms: merge.Terms{NotBefore: tick, Deadline: tick.Add(time.Second)}}, {arrives: ms, terms: merge.Terms{Deadline: tick.Add(7 * ms)}}, {arrives: 2 * ms}},
			outcome{40 * ms, 47 * ms, 3}, outcome{40 * ms, 47 * ms, 3}, outcome{40 * ms, 47 * ms, 3})
	})
}

func TestWorkThatNobodyAwaitsEndsOrNeverBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, ends := play(caller{patience: 10 * ms}, caller{arrives: ms, patience: 30 * ms, terms: merge.Terms{Late: true}},
			caller{key: "held", patience: 5 * ms, terms: merge.Terms{NotBefore: time.Now().Add(20 * ms)}})
		if !slices.Equal(ends, []time.Duration{30 * ms}) {
			t.Errorf("runs ended at %v, want one at 30ms", ends)
		}
	})
}
