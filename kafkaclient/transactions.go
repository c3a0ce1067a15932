package kafkaclient

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// maxHeld bounds the partitions whose transactions one call looks up. However many there are, a broker gets three requests.
const maxHeld = 1000

// openTransactions finds the transactions that hold back some partitions.
func (c *Client) openTransactions(ctx context.Context, held []*lag.Partition) map[lag.TopicPartition]lag.Transaction {
	open := map[lag.TopicPartition]lag.Transaction{}
	var unknown []*lag.Partition
	for _, p := range held {
		if txn, found := c.transactions.Recall(placeOf(p, p.Log.Value.Stable)); found {
			open[p.TopicPartition] = txn
		} else if len(unknown) < maxHeld && !c.cluster.Refused(cluster.ReadACL(p.Topic)) {
			unknown = append(unknown, p)
		}
	}
	producers := c.producersHolding(ctx, unknown)
	if len(producers) == 0 {
		return open
	}
	states, whole := c.transactionsOf(ctx, slices.Compact(slices.Sorted(maps.Values(producers))))
	for _, p := range unknown {
		if producer, found := producers[p.TopicPartition]; found {
			open[p.TopicPartition] = transactionOn(p, producer, states[producer])
			if at := placeOf(p, p.Log.Value.Stable); whole {
				c.transactions.Keep(at, open[p.TopicPartition], at.lifetime(false))
			}
		}
	}
	return open
}

// transactionOn gives no start unless the producer's present transaction has the partition: it may have left one hanging, and gone on.
func transactionOn(p *lag.Partition, producer int64, state sarama.TransactionState) lag.Transaction {
	txn := lag.Transaction{ProducerID: producer, ID: wire.Text(state.TransactionalID)}
	if state.TransactionState == "Ongoing" && slices.ContainsFunc(state.Topics, func(t sarama.DescribeTransactionsResponseTopic) bool {
		return t.Topic == p.Topic && slices.Contains(t.Partitions, p.ID)
	}) {
		txn.Started = recordbatch.Time(state.TransactionStartTime)
	}
	return txn
}

// producersHolding gives the producer whose transaction begins at each partition's stable offset.
func (c *Client) producersHolding(ctx context.Context, held []*lag.Partition) map[lag.TopicPartition]int64 {
	var mu sync.Mutex
	producers := map[lag.TopicPartition]int64{}
	parallel.Each(cluster.ByLeader(c.cluster, held), func(leader *cluster.Node, led []*lag.Partition) {
		if leader == nil {
			return
		}
		request, stable := &sarama.DescribeProducersRequest{}, map[lag.TopicPartition]int64{}
		for topic, partitions := range lag.GroupBy(led, func(p *lag.Partition) string { return p.Topic }) {
			asked := sarama.DescribeProducersRequestTopic{Name: topic}
			for _, p := range partitions {
				asked.PartitionIndexes, stable[p.TopicPartition] = append(asked.PartitionIndexes, p.ID), p.Log.Value.Stable
			}
			request.Topics = append(request.Topics, asked)
		}
		response, err := wire.Call(ctx, leader.Pool, (*sarama.Broker).DescribeProducers, request)
		if err != nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				tp := lag.TopicPartition{Topic: topic.Name, ID: partition.PartitionIndex}
				for _, producer := range partition.ActiveProducers {
					if start := producer.CurrentTxnStartOffset; start >= 0 && start <= stable[tp] {
						producers[tp] = producer.ProducerID
					}
				}
			}
		}
	})
	return producers
}

// transactionsOf asks every broker, as only a transaction's coordinator lists it. None does for a
// transactional id that has expired, or that we may not describe. The answer is whole if all gave theirs.
func (c *Client) transactionsOf(ctx context.Context, producers []int64) (states map[int64]sarama.TransactionState, whole bool) {
	var mu sync.Mutex
	states, whole = map[int64]sarama.TransactionState{}, true
	parallel.Each(c.cluster.Brokers(), func(_ int32, address string) {
		own, err := describeTransactions(ctx, c.cluster.Node(address), producers)
		mu.Lock()
		defer mu.Unlock()
		whole = whole && err == nil
		for _, state := range own {
			if state.ErrorCode == sarama.ErrNoError {
				states[state.ProducerID] = state
			}
		}
	})
	return states, whole
}

func describeTransactions(ctx context.Context, n *cluster.Node, producers []int64) ([]sarama.TransactionState, error) {
	listed, err := wire.Call(ctx, n.Pool, (*sarama.Broker).ListTransactions, &sarama.ListTransactionsRequest{ProducerIDFilters: producers, DurationFilter: -1})
	if err != nil || len(listed.TransactionStates) == 0 {
		return nil, err
	}
	request := &sarama.DescribeTransactionsRequest{}
	for _, state := range listed.TransactionStates {
		request.TransactionalIDs = append(request.TransactionalIDs, state.TransactionalID)
	}
	described, err := wire.Call(ctx, n.Pool, (*sarama.Broker).DescribeTransactions, request)
	if err != nil {
		return nil, err
	}
	return described.TransactionStates, nil
}

// unstableCommits are the partitions whose commit Kafka withholds from consumers, as an open transaction has a newer one.
func (c *Client) unstableCommits(ctx context.Context, group string) []lag.TopicPartition {
	r, known := c.knownRoute(group)
	if group == "" || !known {
		return nil
	}
	unstable, _ := r.coordinator.Unstable.Ask(ctx, group)
	return unstable[group]
}
