//go:build realkafka

package e2e

import (
	"errors"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

func TestAnAssignedTopicThatCannotBeDescribedIsNeverLeftOut(t *testing.T) {
	t.Parallel()
	for name, kip848 := range map[string]bool{"classic": false, "KIP-848": true} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			hidden := s.withNewTopic("hidden", 1)
			hidden.write(500)
			s.commit(stage.Offsets{0: 0})
			hidden.commit(stage.Offsets{0: 0})
			s.holdBoth(hidden, kip848)
			wantFields(t, s.lag(), `complete: true, total_lag: 500`)
			hidden.denyDescribe()

			// Neither a server that remembers the topic nor one that never saw it may drop it.
			for _, s.api = range []*server{sharedServer, ownServer(t, s.cluster.Brokers...)} {
				got, err := s.api.GetGroupLag(s.ctx(), &lagv1.GetGroupLagRequest{Group: s.group})
				if kip848 {
					wantError(t, err, codes.PermissionDenied, "KAFKA_ACL_MISSING", "Describe", "topics")
					wantError(t, s.api.getError(t, "/v1/gate?wait=0s&group="+s.group, http.StatusForbidden), codes.PermissionDenied, "KAFKA_ACL_MISSING")
				} else {
					must(t, err)
					wantFields(t, got, `complete: false, total_lag: null, total_pending: null, partitions: [{lag: 0}, {status: PARTITION_STATUS_DENIED}]`)
					s.wantUnknown("wait=0s", "Describe", hidden.topic)
				}
				s.wantUnknown("wait=0s&topics="+hidden.topic, "Describe", hidden.topic)
				s.wantPass("wait=0s&topics=" + s.topic)
			}
		})
	}
}

// holdBoth has one member own both topics, and read neither.
func (s *scenario) holdBoth(other *scenario, kip848 bool) {
	s.t.Helper()
	options := []kgo.Opt{kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic, other.topic), kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer())}
	if kip848 {
		options = append(options, kgo.ServerSideBalancer())
	}
	s.newClient(options...).PauseFetchTopics(s.topic, other.topic)
	s.awaitSettled(kip848, 1, 2)
}

func (s *scenario) denyDescribe() {
	s.t.Helper()
	s.createACLs(kadm.NewACLs().Topics(s.topic).Deny(anonymous).Operations(kadm.OpAll))
	s.await("Describe to be refused", func() bool {
		_, err := s.stage.Ends(s.ctx(), s.topic)
		return errors.Is(err, kerr.TopicAuthorizationFailed)
	})
}

func TestAGroupThatCannotBeDescribedNamesTheMissingACL(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	s.wantPass("wait=0s")
	s.createACLs(kadm.NewACLs().Groups(s.group).Deny(anonymous).Operations(kadm.OpAll))
	s.await("Describe to be refused", func() bool {
		_, err := s.stage.Admin().FetchOffsets(s.ctx(), s.group)
		return errors.Is(err, kerr.GroupAuthorizationFailed)
	})
	for _, s.api = range []*server{sharedServer, ownServer(t, s.cluster.Brokers...)} {
		s.wantEveryCallToFail(question{group: s.group}, codes.PermissionDenied, "KAFKA_ACL_MISSING", "Describe", s.group)
		wantError(t, s.api.getError(t, "/v1/gate?soft=true&group="+s.group, http.StatusForbidden), codes.PermissionDenied, "KAFKA_ACL_MISSING")
	}
}
