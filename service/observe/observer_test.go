package observe

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// source has one partition whose group has made one commit, and records what it is asked.
type source struct {
	mu        sync.Mutex
	fail      error
	snapshots int
	// logReads has how far back each read of the commit log went.
	logReads []time.Duration
}

func (s *source) Snapshot(_ context.Context, q lag.Query) (*lag.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshots++
	now := time.Now()
	p := lag.Partition{Committed: lag.Some[int64](5), Log: lag.Some(lag.Bounds{Stable: 9, End: 9, At: now})}
	return &lag.Snapshot{Group: q.Group, At: now, CommitsAt: now, Partitions: []lag.Partition{p}}, s.fail
}

func (s *source) History(_ context.Context, _ *lag.Snapshot, q lag.HistoryQuery) lag.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.Since.IsZero() {
		return lag.History{}
	}
	s.logReads = append(s.logReads, time.Since(q.Since).Truncate(time.Minute))
	commits := map[lag.TopicPartition][]lag.LoggedCommit{{}: {{Time: time.Now().Add(-time.Minute), Offset: lag.Some[int64](5)}}}
	return lag.History{Log: lag.Some(lag.CommitLog{Since: q.Since, Complete: true, Commits: commits})}
}

func observed(t *testing.T, config Config, scenario func(*testing.T, *Observer, *source)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		kafka := &source{}
		o := New(kafka, config)
		defer o.Close()
		scenario(t, o, kafka)
	})
}

// follow takes some samples, and leaves the watch open.
func follow(t *testing.T, o *Observer, group string, samples int) (watch *Watch, window lag.Window) {
	t.Helper()
	watch, err := o.Watch(t.Context(), lag.Query{Group: group})
	for i := 0; i < samples && err == nil; i++ {
		window, err = watch.Next(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return watch, window
}

func TestACallerGetsNoSampleFromBeforeItArrived(t *testing.T) {
	observed(t, Config{}, func(t *testing.T, o *Observer, _ *source) {
		first, _ := follow(t, o, "g", 1)
		first.Close()
		time.Sleep(1500 * time.Millisecond)
		arrived := time.Now()
		if _, window := follow(t, o, "g", 1); window.Latest.At.Before(arrived) || window.Watched() < time.Second {
			t.Errorf("the sample is %v old, with %v of history", arrived.Sub(window.Latest.At), window.Watched())
		}
	})
}

func TestTheCommitLogIsReadFurtherBackOnceAndOnlyOnRequest(t *testing.T) {
	observed(t, Config{}, func(t *testing.T, o *Observer, kafka *source) {
		watch, window := follow(t, o, "g", 20)
		if window.Reach != lag.RecentLog {
			t.Errorf("before any suspicion the reach is %v", window.Reach)
		}
		for range 3 {
			watch.LookFurtherBack()
			_, window = follow(t, o, "g", 3)
		}
		o.Close()
		if want := []time.Duration{3 * time.Minute, 74 * time.Hour}; !slices.Equal(kafka.logReads, want) || window.Reach != lag.WholeLog {
			t.Errorf("read %v back, want %v; the reach is %v", kafka.logReads, want, window.Reach)
		}
	})
}

func TestALingeringLoopMakesWayAndAWatchedOneDoesNot(t *testing.T) {
	observed(t, Config{MaxGroups: 1}, func(t *testing.T, o *Observer, _ *source) {
		watch, _ := follow(t, o, "a", 1)
		if _, err := o.Watch(t.Context(), lag.Query{Group: "b"}); !errors.Is(err, ErrFull) {
			t.Fatalf("got %v", err)
		}
		watch.Close()
		if follow(t, o, "b", 1); o.Groups() != 1 {
			t.Errorf("%d loops run", o.Groups())
		}
	})
}

func TestAGroupThatCannotBeReadIsNotSampledOn(t *testing.T) {
	observed(t, Config{}, func(t *testing.T, o *Observer, kafka *source) {
		kafka.fail = errors.New("no coordinator")
		watch, _ := follow(t, o, "g", 0)
		if _, err := watch.Next(t.Context()); !errors.Is(err, kafka.fail) {
			t.Fatalf("got %v", err)
		}
		watch.Close()
		time.Sleep(time.Minute)
		if o.Close(); kafka.snapshots != 1 {
			t.Errorf("it was sampled %d times", kafka.snapshots)
		}
	})
}
