package service_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These ask about one topic of a member that reads two.

var aboutRefunds = []*lagv1.ExplainStallRequest{{Topics: []string{"refunds"}}, {ExcludeTopics: []string{"orders"}}}

func (r *run) ordersAndRefunds(commitLog bool) *consumer {
	r.topic(10)
	r.addTopic("refunds", 1)
	r.uneven()
	r.commitLog = commitLog
	return r.join(25, 5*second, 0, 1)
}

// forEachScope stages a scene anew for both ways to leave a topic out, with and without the commit log.
func forEachScope(t *testing.T, scene func(r *run, commitLog bool, ask func() *lagv1.ExplainStallResponse)) {
	for _, commitLog := range []bool{true, false} {
		for _, request := range aboutRefunds {
			once(t, func(r *run) {
				scene(r, commitLog, func() *lagv1.ExplainStallResponse { return r.explainWith(request) })
			})
		}
	}
}

func TestRecordsThatAwaitTheirTurnBehindAnotherTopicAreNoStall(t *testing.T) {
	forEachScope(t, func(r *run, commitLog bool, ask func() *lagv1.ExplainStallResponse) {
		r.ordersAndRefunds(commitLog).fetch = 20_000
		r.skip(minute, func() { r.logs[0].append(20_000, r.now) })
		for range 3 {
			r.skip(3 * minute)
			answer := ask()
			r.forbidAlarm(answer)
			r.expectText(answer.Summary, "refunds/0", "works on topic orders, which is outside the scope")
		}
	})
}

func TestAStallThatFallsDueAsTheWindowEndsAwaitsTheOtherTopics(t *testing.T) {
	for ask := 100 * second; ask < 130*second; ask += 3 * second {
		once(t, func(r *run) {
			r.ordersAndRefunds(false).fetch = 20_000
			r.explainWith(aboutRefunds[0])
			r.skip(minute, func() { r.logs[0].append(20_000, r.now) })
			r.skip(ask)
			r.forbidAlarm(r.explainWith(aboutRefunds[0]))
		})
	}
}

func TestAStuckPartitionIsNoStoppedGroupWhileOtherTopicsMove(t *testing.T) {
	forEachScope(t, func(r *run, commitLog bool, ask func() *lagv1.ExplainStallResponse) {
		r.ordersAndRefunds(commitLog)
		r.skip(minute, func() { r.hang(1) })
		r.skip(5 * minute)
		if answer := ask(); answer.Health != isStalled || answer.Findings[0].Cause != lagv1.Cause_CAUSE_PARTITION_STUCK {
			r.Error(answer.Summary)
		}
	})
}

func TestAStuckPartitionIsFoundBesideATopicThatIsNeverCaughtUp(t *testing.T) {
	once(t, func(r *run) {
		r.ordersAndRefunds(true)
		r.logs[0].rate = 50
		r.skip(minute, func() { r.hang(1) })
		r.skip(15 * minute)
		if answer := r.explainWith(aboutRefunds[0]); answer.Health != isStalled || answer.Findings[0].Cause != lagv1.Cause_CAUSE_PARTITION_STUCK {
			r.Error(answer.Summary)
		}
	})
}

func TestLookingAtOtherTopicsOverrunsNoDeadline(t *testing.T) {
	for _, deadline := range []time.Duration{100 * time.Millisecond, 210 * time.Millisecond, 485 * time.Millisecond} {
		once(t, func(r *run) {
			r.ordersAndRefunds(true)
			r.skip(minute, func() { r.hang(0, 1) })
			r.skip(5 * minute)
			ctx, cancel := context.WithTimeout(r.Context(), deadline)
			defer cancel()
			r.checkAnswer(r.api.ExplainStall(ctx, &lagv1.ExplainStallRequest{Group: "g", Topics: []string{"refunds"}}))
		})
	}
}

func TestAHangOnEveryTopicIsConfirmedOnceTheOthersHaveBeenSeen(t *testing.T) {
	forEachScope(t, func(r *run, commitLog bool, ask func() *lagv1.ExplainStallResponse) {
		r.ordersAndRefunds(commitLog)
		r.skip(minute, func() { r.hang(0, 1) })
		r.skip(5 * minute)
		if !commitLog {
			ask()
			r.skip(2 * minute)
		}
		answer := ask()
		if answer.Confidence != confirmed || answer.Findings[0].Cause != lagv1.Cause_CAUSE_COMMITS_STOPPED || strings.Contains(answer.String(), "orders/") {
			r.Error(answer)
		}
	})
}

func TestAnIdleTopicOutsideTheScopeLeavesNoDoubt(t *testing.T) {
	once(t, func(r *run) {
		r.ordersAndRefunds(true)
		r.logs[0].rate = 0
		r.skip(minute, func() { r.hang(1) })
		r.skip(5 * minute)
		if answer := r.explainWith(aboutRefunds[0]); answer.Health != isStalled || answer.Confidence != confirmed {
			r.Error(answer.Summary)
		}
	})
}

func TestATimeForOneTopicNamesTheOthersThatMayTakeItsTurn(t *testing.T) {
	once(t, func(r *run) {
		r.ordersAndRefunds(true)
		r.skip(minute, func() { r.logs[1].append(5000, r.now) })
		r.skip(minute)
		r.expectText(r.explainWith(aboutRefunds[0]).Summary, "is recovering", "also read orders, outside the scope")
	})
}

func TestADeletedTopicThatIsStillAssignedExcusesNoStall(t *testing.T) {
	once(t, func(r *run) {
		r.ordersAndRefunds(true)
		r.skip(minute, func() { r.hang(1); r.logs = r.logs[1:] })
		r.skip(5 * minute)
		if answer := r.expectHealth(isStalled); answer.Confidence != confirmed {
			r.Error(answer.Summary)
		}
	})
}

func TestAStallOfOneOwnerDoesNotSpreadToAnotherThatIsBusyOutsideTheScope(t *testing.T) {
	once(t, func(r *run) {
		r.topic(10)
		r.addTopic("refunds", 0, 1)
		r.addTopic("invoices", 10)
		r.uneven()
		r.join(25, 5*second, 0, 1)
		r.join(25, 5*second, 2, 3).fetch = 20_000
		r.skip(minute, func() { r.logs[1].append(3, r.now) })
		r.skip(minute, func() { r.hang(1); r.logs[1].append(3, r.now) })
		r.skip(5*minute, func() { r.logs[3].append(20_000, r.now) })
		r.skip(10 * second)
		// The second owner's wait passes stall_after during the call.
		answer := r.explainWith(&lagv1.ExplainStallRequest{Topics: []string{"refunds"}, Window: durationpb.New(3 * minute)})
		if answer.Health != isStalled || len(answer.Findings[0].Partitions) != 1 || answer.Findings[0].Partitions[0].Partition != 0 {
			r.Error(answer)
		}
	})
}

func TestATurnBehindAnotherTopicIsNoStallAfterARebalance(t *testing.T) {
	forEachScope(t, func(r *run, commitLog bool, ask func() *lagv1.ExplainStallResponse) {
		r.ordersAndRefunds(commitLog).fetch = 20_000
		r.skip(minute, func() { r.logs[0].append(20_000, r.now) })
		r.skip(3 * minute)
		r.forbidAlarm(ask())
		r.skip(minute, func() { r.members = nil; r.join(25, 5*second, 0, 1).fetch = 20_000; r.rebalanced() })
		for range 4 {
			r.skip(minute)
			r.forbidAlarm(ask())
		}
	})
}
