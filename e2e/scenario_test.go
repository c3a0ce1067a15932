package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// scenario is one test's group and topic, with the means to stage them and to ask about them.
type scenario struct {
	t       *testing.T
	cluster *testkafka.Cluster
	api     *server
	stage   *stage.Stage
	group   string
	topic   string

	workloads *sync.WaitGroup
}

var scenarioCount atomic.Int64

// newScenario runs the test in parallel on the shared cluster, with a topic of that many partitions.
func newScenario(t *testing.T, partitions int32) *scenario {
	t.Helper()
	t.Parallel()
	s := scenarioOn(t, sharedCluster, sharedServer)
	s.createTopic(partitions)
	return s
}

// newUndisturbedScenario is for a KIP-848 group that must stay stable. kfake rebalances every such
// group whenever any topic is created, so there it gets a cluster of its own.
func newUndisturbedScenario(t *testing.T, partitions int32) *scenario {
	t.Helper()
	if sharedCluster.Fake == nil {
		return newScenario(t, partitions)
	}
	t.Parallel()
	cluster, err := testkafka.StartFake()
	must(t, err)
	t.Cleanup(cluster.Close)
	s := scenarioOn(t, cluster, ownServerWith(t, cluster.Brokers, patientWithKafka))
	s.createTopic(partitions)
	return s
}

func scenarioOn(t *testing.T, cluster *testkafka.Cluster, api *server) *scenario {
	t.Helper()
	must(t, touchSources())
	st, err := stage.New(cluster.Brokers)
	must(t, err)
	id := scenarioCount.Add(1)
	s := &scenario{
		t: t, cluster: cluster, api: api, stage: st, workloads: &sync.WaitGroup{},
		group: fmt.Sprintf("group-%d", id), topic: fmt.Sprintf("topic-%d", id),
	}
	t.Cleanup(func() {
		s.workloads.Wait()
		st.Close()
	})
	return s
}

// withGroup is the same scenario seen from another group.
func (s *scenario) withGroup(group string) *scenario {
	other := *s
	other.group = group
	return &other
}

// withNewTopic is the same scenario on a further topic, whose name sorts after the first.
func (s *scenario) withNewTopic(suffix string, partitions int32) *scenario {
	s.t.Helper()
	other := *s
	other.topic += "-" + suffix
	other.createTopic(partitions)
	return &other
}

// ctx bounds one step.
func (s *scenario) ctx() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	return ctx
}

func (s *scenario) createTopic(partitions int32) {
	s.t.Helper()
	must(s.t, s.stage.CreateTopic(s.ctx(), s.topic, partitions))
}

// write appends counts[p] records to partition p.
func (s *scenario) write(counts ...int) {
	s.t.Helper()
	var batches []stage.Batch
	for partition := int32(0); int(partition) < len(counts); partition++ {
		batches = append(batches, stage.Batch{Topic: s.topic, Partition: partition, Count: counts[partition]})
	}
	must(s.t, s.stage.Append(s.ctx(), batches...))
}

func (s *scenario) commit(offsets stage.Offsets) {
	s.t.Helper()
	must(s.t, s.stage.Commit(s.ctx(), s.group, s.topic, offsets))
}

// background runs a workload until the test ends, or until stop is called.
func (s *scenario) background(workload func(context.Context) error) (stop func()) {
	ctx, stop := context.WithCancel(s.t.Context())
	s.workloads.Go(func() {
		defer stop()
		if err := workload(ctx); err != nil {
			s.t.Errorf("staged workload: %v", err)
		}
	})
	return stop
}

// produce keeps writing rates[p] records a second to partition p.
func (s *scenario) produce(rates ...float64) {
	s.background(func(ctx context.Context) error {
		return s.stage.Produce(ctx, stage.Producer{Topic: s.topic, Rates: rates})
	})
}

// join starts that many like consumers of the topic, with client ids client-0, client-1 and so on,
// and waits until the group has settled.
func (s *scenario) join(count int, consumer stage.Consumer) (leave func()) {
	s.t.Helper()
	consumer.Group, consumer.Topics = s.group, []string{s.topic}
	var stops []func()
	for i := range count {
		member := consumer
		member.ClientID = fmt.Sprintf("client-%d", i)
		stops = append(stops, s.background(func(ctx context.Context) error { return s.stage.Consume(ctx, member) }))
	}
	s.awaitSettled(consumer.KIP848, count, len(s.ends()))
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (s *scenario) newClient(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := s.stage.NewClient(options...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *scenario) await(what string, holds func() bool) {
	s.t.Helper()
	for ctx := s.ctx(); !holds(); {
		select {
		case <-ctx.Done():
			s.t.Fatalf("group %s: gave up waiting for %s", s.group, what)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// lag asks for offsets only, which makes pending the upper bound that offsets give.
func (s *scenario) lag() *lagv1.GroupLag {
	s.t.Helper()
	return s.lagFor(&lagv1.GetGroupLagRequest{})
}

func (s *scenario) lagFor(request *lagv1.GetGroupLagRequest) *lagv1.GroupLag {
	s.t.Helper()
	request.Group, request.OffsetsOnly = s.group, true
	answer, err := s.api.GetGroupLag(s.ctx(), request)
	must(s.t, err)
	return answer
}

// estimate and explain log the answer, which is shown if the test fails.
func (s *scenario) estimate() *lagv1.EstimateCatchUpResponse {
	s.t.Helper()
	answer, err := s.api.EstimateCatchUp(s.ctx(), &lagv1.EstimateCatchUpRequest{Group: s.group})
	must(s.t, err)
	s.t.Log(brief(answer))
	return answer
}

func (s *scenario) explain(request *lagv1.ExplainStallRequest) *lagv1.ExplainStallResponse {
	s.t.Helper()
	request.Group = s.group
	answer, err := s.api.ExplainStall(s.ctx(), request)
	must(s.t, err)
	s.t.Log(brief(answer))
	return answer
}
