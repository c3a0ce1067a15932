package service_test

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

type commitStyle int

const (
	// onTimer commits from a background thread, as librdkafka and sarama do.
	onTimer commitStyle = iota
	// betweenPolls commits in the first poll after its timer is due, as the Java client does.
	betweenPolls
	// byCount commits a partition once it has written a file of so many records.
	byCount
	// afterBatch commits a partition when it has finished a fetch of it, as kafkajs does.
	afterBatch
	// atCheckpoint commits where it was when the checkpoint began, as Flink does.
	atCheckpoint
	// roundedDown commits the last offset that a mirror can translate.
	roundedDown
)

// crumb is less than any amount of work, and more than any rounding error.
const crumb = 1e-6

type consumer struct {
	id, client string
	// instance is set on a static member.
	instance string
	// away and unreconciled are only shown.
	away, unreconciled bool
	logs               []*log
	capacity           float64
	// perPartition gives each partition the capacity. Otherwise one loop takes fetch records of each in turn.
	perPartition bool
	fetch        float64
	every        time.Duration
	nextCommit   time.Time
	// lockstep fetches all that there is, and no more until all of that is done, as sarama and franz-go do.
	lockstep bool
	// oldestFirst works through one queue that all its partitions fill as records arrive, as librdkafka does.
	oldestFirst bool
	// short is subtracted from every commit.
	short      int64
	standbys   int
	unrestored map[lag.Task]int64
	// hidden consumers assign their own partitions, and are no members.
	hidden bool

	style commitStyle
	// timerJitter is how late a commit timer may fire, as a fraction of every.
	timerJitter float64
	// repeats commits an offset that has not changed.
	repeats bool
	// quantum is the records to a commit by count, or the multiple that a mirror rounds down to.
	quantum int64
	// stale is how long a checkpoint takes to complete.
	stale time.Duration
	// fetchLimit, when set, replaces fetch: a fetch is what was there, up to this many of a partition, and is finished before the next.
	// One poll hands over at most pollLimit of them.
	fetchLimit, pollLimit int64
	pausedUntil           time.Time
	// firstIdle and lastIdle are when a consumer with a fetchLimit had nothing left to read.
	firstIdle, lastIdle time.Time

	turn         int
	left, wobble float64
}

// run does one step's work, and makes the commits that are due.
func (c *consumer) run(w *world, records float64) {
	switch {
	case w.now.Before(c.pausedUntil):
	case c.oldestFirst:
		c.workInOrder(w, records)
	case c.fetchLimit == 0:
		c.work(records)
	case c.perPartition:
		c.workInParallel(w, records)
	default:
		c.poll(w, records)
	}
	switch c.style {
	case onTimer, atCheckpoint, roundedDown:
		c.commitIfDue(w)
	case byCount:
		for _, l := range c.logs {
			if files := (int64(l.position) - l.committed.Or(0)) / c.quantum; files > 0 {
				l.commit(l.committed.Or(0)+files*c.quantum, w.now)
			}
		}
	}
}

func (c *consumer) commitIfDue(w *world) {
	if w.now.Before(c.nextCommit) {
		return
	}
	if c.nextCommit = c.nextCommit.Add(c.every); c.style == betweenPolls {
		c.nextCommit = w.now.Add(c.every)
	}
	if c.timerJitter > 0 {
		c.nextCommit = c.nextCommit.Add(time.Duration(w.random.Float64() * c.timerJitter * float64(c.every)))
	}
	for _, l := range c.logs {
		switch offset := int64(l.position) - c.short; c.style {
		case atCheckpoint:
			w.after(c.stale, func() { c.commit(l, offset, w.now) })
		case roundedDown:
			c.commit(l, offset-offset%c.quantum, w.now)
		default:
			c.commit(l, offset, w.now)
		}
	}
}

func (c *consumer) commit(l *log, offset int64, now time.Time) {
	if c.repeats || offset > l.committed.Or(0) {
		l.commit(offset, now)
	}
}

func (c *consumer) fetchFrom(l *log, now time.Time) {
	l.fetched = min(l.readable(now), int64(l.position)+c.fetchLimit)
}

// inHand is what was fetched and can be worked on.
func (l *log) inHand() float64 {
	if l.hung {
		return 0
	}
	return max(0, float64(l.fetched)-l.position)
}

func (l *log) advance(records float64) {
	if l.position += records; math.Abs(l.position-math.Round(l.position)) < crumb {
		l.position = math.Round(l.position)
	}
}

func (c *consumer) idle(now time.Time) {
	if c.lastIdle = now; c.firstIdle.IsZero() {
		c.firstIdle = now
	}
}

// poll is one loop that takes its partitions' fetches in turn.
func (c *consumer) poll(w *world, records float64) {
	for empty := 0; records > crumb; {
		if empty >= len(c.logs) {
			c.idle(w.now)
			return
		}
		l := c.logs[c.turn%len(c.logs)]
		if c.left = min(c.left, l.inHand()); c.left < crumb {
			if c.style == betweenPolls {
				c.commitIfDue(w)
			}
			if l.inHand() < crumb {
				c.turn++
				l = c.logs[c.turn%len(c.logs)]
				c.fetchFrom(l, w.now)
			}
			if c.left = min(l.inHand(), float64(c.pollLimit)); c.left < crumb {
				empty++
				continue
			}
		}
		cost := cmp.Or(l.cost, 1)
		done := min(records/cost, c.left)
		l.advance(done)
		records, c.left, empty = records-done*cost, c.left-done, 0
		if c.style == afterBatch && l.inHand() < crumb {
			// The fetches of one long step would all bear its time, so the last stands for them.
			if last := len(l.commits) - 1; last >= 0 && l.commits[last].Time.Equal(w.now) {
				l.commits = l.commits[:last]
			}
			l.commit(l.fetched, w.now)
		}
	}
}

func (c *consumer) workInOrder(w *world, records float64) {
	for records > crumb {
		var oldest *log
		var run arrival
		for _, l := range c.logs {
			if next, found := l.arrivalOf(int64(l.position)); found && !l.hung && int64(l.position) < l.readable(w.now) && (oldest == nil || next.written < run.written) {
				oldest, run = l, next
			}
		}
		if oldest == nil {
			return
		}
		done := min(records, float64(run.before)-oldest.position)
		oldest.advance(done)
		records -= done
	}
}

// workInParallel gives each partition a worker. In lockstep, none gets more until all are done.
func (c *consumer) workInParallel(w *world, records float64) {
	for records > crumb {
		fetching := !c.lockstep || !slices.ContainsFunc(c.logs, func(l *log) bool { return l.inHand() > crumb })
		var longest float64
		for _, l := range c.logs {
			if fetching {
				c.fetchFrom(l, w.now)
			}
			longest = max(longest, l.inHand())
		}
		if longest <= crumb {
			c.idle(w.now)
			return
		}
		spent := min(records, longest)
		for _, l := range c.logs {
			l.advance(min(spent, l.inHand()))
		}
		records -= spent
	}
}

func (l *log) consume(most float64) float64 {
	if l.hung {
		return 0
	}
	if l.ceiling > 0 {
		most = min(most, l.ceiling*tick.Seconds())
	}
	l.position = max(l.position, float64(l.start))
	done := max(0, min(most, float64(l.stable()-l.markers)-l.position))
	l.position += done
	return done
}

func (c *consumer) work(records float64) {
	if c.perPartition || c.lockstep {
		done := !slices.ContainsFunc(c.logs, func(l *log) bool { return l.position+1e-6 < float64(l.fetched) })
		for _, l := range c.logs {
			if done || !c.lockstep {
				l.fetched = l.end
			}
			if spent := l.consume(min(records, float64(l.fetched)-l.position)); !c.perPartition {
				records -= spent
			}
		}
		return
	}
	for tries := 0; records > 1e-9 && tries <= len(c.logs) && len(c.logs) > 0; tries++ {
		wanted := min(records, c.left)
		done := c.logs[c.turn%len(c.logs)].consume(wanted)
		if records, c.left = records-done, c.left-done; done == wanted && done > 1e-9 {
			tries = 0
		}
		if done < wanted || c.left <= 1e-9 {
			c.turn, c.left = c.turn+1, c.fetch
		}
	}
}
