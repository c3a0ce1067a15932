package kafkaclient

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// maxFetchBytes bounds one request, however many callers share it.
	maxFetchBytes = 16 << 20
	// A broker sends a response's first batch whole, however large. Beyond this we hang up.
	maxBatchBytes = 8 << 20
)

var errThrottled = errors.New("the broker is throttling the service's reads")

// fetchKey asks for the batches of a partition from an offset.
type fetchKey struct {
	lag.TopicPartition
	offset    int64
	bytes     int32
	isolation sarama.IsolationLevel
}

// fetched may hold no whole batch: a broker gives nothing for a partition whose next batch does
// not fit, unless it is the first in the request.
type fetched struct {
	err    error
	data   []byte
	aborts []recordbatch.Abort
}

func (n *node) sendFetches(ctx context.Context, keys []fetchKey) (map[fetchKey]fetched, error) {
	if time.Now().UnixNano() < n.throttledUntil.Load() {
		return nil, errThrottled
	}
	return inWaves(keys, func(k fetchKey) (lag.TopicPartition, int8) { return k.TopicPartition, int8(k.isolation) },
		func(wave []fetchKey) map[fetchKey]fetched { return n.fetchWave(ctx, wave) }), nil
}

// inWaves splits keys into requests, each of one kind and with no partition twice, and sends a few at a time.
func inWaves[K comparable, V any](keys []K, identify func(K) (lag.TopicPartition, int8), send func([]K) map[K]V) map[K]V {
	type slot struct {
		lag.TopicPartition
		kind int8
	}
	type waveID struct {
		kind   int8
		repeat int
	}
	repeats := map[slot]int{}
	waves := lag.GroupBy(keys, func(key K) waveID {
		tp, kind := identify(key)
		repeats[slot{tp, kind}]++
		return waveID{kind, repeats[slot{tp, kind}]}
	})
	var mu sync.Mutex
	answers := make(map[K]V, len(keys))
	slots := make(chan struct{}, maxConnections/4)
	eachAtOnce(waves, func(_ waveID, wave []K) {
		slots <- struct{}{}
		defer func() { <-slots }()
		for key, answer := range send(wave) {
			mu.Lock()
			answers[key] = answer
			mu.Unlock()
		}
	})
	return answers
}

func (n *node) fetchWave(ctx context.Context, keys []fetchKey) map[fetchKey]fetched {
	request := fetchRequest(keys)
	response, err := n.fetch(ctx, request, request.MaxBytes+maxBatchBytes)
	if err == nil && response.ThrottleMillis > 0 {
		n.throttledUntil.Store(time.Now().Add(time.Duration(response.ThrottleMillis) * time.Millisecond).UnixNano())
	}
	if err == nil {
		err = check(sarama.KError(response.ErrorCode))
	}
	answers := make(map[fetchKey]fetched, len(keys))
	if errors.Is(err, errHugeBatch) { // only the first partition can overrun, so the rest may try again
		answers[keys[0]] = fetched{err: errHugeBatch}
		return answers
	}
	byPartition := fetchedOf(response)
	for _, key := range keys {
		if answers[key] = byPartition[key.TopicPartition]; err != nil {
			answers[key] = fetched{err: err}
		}
	}
	return answers
}

// fetchRequest opens no session, and does not wait for records.
func fetchRequest(keys []fetchKey) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.MaxBytes = -1, -1, 0
	request.IsolationLevel = int8(keys[0].isolation)
	topicAt := map[string]int{}
	for _, key := range keys {
		i, listed := topicAt[key.Topic]
		if !listed {
			i, topicAt[key.Topic] = len(request.Topics), len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: key.Topic})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = key.ID, key.offset, key.bytes
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, partition)
		request.MaxBytes = min(request.MaxBytes+key.bytes, maxFetchBytes)
	}
	return request
}

func fetchedOf(response *kmsg.FetchResponse) map[lag.TopicPartition]fetched {
	answers := map[lag.TopicPartition]fetched{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			answer := fetched{err: check(sarama.KError(p.ErrorCode)), data: p.RecordBatches}
			for _, abort := range p.AbortedTransactions {
				answer.aborts = append(answer.aborts, recordbatch.Abort{ProducerID: abort.ProducerID, FirstOffset: abort.FirstOffset})
			}
			answers[lag.TopicPartition{Topic: topic.Topic, ID: p.Partition}] = answer
		}
	}
	return answers
}
