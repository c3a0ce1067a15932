package lag_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

var epoch = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// writer commits between two times, from an offset that rises at its pace from time 0.
type writer struct{ from, until, every, offset, pace float64 }

func commitsOf(random *rand.Rand, writers []writer) []lag.LoggedCommit {
	var commits []lag.LoggedCommit
	for _, w := range writers {
		for t := w.from + random.Float64()*w.every; t < w.until; t += w.every {
			commits = append(commits, lag.LoggedCommit{Time: at(t), Offset: lag.Some(int64(w.offset + w.pace*t))})
		}
	}
	slices.SortFunc(commits, func(a, b lag.LoggedCommit) int { return a.Time.Compare(b.Time) })
	return commits
}

func TestOnlyWritersThatAreFarApartAndStillAtItConflict(t *testing.T) {
	for name, c := range map[string]struct {
		writers []writer
		want    bool
	}{
		"one far behind":          {[]writer{{0, 60, 1, 1e5, 100}, {0, 60, 2, 0, 10}}, true},
		"on an idle topic":        {[]writer{{0, 60, 2, 1e5, 0}, {0, 60, 1, 50, 0}}, true},
		"one that commits seldom": {[]writer{{0, 60, 1, 1e5, 100}, {0, 60, 20, 0, 10}}, true},
		"one that has just begun": {[]writer{{0, 60, 1, 1e5, 100}, {56, 60, 1, 0, 10}}, true},
		"three writers":           {[]writer{{0, 60, 1, 1e5, 100}, {0, 60, 1, 5e4, 10}, {0, 60, 1, 0, 10}}, true},
		"two far behind a third":  {[]writer{{0, 60, 1, 1e5, 100}, {0, 60, 1, 20, 10}, {0, 60, 1, 0, 10}}, true},
		"one that has stopped":    {[]writer{{0, 60, 1, 1e5, 100}, {0, 50, 1, 0, 10}}, false},
		"one reset":               {[]writer{{0, 57, 1, 1e5, 100}, {57, 60, 1, 0, 10}}, false},
		"a reset, then another":   {[]writer{{0, 50, 1, 1e5, 100}, {50, 57, 1, 5e4, 100}, {57, 60, 1, 0, 10}}, false},
		"a restart, then a reset": {[]writer{{0, 50, 1, 1e5, 100}, {50, 57, 1, 1e5 - 300, 100}, {57, 60, 1, 0, 10}}, false},
		"a brief overlap":         {[]writer{{0, 60, 1, 1e5, 100}, {55, 60, 1, 1e5 - 300, 100}}, false},
		"a long overlap":          {[]writer{{0, 60, 1, 1e5, 100}, {20, 60, 1, 1e5 - 300, 100}}, false},
	} {
		for seed := range uint64(50) {
			rewinds := lag.Rewinds(commitsOf(rand.New(rand.NewPCG(seed, 0)), c.writers))
			if got := lag.Conflicting(rewinds, at(60)); got != c.want {
				t.Errorf("%s, seed %d: conflicting is %t, on %v", name, seed, got, rewinds)
				break
			}
		}
	}
}

func TestReadsThatOverlapShowNoConflict(t *testing.T) {
	for overlap, want := range map[float64]bool{0: true, 1.5: false} {
		var seen lag.Sightings
		for i, commit := range []int64{900, 100, 900, 100} {
			seen.See(&lag.Snapshot{At: at(float64(i)), CommitsAt: at(float64(i) + overlap), Partitions: []lag.Partition{{Committed: lag.Some(commit)}}})
		}
		if got := len(seen.Conflicts()) > 0; got != want {
			t.Errorf("with reads that take %v s, conflict is %t", overlap, got)
		}
	}
}

// Records come in a batch every 28 s, and one writer is a batch behind the other.
func TestAWriterThatIsOneBatchBehindStillConflicts(t *testing.T) {
	var rewinds []lag.Rewind
	for i, from := range []int64{663, 708, 708, 708, 753, 753} {
		rewinds = append(rewinds, lag.Rewind{At: at(8.3 * float64(i)), From: from, To: from - 45})
	}
	if !lag.Conflicting(rewinds, at(47)) || lag.Conflicting(rewinds, at(70)) {
		t.Errorf("want a conflict until both have stopped, on %v", rewinds)
	}
}

// The coordinator stamps commits in milliseconds, so a reset can share its time with the commit that it undoes.
func TestOneResetIsNoConflictHoweverItIsRead(t *testing.T) {
	for seed := range uint64(2000) {
		rnd := rand.New(rand.NewPCG(seed, 1))
		var all []lag.LoggedCommit
		now, offset, reset := 0.0, int64(5000), 1+rnd.IntN(6)
		for i := range 8 {
			now += []float64{0, 0, 0.001, -0.001, 1}[rnd.IntN(5)]
			if offset += rnd.Int64N(2) * 100; i == reset {
				offset = 0
			}
			all = append(all, lag.LoggedCommit{Time: at(now), Offset: lag.Some(offset)})
		}
		s := &lag.Snapshot{At: at(now), CommitsAt: at(now), Partitions: []lag.Partition{{Committed: lag.Some(offset)}}}
		var seen lag.Sightings
		seen.See(s)
		for range 6 {
			from := rnd.IntN(8)
			part := all[from : from+1+rnd.IntN(8-from)]
			seen.Read(s, lag.HistoryQuery{Since: at(-60)}, lag.Some(lag.CommitLog{Complete: true, Commits: map[lag.TopicPartition][]lag.LoggedCommit{{}: part}}))
			if c := seen.Conflicts(); len(c) > 0 {
				t.Fatal(seed, c)
			}
		}
	}
}

func TestAnOlderReadingThatEndsLastErasesNoConflict(t *testing.T) {
	var all []lag.LoggedCommit
	for i, offset := range []int64{50_000, 20, 50_200, 40} {
		all = append(all, lag.LoggedCommit{Time: at(float64(i)), Offset: lag.Some(offset)})
	}
	var seen lag.Sightings
	for _, n := range []int{4, 3} {
		s := &lag.Snapshot{At: all[n-1].Time, CommitsAt: all[n-1].Time, Partitions: []lag.Partition{{Committed: all[n-1].Offset}}}
		seen.See(s)
		seen.Read(s, lag.HistoryQuery{Since: at(-60)}, lag.Some(lag.CommitLog{Complete: true, Commits: map[lag.TopicPartition][]lag.LoggedCommit{{}: all[:n]}}))
		if len(seen.Conflicts()) == 0 {
			t.Errorf("no conflict after the reading of %d commits", n)
		}
	}
}

// These are librdkafka's, on Apache Kafka, while two brokers of three were down and as they came back.
func TestCommitsThatWereRetriedOutOfOrderSoonStopConflicting(t *testing.T) {
	var commits []lag.LoggedCommit
	for _, c := range [][2]float64{
		{45, 983}, {55, 1202}, {58, 1246}, {63, 1289}, {69, 1246}, {74, 1289}, {74.45, 1246}, {79, 1333}, {79.45, 1289}, {84.45, 1333}, {84.51, 1421},
		{89.5, 1377}, {89.56, 1640}, {89.66, 1508}, {89.68, 1728}, {89.7, 1421}, {89.75, 1596}, {89.77, 1289}, {89.84, 1946}, {91, 1990},
	} {
		commits = append(commits, lag.LoggedCommit{Time: at(c[0]), Offset: lag.Some(int64(c[1]))})
	}
	rewinds := lag.Rewinds(commits)
	if !lag.Conflicting(rewinds, at(91)) || lag.Conflicting(rewinds, at(125)) {
		t.Errorf("they should conflict at first, and not half a minute later: %v", rewinds)
	}
}
