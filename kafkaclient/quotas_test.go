package kafkaclient

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

func TestRecordsAreSizedOnlyUnderAConsumerQuotaAndWithinTheirBudget(t *testing.T) {
	r := newRig(t, 10, 1)
	for range 10 {
		for partition := range int32(10) {
			r.must(r.stage.AppendWhole(r.ctx, kgo.NoCompression(), records(partition, 20, incompressible(1000))...))
		}
	}
	r.commitAll(10, 0)
	setQuota := func(key string) (facts lag.QuotaFacts, sent int) {
		_, err := r.stage.Admin().AlterClientQuotas(r.ctx, []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("billing")}, {Type: "client-id"}}, Ops: []kadm.AlterClientQuotaOp{{Key: key, Value: 5000}},
		}})
		r.must(err)
		r.limit(BudgetLimits{}, patience)
		query := lag.FactsQuery{Quotas: r.snapshot().Existing()}
		sent = r.bytesFor(func() { facts = r.client.Facts(r.ctx, query).Quotas })
		return facts, sent
	}
	if facts, sent := setQuota("producer_byte_rate"); !facts.Known || len(facts.Quotas) > 0 || sent > 5000 {
		t.Errorf("got %+v for %d bytes", facts, sent)
	}
	facts, sent := setQuota(consumerByteRate)
	want := []lag.Quota{{User: lag.QuotaMatch{Set: true, Name: "billing"}, Client: lag.QuotaMatch{Set: true, Default: true}, BytesPerSecond: 5000}}
	if size := facts.OffsetBytes[lag.TopicPartition{Topic: testTopic}]; !slices.Equal(facts.Quotas, want) || size < 1000 || size > 1020 || sent > 8*128<<10 {
		t.Errorf("got %+v for %d bytes", facts, sent)
	}
	query := lag.FactsQuery{Quotas: r.snapshot().Existing()}
	if again := r.bytesFor(func() { facts = r.client.Facts(r.ctx, query).Quotas }); len(facts.OffsetBytes) != maxSuspects || again > 5000 {
		t.Errorf("asked again, got %+v for %d bytes", facts, again)
	}
}

func TestRetentionBytesIsTurnedIntoOffsetsLikeTheNewest(t *testing.T) {
	r := newRig(t, 1, 1)
	for _, size := range []int{100, 1000} {
		r.must(r.stage.AppendWhole(r.ctx, kgo.NoCompression(), records(0, 20, incompressible(size))...))
	}
	r.commitAll(1, 0)
	roomUnder := func(limit string) (room lag.Maybe[lag.Room], limited bool) {
		_, err := r.stage.Admin().AlterTopicConfigs(r.ctx, []kadm.AlterConfig{{Name: "retention.bytes", Value: &limit}}, testTopic)
		r.must(err)
		r.limit(BudgetLimits{}, patience)
		room, limited = r.client.Facts(r.ctx, lag.FactsQuery{Retention: []string{testTopic}, Sizable: r.snapshot().Existing()}).Room[testTopic]
		return room, limited
	}
	if room, limited := roomUnder("-1"); limited {
		t.Errorf("without a limit, got %v", room)
	}
	if room, _ := roomUnder("2000000"); room.Value.Kept < 1950 || room.Value.Kept > 2000 || room.Value.Segment < 1e5 {
		t.Errorf("got %v", room)
	}
}

func TestQuotasThatAreRefusedAreNotAskedForAgain(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 1, nil, 0)
	r.fake.ControlKey(kmsg.DescribeClientQuotas.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) { // only the first
		response := request.ResponseKind().(*kmsg.DescribeClientQuotasResponse)
		response.ErrorCode, response.Entries = kerr.ClusterAuthorizationFailed.Code, nil
		return response, nil, true
	})
	for range 2 {
		if facts := r.client.Facts(r.ctx, lag.FactsQuery{Quotas: r.snapshot().Existing()}).Quotas; facts.Known || !facts.Denied {
			t.Errorf("got %+v", facts)
		}
	}
}
