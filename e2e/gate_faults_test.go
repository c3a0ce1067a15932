//go:build !realkafka

package e2e

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
)

func TestTheGateCannotTellWhileALeaderIsLost(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]error{"down": errors.New("broker is down"), "silent": nil} {
		t.Run(name, func(t *testing.T) {
			s := spreadOverBrokers(t)
			s.commit(stage.Offsets{0: 100, 1: 100, 2: 100})
			s.wantPass("wait=0s")
			_, mend := s.breakBroker(failure)
			wantFields(t, s.wantUnknown("wait=0s&max_pending=1000", s.topic+"/0"),
				`total_pending: null, blocking: [{partition: 0, status: PARTITION_STATUS_UNAVAILABLE}]`)
			s.wantUnknown("wait=0s")
			mend()
			s.wantPass("")
		})
	}
}

func TestTheGateCannotTellWhenATopicIsDenied(t *testing.T) {
	s := newScenario(t, 1)
	hidden := s.withNewTopic("hidden", 1)
	s.commit(stage.Offsets{0: 0})
	hidden.commit(stage.Offsets{0: 0})
	s.wantPass("wait=0s")
	refusal := s.cluster.Fake.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Metadata, kmsg.ListOffsets}, Topic: hidden.topic, Err: kerr.TopicAuthorizationFailed, Count: -1,
	})
	defer refusal.Remove()
	s.wantUnknown("wait=0s", "Describe", hidden.topic)
	s.wantPass("wait=0s&topics=" + s.topic)
}
