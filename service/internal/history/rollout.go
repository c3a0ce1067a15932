package history

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// Rates are taken over this many equal parts of a time, each holding at least leastCommits of every partition's moves.
	mostParts, leastCommits = 12, 4
	// The rate before a rollout is from this long before it at most, so that a backlog long past does not set it.
	longestBefore = time.Hour
)

// LastRollout compares the group's pace on either side of the last time that all its members were replaced.
func (l *Log) LastRollout(s *lag.Snapshot) lag.RolloutFacts {
	now, found := l.present(s)
	if !found {
		return lag.RolloutFacts{Unknown: "the commit log, which shows when members were replaced, could not be read"}
	}
	rosters := lag.Filter(l.rosters(s), func(r roster) bool { return now.holds(r.from) })
	replaced := rollouts(rosters)
	if len(replaced) == 0 {
		if newest := l.stretches[0]; newest.Unread > 0 || l.compacted {
			return lag.RolloutFacts{Unknown: "the commit log reaches back only " + lag.Span(now.to.Sub(now.from).Seconds()) + ", and shows no rollout in that time"}
		}
		return lag.RolloutFacts{}
	}
	r := replaced[len(replaced)-1]
	earlier := slices.MaxFunc([]time.Time{now.from, r.from.Add(-longestBefore)}, time.Time.Compare)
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
	for i := range time.Duration(parts) {
		length := in.to.Sub(in.from) / time.Duration(parts)
		part, total := span{in.from.Add(i * length), in.from.Add((i + 1) * length)}, 0.0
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
