package forecast

import (
	"math"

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
		inTurn >= j.patience && (inTurn >= 3*gap || m.passedOver(j.now-inTurn)):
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
