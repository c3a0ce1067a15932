package lag

import "time"

// longestGrace is for how long a partition stays qualified between its commits at most.
const longestGrace = 2 * time.Minute

// slowness is how long one call has seen records wait for a commit that came. Members that commit seldom are not
// at the end together, so they get some grace. Without such a sign, a silent consumer may as well have hung.
type slowness struct {
	ofTopic, ofOwner map[string]time.Duration
	ofGroup          time.Duration
	// betweenRuns includes the wait for an owner, which excuses only a group without members, such as a job's.
	betweenRuns time.Duration
}

func newSlowness() slowness {
	return slowness{ofTopic: map[string]time.Duration{}, ofOwner: map[string]time.Duration{}}
}

func (s *slowness) see(before *progress, p *Partition, now moment) {
	if before.commit == p.Committed || before.unread >= before.target {
		return
	}
	s.betweenRuns = max(s.betweenRuns, now.since(before.movedAt))
	if waited := now.since(before.movedAt + before.unowned); waited > targetAge {
		s.ofTopic[p.Topic], s.ofOwner[p.Owner], s.ofGroup = max(s.ofTopic[p.Topic], waited), max(s.ofOwner[p.Owner], waited), max(s.ofGroup, waited)
	}
}

// grace is for how long a partition stays qualified once it has fallen short.
func (g *Gate) grace(p *Partition) time.Duration {
	s := g.slowness
	wait := max(s.ofTopic[p.Topic], s.ofOwner[p.Owner])
	switch {
	case g.memberless:
		wait = s.betweenRuns
	case len(s.ofTopic) > 1 && len(s.ofOwner) > 1: // many quiet topics would take too long to show it one by one
		wait = s.ofGroup
	}
	if g.of(p).everMoved { // quick commits that land a few seconds behind qualify for only part of each round
		wait = max(wait, targetAge/2)
	}
	return min(longestGrace, 2*wait)
}
