package history

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// An older rollout is not what changed.
	oldestRollout = 24 * time.Hour
	// Rates are taken over this many equal parts of a time, each holding at least leastCommits of every partition's moves.
	mostParts, leastCommits = 12, 4
	// The rate before a rollout is from this long before it at most, so that a backlog long past does not set it.
	longestBefore = time.Hour
)

const (
	// A rollout replaces everyone within longestRollout, and leaves the group empty for at most longestRestart.
	longestRollout, longestRestart = time.Hour, 5 * time.Minute
	// So many replacements in a row are a crash loop, or a job's runs.
	restartLoop = 3
)

// rollouts finds where every member was replaced. Each span runs from the first change to the last.
func rollouts(rosters []roster) []span {
	var found []span
	for i := 1; i < len(rosters); i++ {
		done := rosters[i]
		if done.first || done.count == 0 || done.from.Sub(done.oldest) > longestRollout {
			continue
		}
		// Back to the last roster without a new member, and on past the old ones' leaving.
		j := i
		for j > 0 && !rosters[j].first && !rosters[j].from.Before(done.oldest) {
			j--
		}
		for j > 0 && !rosters[j].first && rosters[j].count < rosters[j-1].count && done.oldest.Sub(rosters[j].from) <= longestRestart {
			j--
		}
		old, began := rosters[j], rosters[j].to
		if old.first && old.changed && done.oldest.Sub(old.from) <= longestRestart {
			began = old.from // the first record read is a change too, and the members before it were not logged
		} else if old.count == 0 || rosters[j+1].count > old.count && began.Sub(old.oldest) < min(leastLull, done.from.Sub(began)) {
			continue // there was nobody to replace, or the group was still forming
		}
		// The rosters that follow have the same oldest member, and so do those of a mere change of size.
		if i-1 != j && rosters[i-1].oldest.Equal(done.oldest) && rosters[i-1].count > 0 {
			continue
		}
		// Members that joined one after another seem to replace each other as they leave. The brisker account is the true one.
		switch own, n := (span{began, done.from}), len(found); {
		case n == 0 || found[n-1].to.Before(began):
			found = append(found, own)
		case 2*own.length() < found[n-1].length():
			found[n-1] = own
		}
	}
	var apart []span
	for i, r := range found {
		neighbours := found[max(0, i-restartLoop):min(len(found), i+restartLoop)]
		if len(lag.Filter(neighbours, func(other span) bool { return other.from.Sub(r.from).Abs() <= restartLoop*longestRestart })) < restartLoop {
			apart = append(apart, r)
		}
	}
	return apart
}

// Pace is the group's usual rate in the newest unbroken part of what was read.
func (l *Log) Pace(s *lag.Snapshot) lag.Maybe[float64] {
	if n := len(l.unbroken); n > 0 {
		if rates := l.paces(s, l.unbroken[n-1]); len(rates) > 0 {
			return lag.Some(lag.Median(rates))
		}
	}
	return lag.Maybe[float64]{}
}

// LastRollout compares the group's pace on either side of the last time that all its members were replaced.
func (l *Log) LastRollout(s *lag.Snapshot) lag.RolloutFacts {
	now, found := l.present(s)
	if !found {
		return lag.RolloutFacts{Unknown: "the commit log, which shows when members were replaced, could not be read"}
	}
	rosters := lag.Filter(l.rosters(s), func(r roster) bool { return now.holds(r.from) })
	replaced := rollouts(rosters)
	if len(replaced) == 0 || s.At.Sub(replaced[len(replaced)-1].to) > oldestRollout {
		if s.At.Sub(now.from) < oldestRollout {
			return lag.RolloutFacts{Unknown: "the commit log reaches back only " + lag.Span(now.to.Sub(now.from).Seconds()) + ", and shows no rollout in that time"}
		}
		return lag.RolloutFacts{}
	}
	r := replaced[len(replaced)-1]
	// A time without the group, or without members, says nothing of their pace.
	earlier := slices.MaxFunc([]time.Time{now.from, r.from.Add(-longestBefore), l.firstCommit(r.from)}, time.Time.Compare)
	for _, own := range rosters {
		if own.count == 0 && own.to.Before(r.from) && own.to.After(earlier) {
			earlier = own.to
		}
	}
	before, after := l.paces(s, span{earlier, r.from}), l.paces(s, span{r.to, now.to})
	if len(before) == 0 || len(after) == 0 {
		return lag.RolloutFacts{Unknown: "too few commits were made before or since the last rollout to compare their rates"}
	}
	return lag.RolloutFacts{Last: lag.Some(lag.Rollout{
		Time: r.from, Before: lag.Median(before[len(before)-min(3, len(before)):]), Usual: lag.Median(after), Best: slices.Max(after),
		MembersBefore: countAt(rosters, r.from.Add(-time.Nanosecond)),
	})}
}

// paces are the group's rates in the parts of a time, oldest first. Each partition's is from commit to commit.
func (l *Log) paces(s *lag.Snapshot, in span) (rates []float64) {
	within := func(p *lag.Partition, part span) []lag.LoggedCommit {
		commits := l.commits[p.TopicPartition]
		return commits[firstFrom(commits, part.from):firstFrom(commits, part.to)]
	}
	var counts []int64
	for _, p := range s.Existing() {
		if n := len(within(p, in)); n > 0 {
			counts = append(counts, int64(n))
		}
	}
	if len(counts) == 0 {
		return nil
	}
	parts := min(mostParts, lag.Median(counts)/leastCommits)
	for i := range parts {
		length := in.to.Sub(in.from) / time.Duration(parts)
		from := in.from.Add(time.Duration(i) * length)
		part, total := span{from, from.Add(length)}, 0.0
		for _, p := range s.Existing() {
			if own := within(p, part); len(own) > 1 && own[0].Offset.Known {
				first, last := own[0], own[len(own)-1]
				// A few commits close together are a quiet partition's burst, and no pace.
				total += float64(max(0, last.Offset.Value-first.Offset.Value)) / max(last.Time.Sub(first.Time), length/2).Seconds()
			}
		}
		rates = append(rates, total)
	}
	return rates
}
