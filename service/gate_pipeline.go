package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/lag"
)

// overtime is how long a pipeline may outlast its wait while each look passes a stage. A wait of
// 0s can then pass one that has drained.
const overtime = 1500 * time.Millisecond

// pipeline is a gate with an order. The stages before current have passed, and are not read again.
type pipeline struct {
	groupsRequest
	began    time.Time
	stages   gateCalls
	current  int
	passedAt []time.Duration
	// hops counts the fixed ends that the current stage has passed, and needed those that each must.
	hops   int
	needed []int
	// unstarted has, for each stage, the partitions on which records were seen to wait without a commit.
	unstarted map[int][]*lag.Partition
}

func (s *Service) awaitPipeline(caller context.Context, request groupsRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	p := &pipeline{groupsRequest: request, began: time.Now(), needed: make([]int, len(request.entries)), unstarted: map[int][]*lag.Partition{}}
	for i, group := range p.entries {
		terms := p.terms
		terms.Downstream = i > 0
		p.stages = append(p.stages, p.callFor(group, terms))
	}
	deadline, _ := caller.Deadline()
	patience, cancel := s.patience(caller, p.wait)
	defer cancel()
	// Each stage has the allowance of a call of its own, or the first could leave the others none.
	call := &ongoing.Call{Began: p.began, Wait: p.wait}
	p.stages.read(ongoing.For(caller, call), turn{deadline: deadline})
	extended, stop := s.patience(caller, max(0, p.waitLeft())+overtime)
	defer stop()
	for !p.left().hopeless() {
		if p.advance(ongoing.For(caller, call), patience.Err() != nil) {
			if p.current == len(p.stages) {
				break
			}
			call = &ongoing.Call{Began: time.Now(), Wait: max(0, p.waitLeft())}
			p.left()[0].read(ongoing.For(extended, call), turn{deadline: deadline})
			continue
		}
		if patience.Err() != nil && !p.left()[0].passes() {
			break
		}
		p.left().read(ongoing.For(patience, call), nextTick(p.left()[0]))
	}
	if err := p.stages.fatalError(); err != nil {
		return nil, err
	}
	p.left().doubleCheck(ongoing.For(caller, call))
	return p.answer(caller), nil
}

func (p *pipeline) left() gateCalls { return p.stages[p.current:] }

func (p *pipeline) waitLeft() time.Duration { return p.wait - time.Since(p.began) }

// noteStages keeps what a later look may not show: an application that stops no longer shows its sub-topologies.
func (p *pipeline) noteStages() {
	for i, stage := range p.stages {
		if stage.snapshot == nil {
			continue
		}
		p.needed[i] = max(p.needed[i], stage.snapshot.Hops(stage.ruling.Topics))
		waiting := lag.Filter(stage.snapshot.Existing(), func(own *lag.Partition) bool {
			return !own.Committed.Known && own.Pending().Or(0) > 0 && stage.gate.Judges(own)
		})
		if len(waiting) > len(p.unstarted[i]) && !p.terms.AllowUncommitted {
			p.unstarted[i] = waiting
		}
	}
}

// advance reports whether the current stage has passed its fixed end. The next end is then fixed by the next look.
func (p *pipeline) advance(ctx context.Context, waitIsOver bool) bool {
	p.noteStages()
	stage := p.left()[0]
	if stage.passes() {
		stage.doubleCheck(ctx)
	}
	if !stage.passes() || !stage.settled() && !waitIsOver {
		return false
	}
	if p.hops++; p.hops >= p.needed[p.current] {
		p.current, p.hops, p.passedAt = p.current+1, 0, append(p.passedAt, time.Since(p.began))
	}
	if p.current < len(p.stages) {
		p.left()[0].fixEnds()
	}
	return true
}

func (c *gateCall) fixEnds() {
	if c.gate.FixEnds(); c.snapshot != nil {
		c.ruling, c.glanced = c.gate.Judge(c.snapshot), false
	}
}

func (p *pipeline) answer(ctx context.Context) *lagv1.CheckGroupsCaughtUpResponse {
	groups := lag.Map(p.stages, func(c *gateCall) *lagv1.CheckCaughtUpResponse { return c.answer(ctx) })
	for i, waited := range p.passedAt {
		groups[i].WaitedSeconds = lag.Round(waited.Seconds())
	}
	var doubts []string
	unread := lag.Filter(p.query.Scope(p.query.Within), func(topic string) bool {
		return !slices.ContainsFunc(groups, func(g *lagv1.CheckCaughtUpResponse) bool { return slices.Contains(g.GetTopics(), topic) })
	})
	if len(unread) > 0 && p.current == len(p.stages) {
		doubts = append(doubts, "no stage reads "+lag.List(unread)+", which topics names")
	}
	answer := sumUp(groups, doubts)
	switch {
	case answer.CaughtUp:
		answer.Summary = fmt.Sprintf("The pipeline has drained: all that entered %s before the call has left %s.", lag.Name(p.entries[0]), lag.Name(p.entries[len(p.entries)-1]))
		for i, stage := range p.stages {
			// Nothing shows a topic that a stage is meant to read, if it has neither a member nor a commit there.
			if s := stage.snapshot; i > 0 && len(p.query.Within) == 0 && s.MembersKnown && len(s.Members) == 0 {
				answer.Summary += fmt.Sprintf(" %s has no members, and was judged only on %s: name the pipeline's topics in topics to be sure.",
					lag.Name(s.Group), lag.List(groups[i].GetTopics()))
			}
			// A first commit does not show where the reading began.
			if unstarted := p.unstarted[i]; len(unstarted) > 0 {
				answer.Summary += fmt.Sprintf(" %s had no commit on %s at first, so it has skipped records there if its auto.offset.reset is latest.",
					lag.Name(stage.query.Group), lag.List(unstarted))
			}
		}
		p.stages.noteWaivers(answer)
	case p.current < len(p.stages):
		answer.Summary = fmt.Sprintf("The pipeline is at stage %d of %d", p.current+1, len(p.stages))
		if needed := p.needed[p.current]; needed > 1 {
			answer.Summary += fmt.Sprintf(", on pass %d of the %d that its sub-topologies may take", p.hops+1, needed)
		}
		answer.Summary += ". " + groups[p.current].GetSummary()
		for i := p.current + 1; i < len(p.stages); i++ {
			if p.stages[i].ruling.Lost || groups[i].GetVerdict() == lagv1.Verdict_VERDICT_UNKNOWN {
				answer.Summary += " " + groups[i].GetSummary()
				break
			}
		}
	}
	return answer
}
