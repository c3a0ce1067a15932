package lag

import (
	"slices"
	"sort"
	"time"
)

// Step says that an offset kept its old value until After, and had a new one by By.
type Step struct {
	After, By Time
	Offset    int64
}

// Time is the best guess at when the step happened.
func (s Step) Time() Time { return s.After.Add(s.By.Sub(s.After) / 2) }

// Series is the history of one of a log's offsets. Its first step is the first reading, not a change.
type Series []Step

// At interpolates the offset at a time. Outside the series it holds level.
func (s Series) At(t Time) float64 {
	i := sort.Search(len(s), func(i int) bool { return s[i].By > t })
	if i == 0 {
		return float64(s[0].Offset)
	}
	level := float64(s[i-1].Offset)
	if i == len(s) || t <= s[i].After {
		return level
	}
	return level + (float64(s[i].Offset)-level)*float64(t-s[i].After)/float64(s[i].By-s[i].After)
}

// Passing returns the step that took the series past an offset, and when within it that happened
// if it rose evenly. It is not found if that was before the first reading, or has yet to happen.
func (s Series) Passing(offset int64) (step Step, at Time, found bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].Offset > offset })
	if i == 0 || i == len(s) {
		return Step{}, 0, false
	}
	share := float64(offset-s[i-1].Offset) / float64(s[i].Offset-s[i-1].Offset)
	return s[i], s[i].After + Time(share*float64(s[i].By-s[i].After)), true
}

// Level returns the time over which the series was seen to stay at an offset, given its last reading.
func (s Series) Level(offset int64, now Time) (from, to Time, found bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].Offset >= offset })
	switch {
	case i == len(s) || s[i].Offset != offset:
		return 0, 0, false
	case i == len(s)-1:
		return s[i].By, now, true
	default:
		return s[i].By, s[i+1].After, true
	}
}

// extend adds a reading taken at now, the one before it having been taken at last.
func (s Series) extend(last, now Time, offset int64, limit int) Series {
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

// Commit is a commit that moved the group. It carries its own start, so thinning loses no wait's length.
type Commit struct {
	Step
	// From is the offset that it replaced, which had stood since Since or longer.
	From  int64
	Since Time
	// Jump is set when its advance is not work done: the first commit, a rewind, one over expired offsets, or one during an outage.
	Jump bool
}

func mergeCommits(dropped, next Commit) Commit {
	next.Jump = next.Jump || dropped.Jump
	return next
}

// thin keeps a history within limit by dropping the entries that lie closest together for their age.
// So detail fades with age, and long pauses stay. It copies, as older Windows share the slice.
func thin[S ~[]E, E interface{ Time() Time }](history S, limit int, merge func(dropped, next E) E) S {
	for len(history) > limit {
		last := len(history) - 1
		worth := make([]float64, last)
		for i := 1; i < last; i++ {
			worth[i] = float64(history[i+1].Time()-history[i-1].Time()) / float64(history[last].Time().Sub(history[i].Time())+time.Second)
		}
		cheap := slices.Sorted(slices.Values(worth[1:]))[last/4]
		kept := append(make(S, 0, limit+1), history[0])
		for i := 1; i <= last; i++ {
			if i < last && worth[i] <= cheap {
				i++
				kept = append(kept, merge(history[i-1], history[i]))
			} else {
				kept = append(kept, history[i])
			}
		}
		history = kept
	}
	return history
}

// Later returns the part of a history, sorted by time, that comes after t.
func Later[S ~[]E, E interface{ Time() Time }](history S, t Time) S {
	return history[sort.Search(len(history), func(i int) bool { return history[i].Time() > t }):]
}
