package e2e

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/lagquery/lagquery/internal/stage"
)

// rateTolerance allows for commits and samples that come late on a busy machine.
const rateTolerance = 0.15

// steadyLoad is a consumer that works through a backlog on one partition while more arrives.
func steadyLoad(t *testing.T, backlog int, in, out float64) *scenario {
	t.Helper()
	s := newScenario(t, 1)
	s.write(backlog)
	s.produce(in)
	s.join(1, stage.Consumer{Capacity: out, CommitEvery: 2 * time.Second})
	s.awaitCommits()
	return s
}

func TestCatchUpTimeIsTheBacklogOverTheSurplus(t *testing.T) {
	s := steadyLoad(t, 120_000, 800, 1_200)
	got := s.estimate()
	wantFields(t, got, `outcome: OUTCOME_CATCHING_UP, bottleneck: {topic: %q, partition: 0}`, s.topic)
	wantNear(t, "produce_rate", got.ProduceRate, 800, rateTolerance)
	wantNear(t, "consume_rate", got.ConsumeRate, 1_200, rateTolerance)
	// 300 s, less what has drained since. An error in either rate is tripled in their difference.
	wantNear(t, "eta_seconds", got.EtaSeconds, float64(s.backlog())/400, 0.25)
	wantNear(t, "margin", got.Margin, 0.5, 0.3)
	wantNear(t, "commit_interval_seconds", got.CommitIntervalSeconds, 2, 0.3)
	if got.EtaLowSeconds == nil || got.GetEtaLowSeconds() > got.GetEtaSeconds() || got.GetEtaHighSeconds() < got.GetEtaSeconds() {
		t.Error("the estimate does not lie within a range")
	}
}

// Only its own cases run beside each other: another test's bulk write would make the shared broker stutter,
// and a deficit then takes longer to show.
func TestWithoutSurplusAGroupNeverCatchesUp(t *testing.T) {
	for name, load := range map[string]struct {
		backlog int
		in, out float64
	}{
		"a third more arrives": {30_000, 1_600, 1_200},
		"a sixth more arrives": {30_000, 1_400, 1_200},
		"equal rates":          {30_000, 1_200, 1_200},
		"small lag that grows": {350, 194, 97},
	} {
		t.Run(name, func(t *testing.T) {
			got := steadyLoad(t, load.backlog, load.in, load.out).estimate()
			wantFields(t, got, `outcome: OUTCOME_NEVER, eta_seconds: null`)
			wantNear(t, "produce_rate", got.ProduceRate, load.in, rateTolerance)
			wantNear(t, "consume_rate", got.ConsumeRate, load.out, rateTolerance)
		})
	}
}

// hotPartition has a member for each of three partitions, and each clears 500 records a second.
// Partition 0 takes 900 a second, four in five on one key. The others take 50, and drain so fast
// that the total shrinks.
func hotPartition(t *testing.T) *scenario {
	t.Helper()
	s := newScenario(t, 3)
	s.join(3, stage.Consumer{Capacity: 500, CommitEvery: 2 * time.Second})
	s.write(20_000, 20_000, 20_000)
	key := func(partition int32, n int) []byte {
		if partition == 0 && n%5 != 0 {
			return []byte("big-customer")
		}
		return []byte(strconv.Itoa(n))
	}
	s.background(func(ctx context.Context) error {
		return s.stage.Produce(ctx, stage.Producer{Topic: s.topic, Rates: []float64{900, 50, 50}, Key: key})
	})
	s.awaitCommits()
	return s
}

// A stutter would hide this deficit too. As a subtest, its scenario is parallel to nothing else.
func TestSpareCapacityElsewhereDoesNotDrainAHotPartition(t *testing.T) {
	t.Run("alone", expectAHotPartitionNeverToDrain)
}

func expectAHotPartitionNeverToDrain(t *testing.T) {
	s := hotPartition(t)
	before := s.backlog()
	got := s.estimate()
	wantFields(t, got, `
		outcome: OUTCOME_NEVER, eta_seconds: null, bottleneck: {topic: %q, partition: 0, member_id: %q},
		partitions: [{outcome: OUTCOME_NEVER}, {outcome: OUTCOME_CATCHING_UP}, {outcome: OUTCOME_CATCHING_UP}]`,
		s.topic, s.ownerOf(0))
	s.await("the total to shrink", func() bool { return s.backlog() < before })
}

// atEveryPhase has a consumer keep up with 100 records a second, so that its lag is a sawtooth, and
// checks it from several points of the tooth. Each is a group that the server has not yet seen.
func atEveryPhase(t *testing.T, check func(*scenario)) {
	t.Helper()
	t.Parallel()
	for _, phase := range []struct {
		commitEvery time.Duration
		lag         int64
	}{{5 * time.Second, 0}, {5 * time.Second, 200}, {5 * time.Second, 430}, {time.Second, 0}, {time.Second, 60}} {
		t.Run(fmt.Sprintf("commits every %v, asked at a lag of %d", phase.commitEvery, phase.lag), func(t *testing.T) {
			s := newScenario(t, 1)
			s.join(1, stage.Consumer{Capacity: 5_000, CommitEvery: phase.commitEvery})
			s.produce(100)
			s.awaitCommits()
			s.await("the phase", func() bool { return s.backlog() >= phase.lag })
			check(s)
		})
	}
}

func TestLagBetweenCommitsIsCaughtUp(t *testing.T) {
	atEveryPhase(t, func(s *scenario) {
		wantFields(s.t, s.estimate(), `outcome: OUTCOME_CAUGHT_UP, eta_seconds: 0, bottleneck: null`)
	})
}
