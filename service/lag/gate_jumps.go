package lag

import (
	"fmt"
	"time"
)

// jump is a commit that moved back between two looks of one call.
type jump struct {
	at      moment
	offsets int64
}

func (g *Gate) seeJump(before *progress, p *Partition) {
	if before.commit.Known && p.Committed.Known && p.Committed.Value < before.commit.Value {
		g.jumps[p.TopicPartition] = jump{g.looks.latest().at, before.commit.Value - p.Committed.Value}
	}
}

// UnlessJumped withdraws a yes if the call has just seen commits jump back by more than a rolling restart's overlap.
// It is for when there is no commit log to tell a reset from a second writer's turn.
func (g *Gate) UnlessJumped(s *Snapshot, yes Ruling) Ruling {
	now := g.clock(s.At)
	var back, arrived int64
	var since time.Duration
	jumped := Filter(s.Existing(), func(p *Partition) bool {
		j, found := g.jumps[p.TopicPartition]
		return found && now.since(j.at) < conflictShowsIn
	})
	for _, p := range jumped {
		j, pr := g.jumps[p.TopicPartition], g.of(p)
		back, arrived, since = back+j.offsets, arrived+pr.end-pr.target, max(since, now.since(j.at))
	}
	if arrived == 0 || float64(back)/targetAge.Seconds() <= float64(arrived)/min(now.since(0), targetAge).Seconds() {
		return yes
	}
	return yes.AfterAJump(jumped, fmt.Sprintf("by %s within the last %s", Plural(back, "offset"), Span(since.Seconds())))
}

// AfterAJump is the no that a yes becomes while one jump back may be a reset or a second writer's turn.
func (r Ruling) AfterAJump(jumped []*Partition, how string) Ruling {
	no := rule([]obstacle{{cannotTell, fmt.Sprintf(
		"the commits on %s jumped back %s, and it is too soon to tell one reset from a second application with the group's id (ask again with a longer wait)",
		List(jumped), how), jumped}}, r.Topics)
	no.Warnings, no.Pending = r.Warnings, r.Pending
	return no
}
