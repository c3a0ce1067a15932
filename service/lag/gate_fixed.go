package lag

import "fmt"

// fixing is how far a gate with a fixed end has got with fixing it.
type fixing int8

const (
	// endsFixed gives a partition the first end that it shows.
	endsFixed fixing = iota
	// endsOpen is for a stage whose input may still be on its way.
	endsOpen
	// endsDue lasts from FixEnds to the next look.
	endsDue
)

// FixEnds has the next look fix the ends, afresh. Its snapshot must begin after this call.
func (g *Gate) FixEnds() {
	g.ends = endsDue
	for _, topic := range g.progress {
		for i := range topic {
			topic[i].fixed = false
		}
	}
}

// keepEnd follows progress.see. The end is the high watermark and not the last stable offset: an
// exactly-once stage's commit can show before its output does.
func (g *Gate) keepEnd(pr, before *progress, p *Partition) {
	if !p.Log.Known {
		return
	}
	if pr.target, pr.fixed = p.Log.Value.End, g.ends == endsFixed; before.fixed {
		pr.target = before.target
	}
	pr.grew = pr.grew || p.Log.Value.End > before.end && len(g.looks) > 1
	truncated := before.shrank(p) && max(before.unread, p.Log.Value.End) < before.target
	pr.dropped = pr.dropped || truncated || g.expiredBeforeEnd(pr, before, p)
}

func (g *Gate) expiredBeforeEnd(pr, before *progress, p *Partition) bool {
	switch deleted := min(p.Log.Value.Start, pr.target); {
	case !p.Committed.Known:
		return before.firstLook > 0 && pr.unread < deleted && !g.terms.AllowUncommitted
	case p.OnlyMarkerMayHaveExpired() && !before.waiting:
		return false
	default:
		return max(pr.unread, p.reached()) < deleted
	}
}

// toGo counts, as an upper bound, the records between the commit and the fixed end.
func (pr *progress) toGo(p *Partition) int64 {
	toGo := max(0, pr.target-max(pr.unread, p.FirstOwed()))
	if p.Share != nil {
		return min(toGo, p.Share.Lag.Or(toGo))
	}
	return toGo
}

func (g *Gate) fixedNeed() Need {
	return Need{Polling: true, Brief: true, Only: func(p *Partition) bool {
		pr := g.of(p)
		toGo := pr.toGo(p)
		return pr.fixed && toGo > 0 && (!p.Committed.Known || toGo > g.terms.slackOn(p) && (toGo <= MostMarkers || pr.resting(g.terms)))
	}}
}

func (g *Gate) fixedObstacles(s *Snapshot, existing []*Partition) []obstacle {
	if g.ends != endsFixed {
		return []obstacle{{verdict: behind, words: "its end is not fixed yet, as records may still be on their way to it"}}
	}
	toGo := func(p *Partition) Maybe[int64] { return Some(g.of(p).toGo(p)) }
	var uncommitted, short []*Partition
	for _, p := range existing {
		switch {
		case !p.Resume().Known || toGo(p).Value == 0:
		case !p.Committed.Known:
			uncommitted = append(uncommitted, p)
		case toGo(p).Value > g.terms.slackOn(p):
			short = append(short, p)
		}
	}
	var obstacles []obstacle
	if len(short) > 0 {
		words := fmt.Sprintf("up to %s before the fixed end on %s", Plural(Sum(short, toGo).Value, "record"), listOf(Worst(short, named), len(short)))
		obstacles = append(obstacles, obstacle{behind, words + heldBack(short) + mayBeMarkers(short, ", or forgive them with partition_slack") + g.longerWait(s, short), short})
	}
	return append(obstacles, g.uncommittedObstacles(s, existing, uncommitted)...)
}

// dropped are the records before the fixed end that were deleted unread. The consumer's next commit
// jumps over them, and must not make a yes.
func (g *Gate) dropped(existing []*Partition) ([]obstacle, []Warning) {
	dropped := Filter(existing, func(p *Partition) bool { return g.of(p).dropped })
	if len(dropped) == 0 {
		return nil, nil
	}
	return g.loss(WarnRecordsDeleted, "records on "+List(dropped)+" were deleted before they were committed", dropped)
}
