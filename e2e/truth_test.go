package e2e

// What the cluster itself says, read with a client that shares no code with lagquery.

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/lagquery/lagquery/internal/stage"
)

func (s *scenario) ends() stage.Offsets {
	s.t.Helper()
	ends, err := s.stage.Ends(s.ctx(), s.topic)
	must(s.t, err)
	return ends
}

func (s *scenario) commits() stage.Offsets {
	s.t.Helper()
	fetched, err := s.stage.Admin().FetchOffsets(s.ctx(), s.group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		must(s.t, err)
	}
	commits := stage.Offsets{}
	for partition, commit := range fetched[s.topic] {
		commits[partition] = commit.At
	}
	return commits
}

func (s *scenario) backlog() (total int64) {
	s.t.Helper()
	commits := s.commits()
	for partition, end := range s.ends() {
		total += end - commits[partition]
	}
	return total
}

// awaitCommits returns just after the group has next moved its commit on every partition.
func (s *scenario) awaitCommits() {
	s.t.Helper()
	before, partitions := s.commits(), s.ends()
	s.await("a commit on every partition", func() bool {
		now := s.commits()
		for partition := range partitions {
			if now[partition] <= before[partition] {
				return false
			}
		}
		return true
	})
}

// membership is a group as its coordinator describes it. One that does not exist has no members.
type membership struct {
	state   string
	members []member
}

type member struct {
	id, clientID, host string
	owns               kadm.TopicsSet
}

func (s *scenario) membership(kip848 bool) membership {
	s.t.Helper()
	if kip848 {
		return s.kip848Membership()
	}
	groups, err := s.stage.Admin().DescribeGroups(s.ctx(), s.group)
	must(s.t, err)
	group := membership{state: groups[s.group].State}
	for _, m := range groups[s.group].Members {
		var owns kadm.TopicsSet
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				owns.Add(topic.Topic, topic.Partitions...)
			}
		}
		group.members = append(group.members, member{m.MemberID, m.ClientID, m.ClientHost, owns})
	}
	return group
}

func (s *scenario) kip848Membership() membership {
	s.t.Helper()
	groups, err := s.stage.Admin().DescribeConsumerGroups(s.ctx(), s.group)
	must(s.t, err)
	group := membership{state: groups[s.group].State}
	for _, m := range groups[s.group].Members {
		group.members = append(group.members, member{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return group
}

func (m member) partitionCount() (count int32) {
	m.owns.Each(func(string, int32) { count++ })
	return count
}

func (s *scenario) awaitSettled(kip848 bool, members, partitions int) {
	s.t.Helper()
	s.await(fmt.Sprintf("%d members to share %d partitions", members, partitions), func() bool {
		group, owned := s.membership(kip848), 0
		for _, m := range group.members {
			owned += int(m.partitionCount())
		}
		return group.state == "Stable" && len(group.members) == members && owned == partitions
	})
}

func (s *scenario) awaitState(state string) {
	s.t.Helper()
	s.await("the state "+state, func() bool { return s.membership(false).state == state })
}

// ownerOf returns the id of the member of a classic group that owns the partition.
func (s *scenario) ownerOf(partition int32) string {
	s.t.Helper()
	for _, m := range s.membership(false).members {
		if m.owns.Lookup(s.topic, partition) {
			return m.id
		}
	}
	s.t.Fatalf("nobody owns partition %d", partition)
	return ""
}
