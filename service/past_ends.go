package service

import (
	"context"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/internal/history"
	"github.com/lagquery/lagquery/service/lag"
)

// probesAtOnce keeps each batch of look-ups well inside the timeout of one reading, on a distant cluster too.
const probesAtOnce = 64

// endsAt gives where each log ended at some times, which are in order. What retention, compaction,
// bad timestamps or the budget hide is unknown. It is finished unless asking again could show more.
func (t target) endsAt(ctx context.Context, s *lag.Snapshot, times []time.Time) (known map[lag.TopicPartition][]lag.Maybe[int64], finished bool) {
	known = map[lag.TopicPartition][]lag.Maybe[int64]{}
	ends, most := t.readEnds(ctx, s, times, false)
	finished = true
	for tp, own := range ends {
		known[tp] = lag.Map(own, history.End.Known)
		finished = finished && !slices.ContainsFunc(own, func(e history.End) bool { return e.Doubt == history.NotLookedUp })
	}
	return known, finished || most.Known
}

// readEnds also says how many times would do, if tiered storage could not be asked about so many.
func (t target) readEnds(ctx context.Context, s *lag.Snapshot, times []time.Time, mayFetch bool) (map[lag.TopicPartition][]history.End, lag.Maybe[int]) {
	r, fresh := t.newEndsReader(ctx, s)
	// A time just past shows whether arriving records are stamped as they arrive. It is round, so that it is remembered.
	lately := s.At.Add(-history.LateStamps).Truncate(history.LateStamps)
	r.lookUp(ctx, s, append(slices.Clone(times), lately))
	r.lookUp(ctx, r.quiet(s, times[0]), []time.Time{history.Dawn})
	if quiet := r.quiet(s, lately); fresh && len(quiet.Partitions) > 0 {
		if later, err := t.kafka.Snapshot(ctx, t.query); err == nil {
			r.lookUp(ctx, r.quiet(later, lately), []time.Time{lately})
		}
	}
	if mayFetch && !r.mostProbes.Known {
		r.judgeJumps(ctx, s, times)
	}
	ends := map[lag.TopicPartition][]history.End{}
	t.past.locked(func() {
		for _, p := range lag.Filter(s.Existing(), r.reads) {
			own := r.logs[idOf(p)]
			ends[p.TopicPartition] = lag.Map(times, func(at time.Time) history.End { return own.At(at, p.Log.Value) })
			t.past.ends.keep(idOf(p), own, own.Len())
		}
	})
	return ends, r.mostProbes
}

// endsReader looks up what is not remembered. Its logs are shared, under the past's lock.
type endsReader struct {
	target
	logs       map[logID]*history.Ends
	mostProbes lag.Maybe[int]
}

func idOf(p *lag.Partition) logID { return logID{p.TopicPartition, p.TopicID} }

func (t target) newEndsReader(ctx context.Context, s *lag.Snapshot) (r *endsReader, fresh bool) {
	r = &endsReader{target: t, logs: map[logID]*history.Ends{}}
	var unseen []*lag.Partition
	t.past.locked(func() {
		for _, p := range lag.Filter(s.Existing(), func(p *lag.Partition) bool { return p.Log.Known }) {
			if r.logs[idOf(p)], _ = t.past.ends.get(idOf(p)); r.logs[idOf(p)] == nil || !r.logs[idOf(p)].Compacts.Known {
				unseen = append(unseen, p)
			}
		}
	})
	if len(unseen) == 0 {
		return r, false
	}
	facts := t.kafka.Facts(ctx, lag.FactsQuery{Retention: slices.Compact(lag.Map(unseen, func(p *lag.Partition) string { return p.Topic }))})
	t.past.locked(func() {
		for _, p := range unseen {
			compacts, known := facts.Compacted[p.Topic]
			if r.logs[idOf(p)] == nil || compacts { // what was looked up before that was known may be wrong
				r.logs[idOf(p)], fresh = &history.Ends{}, true
			}
			r.logs[idOf(p)].Compacts = lag.Maybe[bool]{Value: compacts, Known: known}
		}
	})
	return r, fresh
}

func (r *endsReader) reads(p *lag.Partition) bool { return p.Log.Known && r.logs[idOf(p)] != nil }

// only narrows a snapshot to the partitions whose logs pass a test.
func (r *endsReader) only(s *lag.Snapshot, test func(*history.Ends, lag.Bounds) bool) *lag.Snapshot {
	narrowed := *s
	r.past.locked(func() {
		narrowed.Partitions = lag.Filter(s.Partitions, func(p lag.Partition) bool { return r.reads(&p) && test(r.logs[idOf(&p)], p.Log.Value) })
	})
	return &narrowed
}

func (r *endsReader) quiet(s *lag.Snapshot, since time.Time) *lag.Snapshot {
	return r.only(s, func(log *history.Ends, _ lag.Bounds) bool { return log.Quiet(since) })
}

// judgeJumps reads one record of each log that jumped, to tell a burst from backdated records.
func (r *endsReader) judgeJumps(ctx context.Context, s *lag.Snapshot, times []time.Time) {
	jumps := map[lag.TopicPartition]history.Jump{}
	at := s.Clone()
	r.past.locked(func() {
		for _, p := range lag.Filter(at.Existing(), r.reads) {
			if jump := r.logs[idOf(p)].Jump(times, p.Log.Value); jump.Known {
				// The oldest unread record of a group that stood there is the one wanted.
				jumps[p.TopicPartition], p.Committed, p.Share = jump.Value, lag.Some(jump.Value.Offset), nil
				p.Scan, p.Oldest = lag.Maybe[lag.Scan]{}, lag.Maybe[lag.Stamp]{}
			}
		}
	})
	if len(jumps) == 0 {
		return
	}
	jumped := func(p *lag.Partition) bool { _, found := jumps[p.TopicPartition]; return found }
	at = r.kafka.Inspect(ctx, at, lag.Need{Age: true, Only: jumped})
	r.past.locked(func() {
		for _, p := range lag.Filter(at.Existing(), jumped) {
			if p.Oldest.Known || p.ReadDenied || p.Scan.Known {
				r.logs[idOf(p)].Judge(jumps[p.TopicPartition], p.Oldest)
			}
		}
	})
}

// lookUp asks apart about the logs that lack a few times and those that lack many, so that one does not have all asked again.
func (r *endsReader) lookUp(ctx context.Context, s *lag.Snapshot, times []time.Time) {
	const few = 4
	for _, many := range []bool{false, true} {
		var lacking []time.Time
		own := r.only(s, func(log *history.Ends, bounds lag.Bounds) bool {
			missing := lag.Filter(times, func(at time.Time) bool { return log.Lacks(at, bounds) })
			if len(missing) == 0 || len(missing) > few != many {
				return false
			}
			lacking = append(lacking, missing...)
			return true
		})
		slices.SortFunc(lacking, time.Time.Compare)
		r.ask(ctx, own, slices.CompactFunc(lacking, time.Time.Equal))
	}
}

// ask goes from the newest time back, and stops when Kafka or the budget gives nothing.
func (r *endsReader) ask(ctx context.Context, s *lag.Snapshot, times []time.Time) {
	for _, probes := range slices.Backward(slices.Collect(slices.Chunk(times, probesAtOnce))) {
		h := r.kafka.History(ctx, s, lag.HistoryQuery{Probes: probes, Long: true})
		later := s
		if slices.ContainsFunc(s.Existing(), func(p *lag.Partition) bool { return history.MayBePurged(h.Arrivals[p.TopicPartition], p.Log.Value) }) {
			var err error
			if later, err = r.kafka.Snapshot(ctx, r.query); err != nil {
				return
			}
		}
		r.past.locked(func() {
			for _, p := range s.Existing() {
				bounds, now := p.Log.Value, later.Find(p.TopicPartition)
				if now == nil || !now.Log.Known {
					continue
				}
				bounds.Start = max(bounds.Start, now.Log.Value.Start)
				for _, a := range h.Arrivals[p.TopicPartition] {
					r.logs[idOf(p)].Add(a, bounds)
				}
			}
		})
		if h.MostProbes.Known {
			r.mostProbes = h.MostProbes
		}
		if h.MostProbes.Known || len(h.Arrivals) == 0 {
			return
		}
	}
}
