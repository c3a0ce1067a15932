package service_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

func TestAnAnswerWithoutAVerdictStillSaysHowMuchWaits(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(6000, minute)
		r.join(1000, time.Hour, 0).nextCommit = r.now.Add(time.Hour)
		for _, summary := range []string{r.expectOutcome(unknown).Summary, r.explain().Summary} {
			r.expectText(summary, "cannot be judged", "The backlog there is 6,000 records, and its oldest has waited 1m ")
		}
	})
}

func TestASummaryNamesATransactionThatIsNoStallYet(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20, 20)
		r.join(1000, second, 0, 1)
		r.pass(minute, func() { r.logs[1].openAt = lag.Some(r.logs[1].end) })
		r.pass(70 * second)
		for _, summary := range []string{r.expectNoAlarm().Summary, r.estimate(&lagv1.EstimateCatchUpRequest{}).Summary} {
			r.expectText(summary, "An open transaction has hidden 1,", "on orders/1 for 1m ", "a stall at 2m")
			if strings.Contains(summary, "Lag swings") {
				r.Errorf("it gives a lag that leaves those out: %s", summary)
			}
		}
	})
}

func TestARetryDelayDoesNotHideWhenTheBacklogClears(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.backlog(200_000, 30*minute)
		r.addTopic("orders-retry", 2)
		r.logs[1].delay = minute
		r.join(200, second, 0)
		r.poller(200, second, 1)
		r.pass(10 * minute)
		for _, summary := range []string{r.explain().Summary, r.estimate(&lagv1.EstimateCatchUpRequest{}).Summary} {
			r.expectText(summary, "about 1m", "on orders-retry/0", "The backlog on orders/0 should clear in about 23m")
		}
	})
}

// compacted is a Kafka whose topic is compacted, and has a share of its oldest records left.
type compacted struct {
	service.Kafka
	left float64
}

func (k compacted) Facts(ctx context.Context, q lag.FactsQuery) lag.Facts {
	facts := k.Kafka.Facts(ctx, q)
	facts.Compacted = map[string]bool{"orders": true}
	return facts
}

func (k compacted) Inspect(ctx context.Context, s *lag.Snapshot, need lag.Need) *lag.Snapshot {
	s = k.Kafka.Inspect(ctx, s, need)
	p := &s.Partitions[0]
	p.Scan.Value.To, p.Scan.Value.Records, p.Scan.Value.Gaps = p.Resume().Value+100, int64(100*k.left), 100-int64(100*k.left)
	return s
}

func TestAnEstimateAcrossCompactionGapsWarnsAndAllowsForThem(t *testing.T) {
	for _, left := range []float64{0.3, 1} { // where the next records have no gaps, later ones may
		once(t, func(r *run) {
			r.through(compacted{r.world, left})
			r.topic(20)
			r.backlog(60_000, 10*minute)
			r.join(200, second, 0)
			r.pass(minute)
			answer := r.expectOutcome(catchingUp)
			if !hasWarning(answer.Warnings, lag.WarnCompactedBacklog) {
				r.Errorf("with %v of the records left: %v", left, answer.Warnings)
			}
			// At worst the gaps end at the commit, and each offset from there on is a record.
			if worst := float64(answer.GetTotalPending()) / (200*left - 20); answer.GetEtaHighSeconds() < worst || answer.GetEtaHighSeconds() > 2*worst {
				r.Errorf("with %v of the records left it may take %.0f s: %s", left, worst, answer.Summary)
			}
		})
	}
}

func TestADelayIsCalledDeliberateOnlyOnceItsSpeedHasFollowedTheTraffic(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.logs[0].delay = 3 * minute
		r.poller(1000, second, 0)
		r.pass(10*minute, func() { r.logs[0].rate = 50 })
		for _, advice := range []string{"or it had exactly enough capacity until the traffic changed", "the delay is deliberate"} {
			r.pass(130 * second)
			r.expectText(r.expectFirst(isBehind, lagv1.Cause_CAUSE_STEADY_DELAY).Findings[0].Advice, advice)
		}
	})
}

func TestADelayOnABusyAndAQuietPartitionIsNeitherAccusedNorPromisedAnEnd(t *testing.T) {
	for _, quiet := range []float64{0.02, 1} {
		atEveryPhase(t, func(r *run) {
			r.topic(50, quiet)
			r.logs[0].delay, r.logs[1].delay, r.logs[1].poisson = 3*minute, 3*minute, true
			r.poller(1000, second, 0, 1)
			r.pass(8*minute, func() { r.logs[0].rate = 100 })
			r.pass(90 * second)
			answer := r.explain()
			if r.forbidAlarm(answer); strings.Contains(answer.Summary, "should clear") {
				r.Error(answer.Summary)
			}
		})
	}
}

func TestTheSwingOfASinkAllowsForEachPartitionsOwnInterval(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20, 2, 2)
		c := r.join(1000, 0, 0, 1, 2)
		c.style, c.quantum = byCount, 100
		r.pass(10 * minute)
		r.expectText(r.expectFirst(healthy, lagv1.Cause_CAUSE_COMMIT_INTERVAL).Summary, "swings up to about 30")
	})
}

func TestASuggestedWindowIsLongEnoughToAddToWhatTheCommitLogShowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Bursts hide a deficit of 5%, though a quarter of an hour of commits was read.
		answer := playSeed(t, 701947)[0].explained
		if answer.Health != cannotTell || answer.GetSuggestedWindowSeconds() != 300 {
			t.Errorf("want the longest window: %s", answer.Summary)
		}
	})
}

func TestATrickleOnManyPartitionsIsNotTakenForSeldomCommits(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(each(200, 0.01)...)
		c := r.poller(100, 5*second)
		for _, l := range r.logs {
			l.poisson, c.logs = true, append(c.logs, l)
		}
		r.skip(30 * minute)
		r.expectText(r.expectHealth(healthy, lagv1.Cause_CAUSE_COMMIT_INTERVAL).Summary, "commits every 5s")
	})
}
