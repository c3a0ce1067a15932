package service_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadFieldsAreRefusedByNameBeforeKafkaIsAsked(t *testing.T) {
	once(t, func(r *run) {
		lagOf := func(request *lagv1.GetGroupLagRequest) error { return errorOf(r.api.GetGroupLag(r.Context(), request)) }
		gate := func(request *lagv1.CheckCaughtUpRequest) error {
			request.Group = "g"
			return errorOf(r.api.CheckCaughtUp(r.Context(), request))
		}
		estimate := func(request *lagv1.EstimateCatchUpRequest) error {
			request.Group = "g"
			return errorOf(r.api.EstimateCatchUp(r.Context(), request))
		}
		for words, err := range map[string]error{
			"group is required":     lagOf(&lagv1.GetGroupLagRequest{}),
			"group has 1025 bytes":  lagOf(&lagv1.GetGroupLagRequest{Group: strings.Repeat("g", 1025)}),
			`topics holds "a b"`:    lagOf(&lagv1.GetGroupLagRequest{Group: "g", Topics: []string{"a b"}}),
			`topics holds ""`:       lagOf(&lagv1.GetGroupLagRequest{Group: "g", Topics: []string{""}}),
			"topics may name 1000":  lagOf(&lagv1.GetGroupLagRequest{Group: "g", Topics: slices.Repeat([]string{"a"}, 1001)}),
			"exclude_topics leaves": lagOf(&lagv1.GetGroupLagRequest{Group: "g", Topics: []string{"a"}, ExcludeTopics: []string{"b,a"}}),
			"limit":                 lagOf(&lagv1.GetGroupLagRequest{Group: "g", Limit: -1}),
			"wait may be 15m":       gate(waiting(16 * minute)),
			"max_pending":           gate(&lagv1.CheckCaughtUpRequest{MaxPending: new(int64(-1))}),
			"max_time_lag":          gate(&lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(-1)}),
			"min_members":           gate(&lagv1.CheckCaughtUpRequest{MinMembers: -1}),
			"partition_slack":       gate(&lagv1.CheckCaughtUpRequest{PartitionSlack: -1}),
			"window may be 5m":      estimate(&lagv1.EstimateCatchUpRequest{Window: durationpb.New(6 * minute)}),
			"stall_after":           estimate(&lagv1.EstimateCatchUpRequest{StallAfter: durationpb.New(0)}),
			"consumers":             estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(-3))}),
			"target is not a valid": estimate(&lagv1.EstimateCatchUpRequest{Target: &durationpb.Duration{Seconds: 1, Nanos: -1}}),
		} {
			if reasonOf(err) != "INVALID_ARGUMENT" || !strings.Contains(err.Error(), words) {
				r.Errorf("want %q, got %v", words, err)
			}
		}
		if r.snapshots != 0 {
			r.Errorf("Kafka was read %d times", r.snapshots)
		}
	})
}

func TestClusterMayBeLeftOutOnlyWhenOneIsMeant(t *testing.T) {
	for _, c := range []struct {
		secondIsDefault bool
		asked, want     string
	}{{false, "", "INVALID_ARGUMENT"}, {true, "", "b"}, {true, "a", "a"}, {true, "c", "CLUSTER_NOT_FOUND"}} {
		w := newWorld(1)
		api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "a", Kafka: w}, {Name: "b", Kafka: w, Default: c.secondIsDefault}}})
		if err != nil {
			t.Fatal(err)
		}
		answer, err := api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{Cluster: c.asked, Group: "g"})
		if got := answer.GetCluster() + reasonOf(err); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
		api.Close()
	}
}

func TestSummaryStaysOneLineWhateverTheGroupIsCalled(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		answer, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "a\n\x1b[2Jb"})
		if r.checkAnswer(answer, err); strings.ContainsAny(answer.Summary, "\n\x1b") {
			r.Errorf("summary is %q", answer.Summary)
		}
	})
}
