package lag

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Report turns a snapshot into the API's answer. A positive limit lists only the worst partitions.
func Report(s *Snapshot, limit int) *lagv1.GroupLag {
	out := ReportTotals(s)
	out.Partitions = ReportPartitions(s, limit)
	return out
}

// ReportTotals is Report without the partitions.
func ReportTotals(s *Snapshot) *lagv1.GroupLag {
	existing := s.Existing()
	total := s.Total((*Partition).Lag)
	out := &lagv1.GroupLag{
		Group:             s.Group,
		ObservedAt:        timestamppb.New(s.At),
		Warnings:          s.AllWarnings(),
		State:             s.State,
		Protocol:          s.Protocol,
		Complete:          total.Known,
		TotalLag:          total.Ptr(),
		TotalPending:      s.Total((*Partition).Pending).Ptr(),
		MaxTimeLagSeconds: s.MaxTimeLag().Ptr(),
		Topics:            topicReports(s, existing),
		Members:           memberReports(s, existing),
	}
	if s.Unreadable == "" {
		out.CoordinatorId = new(s.Coordinator)
	}
	if s.MembersKnown {
		out.MemberCount = new(int32(len(s.Members)))
	}
	fillRange(out, existing)
	out.Summary = summarise(s, out, existing)
	return out
}

func fillRange(out *lagv1.GroupLag, partitions []*Partition) {
	var lowest, highest Maybe[int64]
	for _, p := range partitions {
		if lag := p.Lag(); lag.Known {
			out.KnownLag += lag.Value
			lowest = Some(min(lowest.Or(lag.Value), lag.Value))
			highest = Some(max(highest.Value, lag.Value))
		}
	}
	out.MinLag, out.MaxLag = lowest.Ptr(), highest.Ptr()
}

func (s *Snapshot) subtotal(partitions []*Partition, figure func(*Partition) Maybe[int64]) *int64 {
	if s.Unconfirmed {
		return nil
	}
	return Sum(partitions, figure).Ptr()
}

func topicReports(s *Snapshot, existing []*Partition) []*lagv1.TopicLag {
	var out []*lagv1.TopicLag
	for len(existing) > 0 {
		topic := existing[0].Topic
		size := sort.Search(len(existing), func(i int) bool { return existing[i].Topic > topic })
		out = append(out, &lagv1.TopicLag{
			Topic: topic, Subscribed: s.Subscribed(topic).Ptr(),
			Lag: s.subtotal(existing[:size], (*Partition).Lag), Pending: s.subtotal(existing[:size], (*Partition).Pending),
		})
		existing = existing[size:]
	}
	for _, t := range s.Unlisted {
		// It is there already if the group refers to some of its partitions.
		if i, found := slices.BinarySearchFunc(out, t.Topic, func(l *lagv1.TopicLag, topic string) int { return cmp.Compare(l.Topic, topic) }); !found {
			out = slices.Insert(out, i, &lagv1.TopicLag{Topic: t.Topic, Subscribed: s.Subscribed(t.Topic).Ptr()})
		}
	}
	return out
}

func memberReports(s *Snapshot, existing []*Partition) []*lagv1.MemberLag {
	if len(s.Members) == 0 {
		return nil
	}
	owned := s.byMember(existing)
	out := make([]*lagv1.MemberLag, len(s.Members))
	for i, m := range s.Members {
		out[i] = &lagv1.MemberLag{
			MemberId: m.ID, InstanceId: m.InstanceID, ClientId: m.ClientID, Host: m.Host,
			PartitionCount: int32(len(owned[m.ID])),
		}
		if s.AssignmentsKnown && !s.Shares() {
			out[i].Lag = s.subtotal(owned[m.ID], (*Partition).Lag)
		}
	}
	return out
}

// ReportPartitions is the rest of Report.
func ReportPartitions(s *Snapshot, limit int) []*lagv1.PartitionLag {
	listed := make([]*Partition, len(s.Partitions))
	for i := range s.Partitions {
		listed[i] = &s.Partitions[i]
	}
	if limit > 0 {
		listed = Worst(listed, limit)
	}
	out, reports := make([]*lagv1.PartitionLag, len(listed)), make([]partitionReport, len(listed))
	for i, p := range listed {
		out[i] = p.reportIn(&reports[i], s.At)
	}
	return out
}

// Worst returns up to n partitions: those whose lag is unknown first, then by falling lag.
func Worst(partitions []*Partition, n int) []*Partition {
	badness := func(p *Partition) int64 {
		if p.deleted() {
			return -1
		}
		return p.Lag().Or(math.MaxInt64)
	}
	worseFirst := func(a, b *Partition) int {
		if order := cmp.Compare(badness(b), badness(a)); order != 0 {
			return order
		}
		return a.Compare(b.TopicPartition)
	}
	worst := slices.Clone(partitions[:min(n, len(partitions))])
	slices.SortFunc(worst, worseFirst)
	// Every waiting gate wants a few of thousands at every look, so the rest are not sorted.
	for _, p := range partitions[len(worst):] {
		if n > 0 && worseFirst(p, worst[n-1]) < 0 {
			i, _ := slices.BinarySearchFunc(worst, p, worseFirst)
			worst = slices.Insert(worst[:n-1], i, p)
		}
	}
	return worst
}

// GroupBy splits items by a key, keeping their order.
func GroupBy[E any, K comparable](items []E, key func(E) K) map[K][]E {
	groups := map[K][]E{}
	for _, item := range items {
		k := key(item)
		groups[k] = append(groups[k], item)
	}
	return groups
}

// Filter returns the items that keep accepts.
func Filter[E any](items []E, keep func(E) bool) []E {
	var kept []E
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map returns what get gives for each item.
func Map[E, T any](items []E, get func(E) T) (all []T) {
	all = slices.Grow(all, len(items))
	for _, item := range items {
		all = append(all, get(item))
	}
	return all
}

func summarise(s *Snapshot, out *lagv1.GroupLag, existing []*Partition) string {
	name := Name(s.Group)
	if len(existing) == 0 && len(s.Unlisted) == 0 {
		return "The lag of " + name + " is unknown: " + cmp.Or(s.Unreadable, emptyScope) + "."
	}
	clauses := append(make([]string, 0, 8), headline(name, out, len(existing)))
	if worst := mostLagging(existing); worst != nil && len(existing) > 1 {
		clauses = append(clauses, "worst is "+worst.String()+" with "+Count(worst.Lag().Value))
	}
	if out.Complete && out.TotalPending != nil && out.GetTotalPending() < out.GetTotalLag() {
		clauses = append(clauses, Plural(out.GetTotalPending(), "record")+" still to read")
	}
	if out.GetMaxTimeLagSeconds() >= 1 {
		age := Span(out.GetMaxTimeLagSeconds())
		if slices.ContainsFunc(existing, func(p *Partition) bool { return p.DonePastStart() > 0 }) {
			age = "at most " + age
		}
		clauses = append(clauses, "the oldest unread record is "+age+" old")
	}
	clauses = append(clauses, troubles(s, existing)...)
	return strings.Join(append(clauses, membersClause(s.Membership)), "; ") + "."
}

func headline(name string, out *lagv1.GroupLag, partitions int) string {
	switch {
	case out.Complete && out.KnownLag == 0:
		return name + " has no lag on " + Plural(partitions, "partition")
	case out.Complete:
		return name + " is " + Count(out.KnownLag) + " behind on " + Plural(partitions, "partition")
	case out.MaxLag == nil:
		return "The lag of " + name + " is unknown"
	default:
		return fmt.Sprintf("%s is at least %s behind, and the total is unknown", name, Count(out.KnownLag))
	}
}

func mostLagging(partitions []*Partition) *Partition {
	var worst *Partition
	var most int64
	for _, p := range partitions {
		if lag := p.Lag().Or(0); lag > most {
			worst, most = p, lag
		}
	}
	return worst
}

func troubles(s *Snapshot, existing []*Partition) []string {
	troubled := Filter(existing, func(p *Partition) bool {
		return !p.Lag().Known || p.Expired().Or(0) > 0 && !p.OnlyMarkerMayHaveExpired()
	})
	byStatus := GroupBy(troubled, (*Partition).Status)
	var clauses []string
	for _, kind := range []struct {
		status lagv1.PartitionStatus
		words  string
	}{
		{lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, "no log end for"},
		{lagv1.PartitionStatus_PARTITION_STATUS_DENIED, "no permission for"},
		{lagv1.PartitionStatus_PARTITION_STATUS_BEYOND_END, "commit beyond the log end on"},
		{lagv1.PartitionStatus_PARTITION_STATUS_NO_COMMIT, "no commit on"},
		{lagv1.PartitionStatus_PARTITION_STATUS_EXPIRED, "records expired unread on"},
	} {
		if partitions := byStatus[kind.status]; len(partitions) > 0 {
			clauses = append(clauses, kind.words+" "+List(partitions))
		}
	}
	if single := Filter(existing, (*Partition).OnlyMarkerMayHaveExpired); len(single) > 0 {
		clauses = append(clauses, "one offset, which may be only a transaction marker, expired unread on "+List(single))
	}
	if pinned := Filter(existing, (*Partition).MostlyDone); len(pinned) > 0 {
		p := pinned[0]
		clauses = append(clauses, fmt.Sprintf("the start offset of %s rests at %d, though %s past it are done", p, p.Committed.Value, Count(p.DonePastStart())))
	}
	if len(s.Unlisted) > 0 {
		clauses = append(clauses, Plural(len(s.Unlisted), "topic")+" could not be listed")
	}
	if s.Unconfirmed {
		clauses = append(clauses, s.WhyUnconfirmed())
	}
	return clauses
}

func membersClause(m Membership) string {
	switch {
	case m.State == lagv1.GroupState_GROUP_STATE_REBALANCING:
		return "rebalancing" + m.awayInWords() // Apache Kafka calls a group so while one is away
	case !m.MembersKnown:
		return "members unknown"
	case len(m.Members) == 0:
		return "no members"
	default:
		return Plural(len(m.Members), "member") + m.awayInWords()
	}
}
