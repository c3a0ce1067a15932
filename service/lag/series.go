package lag

import (
	"math"
	"slices"
	"sort"
)

// Step says that an offset took a new value between two times, in seconds on its Window's clock.
type Step struct {
	After, By float64
	Offset    int64
}

// Time is the best guess at when the step happened.
func (s Step) Time() float64 { return (s.After + s.By) / 2 }

// Series is the history of one of a log's offsets. Its first step is the first reading, not a change.
type Series []Step

// At interpolates the offset at a time. Outside the series it holds level.
func (s Series) At(t float64) float64 {
	i := sort.Search(len(s), func(i int) bool { return s[i].By > t })
	if i == 0 {
		return float64(s[0].Offset)
	}
	level := float64(s[i-1].Offset)
	if i == len(s) || t <= s[i].After {
		return level
	}
	return level + (float64(s[i].Offset)-level)*(t-s[i].After)/(s[i].By-s[i].After)
}

// AtLeast is the last value read at or before a time, which must lie within the series.
func (s Series) AtLeast(t float64) int64 {
	return s[sort.Search(len(s), func(i int) bool { return s[i].By > t })-1].Offset
}

// NextRead is the value at the first reading after a time, or the latest if there is none.
func (s Series) NextRead(t float64) int64 {
	return s[max(1, sort.Search(len(s), func(i int) bool { return s[i].After >= t }))-1].Offset
}

// Passed returns a time by which the series had gone past offset, and whether that was seen to
// happen. If not, it happened at some unknown earlier time.
func (s Series) Passed(offset int64) (by float64, seen bool) {
	i := min(sort.Search(len(s), func(i int) bool { return s[i].Offset > offset }), len(s)-1)
	return s[i].By, i > 0
}

// WithinUntil is the last time at which the series is known not to have gone past offset.
func (s Series) WithinUntil(offset int64) float64 {
	i := min(sort.Search(len(s), func(i int) bool { return s[i].Offset > offset }), len(s)-1)
	if i == 0 {
		return math.Inf(-1)
	}
	return s[i].After
}

// LevelFor is how long the series was seen to stay at an offset, given the time of its last reading.
func (s Series) LevelFor(offset int64, now float64) float64 {
	i := sort.Search(len(s), func(i int) bool { return s[i].Offset >= offset })
	switch {
	case i == len(s) || s[i].Offset != offset:
		return 0
	case i == len(s)-1:
		return now - s[i].By
	default:
		return s[i+1].After - s[i].By
	}
}

// extend adds a reading taken at now, the one before it having been taken at last.
func (s Series) extend(last, now float64, offset int64, limit int) Series {
	if len(s) == 0 {
		return Series{{now, now, offset}}
	}
	if offset <= s[len(s)-1].Offset {
		return s
	}
	return thin(append(s, Step{last, now, offset}), limit, func(dropped, next Step) Step {
		next.After = dropped.After
		return next
	})
}

// Commit is a commit that moved the group forward.
type Commit struct {
	Step
	// Advance is how far it moved.
	Advance int64
	// Jump is set when Advance is not work done: the first commit, or one over expired offsets.
	Jump bool
}

func mergeCommits(dropped, next Commit) Commit {
	next.Advance += dropped.Advance
	next.Jump = next.Jump || dropped.Jump
	return next
}

// thin keeps a history within limit by merging pairs in its older half, so that detail fades with
// age. It copies, as older Windows share the slice.
func thin[S ~[]E, E any](history S, limit int, merge func(dropped, next E) E) S {
	for len(history) > limit {
		older := len(history) / 2
		kept := append(make(S, 0, limit+1), history[0])
		i := 1
		for ; i+1 <= older; i += 2 {
			kept = append(kept, merge(history[i], history[i+1]))
		}
		history = append(kept, history[i:]...)
	}
	return history
}

// since returns the part of a history, sorted by time, that is later than t.
func since[S ~[]E, E any](history S, t float64, timeOf func(E) float64) S {
	i, _ := slices.BinarySearchFunc(history, t, func(e E, t float64) int {
		if timeOf(e) <= t {
			return -1
		}
		return 1
	})
	return history[i:]
}
