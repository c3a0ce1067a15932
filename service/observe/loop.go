package observe

import (
	"context"
	"slices"
	"time"

	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// watchedPeriod sets how precisely commits are timed, and so how precise rates are.
	watchedPeriod = 125 * time.Millisecond
	// lingeringPeriod is out of step with commit timers: in step, every sample would miss the same short-lived commit.
	lingeringPeriod = 1118 * time.Millisecond
	// failingPeriod spares a cluster that is in trouble, or that logs a refusal for each sample.
	failingPeriod = 15 * time.Second
	// periodPerPartition slows the loop of a large group, whose every sample is more work for brokers.
	periodPerPartition = 100 * time.Microsecond
	// Once a leader has kept a sample waiting, the next ones give it little time, so that the
	// other partitions are still timed well.
	hurriedSample, hurryFor = 400 * time.Millisecond, 15 * time.Second
)

// loop samples one group. The Observer's lock guards its last three fields.
type loop struct {
	query lag.Query
	stop  context.CancelFunc
	wake  chan struct{}
	past  historian
	// traced shows each sample's requests to those who are watching.
	traced tracing.Shared

	watchers int
	leftAt   time.Time
	latest   *sample
}

// sample is the state after one reading. next is closed when a newer one replaces it.
type sample struct {
	began  time.Time
	window lag.Window
	err    error
	next   chan struct{}
}

func (l *loop) hurry() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (o *Observer) run(ctx context.Context, l *loop) {
	var window lag.Window
	var patientAgain time.Time
	for ctx.Err() == nil {
		began := time.Now()
		hurried := began.Before(patientAgain)
		snapshot, err := o.take(ctx, l.query, hurried)
		if err != nil || !snapshot.Faulty() {
			patientAgain = time.Time{}
		} else if !hurried {
			patientAgain = time.Now().Add(hurryFor)
		}
		if err != nil && hurried {
			continue
		}
		if err == nil {
			window = l.past.fillIn(ctx, window.Add(snapshot))
		}
		o.publish(l, &sample{began: began, window: window, err: err, next: make(chan struct{})})
		o.rest(ctx, l, began, time.Duration(len(window.Tracks))*periodPerPartition, err != nil || allDenied(snapshot))
	}
}

func allDenied(s *lag.Snapshot) bool {
	return s.Denied() && !slices.ContainsFunc(s.Existing(), func(p *lag.Partition) bool { return p.Log.Known })
}

func (o *Observer) take(ctx context.Context, query lag.Query, hurried bool) (*lag.Snapshot, error) {
	if hurried {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, hurriedSample)
		defer cancel()
	}
	return o.source.Snapshot(ctx, query)
}

func (o *Observer) publish(l *loop, s *sample) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(l.latest.next)
	l.latest = s
}

// rest waits until the next sample is due. A new caller shortens the wait, but never below the
// watched period, so that no number of callers can make the loop run faster.
func (o *Observer) rest(ctx context.Context, l *loop, began time.Time, extra time.Duration, failed bool) {
	select {
	case <-time.After(time.Until(began.Add(watchedPeriod + extra))):
	case <-ctx.Done():
		return
	}
	if !o.lingering(l) {
		return
	}
	period := lingeringPeriod + 4*extra
	if failed {
		period = max(period, failingPeriod)
	}
	select {
	case <-time.After(time.Until(began.Add(period))):
	case <-l.wake:
	case <-ctx.Done():
	}
}

// lingering reports whether nobody is watching, and retires a loop that has lingered long enough.
func (o *Observer) lingering(l *loop) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if l.watchers > 0 {
		return false
	}
	select {
	case <-l.wake: // left by a caller who has since gone
	default:
	}
	if time.Since(l.leftAt) >= o.config.Linger {
		o.retire(l)
	}
	return true
}
