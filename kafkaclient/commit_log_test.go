package kafkaclient

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/commitlog"
	"github.com/lagquery/lagquery/service/lag"
)

// withCommitLog gives kfake, which has none, a commit log that the test writes by hand.
func withCommitLog(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, 1, 1)
	r.fill(0, 0, 1, nil, 0)
	_, err := r.stage.CreateCommitLog(r.ctx, r.fake, 1, testGroup)
	r.must(err)
	return r
}

// logCommits writes commits of rising offsets, a millisecond apart from began, each with that much metadata.
func (r *rig) logCommits(began time.Time, first, count int64, metadata int) {
	r.t.Helper()
	key := (&kmsg.OffsetCommitKey{Version: 1, Group: testGroup, Topic: testTopic}).AppendTo(nil)
	var all []*kgo.Record
	for offset := first; offset < first+count; offset++ {
		value := &kmsg.OffsetCommitValue{Version: 3, Offset: offset, Metadata: strings.Repeat("m", metadata)}
		all = append(all, &kgo.Record{Topic: commitlog.Topic, Key: key, Value: value.AppendTo(nil), Timestamp: began.Add(time.Duration(offset) * time.Millisecond)})
	}
	for batch := range slices.Chunk(all, max(1, 10_000/(metadata+50))) {
		r.must(r.stage.AppendWhole(r.ctx, kgo.NoCompression(), batch...))
	}
}

// wantNewest checks for an unbroken run of the commits that logCommits wrote, up to the last.
func (r *rig) wantNewest(log lag.Maybe[lag.CommitLog], atLeast int, last int64) []lag.LoggedCommit {
	r.t.Helper()
	commits := log.Value.Commits[lag.TopicPartition{Topic: testTopic}]
	if !log.Known || !log.Value.Complete || len(commits) < atLeast {
		r.t.Fatalf("known: %t, complete: %t, with %d commits; want %d or more", log.Known, log.Value.Complete, len(commits), atLeast)
	}
	for i, commit := range commits {
		if want := last - int64(len(commits)-1-i); commit.Offset != lag.Some(want) {
			r.t.Fatalf("commit %d of %d is %v, want %d", i, len(commits), commit.Offset, want)
		}
	}
	return commits
}

func TestTheCommitLogGivesTheNewestPartThatFits(t *testing.T) {
	t.Parallel()
	type run struct {
		count    int64
		metadata int
	}
	for name, c := range map[string]struct {
		runs    []run
		atLeast int
		cut     bool
	}{
		"all fits":                 {[]run{{20_000, 0}}, 20_000, false},
		"large records that fit":   {[]run{{1_000, 4_000}}, 1_000, false},
		"too many offsets":         {[]run{{26_000, 0}}, commitlog.MostOffsets, true},
		"too many bytes":           {[]run{{3_000, 4_000}}, 1_000, true},
		"large records, then none": {[]run{{2_500, 4_000}, {5_000, 0}}, 5_000, true},
		"small, then large":        {[]run{{15_000, 0}, {2_500, 4_000}}, 500, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := withCommitLog(t)
			var total int64
			for _, run := range c.runs {
				r.logCommits(written, total, run.count, run.metadata)
				total += run.count
			}
			s, since := r.snapshot(), written.Add(-72*time.Hour)
			before, _ := r.tap.counts()
			log := r.client.History(r.ctx, s, lag.HistoryQuery{Since: since}).Log
			if commits := r.wantNewest(log, c.atLeast, total-1); c.cut {
				since = commits[0].Time
			}
			if log.Value.Cut != c.cut || !log.Value.Since.Equal(since) {
				t.Errorf("cut is %t since %v, want %t since %v", log.Value.Cut, log.Value.Since, c.cut, since)
			}
			if after, _ := r.tap.counts(); after-before > 8<<20+commitlog.LeastStretch {
				t.Errorf("%d bytes were fetched", after-before)
			}
		})
	}
}

func (r *rig) glance(s *lag.Snapshot) lag.Maybe[lag.CommitLog] {
	return r.client.History(r.ctx, s, lag.HistoryQuery{Since: time.Now().Add(-lag.ConflictSpan), Glance: true}).Log
}

// countFetches also has the brokers ignore them, if they are to be silent.
func (r *rig) countFetches(silent bool) *atomic.Int32 {
	var fetches atomic.Int32
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		fetches.Add(1)
		return nil, nil, silent
	})
	return &fetches
}

func TestGlancesShareWhatWasReadAndFetchOnlyWhatIsNew(t *testing.T) {
	r := withCommitLog(t)
	r.logCommits(written, 0, 500, 0)
	now := time.Now()
	r.logCommits(now, 500, 100, 0)
	s, fetches := r.snapshot(), r.countFetches(false)
	other := *s
	other.Group = "another"
	var crowd sync.WaitGroup
	for range 50 {
		crowd.Go(func() { r.glance(s) })
		crowd.Go(func() {
			if log := r.glance(&other); !log.Known || len(log.Value.Commits) > 0 {
				t.Errorf("another group got %+v", log)
			}
		})
	}
	crowd.Wait()
	if log := r.glance(s); len(r.wantNewest(log, 100, 599)) != 100 || log.Value.Cut || fetches.Load() != 1 {
		t.Errorf("after %d fetches, it got %+v", fetches.Load(), log)
	}

	r.logCommits(now, 600, 1, 0)
	before, _ := r.tap.counts()
	r.wantNewest(r.glance(s), 101, 600)
	if after, _ := r.tap.counts(); after-before > 1000 {
		t.Errorf("one more commit cost %d bytes", after-before)
	}
}

func TestAGlanceReadsFurtherBackOnlyForAGroupWithoutMembers(t *testing.T) {
	r := withCommitLog(t)
	now := time.Now()
	r.logCommits(now.Add(-3*time.Minute), 0, 200, 1000)
	r.logCommits(now, 200, 10, 0)
	memberless := r.snapshot()
	joined := *memberless
	joined.Members = []lag.Member{{ID: "m"}}
	for _, step := range []struct {
		s         *lag.Snapshot
		commits   int
		readsBack bool
	}{{&joined, 10, false}, {memberless, 210, true}, {&joined, 10, false}, {memberless, 210, false}} {
		var log lag.Maybe[lag.CommitLog]
		sent := r.bytesFor(func() { log = r.client.History(r.ctx, step.s, lag.GlanceQuery([]*lag.Snapshot{step.s})).Log })
		if got := len(r.wantNewest(log, 10, 209)); got != step.commits || log.Value.Cut || sent > 100_000 != step.readsBack {
			t.Errorf("with %d members: %d commits for %d bytes, cut: %t", len(step.s.Members), got, sent, log.Value.Cut)
		}
	}
}

func TestACommitLogThatKeptAGlanceWaitingIsLeftAlone(t *testing.T) {
	r := withCommitLog(t)
	r.logCommits(time.Now(), 0, 1, 0)
	s := r.snapshot()
	r.countFetches(true)
	brief, cancel := context.WithTimeout(r.ctx, 2*commitlog.SlowGlance)
	defer cancel()
	query, joined := lag.HistoryQuery{Since: written, Glance: true}, *s
	joined.Members = []lag.Member{{ID: "m"}}
	first, second, withMembers := r.client.History(brief, s, query), r.client.History(r.ctx, s, query), r.client.History(r.ctx, &joined, query)
	if first.Log.Known || second.Log.Known || r.ctx.Err() != nil {
		t.Errorf("got %v and %v, with the test's patience at %v", first, second, r.ctx.Err())
	}
	if len(first.Warnings) != 1 || len(second.Warnings) != 1 || len(withMembers.Warnings) > 0 {
		t.Errorf("want a warning for the group without members, and got %v, %v and %v", first.Warnings, second.Warnings, withMembers.Warnings)
	}
}

func TestACallerWhoGivesUpAtOnceDoesNotKeepOthersFromTheCommitLog(t *testing.T) {
	r := withCommitLog(t)
	r.logCommits(time.Now(), 0, 1, 0)
	s := r.snapshot()
	late, cancel := context.WithTimeout(r.ctx, 0)
	defer cancel()
	r.client.History(late, s, lag.HistoryQuery{Since: written, Glance: true})
	r.wantNewest(r.glance(s), 1, 0)
}

func TestAGlanceAtABusyCommitLogGivesItsNewestPartUntilTheSharedBudgetIsSpent(t *testing.T) {
	r := withCommitLog(t)
	r.client.budget.Fetched(budget.Records, 10<<30) // another share, which glances do not need
	now, s := time.Now(), r.snapshot()
	for round := range int64(4) {
		if r.logCommits(now, round*1000, 1000, 1000); round == 2 {
			r.client.budget.Fetched(budget.Glances, 10<<30)
		}
		var log lag.Maybe[lag.CommitLog]
		sent := r.bytesFor(func() { log = r.glance(s) })
		if round >= 2 && (log.Known || sent > commitlog.LeastStretch) || sent > 512<<10+commitlog.LeastStretch {
			t.Errorf("round %d fetched %d bytes, and known is %t", round, sent, log.Known)
		}
		if round < 2 {
			if r.wantNewest(log, 200, round*1000+999); !log.Value.Cut {
				t.Error("it is not marked as cut")
			}
		}
	}
}

func TestTheGlancesOfOneCallEndWithHalfOfItsReserve(t *testing.T) {
	r := withCommitLog(t)
	now, s, call := time.Now(), r.snapshot(), ongoing.Begin(r.ctx, time.Hour)
	sent := 0
	for round := range int64(10) {
		r.logCommits(now, round*600, 600, 1000)
		sent += r.bytesFor(func() { r.client.History(call, s, lag.HistoryQuery{Since: now, Glance: true}) })
	}
	if sent < 2*mib || sent > 2*mib+512<<10 {
		t.Errorf("%d bytes were fetched", sent)
	}
}

func TestSpentLookUpsDoNotKeepAGateFromTheCommitLog(t *testing.T) {
	r := withCommitLog(t)
	r.logCommits(time.Now(), 0, 3, 0)
	r.must(r.client.budget.LookUp(budget.Records, 10_000_000))
	r.wantNewest(r.glance(r.snapshot()), 3, 2)
}

func TestACommitLogThatGotNoBudgetSaysSoEveryTime(t *testing.T) {
	r := withCommitLog(t)
	r.logCommits(time.Now(), 0, 3, 0)
	r.client.budget.Fetched(budget.Records, 10<<30)
	r.client.budget.Fetched(budget.Glances, 10<<30)
	for _, glance := range []bool{true, true, false} {
		h := r.client.History(r.ctx, r.snapshot(), lag.HistoryQuery{Since: written, Glance: glance})
		if h.Log.Known || !h.OverBudget() || !strings.Contains(h.Warnings[0].Message, "read_bytes_per_second") {
			t.Errorf("with glance %t, got %+v", glance, h)
		}
	}
}
