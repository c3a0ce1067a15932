package kafkaclient

import (
	"errors"
	"slices"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

// offsetsPerPartition bounds the requests of a list of groups, as each holds one offset of a partition.
const offsetsPerPartition = 16

var errCrowded = errors.New("too many groups are at different offsets there, so ask about this one alone")

// crowdOut marks the scanners that get no request of their own, in order of urgency.
func crowdOut(scanners []*scanner) {
	read := map[lag.TopicPartition][]int64{}
	for _, s := range scanners {
		switch offsets := read[s.TopicPartition]; {
		case slices.Contains(offsets, s.Resume().Value):
		case len(offsets) < offsetsPerPartition:
			read[s.TopicPartition] = append(offsets, s.Resume().Value)
		default:
			s.crowded = true
		}
	}
}

// crowd holds the scanners that were crowded out.
type crowd map[lag.TopicPartition][]*scanner

func crowdAmong(scanners []*scanner) crowd {
	return lag.GroupBy(lag.Filter(scanners, func(s *scanner) bool { return s.crowded }),
		func(s *scanner) lag.TopicPartition { return s.TopicPartition })
}

// within returns those that could use another's fetch, which reached as far as an offset.
func (c crowd) within(key cluster.FetchKey, reached int64) []*scanner {
	return lag.Filter(c[key.TopicPartition], func(s *scanner) bool {
		own := s.nextFetch()
		return !s.Oldest.Known && own.Isolation == key.Isolation && key.Offset <= own.Offset && own.Offset < reached
	})
}
