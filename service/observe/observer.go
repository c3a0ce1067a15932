// Package observe samples the groups that callers are asking about, one loop for each.
package observe

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/lag"
)

// Defaults for Config.
const (
	// DefaultLinger is long enough to see two commits of a group that commits once a minute.
	DefaultLinger    = 3 * time.Minute
	DefaultMaxGroups = 64
)

// maxLingeringPartitions bounds the memory and the load that nobody is waiting for.
const maxLingeringPartitions = 20_000

// maxScopes keeps questions about one group, each over other topics, from taking every loop.
const maxScopes = 8

// ErrFull means that every loop that the Observer may run has a caller waiting on it.
var ErrFull = errors.New("too many groups are being watched")

// Source reads from one cluster.
type Source interface {
	Snapshot(context.Context, lag.Query) (*lag.Snapshot, error)
	// History reads what it can of the time before a snapshot.
	History(context.Context, *lag.Snapshot, lag.HistoryQuery) lag.History
}

// Config bounds an Observer.
type Config struct {
	// Linger is how long a loop goes on after its last caller, so that the next is answered at once.
	Linger    time.Duration
	MaxGroups int
}

// Observer runs the sampling loops of one cluster.
type Observer struct {
	config  Config
	source  Source
	running sync.WaitGroup

	mu     sync.Mutex
	loops  map[string]*loop
	closed bool
}

// New returns an Observer, which is silent until it is asked to watch.
func New(source Source, config Config) *Observer {
	config.Linger = cmp.Or(config.Linger, DefaultLinger)
	config.MaxGroups = cmp.Or(config.MaxGroups, DefaultMaxGroups)
	return &Observer{config: config, source: source, loops: map[string]*loop{}}
}

// Close stops every loop.
func (o *Observer) Close() {
	o.mu.Lock()
	o.closed = true
	for _, l := range o.loops {
		o.retire(l)
	}
	o.mu.Unlock()
	o.running.Wait()
}

// Groups counts the loops that are running.
func (o *Observer) Groups() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.loops)
}

// Seen is what a running loop has of a group. Its Latest is nil if there is none, and none is started.
func (o *Observer) Seen(query lag.Query) lag.Window {
	o.mu.Lock()
	defer o.mu.Unlock()
	if l := o.loops[query.Key()]; l != nil {
		return l.latest.window
	}
	return lag.Window{}
}

// Watch joins the loop for a group and scope, starting it if need be. The caller must Close the Watch.
func (o *Observer) Watch(ctx context.Context, query lag.Query) (*Watch, error) {
	arrived := time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	l := o.loops[query.Key()]
	if l == nil {
		if o.closed || o.watchedScopes(query.Group) >= maxScopes || len(o.loops) >= o.config.MaxGroups && !o.retireLongestUnwatched() {
			return nil, ErrFull
		}
		l = o.start(ctx, query)
	} else {
		l.traced.Join(ctx)
	}
	l.past.payer.Store(ongoing.From(ctx))
	if l.watchers++; l.watchers == 1 {
		l.hurry()
	}
	return &Watch{observer: o, loop: l, caller: ctx, notBefore: arrived}, nil
}

func (o *Observer) watchedScopes(group string) (count int) {
	for _, l := range o.loops {
		if l.watchers > 0 && l.query.Group == group {
			count++
		}
	}
	return count
}

func (o *Observer) start(caller context.Context, query lag.Query) *loop {
	ctx, stop := context.WithCancel(context.Background())
	l := &loop{query: query, stop: stop, wake: make(chan struct{}, 1), past: historian{source: o.source}, latest: &sample{next: make(chan struct{})}}
	o.loops[query.Key()] = l
	l.traced.Join(caller) // before the first request can end
	o.running.Go(func() { o.run(l.traced.Attach(ctx), l) })
	return l
}

func (o *Observer) retire(l *loop) {
	l.stop()
	if key := l.query.Key(); o.loops[key] == l {
		delete(o.loops, key)
	}
}

func (o *Observer) retireLongestUnwatched() bool {
	var oldest *loop
	for _, l := range o.loops {
		if l.watchers == 0 && (oldest == nil || l.leftAt.Before(oldest.leftAt)) {
			oldest = l
		}
	}
	if oldest != nil {
		o.retire(oldest)
	}
	return oldest != nil
}

func (o *Observer) leave(l *loop) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if l.watchers--; l.watchers > 0 {
		return
	}
	l.leftAt = time.Now()
	// A group that could not be read is not worth remembering, unless it is to know later that Kafka was away.
	failure, classified := errors.AsType[*lag.Error](l.latest.err)
	if l.latest.window.Latest == nil || l.latest.err != nil && (!classified || failure.Reason != lag.KafkaUnavailable) {
		o.retire(l)
	}
	for o.lingeringPartitions() > maxLingeringPartitions {
		o.retireLongestUnwatched()
	}
}

func (o *Observer) lingeringPartitions() int {
	total := 0
	for _, l := range o.loops {
		if l.watchers == 0 {
			total += len(l.latest.window.Tracks)
		}
	}
	return total
}
