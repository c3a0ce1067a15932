package kafkaclient

import (
	"context"
	"errors"
	"sync"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

var errNoTransaction = errors.New("no open transaction starts at the stable offset")

// openTransaction finds the producer whose transaction holds back a partition.
func (c *Client) openTransaction(ctx context.Context, leader *cluster.Node, p *lag.Partition) (lag.Transaction, error) {
	at := placeOf(p, p.Log.Value.Stable)
	if txn, found := c.transactions.Recall(at); found {
		return txn, nil
	}
	request := &sarama.DescribeProducersRequest{Topics: []sarama.DescribeProducersRequestTopic{{Name: p.Topic, PartitionIndexes: []int32{p.ID}}}}
	response, err := wire.Call(ctx, leader.Pool, (*sarama.Broker).DescribeProducers, request)
	if err != nil {
		return lag.Transaction{}, err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			for _, producer := range partition.ActiveProducers {
				if start := producer.CurrentTxnStartOffset; start >= 0 && start <= p.Log.Value.Stable {
					txn := c.transactionOf(ctx, producer.ProducerID)
					if ctx.Err() == nil {
						c.transactions.Keep(at, txn, at.lifetime(false))
					}
					return txn, nil
				}
			}
		}
	}
	return lag.Transaction{}, errNoTransaction
}

// transactionOf asks every broker, as only the transaction's coordinator lists it. None does for
// a hanging transaction, or for a transactional id that we may not describe.
func (c *Client) transactionOf(ctx context.Context, producerID int64) lag.Transaction {
	var mu sync.Mutex
	txn := lag.Transaction{ProducerID: producerID}
	parallel.Each(c.cluster.Brokers(), func(_ int32, address string) {
		if state, found := describeTransaction(ctx, c.cluster.Node(address), producerID); found {
			mu.Lock()
			defer mu.Unlock()
			txn.ID = wire.Text(state.TransactionalID)
			if state.TransactionState == "Ongoing" {
				txn.Started = recordbatch.Time(state.TransactionStartTime)
			}
		}
	})
	return txn
}

func describeTransaction(ctx context.Context, n *cluster.Node, producerID int64) (state sarama.TransactionState, found bool) {
	listed, err := wire.Call(ctx, n.Pool, (*sarama.Broker).ListTransactions, &sarama.ListTransactionsRequest{
		ProducerIDFilters: []int64{producerID}, DurationFilter: -1,
	})
	if err != nil || len(listed.TransactionStates) == 0 {
		return state, false
	}
	request := &sarama.DescribeTransactionsRequest{TransactionalIDs: []string{listed.TransactionStates[0].TransactionalID}}
	described, err := wire.Call(ctx, n.Pool, (*sarama.Broker).DescribeTransactions, request)
	if err != nil || len(described.TransactionStates) == 0 {
		return state, false
	}
	return described.TransactionStates[0], described.TransactionStates[0].ErrorCode == sarama.ErrNoError
}
