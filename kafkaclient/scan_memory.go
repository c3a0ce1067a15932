package kafkaclient

import (
	"errors"
	"time"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	rememberedScans = 30_000
	// Only compaction can outdate a scan, by removing records that it counted.
	scanLifetime = time.Minute
	// A small gap is cheap to read again, so its count is reused only by callers who poll.
	briefLifetime = 3 * time.Second
	// A bad batch stays bad and tiered storage is never compacted, and both are dear to fetch. No gate waits longer.
	longLifetime = 15 * time.Minute
)

// place is an offset in one life of a log. The topic id changes when the topic is recreated, and
// the leader epoch before the log can be truncated.
type place struct {
	lag.TopicPartition
	topicID     [16]byte
	leaderEpoch int32
	offset      int64
}

func placeOf(p *lag.Partition, offset int64) place {
	return place{p.TopicPartition, p.TopicID, p.LeaderEpoch, offset}
}

// lifetime is brief on brokers too old to give topic ids, where a recreated topic looks the same.
func (p place) lifetime(lasting bool) time.Duration {
	if p.topicID == ([16]byte{}) {
		return briefLifetime
	}
	if lasting {
		return longLifetime
	}
	return scanLifetime
}

type rememberedScan struct {
	scan   lag.Scan
	oldest lag.Maybe[lag.Stamp]
	err    error
	// small is set when the scan reached the stable offset, and counted when it was meant to count.
	small, counted bool
}

func (in *inspection) remember(s *scanner) {
	known := rememberedScan{scan: s.scan, small: s.scan.Records > 0 && s.peeking() && !s.remote, counted: in.need.Count || s.remote}
	if s.scan.Records > 0 {
		known.oldest = s.Oldest
	}
	if errors.Is(s.err, cluster.ErrHugeBatch) || errors.Is(s.err, recordbatch.ErrTooLarge) || errors.Is(s.err, recordbatch.ErrCorrupt) {
		known.err = s.err
	}
	at := placeOf(s.Partition, s.Resume().Value)
	if known.small && !s.dear {
		in.client.scans.Keep(at, known, briefLifetime)
	} else if s.Scan.Known || known.err != nil {
		in.client.scans.Keep(at, known, at.lifetime(s.remote || known.err != nil))
	}
}

func (in *inspection) recall(s *scanner) {
	known, found := in.client.scans.Recall(placeOf(s.Partition, s.Resume().Value))
	switch {
	case !found, known.scan.To > max(s.Log.Value.Stable, s.scan.To): // made for a newer snapshot than this
	case known.scan.Records > 0 && (known.small && !in.need.Polling || in.need.Count && !known.counted):
	default:
		s.scan, s.Oldest, s.err = known.scan, known.oldest, known.err
	}
}
