package service_test

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// This file is the world as the service sees it.

func (w *world) Snapshot(_ context.Context, q lag.Query) (s *lag.Snapshot, err error) {
	w.change(func() {
		if w.snapshots++; w.fail != nil {
			err = w.fail
			return
		}
		s = &lag.Snapshot{Group: q.Group, At: time.Now(), CommitsAt: time.Now(), Membership: w.membership(), BrokersDown: w.brokersDown}
		var own []string
		for _, m := range s.Members {
			own = append(own, m.Subscribed...)
		}
		for _, l := range w.logs {
			if l.committed.Known {
				own = append(own, l.topic)
			}
		}
		scope := q.Scope(own)
		for _, l := range w.logs {
			if slices.Contains(scope, l.topic) {
				s.Partitions = append(s.Partitions, l.partition(s))
			}
		}
		slices.SortFunc(s.Partitions, func(a, b lag.Partition) int { return a.Compare(b.TopicPartition) })
	})
	return s, err
}

func (w *world) membership() lag.Membership {
	m := lag.Membership{Protocol: w.protocol, State: lagv1.GroupState_GROUP_STATE_EMPTY, MembersKnown: true, Assignor: w.assignor, Subtopologies: w.subtopologies}
	m.AssignmentsKnown = w.state != lagv1.GroupState_GROUP_STATE_REBALANCING
	if w.protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER {
		m.Epoch = lag.Some(int32(len(w.rebalances)))
	}
	for _, c := range w.members {
		if c.hidden {
			continue
		}
		member := lag.Member{ID: c.id, ClientID: c.client, InstanceID: c.instance, Host: "127.0.0.1", Assigned: map[string][]int32{}, Standbys: c.standbys, Unrestored: c.unrestored}
		member.Away, member.Unreconciled = c.away, c.unreconciled
		for _, l := range c.logs {
			if m.AssignmentsKnown {
				member.Subscribed, member.Assigned[l.topic] = append(member.Subscribed, l.topic), append(member.Assigned[l.topic], l.id)
			}
		}
		m.Members, m.State = append(m.Members, member), max(w.state, lagv1.GroupState_GROUP_STATE_STABLE)
	}
	if slices.ContainsFunc(m.Members, func(member lag.Member) bool { return member.Unreconciled }) {
		m.State = lagv1.GroupState_GROUP_STATE_REBALANCING
	}
	slices.SortFunc(m.Members, func(a, b lag.Member) int { return cmp.Compare(a.ID, b.ID) })
	return m
}

func (l *log) name() lag.TopicPartition { return lag.TopicPartition{Topic: l.topic, ID: l.id} }

func (l *log) partition(s *lag.Snapshot) lag.Partition {
	p := lag.Partition{TopicPartition: l.name(), Leader: lag.Some(l.leader), Committed: l.committed, Fault: l.fault, OnceEndedAt: l.onceEndedAt}
	if l.fault == (lag.Fault{}) {
		p.Log = lag.Some(lag.Bounds{Start: l.start, Stable: l.stable(), End: l.end, At: s.At})
	}
	if s.Shares() {
		return l.shared(p)
	}
	for _, m := range s.Members {
		if slices.Contains(m.Assigned[l.topic], l.id) {
			p.Owner = m.ID
		}
	}
	return p
}

// shared is a share-partition as Kafka shows it: the start offset is stored one write late, and
// the lag was counted a moment before the end was read.
func (l *log) shared(p lag.Partition) lag.Partition {
	if p.Share = (&lag.Share{}); !l.committed.Known {
		return p
	}
	unfinished := max(0, l.end-l.committed.Value-l.end%3*int64(l.rate*tick.Seconds()))
	if n := len(l.commits); n > 1 {
		p.Committed = l.commits[n-2].Offset
	}
	if l.pinned.Known && l.pinned.Value < l.committed.Value {
		p.Committed, unfinished = l.pinned, unfinished+1
	}
	p.Share.Start, p.Share.Lag = p.Committed.Value, lag.Some(unfinished)
	return p
}

func (w *world) find(tp lag.TopicPartition) *log {
	return w.logs[slices.IndexFunc(w.logs, func(l *log) bool { return l.name() == tp })]
}

func (w *world) Inspect(_ context.Context, snapshot *lag.Snapshot, need lag.Need) *lag.Snapshot {
	s := snapshot.Clone()
	w.change(func() {
		for _, p := range s.Existing() {
			if p.Pending().Or(0) > 0 && (need.Only == nil || need.Only(p)) {
				w.inspections++
				w.find(p.TopicPartition).inspect(p, w.describeOnly)
			}
		}
	})
	return s
}

func (l *log) inspect(p *lag.Partition, describeOnly bool) {
	from, stable := p.Resume().Value, p.Log.Value.Stable
	if p.ReadDenied = describeOnly; !describeOnly && from < stable {
		scan := lag.Scan{To: stable, Records: max(0, stable-l.markers-from), First: from}
		if scan.Records > 0 && slices.Contains(l.marked, from) {
			scan.First, scan.Records = from+1, scan.Records-1
		}
		if scan.Records == 0 {
			scan.First = stable
		}
		p.Scan = lag.Some(scan)
	}
	if a, written := l.arrivalOf(p.FirstUnread()); p.Pending().Value > 0 && written {
		p.Oldest = lag.Some(lag.Stamp{Time: a.timestamp(), Exact: !describeOnly})
	}
}

func (w *world) History(_ context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	h := lag.History{Arrivals: map[lag.TopicPartition][]lag.Arrival{}}
	w.change(func() {
		switch {
		case w.logOverBudget:
			h.Warnings = []lag.Warning{{Code: lag.WarnRecordsNotRead}}
		case w.logDenied:
			h.Warnings = []lag.Warning{{Code: lag.WarnACLMissing}}
		case w.commitLog && !s.Shares() && !q.Since.IsZero():
			h.Log = lag.Some(lag.CommitLog{Since: q.Since, Complete: true, Commits: map[lag.TopicPartition][]lag.LoggedCommit{}})
			h.Log.Value.Rebalances = lag.Filter(w.rebalances, func(r lag.LoggedRebalance) bool { return r.Time.After(q.Since) })
			h.Log.Value.Owners = w.ownersSince(q.Since)
		}
		if h.BytesLeft = 16 << 20; w.commitLog && !s.Shares() {
			h.Stretches = lag.Map(q.Ranges, func(r lag.LogRange) lag.Stretch { return w.stretch(s, r) })
		}
		for _, p := range s.Existing() {
			l := w.find(p.TopicPartition)
			if h.Log.Known {
				first := sort.Search(len(l.commits), func(i int) bool { return l.commits[i].Time.After(q.Since) })
				h.Log.Value.Commits[l.name()] = slices.Clone(l.commits[first:])
			}
			for _, at := range q.Probes {
				h.Arrivals[l.name()] = append(h.Arrivals[l.name()], l.probe(at))
			}
		}
	})
	return h
}

// ownersSince dates each partition's owner by the generations after a time.
func (w *world) ownersSince(since time.Time) map[lag.TopicPartition]lag.LoggedOwner {
	owners := map[lag.TopicPartition]lag.LoggedOwner{}
	for _, l := range w.logs {
		if i := slices.IndexFunc(w.rebalances, func(r lag.LoggedRebalance) bool { return r.Time.After(since) && !r.Time.Before(l.owner.Since) }); i >= 0 {
			owners[l.name()] = lag.LoggedOwner{Member: l.owner.Member, Since: w.rebalances[i].Time}
		}
	}
	return owners
}

func (l *log) probe(at time.Time) lag.Arrival {
	nanos := at.UnixNano()
	for i := sort.Search(len(l.arrivals), func(i int) bool { return l.arrivals[i].newest >= nanos }); i < len(l.arrivals); i++ {
		if a := l.arrivals[i]; a.before > l.start && a.stamp >= nanos {
			first := l.start
			if i > 0 {
				first = max(first, l.arrivals[i-1].before)
			}
			return lag.Arrival{Probe: at, Offset: lag.Some(first), Stamp: a.timestamp()}
		}
	}
	return lag.Arrival{Probe: at}
}

func (w *world) Facts(_ context.Context, q lag.FactsQuery) lag.Facts {
	facts := lag.Facts{Retention: map[string]time.Duration{}, Room: map[string]lag.Maybe[lag.Room]{}, Transactions: map[lag.TopicPartition]lag.Transaction{}}
	w.change(func() {
		for _, p := range q.Transactions {
			if l := w.find(p.TopicPartition); !l.openedAt.IsZero() {
				facts.Transactions[l.name()] = lag.Transaction{ProducerID: 7, ID: "checkout-1", Started: l.openedAt}
			}
		}
	})
	if facts.Quotas = (lag.QuotaFacts{Denied: true}); !w.describeOnly {
		facts.Quotas = lag.QuotaFacts{Known: true, Quotas: w.quotas, OffsetBytes: map[lag.TopicPartition]float64{}}
		for _, p := range q.Quotas {
			facts.Quotas.OffsetBytes[p.TopicPartition] = recordBytes
		}
	}
	for _, topic := range q.Retention {
		if !w.describeOnly {
			facts.Retention[topic] = w.retention
		}
		if w.room != nil {
			facts.Room[topic] = *w.room
		}
	}
	return facts
}

func (w *world) GroupNames(context.Context) []string {
	return []string{"billing", "connect-warehouse", "orders-service"}
}
