package lag

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	// firstLook holds three commits of a group that commits once a minute, and furthestLook three runs of a nightly job.
	firstLook, furthestLook = 200 * time.Second, 74 * time.Hour
	// A client that repeats an unchanged commit does so at least this often.
	repeatsWithin             = 65 * time.Second
	askAgainAfter, askAgainBy = time.Minute, 10 * time.Minute
)

// Reach is how much of the commit log a Window has taken in.
type Reach int

const (
	// NoLog means that it was not read.
	NoLog Reach = iota
	// RecentLog means that more could be read.
	RecentLog
	// CutLog means that the budget ended the reading, and FailedLog that a look further back failed.
	CutLog
	FailedLog
	// WholeLog means that it was read as far back as is ever wanted.
	WholeLog
)

// HistoryQuery says what would fill in the minutes before the window.
func (w Window) HistoryQuery() HistoryQuery {
	return HistoryQuery{Since: w.Origin.Add(-firstLook), Probes: w.recentProbes()}
}

// FurtherQuery says what would show a habit that takes longer than that.
func (w Window) FurtherQuery() HistoryQuery { return HistoryQuery{Since: w.Origin.Add(-furthestLook)} }

// Backfill returns the Window extended into the past by the answer to its HistoryQuery.
func (w Window) Backfill(h History) Window {
	w = w.CheckTimestamps(h).WithArrivals(h)
	w.logTriedAt, w.logAskedAt, w.logReadAt = w.Now(), w.Now(), w.Now()
	if w.Warnings, w.LookedBack = h.Warnings, true; !h.Log.Known {
		return w
	}
	if w.Reach = RecentLog; h.Log.Value.Cut {
		w.Reach = CutLog
	}
	return w.withLog(h.Log.Value)
}

// RetryIsDue reports whether it is time to see if a commit log that could not be read now can.
// A refusal or a spent budget costs a broker little. After any other failure the wait doubles, since some clusters never give the log.
func (w Window) RetryIsDue() bool {
	wait := askAgainAfter
	if len(w.Warnings) == 0 {
		wait = min(max(wait, w.logTriedAt.Sub(w.WatchedSince())), askAgainBy)
	}
	return (w.Reach == NoLog || w.Reach == FailedLog) && w.Now().Sub(w.logTriedAt) > wait
}

// RetryQuery asks for as little of the commit log as shows that.
func (w Window) RetryQuery() HistoryQuery { return HistoryQuery{Since: w.Now().Wall()} }

// Retried takes in the answer. The last minutes were watched, so the log is left for a suspicion to ask for.
func (w Window) Retried(h History) Window {
	if w.Warnings, w.logTriedAt, w.logAskedAt = h.Warnings, w.Now(), w.Now(); h.Log.Known {
		w.Reach, w.LookedFurther, w.logReadAt = RecentLog, false, w.Now()
	}
	return w
}

// BackfillFurther takes in the answer to the FurtherQuery.
func (w Window) BackfillFurther(h History) Window {
	if w.Reach = CutLog; !h.Log.Known {
		w.Reach, w.Warnings, w.logTriedAt = FailedLog, h.Warnings, w.Now()
		return w
	}
	if log := h.Log.Value; log.Complete && !log.Cut && !log.Since.After(w.FurtherQuery().Since) && log.showsGroup() {
		w.Reach = WholeLog
	}
	return w.withLog(h.Log.Value)
}

// showsGroup tells silence from looking in the wrong place: some brokers place groups by another hash.
func (log CommitLog) showsGroup() bool {
	for _, commits := range log.Commits {
		if len(commits) > 0 {
			return true
		}
	}
	return len(log.Rebalances) > 0 || len(log.Deleted) > 0
}

// showsFirstCommits tells a new group from one whose older commits were compacted away, long after its last rebalance.
func (log CommitLog) showsFirstCommits() bool {
	soon := false
	for _, commits := range log.Commits {
		if len(commits) > 0 && len(log.Rebalances) > 0 {
			soon = soon || commits[0].Time.Sub(log.Rebalances[0].Time) <= ShortStay
		}
	}
	return soon
}

func (w Window) withLog(log CommitLog) Window {
	if !log.showsGroup() {
		return w
	}
	w.skew = w.coordinatorSkew(log)
	clock := w.logClock
	w.Tracks = slices.Clone(w.Tracks)
	whole, since, isNew := true, w.Now(), w.Reach == WholeLog && log.showsFirstCommits()
	for i := range w.Tracks {
		whole = w.backfillCommits(i, log, clock, isNew) && whole
		since = min(since, w.Tracks[i].Since)
		if t, logged := &w.Tracks[i], log.Owners[w.Latest.Partitions[i].TopicPartition]; t.owner != "" && t.owner == logged.Member {
			t.Owned.Value = min(t.Owned.Value, clock(logged.Since))
		}
	}
	w.backfillRebalances(log.Rebalances, clock)
	deleted := map[string]Time{}
	for topic, at := range log.Deleted {
		deleted[topic] = clock(at)
	}
	if w.Deleted = w.withDeleted(deleted); whole && w.Basis != lagv1.Basis_BASIS_COMMIT_LOG {
		w.Basis, w.Start = lagv1.Basis_BASIS_COMMIT_LOG, min(w.Start, max(since, w.WatchedSince().Add(-firstLook)))
		w.backfillLags()
	}
	return w
}

// logClock converts a date in the commit log to the Window's time.
func (w Window) logClock(t time.Time) Time { return w.Clock(t).Add(-w.skew) }

// coordinatorSkew is how far the coordinator's clock is ahead of ours, as far as that shows: in a
// commit that was both logged and seen, or one logged later than we had already read it.
func (w Window) coordinatorSkew(log CommitLog) (skew time.Duration) {
	for i, t := range w.Tracks {
		p := &w.Latest.Partitions[i]
		logged := log.Commits[p.TopicPartition]
		j := slices.IndexFunc(logged, func(c LoggedCommit) bool { return c.Offset == p.Committed })
		if j < 0 || len(t.Rewinds) > 0 || slices.ContainsFunc(logged[j:], func(c LoggedCommit) bool { return c.Offset.Value < p.Committed.Value }) {
			continue
		}
		at := w.Clock(logged[j].Time)
		// A jump may be the first that a shorter reading showed of a commit that is only repeated.
		if sampled := Later(t.Commits, w.WatchedSince()); len(sampled) > 0 && !sampled[len(sampled)-1].Jump {
			seen := sampled[len(sampled)-1]
			return at.Sub(min(max(at, seen.After), seen.By))
		}
		skew = max(skew, at.Sub(w.WatchedSince()))
	}
	return skew
}

// backfillCommits replaces a track's commits by the log's, if those lead up to the present one and begin sooner.
func (w Window) backfillCommits(i int, log CommitLog, clock func(time.Time) Time, isNew bool) bool {
	t, p := &w.Tracks[i], &w.Latest.Partitions[i]
	logged := log.Commits[p.TopicPartition]
	last := len(logged) - 1
	for last >= 0 && (logged[last].Offset != p.Committed || clock(logged[last].Time) > w.Clock(w.Latest.CommitsAt).Add(ClockSkew)) {
		last--
	}
	if last < 0 {
		silent := log.Complete && len(t.Commits) == 0 && (len(logged) == 0 || clock(logged[0].Time) >= w.Now())
		if silent {
			t.Since = min(t.Since, clock(log.Since))
		}
		return silent
	}
	past := Track{Since: clock(logged[0].Time), Outage: t.Outage}
	var from Maybe[int64]
	// The Java client repeats an unchanged commit, so a first entry need not be a change.
	if len(logged) > 1 && logged[1].Offset == logged[0].Offset && logged[0].Time.Sub(log.Since) < repeatsWithin {
		from = logged[0].Offset
	} else if isNew && log.Rebalances[0].Time.Before(logged[0].Time) {
		if from = p.startedFrom(logged[0].Offset.Value, w.Latest.Streams()); IsHop(w.Latest.Group, p.Topic) {
			from = Some[int64](0) // its start has been purged since
		}
	}
	for _, c := range logged[:last+1] {
		if at := min(clock(c.Time), w.Now()); !c.Offset.Known {
			past = Track{Since: at}
		} else if c.Offset != from {
			past.move(from, Step{at, at, c.Offset.Value})
			past.skipExpired(0, p.Log.Value.Start, IsHop(w.Latest.Group, p.Topic))
		}
		from = c.Offset
	}
	if past.Since <= t.Since || len(past.Commits) >= len(t.Commits) {
		t.Since, t.Rewinds, t.Commits = min(t.Since, past.Since), past.Rewinds, thin(past.Commits, w.stepLimit(), mergeCommits)
	}
	return true
}

// backfillLags works out the lag for the time in which every commit and every end is known.
func (w *Window) backfillLags() {
	const spacing = 2 * time.Second
	from := w.Start
	for i, t := range w.Tracks {
		if !w.Latest.Partitions[i].Committed.Known || len(t.Ends) == 0 || t.Backdated {
			return
		}
		if from = max(from, t.Since); len(t.Ends) > 1 {
			from = max(from, t.Ends[0].By)
		}
	}
	var lags []LagPoint
	for at := from; at < w.WatchedSince(); at = at.Add(spacing) {
		var total float64
		for i, t := range w.Tracks {
			total += max(0, t.Ends.At(at)-float64(t.committedAt(at, w.Latest.Partitions[i].Committed.Value)))
		}
		lags = append(lags, LagPoint{at, int64(total)})
	}
	w.Lags = append(lags, w.Lags...)
}
