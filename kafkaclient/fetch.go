package kafkaclient

import (
	"cmp"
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
	// maxFetchBytes bounds what one request asks for, however many callers share it.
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

func (n *node) fetchWave(ctx context.Context, keys []fetchKey) map[fetchKey]fetched {
	answers := make(map[fetchKey]fetched, len(keys))
	for len(keys) > 0 {
		count, bytes := 1, keys[0].bytes
		for ; count < len(keys) && bytes+keys[count].bytes <= maxFetchBytes; count++ {
			bytes += keys[count].bytes
		}
		n.fetchInto(ctx, answers, keys[:count], bytes)
		keys = keys[count:]
	}
	return answers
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
	// One caller's list repeats a key for each group that has the same commit.
	waves := lag.GroupBy(distinct([][]K{keys, nil}), func(key K) waveID {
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

// fetchInto sends one request, for keys that ask for that many bytes in all.
func (n *node) fetchInto(ctx context.Context, answers map[fetchKey]fetched, keys []fetchKey, bytes int32) {
	response, err := n.fetch(ctx, fetchRequest(keys), bytes+maxBatchBytes)
	if errors.Is(err, errHugeBatch) && len(keys) > 1 {
		// The first partition that has records overran, which need not be the first. Alone, it
		// cannot be blamed for another. The rest get nothing, and may try again.
		n.fetchInto(ctx, answers, keys[:1], keys[0].bytes)
		return
	}
	if err == nil {
		err = cmp.Or(n.noteThrottle(response), check(sarama.KError(response.ErrorCode)))
	}
	byPartition := fetchedOf(response)
	for _, key := range keys {
		if answers[key] = byPartition[key.TopicPartition]; err != nil {
			answers[key] = fetched{err: err}
		}
	}
}

// noteThrottle fails only if the broker also withheld the records.
func (n *node) noteThrottle(response *kmsg.FetchResponse) error {
	if response.ThrottleMillis <= 0 {
		return nil
	}
	n.throttledUntil.Store(time.Now().Add(time.Duration(response.ThrottleMillis) * time.Millisecond).UnixNano())
	if len(response.Topics) == 0 {
		return errThrottled
	}
	return nil
}

// fetchRequest opens no session, and does not wait for records. The partitions' own limits bound
// it: under a tight limit on the whole, one large batch would crowd out every other partition.
func fetchRequest(keys []fetchKey) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.MaxBytes = -1, -1, maxFetchBytes+2*maxBatchBytes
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
