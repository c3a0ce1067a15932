package lag

import (
	"slices"
	"time"
)

// MostResets is how often a person may try one within ten minutes.
const MostResets = 4

// Rewind is a commit that moved back.
type Rewind struct {
	At       time.Time
	From, To int64
	// ReadOn is when the commit next moved forward, if a Track saw that.
	ReadOn time.Time
	// Glimpsed means that sampling saw it at one look only, and so may miss its like.
	Glimpsed bool
	// trails means that the commit log shows the leading writer past To for targetAge.
	trails bool
	// stood is for how long the commit log shows it to have stayed behind From, once it has got back there.
	stood time.Duration
}

// Rewinds returns where commits, oldest first, moved back. A deleted commit is no position to move from.
func Rewinds(commits []LoggedCommit) []Rewind {
	var rewinds []Rewind
	for i := 1; i < len(commits); i++ {
		if from, to := commits[i-1].Offset, commits[i].Offset; from.Known && to.Known && to.Value < from.Value {
			rewinds = append(rewinds, Rewind{At: commits[i].Time, From: from.Value, To: to.Value, trails: to.Value < ledBefore(commits[:i+1])})
		} else if n := len(rewinds); n > 0 && rewinds[n-1].stood == 0 && to.Known && to.Value >= rewinds[n-1].From {
			rewinds[n-1].stood = max(time.Millisecond, commits[i].Time.Sub(rewinds[n-1].At))
		}
	}
	return rewinds
}

// ledBefore is how far commits had got targetAge before the last one, going evenly from each to the next. It is zero if they begin later.
func ledBefore(commits []LoggedCommit) int64 {
	then := commits[len(commits)-1].Time.Add(-targetAge)
	for i := len(commits) - 2; i >= 0; i-- {
		if c, next := commits[i], commits[i+1]; !c.Time.After(then) {
			share := then.Sub(c.Time).Seconds() / next.Time.Sub(c.Time).Seconds()
			return c.Offset.Value + int64(share*float64(max(0, next.Offset.Value-c.Offset.Value)))
		}
	}
	return 0
}

// Conflicting reports whether one partition's rewinds, oldest first, show writers that still
// overwrite each other's commits, one of them well behind another.
func Conflicting(rewinds []Rewind, now time.Time) bool {
	// While the leading writer is busy with a batch, the other has nothing to overwrite. Resets are fewer.
	if n := len(rewinds); n > MostResets {
		now = now.Add(-min(rewinds[n-1].stood, ConflictSpan))
	}
	// The latest rewinds may be between two writers that are close together, or follow a batch that both have yet to read.
	for i := max(1, len(rewinds)-maxRewinds); i < len(rewinds); i++ {
		// Each writer only moves forward. So a reset, which lands behind earlier rewinds or leaves
		// from behind them, repeats none of them.
		last := rewinds[i]
		earlier := Filter(rewinds[:i], func(r Rewind) bool { return r.From <= last.From && r.To <= last.To })
		if len(earlier) == 0 || areResets(earlier, last) {
			continue
		}
		// It may miss one turn. Each later rewind shows that it goes on, though between two batches it may have come close.
		// A burst of them, as when a client retries the commits of an outage, shows that only until the burst.
		turn := longestGap(earlier, last)
		lasts := min(time.Duration(len(rewinds)-i-1)*turn, rewinds[len(rewinds)-1].At.Sub(last.At)+turn) + 2*turn + time.Second
		if last.Glimpsed {
			lasts = max(lasts, ConflictSpan)
		}
		if (last.trails || last.To < leadersPast(earlier, last)) && now.Sub(last.At) <= lasts {
			return true
		}
	}
	return false
}

// areResets holds for two rewinds that lie further apart than a writer's commits, and for three that go to one place.
// A fourth within ConflictMemory could as well be a writer that is stuck there.
func areResets(earlier []Rewind, last Rewind) bool {
	n := len(earlier)
	before := earlier[n-1]
	gap := last.At.Sub(before.At)
	if n == 1 {
		return gap > ConflictSpan+targetAge || gap > ConflictSpan && last.samePlace(before)
	}
	fourth := n > 2 && last.At.Sub(earlier[n-3].At) <= ConflictMemory
	return !fourth && gap > ConflictSpan+targetAge && before.At.Sub(earlier[n-2].At) > ConflictSpan && (last.samePlace(before) || before.samePlace(earlier[n-2]))
}

// samePlace reports whether it lands where an earlier one did. A job that is restored from one savepoint may get
// a little further before its first commit.
func (r Rewind) samePlace(earlier Rewind) bool {
	soon := r.At.Sub(earlier.At) < ConflictMemory/4 // or a slow writer would never have a fourth to show it
	return r.To == earlier.To || soon && r.To > earlier.To && 10*(r.To-earlier.To) <= r.From-earlier.From
}

// leadersPast is where the leading writer was targetAge before the last rewind. In a rolling
// restart, the other writer is no further back than that.
func leadersPast(earlier []Rewind, last Rewind) int64 {
	for _, r := range slices.Backward(earlier) {
		if last.At.Sub(r.At) >= targetAge {
			return r.From
		}
	}
	pace := float64(last.From-earlier[0].From) / max(last.At.Sub(earlier[0].At), time.Second).Seconds()
	return last.From - int64(pace*targetAge.Seconds())
}

func longestGap(earlier []Rewind, last Rewind) (longest time.Duration) {
	for _, r := range slices.Backward(earlier) {
		longest, last = max(longest, last.At.Sub(r.At)), r
	}
	return longest
}
