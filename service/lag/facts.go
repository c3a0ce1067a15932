package lag

import "time"

// FactsQuery lists the dearer things to find out, which only a suspect is worth.
type FactsQuery struct {
	// Keys are partitions to sample record keys from, and Transactions those held by an open one.
	Keys, Transactions []*Partition
	// Quotas are partitions that may draw on a quota, with those that it may be holding back first.
	Quotas []*Partition
	// Retention are topics.
	Retention []string
	// Sizable are partitions whose records may be sized, where one of those topics has retention.bytes.
	Sizable []*Partition
	// Stalled is a group whose commits an open transaction may be holding.
	Stalled string
}

// Facts answer a FactsQuery. What could not be read is left out.
type Facts struct {
	Keys         map[TopicPartition]KeySample
	Transactions map[TopicPartition]Transaction
	// Unstable are the stalled group's partitions on which one does.
	Unstable []TopicPartition
	// Retention is zero for a topic that never deletes records by age.
	Retention map[string]time.Duration
	// Room has the topics with retention.bytes. It is known where their records could be sized.
	Room map[string]Maybe[Room]
	// Compacted has those of the same topics whose cleanup.policy includes compact.
	Compacted map[string]bool
	Quotas    QuotaFacts
	// Capacity is from the last time that the present members had a backlog.
	Capacity Maybe[PastCapacity]
	Rollout  RolloutFacts
	// PaceYesterday is the whole group's offsets per second at this time a day ago.
	PaceYesterday Maybe[float64]
	Access        Access
	Warnings      []Warning
}

// Room is how many offsets retention.bytes keeps on a partition at least, and how many a segment holds, which is deleted whole.
type Room struct{ Kept, Segment float64 }

// Access is what Kafka's own tools need to reach the cluster.
type Access struct {
	// Bootstrap is a broker's host:port.
	Bootstrap string
	// Secured is set when they need a properties file too, for TLS or SASL.
	Secured bool
}

// PastCapacity is how fast a group cleared a backlog that it had.
type PastCapacity struct {
	// PerSecond is for the whole group, and Low and High are its slowest and fastest stretch.
	PerSecond, Low, High float64
	Members              Maybe[int]
	// Until is when that backlog was last seen.
	Until time.Time
}

// KeySample describes the keys of a partition's newest records.
type KeySample struct {
	Records int
	// TopKey is a hash, unless keys may be shown. It is empty when most records have no key.
	TopKey   string
	TopShare float64
}

// Transaction is the open transaction that holds back a partition's stable offset.
type Transaction struct {
	ProducerID int64
	// ID and Started are zero unless the transaction's coordinator could be asked.
	ID      string
	Started time.Time
}

// QuotaFacts are the cluster's limits on the bytes that consumers fetch.
type QuotaFacts struct {
	// Known is set when Quotas are all that there are, and Denied when an ACL hides them.
	Known, Denied bool
	Quotas        []Quota
	// OffsetBytes is the mean size of an offset on the wire, for some of the partitions.
	OffsetBytes map[TopicPartition]float64
}

// Quota is a consumer_byte_rate. It holds on each broker by itself.
type Quota struct {
	User, Client   QuotaMatch
	BytesPerSecond float64
}

// QuotaMatch is one part of a quota's entity. A default applies to each name separately.
type QuotaMatch struct {
	Set, Default bool
	Name         string
}

// OffsetBytesByTopic is the median size of an offset, for each topic that was sampled.
func OffsetBytesByTopic(sampled map[TopicPartition]float64) map[string]float64 {
	samples, sizes := map[string][]float64{}, map[string]float64{}
	for tp, size := range sampled {
		samples[tp.Topic] = append(samples[tp.Topic], size)
	}
	for topic, all := range samples {
		sizes[topic] = Median(all)
	}
	return sizes
}
