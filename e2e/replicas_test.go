package e2e

import (
	"testing"

	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// wantFromEach asks every replica, and expects the staged truth from each and no difference between them.
func (s *scenario) wantFromEach(totalLag int64, verdict lagv1.Verdict, replicas ...*server) {
	s.t.Helper()
	var firstLag *lagv1.GroupLag
	var firstGate *lagv1.CheckCaughtUpResponse
	for _, replica := range replicas {
		lag, err := replica.GetGroupLag(s.ctx(), &lagv1.GetGroupLagRequest{Group: s.group, OffsetsOnly: true})
		must(s.t, err)
		gate, err := replica.CheckCaughtUp(s.ctx(), &lagv1.CheckCaughtUpRequest{Group: s.group, Wait: durationpb.New(0)})
		must(s.t, err)
		wantFields(s.t, lag, "total_lag: %d", totalLag)
		wantEqual(s.t, "verdict", gate.GetVerdict(), verdict)
		if firstLag == nil {
			firstLag, firstGate = lag, gate
			continue
		}
		wantEqual(s.t, "lag", lag, firstLag, ignoreWording)
		wantEqual(s.t, "gate", gate, firstGate,
			protocmp.IgnoreFields(gate, "observed_at", "summary", "waited_seconds", "eta_seconds"),
			protocmp.IgnoreFields(&lagv1.PartitionLag{}, "time_lag_seconds"))
	}
}

func TestReplicasAgreeWhileOneIsRestarted(t *testing.T) {
	const behind, caughtUp = lagv1.Verdict_VERDICT_BEHIND, lagv1.Verdict_VERDICT_CAUGHT_UP
	s := newScenario(t, 2)
	s.write(100, 50)
	s.commit(stage.Offsets{0: 40, 1: 50})
	s.api = ownServer(t, s.cluster.Brokers...)
	restarting, err := startServer(t.Context(), s.cluster.Brokers)
	must(t, err)
	t.Cleanup(restarting.process.Kill)
	s.wantFromEach(60, behind, s.api, restarting)

	waiting := s.startGate(durationpb.New(patience))
	must(t, restarting.stop(t.Context()))
	s.commit(stage.Offsets{0: 70})
	s.wantFromEach(30, behind, s.api)

	restarted := ownServer(t, s.cluster.Brokers...)
	s.wantFromEach(30, behind, s.api, restarted)
	s.commit(stage.Offsets{0: 100})
	wantEqual(t, "the gate that waited through the restart", waiting().GetVerdict(), caughtUp)
	s.wantFromEach(0, caughtUp, s.api, restarted)
	s.write(0, 7)
	s.wantFromEach(7, behind, s.api, restarted)
}
