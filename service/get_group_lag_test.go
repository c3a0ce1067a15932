package service_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

func (r *run) lagWithin(maxAge time.Duration, topics ...string) *lagv1.GroupLag {
	r.Helper()
	answer, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g", Topics: topics, MaxAge: durationpb.New(maxAge)})
	r.checkAnswer(answer, err)
	return answer
}

func TestAnOlderAnswerIsGivenOnlyWithinMaxAge(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.pass(second)
		first := r.lagWithin(0)
		r.pass(4 * second)
		if again := r.lagWithin(5 * second); again.GetTotalLag() != 100 || !again.ObservedAt.AsTime().Equal(first.ObservedAt.AsTime()) {
			r.Errorf("within max_age: %v", again)
		}
		if other := r.lagWithin(5*second, "orders"); other.GetTotalLag() != 500 {
			r.Errorf("another scope: %v", other)
		}
		if fresh := r.lagWithin(3 * second); fresh.GetTotalLag() != 500 {
			r.Errorf("beyond max_age: %v", fresh)
		}
		if n := r.snapshotsDuring(func() { r.lagWithin(0) }); n != 1 {
			r.Errorf("without max_age, Kafka was read %d times", n)
		}
	})
}

func TestAFaultIsNotRememberedForMaxAge(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.logs[0].fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE
		r.lagWithin(minute)
		r.pass(second, func() { r.logs[0].fault = lag.Fault{} })
		if answer := r.lagWithin(minute); !answer.Complete {
			r.Errorf("still incomplete: %s", answer.Summary)
		}
	})
}
