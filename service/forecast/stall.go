package forecast

import (
	"cmp"
	"math"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Stall says that a partition's commit has stopped with records waiting.
type Stall struct {
	Confirmed bool
	// Seconds is how long it has lasted, at least.
	Seconds float64
}

// judgeStall tells a stall from a slow committer, for both EstimateCatchUp and ExplainStall.
// The partition's siblings are its owner's other partitions.
func (j judge) judgeStall(p *Partition, m *Member) {
	if p.Pending().Value == 0 {
		return
	}
	if j.abandoned() {
		// Unless the members were seen to go, someone may still be committing in their place.
		p.stall(true, j.now-p.frozenSince, j.window.MembersSeen.Known || j.now-p.frozenSince >= j.patience)
		return
	}
	if p.Held {
		if p.Waited >= j.stallAfter {
			p.stall(true, p.Waited, true)
		}
		return
	}
	if p.readable() == 0 {
		return
	}
	frozen := j.now - p.frozenSince
	inTurn := j.now - max(p.frozenSince, m.busyUntil(p))
	gap := p.longestGap.Or(math.Inf(1))
	switch {
	case inTurn >= j.stallAfter,
		inTurn >= j.patience && (inTurn >= 3*gap || m.passedOver(p, j.now-inTurn)):
		p.stall(true, frozen, true)
	case frozen >= j.stallAfter && !m.takesTurns && m.client != pollLoop && !m.aheadOfSiblings(p),
		inTurn >= j.patience && inTurn >= 2*gap:
		p.stall(false, frozen, false)
	case p.Waited >= j.stallAfter && (!j.commitSeen || inTurn >= unknownInterval && !p.longestGap.Known):
		// No commit was seen, and the oldest record has waited for longer than any interval explains.
		p.stall(false, frozen, frozen >= 1.5*unknownInterval)
	}
}

func (p *Partition) stall(confirmed bool, seconds float64, settled bool) {
	p.Outcome, p.Stall, p.Consume, p.settled = stalled, lag.Some(Stall{confirmed, max(0, seconds)}), lag.Some(0.0), settled
}

// abandoned means that a group which had members has none, and nobody commits in their place.
func (j judge) abandoned() bool {
	s := j.window.Latest
	if s.State != lagv1.GroupState_GROUP_STATE_EMPTY || s.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL {
		return false
	}
	return !j.commitSeen || j.window.MembersSeen.Known && j.lastCommit <= j.window.MembersSeen.Value+lastWords
}

// A member's final commit may be noticed this many seconds after the member was last seen.
const lastWords = 1.5

// busyUntil is the last time that the owner was seen draining a backlog elsewhere, if p may be
// waiting for that. A poll loop works through one partition's fetch while the others' commits
// stand still, for minutes if its handler is slow. Sarama's workers wait too: it fetches again
// only when all that share a broker are done.
func (m *Member) busyUntil(p *Partition) float64 {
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
	return p.WaitKnown && p.Waited < m.oldestInHand-margin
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

// passedOver reports whether the owner has twice committed at the end of another log since a time.
func (m *Member) passedOver(p *Partition, since float64) bool {
	if m.ID == "" {
		return false // these may belong to different processes, which commit out of step
	}
	times := 0
	for _, moment := range m.momentsAfter(since) {
		if slices.ContainsFunc(moment, func(c memberCommit) bool { return c.partition != p && !c.backlogged }) {
			times++
		}
	}
	return times >= 2
}

// memberCommit is a commit on one of a member's partitions.
type memberCommit struct {
	lag.Commit
	partition  *Partition
	backlogged bool
}

func commitsOf(partitions []*Partition) []memberCommit {
	var commits []memberCommit
	for _, p := range partitions {
		for _, c := range p.track.Commits[max(0, len(p.track.Commits)-4*recentCommits):] {
			commits = append(commits, memberCommit{c, p, !p.landedWithin(nearEndSeconds, c)})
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
