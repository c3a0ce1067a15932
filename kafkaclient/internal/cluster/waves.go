package cluster

import (
	"maps"
	"sync"

	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// waves splits keys into requests, each of one kind and with no partition twice.
func waves[K comparable](keys []K, identify func(K) (lag.TopicPartition, int8)) map[waveID][]K {
	type slot struct {
		lag.TopicPartition
		kind int8
	}
	repeats := map[slot]int{}
	// One caller's list repeats a key for each group that has the same commit.
	return lag.GroupBy(wire.Distinct(keys), func(key K) waveID {
		tp, kind := identify(key)
		repeats[slot{tp, kind}]++
		return waveID{kind, repeats[slot{tp, kind}]}
	})
}

type waveID struct {
	kind   int8
	repeat int
}

// inWaves sends a few waves at a time.
func inWaves[K comparable, V any](keys []K, identify func(K) (lag.TopicPartition, int8), send func([]K) map[K]V) map[K]V {
	var mu sync.Mutex
	answers := make(map[K]V, len(keys))
	slots := make(chan struct{}, wire.MaxConnections/4)
	parallel.Each(waves(keys, identify), func(_ waveID, wave []K) {
		slots <- struct{}{}
		defer func() { <-slots }()
		found := send(wave)
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(answers, found)
	})
	return answers
}
