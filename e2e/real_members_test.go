//go:build realkafka

package e2e

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

// The coordinator matches patterns at most every 10 s, so the second member's has to wait.
func TestTheGateWaitsForANewMembersPatternToBeMatched(t *testing.T) {
	s := newScenario(t, 1)
	s.withNewTopic("b", 1).write(5_000)
	s.commit(stage.Offsets{0: 0})
	join := func(pattern string) {
		s.newClient(kgo.ConsumerGroup(s.group), kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+pattern+"$"),
			kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer()), kgo.ServerSideBalancer())
	}
	join(s.topic)
	s.awaitSettled(true, 1, 1)
	s.wantPass("wait=0s")

	join(s.topic + "(-b)?")
	s.await("the second member", func() bool { return len(s.membership(true).members) == 2 })
	s.await("its pattern to be matched", func() bool {
		statusCode, _ := s.api.get(t, "/v1/gate?wait=0s&group="+s.group)
		wantEqual(t, "status", statusCode, http.StatusPreconditionFailed)
		lag := s.lag()
		if lag.GetComplete() {
			s.wantWarning(lag.GetWarnings(), "ASSIGNMENTS_UNKNOWN", "pattern")
		}
		return !lag.GetComplete() || t.Failed()
	})
	s.wantPass("wait=0s&topics=" + s.topic)
}
