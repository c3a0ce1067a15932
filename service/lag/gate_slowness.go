package lag

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// longestGrace is for how long a partition stays qualified between its commits at most.
const longestGrace = 2 * time.Minute

// slowness is how long one call has seen records wait for a commit that came. Members that commit seldom are not
// at the end together, so they get some grace. Without such a sign, a silent consumer may as well have hung.
type slowness struct {
	ofTopic, ofOwner map[string]time.Duration
	// betweenRuns is by topic. It includes the wait for a member, which excuses only a group that has none, as a job between its runs.
	betweenRuns map[string]time.Duration
	members     []Member
	// changedAt is the last look at which members came or went.
	changedAt moment
}

func newSlowness() slowness {
	return slowness{ofTopic: map[string]time.Duration{}, ofOwner: map[string]time.Duration{}, betweenRuns: map[string]time.Duration{}}
}

func (s *slowness) seeMembers(m Membership, now moment) {
	if m.State == lagv1.GroupState_GROUP_STATE_REBALANCING || !slices.EqualFunc(s.members, m.Members, func(a, b Member) bool { return a.ID == b.ID }) {
		s.members, s.changedAt = m.Members, now
	}
}

func (s *slowness) seeCommit(before *progress, p *Partition, now moment) {
	if before.commit == p.Committed || before.unread >= before.target || now.since(before.movedAt) <= targetAge {
		return
	}
	s.betweenRuns[p.Topic] = max(s.betweenRuns[p.Topic], now.since(before.movedAt))
	if waited := now.since(max(before.movedAt, s.changedAt)); waited > targetAge {
		s.ofTopic[p.Topic], s.ofOwner[p.Owner] = max(s.ofTopic[p.Topic], waited), max(s.ofOwner[p.Owner], waited)
	}
}

// grace is for how long a partition stays qualified once it has fallen short.
func (s *slowness) grace(p *Partition) time.Duration {
	wait := max(s.ofTopic[p.Topic], s.ofOwner[p.Owner])
	if len(s.members) == 0 {
		wait = max(wait, s.betweenRuns[p.Topic])
	}
	return min(longestGrace, 2*wait)
}
