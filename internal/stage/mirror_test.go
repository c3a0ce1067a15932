package stage

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// told reads a commit log of one partition as words.
func told(t *testing.T, s *Stage) (words []string) {
	t.Helper()
	for _, r := range readAll(t, s, CommitLogTopic, 0) {
		var commit kmsg.OffsetCommitValue
		var group kmsg.GroupMetadataValue
		if r.Key[1] == 1 {
			must(t, commit.ReadFrom(r.Value))
			words = append(words, fmt.Sprint("commit ", commit.Offset))
		} else {
			must(t, group.ReadFrom(r.Value))
			words = append(words, fmt.Sprintf("generation %d of %d", group.Generation, len(group.Members)))
		}
	}
	return words
}

// The mirror is not run here, so all that the log shows it shows because it was read.
func TestWhoeverReadsTheCommitLogFindsWhatTheGroupHasDone(t *testing.T) {
	t.Parallel()
	s, fake := onFake(t)
	ctx := t.Context()
	must(t, s.CreateTopic(ctx, "t", 1))
	log, err := s.CreateCommitLog(ctx, fake, 1, "g")
	must(t, err)
	mirror := s.NewMirror(ctx, fake, log)
	want := []string{"generation 1 of 2", "commit 0", "generation 2 of 0"}
	check := func(more ...string) {
		t.Helper()
		if want = append(want, more...); !slices.Equal(told(t, s), want) {
			t.Fatalf("got %q, want %q", told(t, s), want)
		}
	}
	follow := func() {
		t.Helper()
		must(t, s.Commit(ctx, "g", "t", Offsets{0: 0}))
		must(t, mirror.Follow(ctx, fake.GroupInfo("g"), GroupPast{
			Until: time.Now(), Commits: []LogEntry{CommitEntry(noon.Add(time.Second), "g", Position{"t", 0, 0})},
			Rebalances: []Rebalance{{noon, RangeMembers("t", 1, "a", "b")}, {noon.Add(time.Minute), nil}},
		}))
	}
	follow()
	check()

	must(t, s.Commit(ctx, "g", "t", Offsets{0: 7}))
	check("commit 7")
	follow()
	want = want[:3]
	check()

	running, leave := context.WithCancel(ctx)
	left := make(chan error, 1)
	go func() { left <- s.Consume(running, Consumer{Group: "g", Topics: []string{"t"}, Capacity: 1}) }()
	_, err = fake.WaitGroupStable(ctx, "g", 1)
	must(t, err)
	check("generation 3 of 1")
	leave()
	must(t, <-left)
	check("generation 4 of 0")
}
