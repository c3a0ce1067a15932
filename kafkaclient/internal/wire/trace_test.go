package wire

import (
	"context"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/tracing"
)

func TestATraceShowsErrorsWhereverAResponseHasThem(t *testing.T) {
	offsets := func(code sarama.KError) *sarama.OffsetResponse {
		return &sarama.OffsetResponse{Version: 6, Blocks: map[string]map[int32]*sarama.OffsetResponseBlock{"orders": {0: {}, 1: {Err: code}, 2: nil}}}
	}
	failed := func(code sarama.KError) tracing.Outcome {
		return tracing.Outcome{ErrorCode: int16(code), Failure: InWords(code)}
	}
	fetched := &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: []byte("value")}, {ErrorCode: 29}}}}}
	for name, c := range map[string]struct {
		response any
		err      error
		want     tracing.Outcome
	}{
		"sound":          {response: offsets(sarama.ErrNoError)},
		"on a partition": {response: offsets(sarama.ErrNotLeaderForPartition), want: failed(sarama.ErrNotLeaderForPartition)},
		"from kmsg":      {response: fetched, want: failed(sarama.ErrTopicAuthorizationFailed)},
		"untyped":        {response: &sarama.DescribeConfigsResponse{Resources: []*sarama.ResourceResponse{{ErrorCode: 29}}}, want: failed(sarama.ErrTopicAuthorizationFailed)},
		"another type":   {response: &kmsg.ShareGroupDescribeResponse{Groups: []kmsg.ShareGroupDescribeResponseGroup{{ErrorCode: 69}}}, want: tracing.Outcome{ErrorCode: 69}},
		"timed out":      {err: context.DeadlineExceeded, want: tracing.Outcome{Failure: "no answer in time"}},
		"not needed":     {err: &brokerError{"b:1", context.Canceled}, want: tracing.Outcome{Abandoned: true}},
	} {
		if got := outcomeOf(c.response, c.err); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}
