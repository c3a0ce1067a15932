package attention

import (
	"cmp"
	"time"
)

// habit is how a partition was seen to commit. One commit shows too little: a watch that begins late in a long wait takes it for a short one.
type habit struct {
	// longestRest is the longest that offsets were seen to wait before a commit came.
	longestRest time.Duration
	// cycle and step are the least time and the fewest offsets from one commit to the next. A consumer
	// that commits by the clock, or by count, needs no more than that.
	cycle time.Duration
	step  int64
}

func (h habit) known() bool { return h.cycle != 0 }

func (h habit) with(cycle time.Duration, step int64) habit {
	return habit{h.longestRest, min(cmp.Or(h.cycle, cycle), cycle), min(cmp.Or(h.step, step), step)}
}

// or allows for both habits.
func (h habit) or(other habit) habit {
	return habit{max(h.longestRest, other.longestRest), max(h.cycle, other.cycle), max(h.step, other.step)}
}

func (h habit) brokenBy(rest time.Duration, pending int64) bool {
	return h.known() && rest >= max(old, 2*h.longestRest, 2*h.cycle) && pending >= h.step
}
