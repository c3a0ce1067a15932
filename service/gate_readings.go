package service

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/lagquery/lagquery/internal/merge"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	gatePeriod = 250 * time.Millisecond
	// longestPause is the most that is added to it while a gate waits for an ACL.
	longestPause = 5 * time.Second
	// queueTime is the longest that a gate waits behind another's read, before the next one leaves.
	queueTime = 100 * time.Millisecond
	// glanceTime is the longest that a slow commit log may hold up an answer. Only a group without members can have a
	// lasting second writer, so there it gets the time for a first reading from another continent, if the wait has that left.
	glanceTime, memberlessGlanceTime = 500 * time.Millisecond, 2500 * time.Millisecond
)

// gateReadings lets the gates that ask the same of a cluster share each read and its result, so
// that a crowd on one group costs Kafka, and memory, little more than one of them.
type gateReadings struct {
	kafka       *witness
	snapshots   merge.Runs[snapshotKey, *gatePast, gateReading]
	inspections merge.Runs[inspectionKey, wanted, *lag.Snapshot]
	glances     merge.Runs[*lag.Snapshot, struct{}, glance]
}

// turn is when a gate wants a reading: at a tick, or for its first look at once, and in time for any deadline.
type turn struct{ tick, deadline time.Time }

// nextTick is the same for all waiting gates, so that those of different groups share requests too.
func nextTick(calls ...*gateCall) turn {
	var pause time.Duration
	for _, c := range calls {
		pause = max(pause, c.pause())
	}
	return turn{tick: time.Now().Add(pause).Truncate(gatePeriod).Add(gatePeriod)}
}

func (t turn) terms() merge.Terms {
	terms := merge.Terms{NotBefore: t.tick, Queue: queueTime, Deadline: t.deadline}
	if !t.deadline.IsZero() {
		terms.Queue = min(queueTime, time.Until(t.deadline)/4)
	}
	return terms
}

// haste is alike for callers whose time left is within a factor of two. Only they share a read,
// or one who is in a hurry would cut it short for all.
func (t turn) haste() int {
	if t.deadline.IsZero() {
		return 0
	}
	return bits.Len64(uint64(max(time.Until(t.deadline), 1)))
}

type snapshotKey struct {
	query, also string
	tick        int64
	haste       int
}

// gateReading is one snapshot, as all who asked for it get it.
type gateReading struct {
	snapshot *lag.Snapshot
	ends     *lag.Ends
	past     *gatePast
	err      error
}

// newGateReading refuses offsets that may have stopped. A gate that saw them would aim at too low an end, even later.
func newGateReading(reading lag.Reading, pasts ...*gatePast) gateReading {
	s := reading.Snapshot
	switch {
	case reading.Err != nil:
		return gateReading{err: reading.Err}
	case s.Unconfirmed:
		return gateReading{err: lag.Errorf(lag.KafkaUnavailable, "%s", s.WhyUnconfirmed())}
	}
	past := longestOf(pasts, s.At)
	return gateReading{snapshot: s, ends: past.add(s), past: past}
}

// read takes a snapshot that begins after it is called. past is nil until a gate has had one.
func (g *gateReadings) read(ctx context.Context, query lag.Query, t turn, past *gatePast) gateReading {
	key := snapshotKey{query.Key(), strings.Join(query.Also, ","), t.tick.UnixMilli(), t.haste()}
	reading, err := g.snapshots.Do(ctx, key, t.terms(), past, func(ctx context.Context, pasts []*gatePast) gateReading {
		snapshot, err := g.kafka.Snapshot(ctx, query)
		return newGateReading(lag.Reading{Snapshot: snapshot, Err: err}, pasts...)
	})
	if err != nil {
		return gateReading{err: err}
	}
	return reading
}

type inspectionKey struct {
	snapshot   *lag.Snapshot
	count, age bool
	haste      int
}

// wanted is a gate's lag.Need, in a form that stays true once the gate has moved on.
type wanted struct {
	// partitions run parallel to the snapshot's.
	partitions         []bool
	countIfSparserThan float64
}

// inspect reads the records that this gate or any beside it needs. It returns nil if ctx ends first.
func (g *gateReadings) inspect(ctx context.Context, s *lag.Snapshot, need lag.Need, t turn) *lag.Snapshot {
	own := wanted{make([]bool, len(s.Partitions)), need.CountIfSparserThan}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		own.partitions[i] = p.Pending().Or(0) > 0 && need.Only(p)
	}
	if !slices.Contains(own.partitions, true) {
		return s
	}
	key := inspectionKey{s, need.Count, need.Age, t.haste()}
	inspected, _ := g.inspections.Do(ctx, key, t.terms(), own, func(ctx context.Context, all []wanted) *lag.Snapshot {
		return g.kafka.Inspect(ctx, s, widen(need, s, all))
	})
	return inspected
}

// widen makes one gate's need cover the others'.
func widen(need lag.Need, s *lag.Snapshot, all []wanted) lag.Need {
	for _, w := range all {
		need.CountIfSparserThan = max(need.CountIfSparserThan, w.countIfSparserThan)
	}
	need.Only = func(p *lag.Partition) bool {
		i, _ := s.Index(p.TopicPartition)
		return slices.ContainsFunc(all, func(w wanted) bool { return w.partitions[i] })
	}
	return need
}

// glance is what the latest commits show. Its warnings say that it got less of the commit log than it needed.
type glance struct {
	contested map[lag.TopicPartition][]lag.Rewind
	warnings  []lag.Warning
	// crowdedOut says so too, where waiting would not get more.
	crowdedOut bool
	// outside are the topics with a commit that the snapshot lacks.
	outside []string
	// tooSoon means that only more watching can show a second writer.
	tooSoon bool
	// jumped are the partitions with a rewind that too little of the log stands behind.
	jumped []*lag.Partition
}

// conflicts finds the partitions whose commits keep jumping back. Any glance that began after the
// snapshot will do.
func (g *gateReadings) conflicts(ctx context.Context, s *lag.Snapshot) glance {
	limit := timeToGlanceAt(ctx, s)
	ctx, cancel := halfOfTheTimeLeft(ctx, limit+glanceTime/5) // the glance that it joins may be a more patient caller's
	defer cancel()
	terms := merge.Terms{Late: true, Deadline: time.Now().Add(limit)}
	found, err := g.glances.Do(ctx, s, terms, struct{}{}, func(ctx context.Context, _ []struct{}) glance {
		return g.conflictsOfAll(ctx, []*lag.Snapshot{s})[0]
	})
	if err != nil {
		found = glance{contested: g.kafka.conflicts(s), tooSoon: g.kafka.tooSoonToTell(s, s.Existing())}
		if s.Memberless() {
			found.warnings = []lag.Warning{lag.Warnf(lag.WarnRecordsNotRead, "the call had too little time to rule out a second writer in the commit log")}
		}
	}
	return found
}

func timeToGlanceAt(ctx context.Context, all ...*lag.Snapshot) time.Duration {
	if call := ongoing.From(ctx); call != nil && slices.ContainsFunc(all, (*lag.Snapshot).Memberless) {
		return max(glanceTime, min(memberlessGlanceTime, call.Wait-time.Since(call.Began)))
	}
	return glanceTime
}

func halfOfTheTimeLeft(ctx context.Context, atMost time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		atMost = min(atMost, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, atMost)
}

// conflictsOfAll reads the commit log once for one group or more.
func (g *gateReadings) conflictsOfAll(ctx context.Context, all []*lag.Snapshot) []glance {
	first := g.kafka.History(ctx, all[0], lag.GlanceQuery(all))
	return lag.Map(all, func(s *lag.Snapshot) glance {
		history := first
		if s != all[0] {
			history = first.Beside[s]
		}
		warnings := history.Warnings
		suspects, crowdedOut := g.kafka.lookFurther(ctx, s)
		if suspects {
			warnings = append(slices.Clip(warnings), lag.Warnf(lag.WarnRecordsNotRead, "a commit moved back, and too little of the commit log could be read to rule out a second writer"))
		}
		contested := map[lag.TopicPartition][]lag.Rewind{}
		maps.Copy(contested, g.kafka.conflicts(s))
		var unlogged []*lag.Partition
		for _, p := range s.Existing() {
			commits := history.Log.Value.Commits[p.TopicPartition]
			if rewinds := s.Contested(commits); rewinds != nil { // the witness may have had no room
				contested[p.TopicPartition] = rewinds
			}
			if len(commits) == 0 {
				unlogged = append(unlogged, p)
			}
		}
		return glance{
			contested: contested, warnings: warnings, crowdedOut: crowdedOut && !suspects, outside: slices.Sorted(maps.Keys(history.Log.Value.Outside)),
			tooSoon: g.kafka.tooSoonToTell(s, unlogged), jumped: g.kafka.jumpedFar(s),
		}
	})
}
