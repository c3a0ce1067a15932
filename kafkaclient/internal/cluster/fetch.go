package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// maxFetchBytes bounds what one request asks for, however many callers share it.
	maxFetchBytes = 16 << 20
	// A broker sends a response's first batch whole, however large. At this much more than was asked for, we hang up.
	maxBatchBytes = 8 << 20
	// hangUpBytes stands for what the sockets' buffers held when we hung up.
	hangUpBytes = 512 << 10
	// Version 4 is the first that knows transactions. From 12 on, firstWithRecords could not follow.
	oldestFetch, newestFetch = 4, 11
)

var errThrottled = errors.New("the broker is throttling the service's reads")

// FetchKey asks for the batches of a partition from an offset.
type FetchKey struct {
	lag.TopicPartition
	Offset    int64
	Bytes     int32
	Isolation sarama.IsolationLevel
}

// Fetched may hold no whole batch: a broker gives nothing for a partition whose next batch does
// not fit, unless it is the first in the request.
type Fetched struct {
	Err    error
	Data   []byte
	Aborts []recordbatch.Abort
	// Displaced is set when it got nothing because we hung up on another partition's batch.
	Displaced bool
}

// Cost is what to charge a call.
func (f Fetched) Cost() int64 {
	if errors.Is(f.Err, ErrHugeBatch) || errors.Is(f.Err, ErrNoMarker) {
		return hangUpBytes
	}
	return int64(len(f.Data))
}

// Fetcher is the way of every read of records. The budget counts their memory until use returns, so use must not keep them.
type Fetcher func(ctx context.Context, keys []FetchKey, use func(map[FetchKey]Fetched) error) error

// Fetcher spends a share of the cluster's budget, on offsets that the broker holds locally.
func (n *Node) Fetcher(share budget.Share) Fetcher { return n.fetches[share].Use }

// RemoteFetcher is for one key at a time, whose offset is in tiered storage.
func (n *Node) RemoteFetcher() Fetcher {
	return func(ctx context.Context, keys []FetchKey, use func(map[FetchKey]Fetched) error) error {
		inUse, done := context.WithCancel(ctx)
		defer done()
		answers, err := inTurn(ctx, n, func(ctx context.Context) (map[FetchKey]Fetched, error) {
			answers := (&delivery{node: n, share: budget.Records, inUse: inUse}).fetch(ctx, keys)
			switch answer := answers[keys[0]]; {
			case wire.Unreached(answer.Err):
				return nil, answer.Err
			// After remote.fetch.max.wait.ms a broker answers with nothing, and its reader works on.
			case answer.Err == nil && len(answer.Data) == 0:
				return nil, errRemoteSlow
			default:
				return answers, nil
			}
		})
		if err != nil {
			return err
		}
		return use(answers)
	}
}

// One fetches a single key, and charges a call for it. The key's own error is returned, and not used.
func (fetch Fetcher) One(ctx context.Context, purse *recordbatch.Budget, key FetchKey, use func(Fetched) error) error {
	if !purse.Take(int64(key.Bytes)) {
		return budget.ErrCall
	}
	defer purse.Refund(int64(key.Bytes))
	return fetch(ctx, []FetchKey{key}, func(answers map[FetchKey]Fetched) error {
		answer := answers[key]
		if purse.Refund(-answer.Cost()); answer.Err != nil {
			return answer.Err
		}
		return use(answer)
	})
}

func (n *Node) fetchesSender(share budget.Share) func(context.Context, []FetchKey) (map[FetchKey]Fetched, error) {
	return func(ctx context.Context, keys []FetchKey) (map[FetchKey]Fetched, error) {
		d := &delivery{node: n, share: share, inUse: ctx}
		return inWaves(keys, func(k FetchKey) (lag.TopicPartition, int8) { return k.TopicPartition, int8(k.Isolation) },
			func(wave []FetchKey) map[FetchKey]Fetched { return d.fetch(ctx, wave) }), nil
	}
}

// delivery is the responses that some callers get together, and that are in memory until inUse ends.
type delivery struct {
	node  *Node
	share budget.Share
	inUse context.Context
	held  atomic.Int64
}

// fetch sends as many requests as one wave takes.
func (d *delivery) fetch(ctx context.Context, keys []FetchKey) map[FetchKey]Fetched {
	answers := make(map[FetchKey]Fetched, len(keys))
	for len(keys) > 0 {
		sent, found, err := d.send(ctx, keys)
		for _, key := range keys[:sent] {
			if answers[key] = found[key.TopicPartition]; err != nil {
				answers[key] = Fetched{Err: err}
			}
		}
		keys = keys[sent:]
	}
	return answers
}

// send asks for as many of the keys as there is room for. It does not use sarama's decoder, which inflates
// every batch, drops the empty ones that compaction leaves, and fails a whole response for one bad batch.
func (d *delivery) send(ctx context.Context, keys []FetchKey) (count int, found map[lag.TopicPartition]Fetched, err error) {
	n := d.node
	leave, err := n.enter(ctx, d.share)
	if err != nil {
		return len(keys), nil, err
	}
	defer leave()
	if time.Now().UnixNano() < n.throttledUntil.Load() {
		return len(keys), nil, errThrottled
	}
	room, err := n.budget.Room(d.share, d.held.Load())
	if err != nil {
		return len(keys), nil, err
	}
	asked := int64(keys[0].Bytes)
	for count = 1; count < len(keys) && asked+int64(keys[count].Bytes) <= min(room, maxFetchBytes); count++ {
		asked += int64(keys[count].Bytes)
	}
	defer n.budget.Await(d.share, asked)()
	request, excess, tooLarge := fetchRequest(keys[:count]), int64(maxBatchBytes), ErrHugeBatch
	if d.share == budget.Markers || d.share == budget.MarkersAmongLarge {
		excess, tooLarge = hangUpBytes, ErrNoMarker
	}
	response, err := wire.Send[*kmsg.FetchResponse](ctx, n.Pool, request, wire.Terms{OldestVersion: oldestFetch, Admit: func(size int64, body io.Reader) error {
		if size <= asked+excess {
			return d.admit(size)
		}
		if n.budget.Fetched(d.share, hangUpBytes); size > asked+maxBatchBytes {
			tooLarge = ErrHugeBatch
		}
		if culprit, named := firstWithRecords(body, request.Version); named {
			found = displacedBy(culprit, tooLarge, keys[:count])
		}
		return tooLarge
	}})
	switch {
	case found != nil:
		return count, found, nil
	case err != nil:
		return count, nil, err
	default:
		return count, fetchedOf(response), cmp.Or(n.noteThrottle(response), wire.Check(sarama.KError(response.ErrorCode)))
	}
}

func (d *delivery) admit(size int64) error {
	d.held.Add(size)
	err := d.node.budget.Hold(d.inUse, size)
	if err != nil {
		size = min(size, hangUpBytes)
	}
	d.node.budget.Fetched(d.share, size)
	return err
}

func displacedBy(culprit lag.TopicPartition, err error, keys []FetchKey) map[lag.TopicPartition]Fetched {
	answers := make(map[lag.TopicPartition]Fetched, len(keys))
	for _, key := range keys {
		answers[key.TopicPartition] = Fetched{Displaced: true}
	}
	answers[culprit] = Fetched{Err: err}
	return answers
}

// noteThrottle fails only if the broker also withheld the records.
func (n *Node) noteThrottle(response *kmsg.FetchResponse) error {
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
func fetchRequest(keys []FetchKey) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.MaxBytes = -1, -1, maxFetchBytes+2*maxBatchBytes
	request.Version, request.IsolationLevel = newestFetch, int8(keys[0].Isolation)
	topicAt := map[string]int{}
	for _, key := range keys {
		i, listed := topicAt[key.Topic]
		if !listed {
			i, topicAt[key.Topic] = len(request.Topics), len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: key.Topic})
		}
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = key.ID, key.Offset, key.Bytes
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, partition)
	}
	return request
}

func fetchedOf(response *kmsg.FetchResponse) map[lag.TopicPartition]Fetched {
	answers := map[lag.TopicPartition]Fetched{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			answer := Fetched{Err: wire.Check(sarama.KError(p.ErrorCode)), Data: p.RecordBatches}
			for _, abort := range p.AbortedTransactions {
				answer.Aborts = append(answer.Aborts, recordbatch.Abort{ProducerID: abort.ProducerID, FirstOffset: abort.FirstOffset})
			}
			answers[lag.TopicPartition{Topic: topic.Topic, ID: p.Partition}] = answer
		}
	}
	return answers
}
