package metrics

import (
	"slices"
	"strconv"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These have the names and labels that kafka_exporter's dashboards read.
var (
	partitionLag    = &gauge{"kafka_consumergroup_lag", "End offset less committed offset."}
	partitionCommit = &gauge{"kafka_consumergroup_current_offset", "Committed offset."}
	topicLag        = &gauge{"kafka_consumergroup_lag_sum", "Lag on a topic, if known for all its partitions."}
	topicCommits    = &gauge{"kafka_consumergroup_current_offset_sum", "Sum of a topic's committed offsets, if all its partitions have one."}
	groupMembers    = &gauge{"kafka_consumergroup_members", "Members of the group."}
	logEnd          = &gauge{"kafka_topic_partition_current_offset", "End offset of the partition."}
	logStart        = &gauge{"kafka_topic_partition_oldest_offset", "Start offset of the partition."}
)

var (
	partitionPending = &gauge{"lagquery_partition_pending_records", "Records still to read, without expired offsets and, where records were read, transaction markers."}
	partitionExact   = &gauge{"lagquery_partition_pending_exact", "1 if pending is a count, 0 if it is an upper bound."}
	partitionTimeLag = &gauge{"lagquery_partition_time_lag_seconds", "Age of the oldest unread record. Without Read on the topic, an upper bound."}
	partitionExpired = &gauge{"lagquery_partition_expired_offsets", "Offsets deleted before the group read them."}
	topicPending     = &gauge{"lagquery_topic_pending_records", "Records still to read, if known for all the topic's partitions."}
	groupComplete    = &gauge{"lagquery_group_complete", "1 if the lag of every partition is known, 0 if some is missing or may be too low."}
	alertFiring      = &gauge{"lagquery_alert_firing", "1 if the group is over this threshold from the settings. An empty topic means its total."}
	alertKnown       = &gauge{"lagquery_alert_known", "1 if enough is known to judge this threshold, 0 if not or if the group is missing."}
	clusterReachable = &gauge{"lagquery_cluster_reachable", "1 if a broker answered."}
	clusterListed    = &gauge{"lagquery_cluster_groups_listed", "1 if no group is missing from this scrape."}
)

// clusterSeries is what one scrape shows of one cluster.
type clusterSeries struct {
	families
	labeller
	name    string
	cluster labels
	// groups are those that were found, and listed is set if they are all.
	groups map[string]bool
	listed bool
	// logs are those that have their series. Groups share them.
	logs map[logID]bool
}

type logID struct {
	topic     string
	partition int32
}

func newClusterSeries(name string) *clusterSeries {
	s := &clusterSeries{families: families{}, labeller: labeller{}, name: name, groups: map[string]bool{}, logs: map[logID]bool{}}
	s.cluster = s.with(nil, clusterLabel, name)
	return s
}

func addKnown[Number int32 | int64 | float64](s *clusterSeries, name *gauge, value *Number, l labels) {
	if value != nil {
		s.add(name, float64(*value), l)
	}
}

func (s *clusterSeries) addGroup(group *lagv1.GroupLag) {
	if group.GetGroup() == "" { // Prometheus takes an empty label for none
		return
	}
	s.groups[group.GetGroup()] = true
	name := s.with(s.cluster, groupLabel, group.GetGroup())
	s.add(groupComplete, oneIf(group.GetComplete()), name)
	addKnown(s, groupMembers, group.MemberCount, name)
	partitions := map[string][]*lagv1.PartitionLag{}
	for _, p := range group.GetPartitions() {
		if p.GetStatus() != lagv1.PartitionStatus_PARTITION_STATUS_DELETED {
			partitions[p.GetTopic()] = append(partitions[p.GetTopic()], p)
		}
	}
	for _, topic := range group.GetTopics() {
		if !isInternal(topic.GetTopic()) {
			s.addTopic(name, topic, partitions[topic.GetTopic()])
		}
	}
	for _, alert := range group.GetAlerts() {
		if !isInternal(alert.GetTopic()) {
			s.addAlert(name, alert)
		}
	}
}

func (s *clusterSeries) addTopic(group labels, topic *lagv1.TopicLag, partitions []*lagv1.PartitionLag) {
	own := s.with(group, topicLabel, topic.GetTopic())
	addKnown(s, topicLag, topic.Lag, own)
	addKnown(s, topicPending, topic.Pending, own)
	// Without the topic's lag, it may have partitions that are not listed.
	if topic.Lag != nil {
		addKnown(s, topicCommits, sumOfCommits(partitions), own)
	}
	for _, p := range partitions {
		s.addPartition(own, p)
	}
}

func sumOfCommits(partitions []*lagv1.PartitionLag) *int64 {
	if slices.ContainsFunc(partitions, func(p *lagv1.PartitionLag) bool { return p.CommittedOffset == nil }) {
		return nil
	}
	var sum int64
	for _, p := range partitions {
		sum += p.GetCommittedOffset()
	}
	return &sum
}

func (s *clusterSeries) addPartition(topic labels, p *lagv1.PartitionLag) {
	number := strconv.Itoa(int(p.GetPartition()))
	if id := (logID{p.GetTopic(), p.GetPartition()}); p.EndOffset != nil && !s.logs[id] {
		s.logs[id] = true
		log := s.with(s.cluster, topicLabel, p.GetTopic(), partitionLabel, number)
		addKnown(s, logStart, p.StartOffset, log)
		addKnown(s, logEnd, p.EndOffset, log)
	}
	own := s.with(topic, partitionLabel, number)
	addKnown(s, partitionCommit, p.CommittedOffset, own)
	addKnown(s, partitionLag, p.Lag, own)
	addKnown(s, partitionTimeLag, p.TimeLagSeconds, own)
	addKnown(s, partitionExpired, p.Expired, own)
	if p.Pending != nil {
		s.add(partitionPending, float64(p.GetPending()), own)
		s.add(partitionExact, oneIf(p.GetPendingExact()), own)
	}
}

func (s *clusterSeries) addAlert(group labels, alert *lagv1.Alert) {
	var maxPending, maxTimeLag string
	if alert.MaxPending != nil {
		maxPending = strconv.FormatInt(alert.GetMaxPending(), 10)
	}
	if alert.MaxTimeLagSeconds != nil {
		maxTimeLag = strconv.FormatFloat(alert.GetMaxTimeLagSeconds(), 'f', -1, 64)
	}
	// The limits are labels because several alerts can watch one topic.
	own := s.with(group, topicLabel, alert.GetTopic(), "max_pending", maxPending, "max_time_lag_seconds", maxTimeLag)
	s.add(alertKnown, oneIf(alert.Firing != nil), own)
	if alert.Firing != nil {
		s.add(alertFiring, oneIf(alert.GetFiring()), own)
	}
}

// isInternal goes by the prefix of Kafka's own topics, such as __consumer_offsets.
func isInternal(topic string) bool { return strings.HasPrefix(topic, "__") }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
