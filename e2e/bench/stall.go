package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/internal/wiretap"
)

// kadm has no call that diagnoses, so the yardstick is the first thing that its user would do: one
// reading with records, by a process as new as ours. A diagnosis takes three readings 125 ms apart, and then
// reads the commit log. The limit fails one that has to watch for commits instead, which takes seconds.
const mostStallTimes = 10

const stallPartitions, stallPast, stalledFor = 12, 30 * time.Minute, 10 * time.Minute

func measureStall(ctx context.Context) error {
	const name = "The first ExplainStall, 12 partitions, HTTP"
	network := &wiretap.Network{}
	cluster, err := testkafka.StartFake(kfake.ListenFn(network.Listen))
	if err != nil {
		return err
	}
	defer cluster.Close()
	member, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...), kgo.ConsumerGroup(pastGroup), kgo.DisableAutoCommit())
	if err != nil {
		return err
	}
	defer member.Close()
	if err := stageStall(ctx, cluster, member); err != nil {
		return err
	}
	network.SetDelay(historyDelay)
	l := &lab{}
	var ours, peer tally
	for range turns {
		err := l.withNewService(ctx, cluster.Brokers, func() error {
			return ours.once(network, func() error { return askWhyStalled(ctx, l) })
		})
		if err = cmp.Or(err, askNewPeer(ctx, cluster.Brokers, network, &peer)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	a, b := ours.medianMillis(), peer.medianMillis()
	fmt.Printf("\nA new process's first call, on three kfake brokers with %v added to each round trip. Each cell is ExplainStall / kadm with records.\n\n", historyDelay)
	fmt.Printf("| Work | Median ms | Kafka requests |\n| --- | --- | --- |\n| %s | %s | %.0f / %.0f |\n", name,
		l.flagged(fmt.Sprintf("%.0f / %.0f (%.2f×)", a, b, a/b), a/b > mostStallTimes), ours.requestsEach(), peer.requestsEach())
	if l.over {
		return overALimit([]string{name})
	}
	return nil
}

// stageStall gives the group a member that committed every 5 s, and has only sent heartbeats for a while.
func stageStall(ctx context.Context, cluster *testkafka.Cluster, member *kgo.Client) error {
	s, err := stage.New(cluster.Brokers)
	if err != nil {
		return err
	}
	defer s.Close()
	now := time.Now()
	from := now.Add(-stallPast)
	arrivals := stage.Arrive(from, now, stage.Steady(1))
	arrivals.BatchRecords = batchRecords
	all := slices.Repeat([]stage.Arrivals{arrivals}, stallPartitions)
	commits, last := stage.PastConsumer{
		Group: pastGroup, Topic: pastTopic, From: from, To: now.Add(-stalledFor), CommitEvery: 5 * time.Second, Capacity: stage.Steady(2),
	}.Commits(all...)
	if err := s.CreateTopic(ctx, pastTopic, stallPartitions); err != nil {
		return err
	}
	if err := cmp.Or(s.Backfill(ctx, pastTopic, all...), s.Commit(ctx, pastGroup, pastTopic, last)); err != nil {
		return err
	}
	member.PauseFetchTopics(pastTopic)
	member.AddConsumeTopics(pastTopic)
	group, err := cluster.Fake.WaitGroupInfo(ctx, pastGroup, func(g *kfake.GroupInfo) bool {
		return g != nil && g.State == "Stable" && g.NumAssigned() == stallPartitions
	})
	if err != nil {
		return err
	}
	log, err := s.CreateCommitLog(ctx, cluster.Fake, 1, pastGroup)
	if err != nil {
		return err
	}
	return log.Write(ctx, append(commits, stage.MembersEntry(from, pastGroup, 1, group.Members...))...)
}

// once adds one call to the tally.
func (t *tally) once(network *wiretap.Network, call func() error) error {
	before, began := network.TotalRequests(), time.Now()
	err := call()
	t.latencies, t.requests = append(t.latencies, time.Since(began)), t.requests+network.TotalRequests()-before
	return err
}

func askWhyStalled(ctx context.Context, l *lab) error {
	body, _, err := l.timedGet(ctx, "/v1/groups/"+pastGroup+"/stall")
	var answer lagv1.ExplainStallResponse
	if err = cmp.Or(err, protojson.Unmarshal(body, &answer)); err == nil && answer.GetHealth() != lagv1.Health_HEALTH_STALLED {
		err = fmt.Errorf("the group is stalled, and the answer was: %s", answer.GetSummary())
	}
	return err
}

func askNewPeer(ctx context.Context, brokers []string, network *wiretap.Network, t *tally) error {
	peer, err := startPeer(ctx, row{callers: 1, records: true}, brokers)
	if err != nil {
		return err
	}
	defer peer.stop()
	return t.once(network, func() error {
		_, err := peer.ask(ctx, pastGroup, true)
		return err
	})
}
