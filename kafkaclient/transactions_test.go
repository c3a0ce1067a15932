package kafkaclient

import (
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/service/lag"
)

func TestEachOpenTransactionIsLookedUpOnce(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 1, nil, 1)
	var asked atomic.Int32
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		if request.Key() == kmsg.DescribeProducers.Int16() {
			asked.Add(1)
		}
		return nil
	})
	for before, id := range []string{"first", "second"} {
		producer, err := r.stage.NewTransactor(id)
		r.must(err)
		t.Cleanup(producer.Close)
		r.must(producer.Append(r.ctx, stage.Batch{Topic: testTopic, Count: 1}))
		for range 3 {
			facts := r.client.Facts(r.ctx, lag.FactsQuery{Transactions: r.snapshot().Existing()})
			if got := facts.Transactions[lag.TopicPartition{Topic: testTopic}]; got.ID != id || int(asked.Load()) != before+1 {
				t.Fatalf("got %+v after %d requests, want %s", got, asked.Load(), id)
			}
		}
		r.must(producer.End(r.ctx, kgo.TryCommit))
	}
}

func TestATransactionOnManyPartitionsIsDatedOnAllInFewRequests(t *testing.T) {
	const partitions = 3 * maxSuspects
	r := newRig(t, partitions, 2)
	r.fill(0, partitions-1, 1, nil, 1)
	producer, err := r.stage.NewTransactor("wide")
	r.must(err)
	t.Cleanup(producer.Close)
	for id := range int32(partitions) {
		r.must(producer.Append(r.ctx, stage.Batch{Topic: testTopic, Partition: id, Count: 1}))
	}
	held := r.snapshot().Existing()
	var asked atomic.Int32
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		if key := kmsg.Key(request.Key()); key == kmsg.DescribeProducers || key == kmsg.ListTransactions || key == kmsg.DescribeTransactions {
			asked.Add(1)
		}
		return nil
	})
	facts := r.client.Facts(r.ctx, lag.FactsQuery{Transactions: held})
	for _, p := range held {
		if txn := facts.Transactions[p.TopicPartition]; txn.Started.IsZero() {
			t.Errorf("%v has %+v", p, txn)
		}
	}
	if most := 3 * len(r.fake.ListenAddrs()); int(asked.Load()) > most {
		t.Errorf("it took %d requests, want %d at most", asked.Load(), most)
	}
}

func TestAHangingTransactionDoesNotTakeTheStartOfItsProducersNextOne(t *testing.T) {
	next := sarama.TransactionState{
		TransactionalID: "writer", TransactionState: "Ongoing", TransactionStartTime: 1_800_000_000_000,
		Topics: []sarama.DescribeTransactionsResponseTopic{{Topic: testTopic, Partitions: []int32{1}}},
	}
	for id, dated := range []bool{false, true} {
		txn := transactionOn(&lag.Partition{TopicPartition: lag.TopicPartition{Topic: testTopic, ID: int32(id)}}, 7, next)
		if txn.Started.IsZero() == dated || txn.ID != "writer" {
			t.Errorf("partition %d has %+v", id, txn)
		}
	}
}
