package kafkaclient

import (
	"sync/atomic"
	"testing"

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
