package lag

import (
	"cmp"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const maxRebalances = 256

// Rebalance is one change of membership, for as long as the group took to settle, and the number
// of members after it.
type Rebalance struct {
	From, To float64
	Members  int
}

// Visit is one member's whole time in the group.
type Visit struct {
	Member   Member
	From, To float64
}

func membershipChanged(old, s *Snapshot) bool {
	return old.Epoch != s.Epoch || !slices.EqualFunc(old.Members, s.Members, func(a, b Member) bool { return a.ID == b.ID })
}

// noteRebalance extends the last rebalance while the group settles, and starts another for a new change.
func (w Window) noteRebalance(old *Snapshot) []Rebalance {
	const rebalancing = lagv1.GroupState_GROUP_STATE_REBALANCING
	all, s := w.Rebalances[max(0, len(w.Rebalances)-maxRebalances):], w.Latest
	next := Rebalance{w.Now(), w.Now(), len(s.Members)}
	switch last := len(all) - 1; {
	case last >= 0 && old.State == rebalancing && len(old.Members) == len(s.Members) && old.Epoch == s.Epoch:
		next.From = all[last].From
		return append(slices.Clone(all[:last]), next)
	case s.State == rebalancing || old != nil && membershipChanged(old, s):
		return append(all, next)
	default:
		return all
	}
}

func (w Window) noteVisits(old *Snapshot) Window {
	if old == nil || !old.MembersKnown || !w.Latest.MembersKnown || !membershipChanged(old, w.Latest) {
		return w
	}
	joined := map[string]float64{}
	for _, m := range w.Latest.Members {
		if at, seen := w.joined[m.ID]; seen {
			joined[m.ID] = at
		} else if !old.hasMember(m.ID) {
			joined[m.ID] = w.Now()
		}
	}
	for _, m := range old.Members {
		if at, seen := w.joined[m.ID]; seen && !w.Latest.hasMember(m.ID) {
			w.LastVisit = Some(Visit{m, at, w.Now()})
		}
	}
	w.joined = joined
	return w
}

func (m Membership) hasMember(id string) bool {
	_, found := slices.BinarySearchFunc(m.Members, id, func(m Member, id string) int { return cmp.Compare(m.ID, id) })
	return found
}
