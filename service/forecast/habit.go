package forecast

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// pastWait is for how long records waited for one commit. Unlisted is the time that shorter waits took just before it.
type pastWait struct {
	ended            lag.Time
	length, unlisted time.Duration
}

func (w pastWait) Time() lag.Time { return w.ended }

// habitOf is the longest that records are known to wait for a commit as a rule: ever, and under the present members.
func habitOf(t timeline, rebalances []lag.Rebalance) (ever, present time.Duration) {
	var changed lag.Time
	if n := len(rebalances); n > 0 {
		changed = rebalances[n-1].To
	}
	waits, latest := pastWaits(t, rebalances), newHabit(t, rebalances, changed)
	ever = max(usualWait(waits, changed), latest)
	if own := lag.Later(waits, changed); len(own) > fewestSteps && len(own) < len(waits) {
		return ever, min(ever, max(usualWait(own, changed), latest))
	}
	return ever, ever
}

// recurringWait is the longest that records have waited more than once.
func recurringWait(t timeline, rebalances []lag.Rebalance) (twice time.Duration) {
	var once time.Duration
	for _, w := range pastWaits(t, rebalances) {
		once, twice = max(once, w.length), max(twice, min(once, w.length))
	}
	return twice
}

// pastWaits count from the last rebalance: until then, records may have awaited a job's next run, or a restart.
func pastWaits(t timeline, rebalances []lag.Rebalance) (waits []pastWait) {
	var unlisted time.Duration
	for i, c := range t.track.Commits {
		if i > 0 {
			unlisted += max(0, c.Since.Sub(t.track.Commits[i-1].Time()))
		}
		if c.Jump {
			continue
		}
		_, since := t.awaited(c)
		// One sample reads the members a moment after the commits.
		for _, r := range slices.Backward(rebalances[:len(rebalances)-len(lag.Later(rebalances, c.By.Add(min(inFlight, c.By.Sub(c.After)))))]) {
			if r.Members > 0 {
				since = max(since, r.To)
				break
			}
		}
		waits, unlisted = append(waits, pastWait{c.Time(), max(0, c.Time().Sub(max(since, c.Since))), unlisted}), 0
	}
	return waits
}

// newHabit is the lesser of the last two waits, or the only whole one since the members changed, if each ended near the end of the log.
func newHabit(t timeline, rebalances []lag.Rebalance, changed lag.Time) time.Duration {
	last := t.track.Commits[max(0, len(t.track.Commits)-2):]
	if len(last) < 2 {
		return 0
	}
	if last[0].Since < changed && changed <= last[1].Since {
		last = last[1:]
	}
	var started lag.Time
	if runs := runsOf(rebalances); len(runs) > 0 {
		started = runs[len(runs)-1].from
	}
	return slices.Min(lag.Map(last, func(c lag.Commit) time.Duration {
		_, arrived := t.awaited(c)
		if waited := c.Time().Sub(max(arrived, c.Since, started)); !c.Jump && 2*t.distance(c, 0) <= waited {
			return waited
		}
		return 0
	}))
}

// usualWait is the commonWait, unless waits that long were incidents, or stopped coming when the members last changed.
func usualWait(waits []pastWait, changed lag.Time) time.Duration {
	usual, total := commonWait(waits)
	long := lag.Filter(waits, func(w pastWait) bool { return !late(usual, w.length) })
	if len(long) == 0 {
		return 0
	}
	short := lag.Filter(waits, func(w pastWait) bool { return late(usual, w.length) })
	spacing, spent := usual, long[0].length
	for i, w := range long[1:] {
		spacing, spent = max(spacing, w.ended.Sub(long[i].ended)), spent+w.length
	}
	last := long[len(long)-1].ended
	switch calm := lag.Later(waits, last); {
	case len(calm) >= fewestSteps && (len(long) == 1 || len(long) < fewestSteps && 2*(total-spent) > spent):
		return usualWait(short, changed)
	case len(calm) > 0 && changed >= last && late(calm[len(calm)-1].ended.Sub(last), spacing):
		return usualWait(calm, changed)
	case len(long) == 1 && len(short) >= fewestSteps:
		usual, _ = commonWait(short)
	}
	return usual
}

// commonWait is the longest of a kind that makes up a good share of all waiting.
func commonWait(waits []pastWait) (common, total time.Duration) {
	for _, w := range waits {
		total += w.length + w.unlisted
	}
	var longer time.Duration
	for _, common = range slices.Backward(slices.Sorted(slices.Values(lag.Map(waits, func(w pastWait) time.Duration { return w.length })))) {
		if longer += common; longer.Seconds() >= habitShare*total.Seconds() {
			break
		}
	}
	return common, total
}
