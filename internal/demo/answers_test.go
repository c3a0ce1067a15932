package demo

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
)

// intended is what a scene is there to show.
type intended struct {
	outcome lagv1.Outcome
	health  lagv1.Health
	// cause is that of the first finding, or unset when there should be none.
	cause lagv1.Cause
	// partition, if set, is the only one that the first finding names.
	partition *int32
	// also, if set, is the cause of a later finding.
	also     lagv1.Cause
	totalLag *int64
	// status is that of every partition: OK if unset.
	status lagv1.PartitionStatus
	kip848 bool
	// shapedHours, if set, is when it catches up as the daily shape of its traffic goes.
	shapedHours float64
	// sampled is set for a group whose estimate need not rest on the commit log: a share group, or one with nothing to commit.
	sampled bool
}

var answers = map[string]intended{
	"orders-service": {
		outcome: lagv1.Outcome_OUTCOME_STALLED, health: lagv1.Health_HEALTH_STALLED,
		cause: lagv1.Cause_CAUSE_NO_MEMBERS, totalLag: new(int64(5_800)),
	},
	"payments-service": {
		outcome: lagv1.Outcome_OUTCOME_CAUGHT_UP, health: lagv1.Health_HEALTH_HEALTHY,
		cause: lagv1.Cause_CAUSE_COMMIT_INTERVAL,
	},
	"search-indexer": {outcome: lagv1.Outcome_OUTCOME_CATCHING_UP, health: lagv1.Health_HEALTH_RECOVERING},
	"click-counter": {
		outcome: lagv1.Outcome_OUTCOME_NEVER, health: lagv1.Health_HEALTH_FALLING_BEHIND,
		cause: lagv1.Cause_CAUSE_HOT_PARTITION, partition: new(int32(0)),
	},
	"email-sender": {
		outcome: lagv1.Outcome_OUTCOME_STALLED, health: lagv1.Health_HEALTH_STALLED,
		cause: lagv1.Cause_CAUSE_PARTITION_STUCK, partition: new(int32(1)),
	},
	"image-resizer": {
		outcome: lagv1.Outcome_OUTCOME_NEVER, health: lagv1.Health_HEALTH_FALLING_BEHIND,
		cause: lagv1.Cause_CAUSE_UNDER_CAPACITY,
	},
	"invoice-writer": {
		outcome: lagv1.Outcome_OUTCOME_STALLED, health: lagv1.Health_HEALTH_STALLED,
		cause: lagv1.Cause_CAUSE_MEMBER_STUCK,
	},
	"ledger-reader": {
		outcome: lagv1.Outcome_OUTCOME_STALLED, health: lagv1.Health_HEALTH_STALLED,
		cause: lagv1.Cause_CAUSE_OPEN_TRANSACTION, partition: new(int32(0)), sampled: true,
	},
	"fraud-scorer": {
		outcome: lagv1.Outcome_OUTCOME_CAUGHT_UP, health: lagv1.Health_HEALTH_HEALTHY,
		cause: lagv1.Cause_CAUSE_REBALANCE_LOOP,
	},
	"audit-archiver": {
		outcome: lagv1.Outcome_OUTCOME_STALLED, health: lagv1.Health_HEALTH_STALLED,
		cause: lagv1.Cause_CAUSE_NO_MEMBERS, also: lagv1.Cause_CAUSE_RECORDS_EXPIRED,
		status: lagv1.PartitionStatus_PARTITION_STATUS_EXPIRED,
	},
	"refund-service": {
		outcome: lagv1.Outcome_OUTCOME_CAUGHT_UP, health: lagv1.Health_HEALTH_HEALTHY,
		cause: lagv1.Cause_CAUSE_PHANTOM_LAG, totalLag: new(int64(2)), sampled: true,
	},
	"stock-tracker": {
		outcome: lagv1.Outcome_OUTCOME_CAUGHT_UP, health: lagv1.Health_HEALTH_HEALTHY,
		cause: lagv1.Cause_CAUSE_COMMIT_INTERVAL, kip848: true,
	},
	"pdf-renderer": {
		outcome: lagv1.Outcome_OUTCOME_NEVER, health: lagv1.Health_HEALTH_FALLING_BEHIND,
		cause: lagv1.Cause_CAUSE_UNDER_CAPACITY, sampled: true,
	},
	"shipment-notifier": {
		outcome: lagv1.Outcome_OUTCOME_CAUGHT_UP, health: lagv1.Health_HEALTH_HEALTHY,
		cause: lagv1.Cause_CAUSE_COMMIT_INTERVAL,
	},
	"address-checker": {
		outcome: lagv1.Outcome_OUTCOME_NEVER, health: lagv1.Health_HEALTH_FALLING_BEHIND,
		cause: lagv1.Cause_CAUSE_SLOWER_SINCE_ROLLOUT,
	},
	"receipt-mailer": {
		outcome: lagv1.Outcome_OUTCOME_CATCHING_UP, health: lagv1.Health_HEALTH_FALLING_BEHIND,
		cause: lagv1.Cause_CAUSE_DAILY_PEAK, shapedHours: 8.7, // where the scene's own curve brings the backlog to 0
	},
}

func newService(t *testing.T, brokers []string) *service.Service {
	t.Helper()
	client, err := kafkaclient.New(kafkaclient.Config{Brokers: brokers})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "demo", Kafka: client}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(api.Close)
	return api
}

func TestEachGroupGetsItsIntendedAnswer(t *testing.T) {
	t.Parallel()
	api := newService(t, startForTest(t, scenes, time.Minute).Brokers())
	// Not t.Parallel: the subtests mostly wait, so they need not queue for a core.
	var groups sync.WaitGroup
	for _, s := range scenes {
		groups.Go(func() {
			t.Run(s.group, func(t *testing.T) {
				want, ok := answers[s.group]
				if !ok {
					t.Fatal("add its intended answer")
				}
				want.checkLag(t, api, s.group)
				want.checkDiagnosis(t, api, s.group)
				want.checkEstimate(t, api, s.group)
			})
		})
	}
	groups.Go(func() { t.Run("an outage's history", func(t *testing.T) { checkOutage(t, api) }) })
	groups.Go(func() { t.Run("a rollout's history", func(t *testing.T) { checkRollout(t, api) }) })
	groups.Wait()
}

// checkRollout also shows that the live members are those of the past: their joining is no event.
func checkRollout(t *testing.T, api *service.Service) {
	got, err := api.GetLagHistory(t.Context(), &lagv1.GetLagHistoryRequest{Group: "address-checker"})
	events := got.GetEvents()
	if len(events) != 1 || events[0].GetKind() != lagv1.EventKind_EVENT_KIND_ROLLOUT || time.Since(events[0].GetTime().AsTime()).Round(10*time.Minute) != 40*time.Minute {
		t.Errorf("got %v, %v", events, err)
	}
}

// checkOutage wants the triangle of 40 minutes at a record a second, which took as long again to drain.
func checkOutage(t *testing.T, api *service.Service) {
	const peak, commitsApart = 2_400, 20
	got, err := api.GetLagHistory(t.Context(), &lagv1.GetLagHistoryRequest{Group: "shipment-notifier", Since: durationpb.New(4 * time.Hour)})
	at := map[lagv1.EventKind]time.Time{}
	for _, event := range got.GetEvents() {
		at[event.GetKind()] = event.GetTime().AsTime()
	}
	stopped, resumed := at[lagv1.EventKind_EVENT_KIND_COMMITS_STOPPED], at[lagv1.EventKind_EVENT_KIND_COMMITS_RESUMED]
	if time.Since(stopped).Round(10*time.Minute) != 3*time.Hour || resumed.Sub(stopped).Round(time.Minute) != 40*time.Minute || len(got.GetPoints()) < 100 {
		t.Fatalf("got %v, %v", got, err)
	}
	for _, point := range got.GetPoints() {
		want := max(0, peak-math.Abs(point.GetTime().AsTime().Sub(stopped).Seconds()-peak))
		if point.Lag == nil || math.Abs(float64(point.GetLag())-want) > 0.01*peak+commitsApart {
			t.Errorf("want a lag of %.0f, got %v", want, point)
		}
	}
}

func (want intended) checkLag(t *testing.T, api *service.Service, group string) {
	got, err := api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{Group: group})
	if !got.GetComplete() || want.totalLag != nil && got.GetTotalLag() != *want.totalLag {
		t.Errorf("lag: %v, %v", got, err)
	}
	if want.kip848 != (got.GetProtocol() == lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER) {
		t.Errorf("protocol: %v", got.GetProtocol())
	}
	for _, p := range got.GetPartitions() {
		if p.GetStatus() != cmp.Or(want.status, lagv1.PartitionStatus_PARTITION_STATUS_OK) {
			t.Errorf("partition: %v", p)
		}
	}
}

func (want intended) checkEstimate(t *testing.T, api *service.Service, group string) {
	got, err := api.EstimateCatchUp(t.Context(), &lagv1.EstimateCatchUpRequest{Group: group})
	if got.GetOutcome() != want.outcome {
		t.Errorf("want %v, got %v: %s, %v", want.outcome, got.GetOutcome(), got.GetSummary(), err)
	}
	if hours := got.GetEtaSeconds() / 3600; want.shapedHours > 0 &&
		(got.GetTraffic() != lagv1.TrafficModel_TRAFFIC_MODEL_DAILY_SHAPE || math.Abs(hours/want.shapedHours-1) > 0.15) {
		t.Errorf("want %v hours by the daily shape, got %v by %v", want.shapedHours, hours, got.GetTraffic())
	}
	if !want.sampled && got.GetBasis() != lagv1.Basis_BASIS_COMMIT_LOG {
		t.Errorf("basis: %v", got.GetBasis())
	}
}

func (want intended) checkDiagnosis(t *testing.T, api *service.Service, group string) {
	got, err := api.ExplainStall(t.Context(), &lagv1.ExplainStallRequest{Group: group})
	var first *lagv1.Finding
	if len(got.GetFindings()) > 0 {
		first = got.GetFindings()[0]
	}
	if got.GetHealth() != want.health || first.GetCause() != want.cause {
		t.Fatalf("want %v with %v, got %v, %v", want.health, want.cause, got, err)
	}
	isAlso := func(f *lagv1.Finding) bool { return f.GetCause() == want.also }
	if want.also != lagv1.Cause_CAUSE_UNSPECIFIED && !slices.ContainsFunc(got.GetFindings(), isAlso) {
		t.Errorf("want %v too, got %v", want.also, got)
	}
	if named := first.GetPartitions(); want.partition != nil && (len(named) != 1 || named[0].GetPartition() != *want.partition) {
		t.Errorf("want partition %d alone, got %v", *want.partition, named)
	}
}
