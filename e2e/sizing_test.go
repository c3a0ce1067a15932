package e2e

import (
	"context"
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// Two partitions bring 60 records a second and three 90, and 70% of a consumer is 75.
// It is not parallel, since a starved consumer really is slower.
func TestAGroupScaledByTheAnswersSettlesAtTheRightCount(t *testing.T) {
	s := scenarioOn(t, sharedCluster, sharedServer)
	s.createTopic(8)
	s.write(slices.Repeat([]int{300}, 8)...)
	s.produce(slices.Repeat([]float64{30}, 8)...)
	var members []func()
	var counts []int
	scale := func(to int) {
		for counts = append(counts, to); len(members) > to; members = members[1:] {
			members[0]()
		}
		for len(members) < to {
			consumer := stage.Consumer{Group: s.group, Topics: []string{s.topic}, Capacity: 107, CommitEvery: 500 * time.Millisecond}
			members = append(members, s.background(func(ctx context.Context) error { return s.stage.Consume(ctx, consumer) }))
		}
		s.awaitSettled(false, to, 8)
	}
	scale(1)
	s.awaitCommits()
	var agreed int
	s.await("the count to settle", func() bool {
		answer, err := s.api.RecommendConsumers(s.ctx(), &lagv1.RecommendConsumersRequest{Group: s.group})
		if t.Log(answer.GetSummary(), err); err != nil { // a busy machine can outlast its 2 s, and an autoscaler then keeps the count
			return false
		}
		if n := int(answer.GetConsumers()); n != len(members) {
			scale(n)
			agreed = 0
		} else if answer.GetReason() == lagv1.SizingReason_SIZING_REASON_RIGHT_SIZED {
			agreed++
		}
		return agreed == 8
	})
	wantEqual(t, "counts", counts, []int{1, 4})
}
