package metrics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

var (
	byGroup          = []string{groupLabel}
	byGroupTopic     = []string{groupLabel, "topic"}
	byGroupPartition = []string{groupLabel, "topic", "partition"}
	byPartition      = []string{"topic", "partition"}
	// The limits are labels because several alerts can watch one topic.
	byAlert = []string{groupLabel, "topic", "max_pending", "max_time_lag_seconds"}
)

// These have the names and labels that kafka_exporter's dashboards read.
var (
	partitionLag    = gauge("kafka_consumergroup_lag", "End offset less committed offset.", byGroupPartition)
	partitionCommit = gauge("kafka_consumergroup_current_offset", "Committed offset.", byGroupPartition)
	topicLag        = gauge("kafka_consumergroup_lag_sum", "Lag on a topic, if known for all its partitions.", byGroupTopic)
	topicCommits    = gauge("kafka_consumergroup_current_offset_sum", "Sum of a topic's committed offsets, if all its partitions have one.", byGroupTopic)
	groupMembers    = gauge("kafka_consumergroup_members", "Members of the group.", byGroup)
	logEnd          = gauge("kafka_topic_partition_current_offset", "End offset of the partition.", byPartition)
	logStart        = gauge("kafka_topic_partition_oldest_offset", "Start offset of the partition.", byPartition)
)

var (
	partitionPending = gauge("lagquery_partition_pending_records", "Records still to read.", byGroupPartition)
	partitionExact   = gauge("lagquery_partition_pending_exact", "1 if pending is a count, 0 if it is an upper bound.", byGroupPartition)
	partitionTimeLag = gauge("lagquery_partition_time_lag_seconds", "Age of the oldest unread record.", byGroupPartition)
	partitionExpired = gauge("lagquery_partition_expired_offsets", "Offsets deleted before the group read them.", byGroupPartition)
	topicPending     = gauge("lagquery_topic_pending_records", "Records still to read, if known for all the topic's partitions.", byGroupTopic)
	groupComplete    = gauge("lagquery_group_complete", "1 if the lag of every partition is known.", byGroup)
	alertFiring      = gauge("lagquery_alert_firing", "1 if the group is over this threshold from the settings.", byAlert)
	alertKnown       = gauge("lagquery_alert_known", "1 if enough is known to judge this threshold.", byAlert)
	clusterReachable = gauge("lagquery_cluster_reachable", "1 if a broker answered.", nil)
	clusterListed    = gauge("lagquery_cluster_groups_listed", "1 if no group is missing from this scrape.", nil)
)

func gauge(name, help string, labels []string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{clusterLabel}, labels...), nil)
}

// clusterSeries is what one scrape shows of one cluster.
type clusterSeries struct {
	cluster string
	series  []prometheus.Metric
	seen    map[seriesID]bool
}

type seriesID struct {
	name   *prometheus.Desc
	labels [5]string
}

func newClusterSeries(cluster string) *clusterSeries {
	return &clusterSeries{cluster: cluster, seen: map[seriesID]bool{}}
}

// add keeps the first value of a series, since a repeat would fail the whole scrape.
// Groups share partitions, and two alerts can be alike.
func (s *clusterSeries) add(name *prometheus.Desc, value float64, labels ...string) {
	labels = append([]string{s.cluster}, labels...)
	id := seriesID{name: name}
	for i, label := range labels {
		id.labels[i] = strings.ToValidUTF8(label, "\uFFFD")
	}
	if !s.seen[id] {
		s.seen[id] = true
		s.series = append(s.series, prometheus.MustNewConstMetric(name, prometheus.GaugeValue, value, id.labels[:len(labels)]...))
	}
}

func addKnown[Number int32 | int64 | float64](s *clusterSeries, name *prometheus.Desc, value *Number, labels ...string) {
	if value != nil {
		s.add(name, float64(*value), labels...)
	}
}

func (s *clusterSeries) addGroup(group *lagv1.GroupLag) {
	name := group.GetGroup()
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

func (s *clusterSeries) addTopic(group string, topic *lagv1.TopicLag, partitions []*lagv1.PartitionLag) {
	addKnown(s, topicLag, topic.Lag, group, topic.GetTopic())
	addKnown(s, topicPending, topic.Pending, group, topic.GetTopic())
	// Without the topic's lag, it may have partitions that are not listed.
	if topic.Lag != nil {
		addKnown(s, topicCommits, sumOfCommits(partitions), group, topic.GetTopic())
	}
	for _, p := range partitions {
		s.addPartition(group, p)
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

func (s *clusterSeries) addPartition(group string, p *lagv1.PartitionLag) {
	labels := []string{group, p.GetTopic(), strconv.Itoa(int(p.GetPartition()))}
	addKnown(s, logStart, p.StartOffset, labels[1:]...)
	addKnown(s, logEnd, p.EndOffset, labels[1:]...)
	addKnown(s, partitionCommit, p.CommittedOffset, labels...)
	addKnown(s, partitionLag, p.Lag, labels...)
	addKnown(s, partitionTimeLag, p.TimeLagSeconds, labels...)
	addKnown(s, partitionExpired, p.Expired, labels...)
	if p.Pending != nil {
		s.add(partitionPending, float64(p.GetPending()), labels...)
		s.add(partitionExact, oneIf(p.GetPendingExact()), labels...)
	}
}

func (s *clusterSeries) addAlert(group string, alert *lagv1.Alert) {
	var maxPending, maxTimeLag string
	if alert.MaxPending != nil {
		maxPending = strconv.FormatInt(alert.GetMaxPending(), 10)
	}
	if alert.MaxTimeLagSeconds != nil {
		maxTimeLag = strconv.FormatFloat(alert.GetMaxTimeLagSeconds(), 'f', -1, 64)
	}
	labels := []string{group, alert.GetTopic(), maxPending, maxTimeLag}
	s.add(alertKnown, oneIf(alert.Firing != nil), labels...)
	if alert.Firing != nil {
		s.add(alertFiring, oneIf(alert.GetFiring()), labels...)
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
