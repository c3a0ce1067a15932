package kafkaclient

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestACommitThatCannotBeReadIsNotTakenForNone(t *testing.T) {
	t.Parallel()
	for code, want := range map[*kerr.Error]lagv1.PartitionStatus{
		kerr.TopicAuthorizationFailed: lagv1.PartitionStatus_PARTITION_STATUS_DENIED,
		kerr.UnknownTopicOrPartition:  lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE,
	} {
		t.Run(code.Message, func(t *testing.T) {
			r := newRig(t, 2, 1)
			r.fill(0, 1, 5, nil, 5)
			r.onRequest(func(request kmsg.Request) kmsg.Response {
				response, ok := request.ResponseKind().(*kmsg.OffsetFetchResponse)
				if !ok {
					return nil
				}
				response.Groups = []kmsg.OffsetFetchResponseGroup{{Group: testGroup, Topics: []kmsg.OffsetFetchResponseGroupTopic{{
					Topic:      testTopic,
					Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: 5}, {Partition: 1, Offset: -1, ErrorCode: code.Code}},
				}}}}
				return response
			})
			if got := r.snapshot().Partitions; got[0].Status() != lagv1.PartitionStatus_PARTITION_STATUS_OK || got[1].Status() != want {
				t.Errorf("the statuses are %v and %v, want OK and %v", got[0].Status(), got[1].Status(), want)
			}
		})
	}
}
