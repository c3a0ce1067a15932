package service_test

import (
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These commit so seldom that their commits show little of where they are.

func TestTheRangeAllowsForACommitThatTrailsByAWholePoll(t *testing.T) {
	once(t, func(r *run) {
		const backlog, traffic, speed = 8000, 20, 50
		r.commitLog = true
		r.topic(traffic)
		r.backlog(backlog, 5*minute)
		c := r.join(speed, 40*second, 0)
		c.style, c.stale, c.nextCommit = atCheckpoint, 30*second, r.now.Add(40*second)
		r.pass(160 * second)
		answer, truth := r.expectOutcome(catchingUp), backlog/float64(speed-traffic)-160
		if answer.GetEtaLowSeconds() > truth {
			r.Errorf("the work is done in %.0fs: %s", truth, answer.Summary)
		}
	})
}

func TestWorkThatIsDoneButNotCommittedIsCaughtUpAtTheNextCommit(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		r.backlog(35_000, 30*minute)
		c := r.join(200, minute, 0)
		c.nextCommit, c.timerJitter = r.now.Add(minute), 0.01 // equal steps would pass for commits by count
		r.pass(200 * second)
		r.expectText(r.expectOutcome(catchingUp).Summary, "will catch up at its next commit")
		r.expectText(r.explain().Summary, "should catch up at its next commit")
		r.skip(0, func() { c.nextCommit = r.now.Add(time.Hour) })
		r.skip(70 * second)
		r.expectText(r.glance().Summary, "A commit is overdue")
	})
}

func TestAnOverdueCommitIsMentionedBeforeItIsAStall(t *testing.T) {
	once(t, func(r *run) {
		r.topic(20)
		r.uneven()
		c := r.join(1000, minute, 0)
		c.nextCommit = r.now.Add(minute)
		r.skip(5*minute+second, func() { c.nextCommit = r.now.Add(time.Hour) })
		r.skip(55 * second)
		if summary := r.glance().Summary; strings.Contains(summary, "overdue") {
			r.Error(summary)
		}
		r.skip(34 * second)
		r.expectText(r.glance().Summary, "A commit is overdue on orders/0: records have waited 1m 30s")
		r.expectText(r.estimate(&lagv1.EstimateCatchUpRequest{}).Summary, "A commit is overdue")
	})
}
