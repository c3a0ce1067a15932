//go:build realkafka

package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service/lag"
)

// abortCommit commits an offset of partition 0 in a transaction, and aborts that.
func (s *scenario) abortCommit(offset int64) {
	s.t.Helper()
	id := s.group + "-aborter"
	client := s.newClient(kgo.TransactionalID(id), kgo.MaxVersions(kversion.V3_7_0())) // later ones change the steps
	producer, epoch, err := client.ProducerID(s.ctx())
	must(s.t, err)
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Group: s.group}).RequestWith(s.ctx(), client)
	must(s.t, err)
	must(s.t, kerr.ErrorForCode(added.ErrorCode))
	committed, err := (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Group: s.group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	}).RequestWith(s.ctx(), client)
	must(s.t, err)
	must(s.t, kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode))
	ended, err := (&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch}).RequestWith(s.ctx(), client)
	must(s.t, err)
	must(s.t, kerr.ErrorForCode(ended.ErrorCode))
}

// Each name's partition of __consumer_offsets comes out otherwise if it is hashed by bytes or by runes.
func TestTheCommitLogIsFoundForAnyNameAndItsAbortedCommitsAreIgnored(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"zamówienia-📦-0", "注文-📦-100"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1).withGroup(name)
			s.write(20_000)
			s.commitSteadily(100, 500*time.Millisecond)
			s.await("some commits", func() bool { return s.commits()[0] > 300 })
			beforeAbort := time.Now()
			s.abortCommit(19_000)
			for range 4 {
				s.awaitCommits()
			}
			got := s.estimate()
			wantFields(t, got, `basis: BASIS_COMMIT_LOG, outcome: OUTCOME_CATCHING_UP`)
			wantNear(t, "consume_rate", got.ConsumeRate, 100, rateTolerance)
			if history := got.GetHistory(); len(history) == 0 || !history[0].GetTime().AsTime().Before(beforeAbort) {
				t.Errorf("the history does not reach back before the abort: %v", history)
			}
			for _, point := range got.GetHistory() {
				if point.GetLag() == 1_000 {
					t.Errorf("the aborted commit is in the history: %v", point)
				}
			}
		})
	}
}

// It is not parallel, because the ACL binds every server on the cluster.
func TestWithoutTheCommitLogAnEstimateSamplesAndWarns(t *testing.T) {
	const offsetsTopic = "__consumer_offsets"
	s := scenarioOnRealKafka(t)
	s.api = ownServer(t, s.cluster.Brokers...)
	s.createTopic(1)
	s.write(20_000)
	s.commitSteadily(100, 500*time.Millisecond)
	refused := func() bool {
		reader := s.newClient(kgo.ConsumeTopics(offsetsTopic))
		defer reader.Close()
		return errors.Is(reader.PollFetches(s.ctx()).Err(), kerr.TopicAuthorizationFailed)
	}
	onlyDescribe := kadm.NewACLs().Topics(offsetsTopic).Allow(anonymous).AllowHosts("*").Operations(kadm.OpDescribe)
	s.createACLs(onlyDescribe)
	defer func() {
		_, err := s.stage.Admin().DeleteACLs(context.WithoutCancel(t.Context()), onlyDescribe)
		must(t, err)
		s.await("Read to be allowed again", func() bool { return !refused() })
	}()
	s.await("Read to be refused", refused)

	got := s.estimate()
	wantFields(t, got, `basis: BASIS_SAMPLED, outcome: OUTCOME_CATCHING_UP`)
	wantNear(t, "consume_rate", got.ConsumeRate, 100, rateTolerance)
	s.wantWarning(got.GetWarnings(), "KAFKA_ACL_MISSING", "Read", offsetsTopic)
}

func TestTheCommitLogDatesEachPartitionsOwnerUnderBothProtocols(t *testing.T) {
	t.Parallel()
	for _, kip848 := range []bool{false, true} {
		t.Run(fmt.Sprint("kip848=", kip848), func(t *testing.T) {
			s := newScenario(t, 2)
			consumer := stage.Consumer{Group: s.group, Topics: []string{s.topic}, KIP848: kip848, Capacity: 100, CommitEvery: time.Second}
			first := time.Now()
			s.join(2, consumer)
			// A third member rebalances the group, and gets no partition of this topic.
			bystander, between := s.withNewTopic("-other", 1), time.Now()
			consumer.Topics = []string{bystander.topic}
			s.background(func(ctx context.Context) error { return s.stage.Consume(ctx, consumer) })
			s.awaitSettled(kip848, 3, 3)

			client, err := kafkaclient.New(kafkaclient.Config{Brokers: s.cluster.Brokers})
			must(t, err)
			t.Cleanup(client.Close)
			snapshot, err := client.Snapshot(s.ctx(), lag.Query{Group: s.group})
			must(t, err)
			wantEqual(t, "partitions", len(snapshot.Partitions), 3)
			owners := client.History(s.ctx(), snapshot, lag.HistoryQuery{Since: first.Add(-time.Minute)}).Log.Value.Owners
			for _, p := range snapshot.Existing() {
				if owner := owners[p.TopicPartition]; owner.Member != p.Owner || owner.Since.Before(between) != (p.Topic == s.topic) {
					t.Errorf("%s is %s's, and the third member came after %v: got %v", p, p.Owner, between, owner)
				}
			}
		})
	}
}
