//go:build realkafka && unix

package faults

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
)

func TestApacheKafkaMayLoseALeaderAndCoordinator(t *testing.T) {
	cluster, err := testkafka.StartReplicated(t.Context())
	must(t, err)
	t.Cleanup(cluster.Close)
	// Staging has to leave a frozen broker promptly too.
	staging, err := stage.New(cluster.Brokers, kgo.RequestTimeoutOverhead(2*time.Second), kgo.ProduceRequestTimeout(2*time.Second))
	must(t, err)
	t.Cleanup(staging.Close)
	r := &rig{t: t, stage: staging, pace: 150 * time.Millisecond}
	r.serve(kafkaclient.Config{Brokers: cluster.Brokers}, service.Config{})
	stuck := r.addGroup("stuck", brokers, true)
	r.addGroup("level", brokers, false)
	r.awaitRecovery()
	stopAsking, stopWorking := r.keepAsking(3, 1), r.keepWorking(1, r.groups...)
	r.awaitProgress(stuck)

	for _, c := range []struct {
		signal syscall.Signal
		revive func(ctx context.Context, id int32) error
	}{
		{syscall.SIGKILL, cluster.Restart},
		{syscall.SIGSTOP, func(_ context.Context, id int32) error { return cluster.Signal(id, syscall.SIGCONT) }},
	} {
		// A new coordinator briefly answers from before the last commits. The service can tell only
		// if it has seen them, so they rest until it has.
		stopWorking()
		r.awaitRecovery()
		victim, struck := r.awaitLeadingCoordinator(stuck), time.Now()
		must(t, cluster.Signal(victim, c.signal))
		stopWorking = r.keepWorking(uint64(c.signal), r.groups...)
		r.await("an answer to fall short", func() bool {
			return len(r.answersThat(func(a graded) bool { return fellShort(a) && a.began.After(struck) })) > 0
		})
		r.awaitRecovery()
		t.Logf("broker %d %v: answers were whole again after %v, Kafka's election included", victim, c.signal, time.Since(struck))
		r.awaitProgress(stuck) // what the victim remembers is now out of date
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		must(t, c.revive(ctx, victim))
		cancel()
		r.awaitProgress(stuck)
		r.awaitRecovery()
	}
	stopWorking()
	stopAsking()
	t.Log(r.tally())
}

// awaitLeadingCoordinator returns the group's coordinator, once every replica is in sync and that
// broker also leads one of the group's partitions.
func (r *rig) awaitLeadingCoordinator(g *group) (id int32) {
	ctx, admin := r.t.Context(), r.stage.Admin()
	r.await("replicas in sync, and a coordinator that leads", func() bool {
		topics, err := admin.ListTopicsWithInternal(ctx)
		coordinator := admin.FindGroupCoordinators(ctx, g.name)[g.name]
		inSync, leads := err == nil && coordinator.Err == nil, false
		topics.EachPartition(func(p kadm.PartitionDetail) {
			inSync = inSync && len(p.ISR) == brokers
			leads = leads || p.Topic == g.topic && p.Leader == coordinator.NodeID
		})
		if id = coordinator.NodeID; inSync && !leads {
			_, _ = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, topics.TopicsSet()) // the next look shows whether it worked
		}
		return inSync && leads
	})
	return id
}

func (r *rig) awaitProgress(g *group) {
	states := g.since()
	r.await(fmt.Sprint(g.name, " to move on"), func() bool { return len(states()) > 20 })
}
