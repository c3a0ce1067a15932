package demo

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lagquery/lagquery/internal/stage"
)

// rolloutStep is the time between one member's joining or leaving in a rollout and the next.
const rolloutStep = 10 * time.Second

// logPast waits out the first rebalances, and gives the members that they leave a past in the commit log.
func (p *player) logPast(ctx context.Context) error {
	info, err := p.cluster.WaitGroupInfo(ctx, p.group, func(g *kfake.GroupInfo) bool {
		return g != nil && (p.members == 0 || g.State == "Stable" && len(g.Members) == p.members && g.NumAssigned() >= p.partitions())
	})
	if err != nil {
		return fmt.Errorf("waiting for its members: %w", err)
	}
	commits := p.pastCommits
	if p.pastCommits = nil; p.share { // its progress is kept in another log
		return nil
	}
	return p.mirror.Follow(ctx, info, stage.GroupPast{
		Until: p.staged, Commits: commits, Rebalances: p.rebalances(info.Members, commits[len(commits)-1].Time()), KIP848: p.kip848,
	})
}

// rebalances lead up to the live members.
func (p *player) rebalances(live []kfake.GroupMember, lastCommit time.Time) (all []stage.Rebalance) {
	had := func(age time.Duration, members []kfake.GroupMember) {
		all = append(all, stage.Rebalance{Time: p.began.Add(-age), Members: members})
	}
	former := p.formerMembers(max(1, p.members))
	switch w := cmp.Or(p.week, &week{}); {
	case p.members == 0:
		had(p.span(), p.sharing(former))
		had(p.began.Sub(lastCommit), nil)
	case w.stopped > 0:
		had(p.span(), p.sharing(former))
		had(w.stopped, nil)
		had(w.resumed, live)
	case w.rollout > 0: // each new member joins before an old one leaves
		had(p.span(), p.sharing(former))
		age, ids := w.rollout+time.Duration(2*len(live)-1)*rolloutStep, former
		for _, m := range live {
			ids = append(ids, m.MemberID)
			had(age, p.sharing(ids))
			ids = ids[1:]
			had(age-rolloutStep, p.sharing(ids))
			age -= 2 * rolloutStep
		}
		all[len(all)-1].Members = live
	case p.flapEvery > 0:
		had(p.span(), live)
		for age := p.span() - p.flapEvery; age > 0; age -= 2 * p.flapEvery {
			had(age, p.sharing([]string{live[0].MemberID, fmt.Sprintf("%s-2-%d", p.group, age.Milliseconds())}))
			had(max(0, age-p.flapEvery), live)
		}
	default:
		had(cmp.Or(p.joined, p.span()), live)
	}
	return all
}

func (s scene) formerMembers(count int) (ids []string) {
	for n := range count {
		ids = append(ids, fmt.Sprintf("%s-%d-former", s.group, n+1))
	}
	return ids
}

func (s scene) sharing(ids []string) []kfake.GroupMember {
	return stage.RangeMembers(s.topic, s.partitions(), ids...)
}
