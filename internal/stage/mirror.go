package stage

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// lookEvery is the least time between two commits, or two rebalances, for both to be logged.
	lookEvery = 100 * time.Millisecond
	// writeEvery keeps batches large while nobody reads the log.
	writeEvery = 30 * time.Second
)

// Mirror copies live groups' commits and rebalances from kfake to a CommitLog, in which each has a
// partition to itself. Whoever lists that partition's offsets finds all that happened before, as
// on a broker, which writes the log first.
type Mirror struct {
	stage *Stage
	fake  *kfake.Cluster
	log   *CommitLog
	// partitions are those of the log.
	partitions []mirrorPartition
}

type mirrorPartition struct {
	mu        sync.Mutex
	group     *mirrored // nil until one is followed
	unwritten []LogEntry
	failure   error
}

// mirrored is what the log says of a group.
type mirrored struct {
	name   string
	kip848 bool
	// generation is that of the log, which has a longer past than kfake's epoch.
	generation, epoch int32
	members           []kfake.GroupMember
	commits           map[string]map[int32]kfake.GroupCommit
}

// NewMirror follows no group until Follow is called, and needs Run.
func (s *Stage) NewMirror(ctx context.Context, fake *kfake.Cluster, log *CommitLog) *Mirror {
	m := &Mirror{stage: s, fake: fake, log: log, partitions: make([]mirrorPartition, len(log.partitions))}
	fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.ListOffsetsRequest).Topics {
			if topic.Topic == CommitLogTopic {
				fake.SleepControl(func() { m.beforeListing(ctx, topic.Partitions) })
			}
		}
		return nil, nil, false
	})
	return m
}

func (m *Mirror) beforeListing(ctx context.Context, asked []kmsg.ListOffsetsRequestTopicPartition) {
	for _, a := range asked {
		if a.Partition >= 0 && int(a.Partition) < len(m.partitions) {
			_ = m.catchUp(ctx, &m.partitions[a.Partition], true) // Run reports it
		}
	}
}

// Run keeps the log up to date until the context ends, and then returns nil.
func (m *Mirror) Run(ctx context.Context) error {
	looks := time.Tick(lookEvery)
	for n := 1; ; n++ {
		select {
		case <-ctx.Done():
			return nil
		case <-looks:
		}
		for i := range m.partitions {
			if err := m.catchUp(ctx, &m.partitions[i], n%int(writeEvery/lookEvery) == 0); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
}

func (m *Mirror) catchUp(ctx context.Context, p *mirrorPartition, write bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group == nil {
		return nil
	}
	if info := m.fake.GroupInfo(p.group.name); info != nil {
		p.unwritten = append(p.unwritten, p.group.changes(info, time.Now())...)
	}
	if write && p.failure == nil {
		p.failure, p.unwritten = m.log.Write(ctx, p.unwritten...), nil
	}
	return p.failure
}

func (g *mirrored) changes(info *kfake.GroupInfo, now time.Time) (entries []LogEntry) {
	for topic, commits := range info.Commits {
		for partition, c := range commits {
			if c != g.commits[topic][partition] {
				entries = append(entries, CommitEntryWithMetadata(c.At, info.Group, Position{topic, partition, c.Offset}, c.Metadata))
			}
		}
	}
	g.commits = info.Commits
	// A classic group is logged when its rebalance is over.
	if info.Epoch != g.epoch && (g.kip848 || info.State == "Stable" || info.State == "Empty") {
		g.epoch = info.Epoch
		entries = append(entries, g.rebalance(info.Group, Rebalance{now, info.Members})...)
	}
	return entries
}

func (g *mirrored) rebalance(group string, r Rebalance) (entries []LogEntry) {
	before := g.members
	if g.members = r.Members; !g.kip848 {
		g.generation++
		return []LogEntry{MembersEntry(r.Time, group, g.generation, r.Members...)}
	}
	for _, old := range before {
		if !slices.ContainsFunc(r.Members, func(m kfake.GroupMember) bool { return m.MemberID == old.MemberID }) {
			entries = append(entries, leftEntry(r.Time, group, old.MemberID))
		}
	}
	for _, m := range r.Members {
		entries = append(entries, joinedEntry(r.Time, group, m))
	}
	return append(entries, epochEntry(r.Time, group, g.epoch))
}

// Rebalance is the members that a group had from some time on.
type Rebalance struct {
	Time    time.Time
	Members []kfake.GroupMember
}

// GroupPast is what the log is to say of a group, up to a time. It must lead to the members that the group has now.
type GroupPast struct {
	Until      time.Time
	Commits    []LogEntry
	Rebalances []Rebalance
	KIP848     bool
}

// Follow replaces all that the group's partition of the log holds by a past, and logs what the
// group does after it. The group is as WaitGroupStable or GroupInfo gave it.
func (m *Mirror) Follow(ctx context.Context, info *kfake.GroupInfo, past GroupPast) error {
	g := &mirrored{name: info.Group, kip848: past.KIP848, epoch: info.Epoch}
	entries := slices.Clip(past.Commits)
	for _, r := range past.Rebalances {
		entries = append(entries, g.rebalance(info.Group, r)...)
	}
	entries = append(entries, slices.DeleteFunc(g.changes(info, past.Until), func(e LogEntry) bool { return !e.time.After(past.Until) })...)

	p := &m.partitions[m.log.Partition(info.Group)]
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil && p.group.name != g.name {
		return fmt.Errorf("groups %q and %q share a partition of the commit log", p.group.name, g.name)
	}
	p.group, p.unwritten = g, nil
	const toTheEnd = -1
	if err := m.fake.DeleteRecords(CommitLogTopic, m.log.Partition(info.Group), toTheEnd); err != nil {
		return fmt.Errorf("clear the commit log of group %q: %w", info.Group, err)
	}
	return m.log.Write(ctx, entries...)
}

// Trim deletes what the group's partition of the log holds from before a time.
func (m *Mirror) Trim(ctx context.Context, group string, before time.Time) error {
	starts, err := m.stage.OffsetsAt(ctx, CommitLogTopic, before)
	if err != nil {
		return err
	}
	partition := m.log.Partition(group)
	return m.stage.DeleteRecords(ctx, CommitLogTopic, Offsets{partition: starts[partition]})
}
