package diagnose

import (
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

func TestEveryCauseHasOneRuleAfterThoseThatExplainIt(t *testing.T) {
	seen := map[lagv1.Cause]bool{}
	for _, r := range rules {
		for _, deeper := range r.explainedBy {
			if !seen[deeper.cause] {
				t.Errorf("%v runs before %v, which explains it", r.cause, deeper.cause)
			}
		}
		seen[r.cause] = true
	}
	if causes := len(lagv1.Cause_name) - 1; len(seen) != causes || len(rules) != causes {
		t.Errorf("%d rules cover %d of %d causes", len(rules), len(seen), causes)
	}
}

// explained watches a group for three minutes. Each member owns two partitions, which get 10 records a second, and
// commits at the end of all but the frozen.
func explained(members int, alter func(*lag.Snapshot), frozen ...int32) *lagv1.ExplainStallResponse {
	var w lag.Window
	for second := range int64(180) {
		now := time.Date(2026, 3, 2, 12, 0, int(second), 0, time.UTC)
		s := &lag.Snapshot{Group: "g", At: now, CommitsAt: now, Membership: lag.Membership{
			State: lagv1.GroupState_GROUP_STATE_STABLE, Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC, MembersKnown: true, AssignmentsKnown: true,
		}}
		for id := range int32(2 * members) {
			owner, committed := string('a'+id/2), 10*second
			if id%2 == 0 {
				s.Members = append(s.Members, lag.Member{ID: owner, Assigned: map[string][]int32{"orders": {id, id + 1}}})
			}
			if slices.Contains(frozen, id) {
				committed = min(committed, 200)
			}
			s.Partitions = append(s.Partitions, lag.Partition{
				TopicPartition: lag.TopicPartition{Topic: "orders", ID: id}, Owner: owner,
				Committed: lag.Some(committed), Log: lag.Some(lag.Bounds{Stable: 10 * second, End: 10 * second, At: now}),
			})
		}
		alter(s)
		w = w.Add(s)
	}
	return Explain(forecast.Of(w, forecast.Options{StallAfter: 2 * time.Minute}), lag.Facts{})
}

func unaltered(*lag.Snapshot) {}

func grave(answer *lagv1.ExplainStallResponse) (causes []lagv1.Cause) {
	for _, f := range answer.Findings {
		if f.Severity != info {
			causes = append(causes, f.Cause)
		}
	}
	return causes
}

func TestACauseHidesItsSymptomsAndNoOthers(t *testing.T) {
	const stopped, member, one = lagv1.Cause_CAUSE_COMMITS_STOPPED, lagv1.Cause_CAUSE_MEMBER_STUCK, lagv1.Cause_CAUSE_PARTITION_STUCK
	for _, c := range []struct {
		frozen []int32
		want   []lagv1.Cause
	}{
		{nil, nil},
		{[]int32{3}, []lagv1.Cause{one}},
		{[]int32{2, 3}, []lagv1.Cause{member}},
		{[]int32{0, 2, 3}, []lagv1.Cause{member, one}},
		{[]int32{0, 1, 2, 3, 4, 5}, []lagv1.Cause{stopped}},
	} {
		if got := grave(explained(3, unaltered, c.frozen...)); !slices.Equal(got, c.want) {
			t.Errorf("with %v frozen: found %v, want %v", c.frozen, got, c.want)
		}
	}
}

func TestAnUnreadPartitionRulesNoStallOut(t *testing.T) {
	leftOpen := func(answer *lagv1.ExplainStallResponse) bool {
		return slices.ContainsFunc(answer.NotChecked, func(n *lagv1.NotChecked) bool { return n.Cause == lagv1.Cause_CAUSE_PARTITION_STUCK })
	}
	blind := explained(1, func(s *lag.Snapshot) {
		s.Partitions[1].Log, s.Partitions[1].Fault = lag.Maybe[lag.Bounds]{}, lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE}
	})
	if !leftOpen(blind) || blind.Health != lagv1.Health_HEALTH_UNKNOWN {
		t.Errorf("with a partition unread: %v", blind)
	}
	if whole := explained(1, unaltered); leftOpen(whole) {
		t.Errorf("with all read: %v", whole)
	}
}
