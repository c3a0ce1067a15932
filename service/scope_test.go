package service_test

import (
	"context"
	"strings"
	"testing"
	"time"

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
