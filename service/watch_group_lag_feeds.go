package service

import (
	"context"
	"sync"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/service/lag"
)

// lagFeeds reads each watched question once for all its watchers, at the shortest of their
// intervals. Its zero value is ready for use.
type lagFeeds struct {
	// mu guards the feeds and their watchers too.
	mu    sync.Mutex
	feeds map[recentKey]*lagFeed
}

// lagFeed runs from its first watcher's arrival until its last has left.
type lagFeed struct {
	watchers map[*lagWatcher]bool
	// latest is nil until the first read has ended.
	latest *lagReading
	joined chan struct{}
	stop   context.CancelFunc
	traced tracing.Shared
}

type lagWatcher struct {
	interval time.Duration
	// due is when it should have its next reading: zero until it has had one.
	due time.Time
	// unread holds only the newest reading, so a slow watcher skips the others and delays nobody.
	unread chan *lagReading
}

// lagReading is one read, with the answers that were made of it, by limit.
type lagReading struct {
	began    time.Time
	snapshot *lag.Snapshot
	err      error
	answers  sync.Map
}

func (r *lagReading) answer(limit int32, report func() *lagv1.GroupLag) *lagv1.GroupLag {
	once, _ := r.answers.LoadOrStore(limit, sync.OnceValue(report))
	return once.(func() *lagv1.GroupLag)()
}

// subscribe starts a watcher off with the latest reading if that is younger than maxAge, so that a
// crowd's arrival costs no reads. Every watcher of a key must bring the same read.
func (all *lagFeeds) subscribe(ctx context.Context, key recentKey, interval, maxAge time.Duration, read func(context.Context) (*lag.Snapshot, error)) (_ <-chan *lagReading, leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	feed := all.feeds[key]
	if feed == nil {
		feed = all.start(key, read)
	}
	feed.traced.Join(ctx)
	w := &lagWatcher{interval: interval, unread: make(chan *lagReading, 1)}
	feed.watchers[w] = true
	if last := feed.latest; last != nil && last.err == nil && time.Since(last.began) < maxAge {
		w.offer(last, 0)
	}
	select {
	case feed.joined <- struct{}{}:
	default:
	}
	return w.unread, func() {
		feed.traced.Leave(ctx)
		all.mu.Lock()
		defer all.mu.Unlock()
		if delete(feed.watchers, w); len(feed.watchers) == 0 {
			feed.stop()
			delete(all.feeds, key)
		}
	}
}

func (all *lagFeeds) start(key recentKey, read func(context.Context) (*lag.Snapshot, error)) *lagFeed {
	ctx, stop := context.WithCancel(context.Background())
	feed := &lagFeed{watchers: map[*lagWatcher]bool{}, joined: make(chan struct{}, 1), stop: stop}
	if all.feeds == nil {
		all.feeds = map[recentKey]*lagFeed{}
	}
	all.feeds[key] = feed
	go func() {
		for ctx.Err() == nil {
			if rest := time.Until(all.nextRead(feed)); rest > 0 {
				select {
				case <-time.After(rest):
				case <-feed.joined:
				case <-ctx.Done():
				}
				continue
			}
			reading := &lagReading{began: time.Now()}
			reading.snapshot, reading.err = read(feed.traced.Attach(ctx))
			all.publish(feed, reading)
		}
	}()
	return feed
}

// nextRead comes sooner for a watcher who has had nothing yet, but never within minInterval of the last.
func (all *lagFeeds) nextRead(feed *lagFeed) time.Time {
	all.mu.Lock()
	defer all.mu.Unlock()
	if feed.latest == nil {
		return time.Time{}
	}
	for w := range feed.watchers {
		if w.due.IsZero() {
			return feed.latest.began.Add(minInterval)
		}
	}
	return feed.latest.began.Add(feed.period())
}

func (f *lagFeed) period() time.Duration {
	shortest := maxInterval
	for w := range f.watchers {
		shortest = min(shortest, w.interval)
	}
	return shortest
}

func (all *lagFeeds) publish(feed *lagFeed, reading *lagReading) {
	all.mu.Lock()
	defer all.mu.Unlock()
	feed.latest = reading
	slack := feed.period() / 2
	for w := range feed.watchers {
		w.offer(reading, slack)
	}
}

// offer hands over the reading that is nearest to the watcher's due time: one at most slack before
// it. Answers are thus always fresh, and keep the watcher's own interval on average.
func (w *lagWatcher) offer(reading *lagReading, slack time.Duration) {
	if w.due.Sub(reading.began) > slack && reading.err == nil {
		return
	}
	if reading.began.Sub(w.due) > slack { // its first, or Kafka was slow: nothing is owed for the time missed
		w.due = reading.began
	}
	w.due = w.due.Add(w.interval)
	select {
	case <-w.unread:
	default:
	}
	w.unread <- reading
}
