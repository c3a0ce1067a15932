package forecast

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Job is a group whose members join, drain and leave on a rhythm.
type Job struct {
	Period, Length time.Duration
	// LastStart is when its last run began, and Runs is how many were seen.
	LastStart lag.Time
	Runs      int
	// Plausible is set even if it seems to leave records behind, as it would if they were backdated.
	Plausible bool
}

// Due is when the next run should begin.
func (j Job) Due() lag.Time { return j.LastStart.Add(j.Period) }

// Missed reports whether two runs have failed to begin.
func (j Job) Missed(now lag.Time) bool {
	return late(now.Sub(j.LastStart), j.Period+min(j.Length, slowestClock)/2)
}

type run struct{ from, to lag.Time }

// runsOf lists the stays of members between two times without any. The last has no end if it goes on.
func runsOf(rebalances []lag.Rebalance) (runs []run) {
	running := false
	for _, r := range rebalances {
		switch {
		case r.Members > 0 && !running:
			runs = append(runs, run{from: r.From})
		case r.Members == 0 && running:
			runs[len(runs)-1].to = r.To
		}
		running = r.Members > 0
	}
	return runs
}

// jobOf tells a periodic job from a crash loop, which comes straight back or gets nowhere.
func jobOf(rebalances []lag.Rebalance, partitions []*Partition) lag.Maybe[Job] {
	runs := runsOf(rebalances)
	runs = runs[max(0, len(runs)-fewestSteps-1):]
	if len(runs) < 2 || runs[1].to == 0 {
		return lag.Maybe[Job]{}
	}
	var periods, lengths []time.Duration
	for i, r := range runs {
		if i > 0 {
			periods = append(periods, r.from.Sub(runs[i-1].from))
		}
		if r.to > 0 {
			lengths = append(lengths, r.to.Sub(r.from))
		}
	}
	last := runs[len(runs)-1]
	job := Job{Period: lag.Median(periods), Length: lag.Median(lengths), LastStart: last.from, Runs: len(runs)}
	if last.to == 0 {
		last = runs[len(runs)-2]
	}
	leftOver := slices.ContainsFunc(partitions, func(p *Partition) bool {
		_, arrived := p.past.arrival(p.FirstUnread())
		if !p.past.dated(p.FirstUnread()) || p.past.track.Unchecked {
			arrived = p.past.lastCommit().Value.Time()
		}
		return p.past.readable() > strayOffsets && arrived < last.from.Add(-nearEnd)
	})
	regular := slices.Max(periods).Seconds() <= periodSpread*slices.Min(periods).Seconds() && !late(slices.Max(lengths)-slowestClock, slices.Min(lengths))
	staysAway := job.Period-job.Length >= max(calmTime, min(job.Length, slowestClock))
	job.Plausible = regular && staysAway && slices.ContainsFunc(partitions, func(p *Partition) bool {
		return p.past.lastCommit().Value.By > last.from && !job.Missed(p.past.now)
	})
	return lag.Maybe[Job]{Value: job, Known: regular && staysAway && !leftOver}
}

// ownedSince is when the members got their partitions, or zero if that is unknown. Rebalances that
// keep coming put it off by stallAfter at most, and a loop of them not at all.
func ownedSince(rebalances []lag.Rebalance, stallAfter time.Duration) (since lag.Time, loop bool) {
	if len(rebalances) == 0 {
		return 0, false
	}
	last := rebalances[len(rebalances)-1].To
	first := last
	for _, r := range slices.Backward(rebalances) {
		if first.Sub(r.To) >= stallAfter {
			break
		}
		first = r.To
	}
	if chain := lag.Later(rebalances, first-1); len(chain) > twoRestarts && lag.Looping(chain) {
		return first, true
	}
	return min(last, first.Add(stallAfter)), false
}
