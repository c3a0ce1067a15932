package demo

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lagquery/lagquery/internal/stage"
)

func startForTest(t *testing.T, scenes []scene, trimEvery time.Duration) *Demo {
	t.Helper()
	d, err := start(context.Background(), scenes, trimEvery)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// stuckScene has one partition that flows, and one stuck 60 records before the end.
func stuckScene(restartAfter time.Duration) []scene {
	return []scene{{
		group: "g", topic: "t", written: []int{100, 100}, read: []int{100, 40}, oldest: time.Second,
		rates: []float64{100, 0}, members: 1, capacity: 1000, stuck: new(int32(1)), restartAfter: restartAfter,
	}}
}

// awaitStarts polls the log starts until done, and fails if an unread record is ever deleted.
func awaitStarts(t *testing.T, d *Demo, done func(starts map[int32]kadm.ListedOffset) bool) (stuckCommit int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for sleep(ctx, 20*time.Millisecond) {
		starts, err := d.stage.Admin().ListStartOffsets(ctx, "t")
		if err != nil {
			t.Fatal(err)
		}
		commits, err := (&player{scene: scene{group: "g"}, stage: d.stage}).commits(ctx)
		if err != nil {
			t.Fatal(err)
		}
		for partition, start := range starts["t"] {
			if start.Offset > commits[partition] {
				t.Fatalf("partition %d starts at %d, past the commit at %d", partition, start.Offset, commits[partition])
			}
		}
		if done(starts["t"]) {
			return commits[1]
		}
	}
	t.Fatal("the log starts never got there")
	return 0
}

func TestTrimmingDeletesOnlyWhatWasRead(t *testing.T) {
	t.Parallel()
	d := startForTest(t, stuckScene(0), 50*time.Millisecond)
	commit := awaitStarts(t, d, func(starts map[int32]kadm.ListedOffset) bool { return starts[0].Offset > 100 && starts[1].Offset > 0 })
	if commit != 40 {
		t.Errorf("the stuck commit is %d, want 40", commit)
	}
}

func TestTrimmingKeepsAsMuchPastAsTheSceneStartsWith(t *testing.T) {
	t.Parallel()
	d := startForTest(t, []scene{{group: "g", topic: "t", week: &week{}, rates: []float64{0.1}, members: 1, capacity: 1}}, 20*time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for sleep(ctx, 20*time.Millisecond) {
		log, err := d.stage.Admin().ListStartOffsets(ctx, stage.CommitLogTopic)
		if err != nil {
			t.Fatal(err)
		}
		if log[stage.CommitLogTopic][0].Offset == 0 {
			continue // not trimmed yet
		}
		for _, topic := range []string{"t", stage.CommitLogTopic} {
			oldest, err := d.stage.Admin().ListOffsetsAfterMilli(ctx, 0, topic)
			if age := time.Since(time.UnixMilli(oldest[topic][0].Timestamp)); err != nil || age.Round(time.Hour) != weekSpan {
				t.Errorf("the oldest record of %s is %v old, %v", topic, age, err)
			}
		}
		return
	}
	t.Fatal("the commit log was never trimmed")
}

func TestARestartDropsTheOldBacklogAndStagesANewOne(t *testing.T) {
	t.Parallel()
	d := startForTest(t, stuckScene(1500*time.Millisecond), time.Hour)
	var commit int64
	awaitStarts(t, d, func(starts map[int32]kadm.ListedOffset) bool {
		commit = d.cluster.GroupInfo("g").Commits["t"][1].Offset
		return starts[1].Offset >= 200 && commit%100 != 0 // a restart first commits the old end
	})
	if commit%100 != 40 {
		t.Errorf("the stuck commit is %d, want 40 records into a fresh 100", commit)
	}
}

func TestThePastOfARestartCanBeLookedUpByTime(t *testing.T) {
	t.Parallel()
	d := startForTest(t, []scene{{group: "other", topic: "other", written: []int{1}, read: []int{1}, oldest: time.Minute}}, time.Hour)
	p := &player{scene: scene{group: "g", topic: "t", written: []int{6_000}, read: []int{0}, oldest: 10 * time.Minute}, stage: d.stage}
	ctx := t.Context()
	if err := errors.Join(d.stage.CreateTopic(ctx, "t", 1), d.stage.Append(ctx, stage.Batch{Topic: "t", Count: 7}), p.reset(ctx)); err != nil {
		t.Fatal(err)
	}
	if found, err := d.stage.OffsetsAt(ctx, "t", p.began.Add(-time.Minute)); found[0] != 7+5_400 {
		t.Errorf("a minute before the restart the log ended at %v, %v; want 5407", found, err)
	}
}

func TestARestartRenewsAnOpenTransaction(t *testing.T) {
	t.Parallel()
	d := startForTest(t, []scene{{
		group: "g", topic: "t", written: []int{100}, read: []int{100}, oldest: time.Second, transacted: []int{10}, leftOpen: true,
		restartAfter: 300 * time.Millisecond,
	}}, time.Hour)
	const run = 100 + 10 + 1 // the last is the marker of the abort
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for sleep(ctx, 20*time.Millisecond) {
		stable, err := d.stage.Admin().ListCommittedOffsets(ctx, "t")
		if err != nil {
			t.Fatal(err)
		}
		ends, err := d.stage.Ends(ctx, "t")
		if err != nil {
			t.Fatal(err)
		}
		if at := stable["t"][0].Offset; at > 2*run && at%run == 100 && ends[0] == at+10 {
			return
		}
	}
	t.Fatal("no later run had a transaction of its own open")
}
