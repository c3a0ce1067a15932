//go:build realkafka

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

func TestTheGatePassesADefaultJavaConsumerAtEveryPhase(t *testing.T) {
	s := newScenario(t, 3)
	s.produce(200, 200, 200)
	s.cluster.StartJavaConsumers(t, testkafka.JavaConsumer{Protocol: testkafka.Defaults, Group: s.group, ClientID: "java", Topics: []string{s.topic}})
	s.awaitCommits()

	// Twenty calls, spread over three of its commit intervals.
	var answers []func() *lagv1.CheckCaughtUpResponse
	for ticks := time.Tick(770 * time.Millisecond); len(answers) < 20; <-ticks {
		answers = append(answers, s.startGate(nil))
	}
	longest := 0.0
	for _, answer := range answers {
		got := answer()
		wantFields(t, got, `caught_up: true`)
		longest = max(longest, got.GetWaitedSeconds())
	}
	t.Logf("the longest wait was %.2f s", longest)
}

func TestMembersThatCommitSeldomAndOutOfStepNeedALongerWait(t *testing.T) {
	s := newScenario(t, 4)
	s.commit(stage.Offsets{0: 0, 1: 0, 2: 0, 3: 0})
	s.produce(50, 50, 50, 50)
	// Each commits 30 s after it starts, so the commits span more than the 10 s that the gate looks back.
	for i, ticks := 0, time.Tick(5*time.Second); i < 4; i++ {
		if i > 0 {
			<-ticks
		}
		member := stage.Consumer{Group: s.group, Topics: []string{s.topic}, ClientID: fmt.Sprint("client-", i), Capacity: 10_000, CommitEvery: 30 * time.Second}
		s.background(func(ctx context.Context) error { return s.stage.Consume(ctx, member) })
	}
	s.awaitSettled(false, 4, 4)
	patient := s.startGate(durationpb.New(70 * time.Second))
	s.wantBehind("", "longer wait")
	got := patient()
	wantFields(t, got, `caught_up: true`)
	t.Logf("passed after %.1f s", got.GetWaitedSeconds())
}
