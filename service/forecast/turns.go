package forecast

import (
	"cmp"
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// busyUntil is the last time that the owner was seen draining a backlog elsewhere, if p may be
// waiting for that. A poll loop works through one partition's fetch while the others' commits
// stand still, for minutes if its handler is slow. Sarama's workers wait too: it fetches again
// only when all that share a broker are done.
func (m *Member) busyUntil(p *Partition) float64 {
	// A backlog of a few seconds takes turns too, until the owner is seen to fetch past p.
	if last, found := m.lastCommitBeside(p); found && !last.backlogged && last.reach < last.Time() && !m.passedOver(p.frozenSince) {
		return last.By
	}
	i := slices.IndexFunc(m.lastBacklogged, func(c memberCommit) bool { return c.partition != p })
	if i < 0 || !m.aheadOfSiblings(p) && (m.client == workers || m.lapped(p)) {
		return math.Inf(-1)
	}
	return m.lastBacklogged[i].By
}

// aheadOfSiblings reports whether a sibling is still at work on older records than p's. Then p
// may simply have finished what was fetched for it.
func (m *Member) aheadOfSiblings(p *Partition) bool {
	const margin = 2 // seconds
	// The traffic that follows a bulk load is hardly any younger.
	pastTheLoad := float64(p.readable()) <= p.arrival.PerSecond*(p.Waited+p.lump+margin)
	return p.WaitKnown && (p.Waited < m.oldestInHand-margin || pastTheLoad && p.Waited < m.oldestInHand)
}

func (m *Member) lastCommitBeside(p *Partition) (memberCommit, bool) {
	for _, c := range slices.Backward(m.commits) {
		if c.partition != p {
			return c, m.ID != ""
		}
	}
	return memberCommit{}, false
}

// lastBacklogged returns the last commits that left a backlog, on two different partitions.
func lastBacklogged(commits []memberCommit) (last []memberCommit) {
	for _, c := range slices.Backward(commits) {
		if c.backlogged && (len(last) == 0 || len(last) == 1 && last[0].partition != c.partition) {
			last = append(last, c)
		}
	}
	return last
}

// lapped reports whether two siblings have each had several turns while p had none.
func (m *Member) lapped(p *Partition) bool {
	moments := m.momentsAfter(p.frozenSince)
	answer, known := m.lappedOver[len(moments)]
	if !known {
		answer = lapsIn(moments)
		m.lappedOver[len(moments)] = answer
	}
	return answer
}

func lapsIn(moments [][]memberCommit) bool {
	type tally struct {
		laps int
		last float64
	}
	tallies := map[*Partition]*tally{}
	var latest, latestElsewhere memberCommit // of two different partitions
	for _, moment := range moments {
		for _, c := range moment {
			other := latest
			if other.partition == c.partition {
				other = latestElsewhere
			}
			t := tallies[c.partition]
			if t == nil {
				tallies[c.partition] = &tally{last: c.Time()}
			} else if other.partition != nil && other.Time() > t.last+sameMoment {
				if t.laps, t.last = t.laps+1, c.Time(); t.laps >= 2 {
					return true
				}
			}
		}
		for _, c := range moment {
			if c.partition != latest.partition {
				latestElsewhere = latest
			}
			latest = c
		}
	}
	return false
}

// passedOver reports whether the owner has twice fetched and committed newer records, since one of its
// partitions stopped at a time.
func (m *Member) passedOver(since float64) bool {
	if m.ID == "" {
		return false // these may belong to different processes, which commit out of step
	}
	times := 0
	for i := len(m.moments) - len(m.momentsAfter(since)); i < len(m.moments) && times < 2; i++ {
		if m.reached[i] > since {
			times, since = times+1, m.moments[i][0].Time()
		}
	}
	return times == 2
}

// reachesOf returns, for each moment, the furthest reach of its commits that left no backlog.
func reachesOf(moments [][]memberCommit) []float64 {
	reached := slices.Repeat([]float64{math.Inf(-1)}, len(moments))
	for i, moment := range moments {
		for _, c := range moment {
			if !c.backlogged {
				reached[i] = max(reached[i], c.reach)
			}
		}
	}
	return reached
}

// memberCommit is a commit on one of a member's partitions.
type memberCommit struct {
	lag.Commit
	partition  *Partition
	backlogged bool
	// reach is about when the newest record that it covers arrived, or its own time if it drained the log.
	reach float64
}

func commitsOf(partitions []*Partition) []memberCommit {
	var commits []memberCommit
	for _, p := range partitions {
		for _, c := range p.track.Commits[max(0, len(p.track.Commits)-4*recentCommits):] {
			reach := c.Time()
			if !p.drained(c) {
				reach -= p.lagAt(c) / p.arrival.PerSecond
			}
			commits = append(commits, memberCommit{c, p, !p.landedWithin(nearEndSeconds, c), reach})
		}
	}
	slices.SortFunc(commits, func(a, b memberCommit) int { return cmp.Compare(a.Time(), b.Time()) })
	return commits
}

// momentsAfter groups the member's commits after a time by the moment at which they were made.
func (m *Member) momentsAfter(t float64) [][]memberCommit {
	i, _ := slices.BinarySearchFunc(m.moments, t, func(moment []memberCommit, t float64) int {
		return cmp.Compare(moment[0].Time(), t+sameMoment)
	})
	return m.moments[i:]
}

func momentsOf(commits []memberCommit) [][]memberCommit {
	var moments [][]memberCommit
	for first, i := 0, 1; i <= len(commits); i++ {
		if i == len(commits) || commits[i].Time()-commits[first].Time() >= sameMoment {
			moments, first = append(moments, commits[first:i]), i
		}
	}
	return moments
}
