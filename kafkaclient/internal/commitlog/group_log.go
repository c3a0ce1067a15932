package commitlog

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// groupLog picks one group's commits and rebalances out of the records of __consumer_offsets.
type groupLog struct {
	snapshot *lag.Snapshot
	// name is the group as keys spell it.
	name []byte
	log  lag.CommitLog
	// partitionsOf has what the present members own now, and assignments the last that was logged for each.
	partitionsOf map[string][]*lag.Partition
	assignments  map[string]map[assigned]bool
	// skipped is set when one of the group's commits could not be decoded.
	skipped bool

	generation lag.Maybe[int32]
	// KIP-848 and streams groups log no member count, so present tracks who came and went, and net their balance.
	present map[string]bool
	net     int
	// replacements has the members that joined after another had left, and when. shortLived has the stays of those
	// of them that have left since the last rebalance.
	replacements map[string]time.Time
	lastLeft     time.Time
	shortLived   []time.Duration
}

func newGroupLog(s *lag.Snapshot, since time.Time) *groupLog {
	return &groupLog{
		snapshot: s, name: spelt(s.Group), present: map[string]bool{}, replacements: map[string]time.Time{},
		partitionsOf: lag.GroupBy(s.Existing(), (*lag.Partition).SoleOwner), assignments: map[string]map[assigned]bool{},
		log: lag.CommitLog{
			Since: since, Commits: map[lag.TopicPartition][]lag.LoggedCommit{}, Owners: map[lag.TopicPartition]lag.LoggedOwner{}, Deleted: map[string]time.Time{},
			Outside: map[string]bool{},
		},
	}
}

func (g *groupLog) add(r recordbatch.Record) {
	if g.log.Since.IsZero() {
		g.log.Since = r.Time
	}
	if !isAbout(r, g.name) || r.Time.IsZero() {
		return
	}
	classic := g.snapshot.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC
	switch kind := versionOf(r.Key); {
	case kind == keyCommitV0, kind == keyCommit:
		g.addCommit(r)
	case kind == keyClassicGroup && classic:
		g.addGeneration(r)
	case (kind == keyConsumerGroup || kind == keyStreamsGroup) && g.snapshot.Epoch.Known && r.Value != nil:
		g.addEpoch(r)
	case kind == keyConsumerMember, kind == keyStreamsMember:
		g.addMember(memberIn(r, g.name), r.Value != nil, r.Time)
	case kind == keyConsumerAssignment:
		g.addAssignment(memberIn(r, g.name), r.Time, r.Value, currentAssignment)
	}
}

func (g *groupLog) addCommit(r recordbatch.Record) {
	tp, commit, ok := commitIn(r)
	if !ok {
		g.skipped = true
		return
	}
	if delete(g.log.Deleted, tp.Topic); r.Value == nil {
		g.log.Deleted[wire.Text(tp.Topic)] = r.Time
	}
	switch {
	case g.snapshot.Find(tp) != nil:
		g.log.Commits[tp] = append(g.log.Commits[tp], commit)
	case r.Value == nil:
		delete(g.log.Outside, tp.Topic)
	case !g.log.Outside[tp.Topic]:
		g.log.Outside[wire.Text(tp.Topic)] = true
	}
}

// addGeneration ignores a rewrite of the same generation, unless it has a new member: a static one that restarted.
func (g *groupLog) addGeneration(r recordbatch.Record) {
	value, ok := generationIn(r)
	if !ok {
		return
	}
	listed, changed := map[string]bool{}, g.generation != lag.Some(value.Generation)
	for _, m := range value.Members {
		listed[m.MemberID], changed = true, changed || !g.present[m.MemberID]
		g.addAssignment(m.MemberID, r.Time, m.Assignment, classicAssignment)
	}
	for id := range g.present {
		if !listed[id] {
			g.addMember(id, false, r.Time)
			delete(g.present, id)
		}
	}
	for id := range listed {
		g.addMember(id, true, r.Time)
	}
	if g.generation = lag.Some(value.Generation); changed {
		g.addRebalance(r.Time, len(listed))
	}
}

// addEpoch ignores a rewrite of the same epoch, which follows the value's version.
func (g *groupLog) addEpoch(r recordbatch.Record) {
	value := kbin.Reader{Src: r.Value}
	value.Int16()
	if epoch := lag.Some(value.Int32()); epoch != g.generation {
		g.generation = epoch
		g.addRebalance(r.Time, g.net)
	}
}

// addMember is called before the rebalance of the same change.
func (g *groupLog) addMember(id string, present bool, at time.Time) {
	switch was, seen := g.present[id]; {
	case seen && was == present:
	case present:
		if g.net++; at.Sub(g.lastLeft) < lag.ShortStay {
			g.replacements[id] = at
		}
	default:
		if g.net, g.lastLeft = g.net-1, at; at.Sub(g.replacements[id]) < lag.ShortStay {
			g.shortLived = append(g.shortLived, at.Sub(g.replacements[id]))
		}
	}
	g.present[id] = present
}

func (g *groupLog) addRebalance(at time.Time, members int) {
	r := lag.LoggedRebalance{Time: at, Members: members, ShortLived: len(g.shortLived)}
	if r.ShortLived > 0 {
		r.ShortestStay = slices.Min(g.shortLived)
	}
	g.log.Rebalances, g.shortLived = append(g.log.Rebalances, r), nil
}

func (g *groupLog) result(readToEnd bool) lag.CommitLog {
	g.log.Complete = readToEnd && !g.skipped
	if g.snapshot.Epoch.Known {
		for i := range g.log.Rebalances {
			g.log.Rebalances[i].Members += len(g.snapshot.Members) - g.net
		}
	}
	return g.log
}
