package forecast

import (
	"math"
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
	// Left are the partitions on which its last run left records behind.
	Left []*Partition
	// skipped are not among them: auto.offset.reset=latest would leave those alone.
	skipped []*Partition
	// onDemand is set with it for one that drains and keeps no rhythm, as when an autoscaler starts it.
	onDemand bool
	// ScalesToZero is set too if its members came only for work and mostly left with none, as a crash loop's do not.
	ScalesToZero bool
}

// Due is when the next run should begin.
func (j Job) Due() lag.Time { return j.LastStart.Add(j.Period) }

// Overdue reports whether a run is later than any usual one.
func (j Job) Overdue(now lag.Time) bool { return now > j.Due() && !j.usualPeriod(now.Sub(j.LastStart)) }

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
func jobOf(rebalances []lag.Rebalance, partitions []*Partition, now lag.Time) lag.Maybe[Job] {
	all := runsOf(rebalances)
	runs := all[max(0, len(all)-rememberedRuns):]
	if len(runs) < 2 || runs[1].to == 0 {
		return lag.Maybe[Job]{}
	}
	var periods, lengths, absences []time.Duration
	for i, r := range runs {
		if i > 0 {
			periods, absences = append(periods, r.from.Sub(runs[i-1].from)), append(absences, r.from.Sub(runs[i-1].to))
		}
		if r.to > 0 {
			lengths = append(lengths, r.to.Sub(r.from))
		}
	}
	last, lingered := runs[len(runs)-1], runs[0].lingered(runs[1], partitions)
	if !lingered && lengths[0] > lengths[1] { // the first run may have had a backlog to clear
		lengths = lengths[1:]
	}
	job := Job{Period: lag.Median(periods), Length: lag.Median(lengths), LastStart: last.from, Runs: len(runs)}
	if last.to == 0 {
		if job.Missed(now) { // it has become a service
			return lag.Maybe[Job]{}
		}
		last = runs[len(runs)-2]
	}
	job.skipped = lag.Filter(partitions, func(p *Partition) bool {
		return p.uncommittedAndOlderThan(all[0].from, now.Sub(last.from)+nearEnd) && slices.ContainsFunc(partitions, func(other *Partition) bool { return other.Topic == p.Topic && last.worked(other) })
	})
	job.Left = lag.Filter(partitions, func(p *Partition) bool { return last.leftRecords(p, job.LastStart) && !slices.Contains(job.skipped, p) })
	away, drained := job.staysAway(lag.Median(absences), last.outstayed(partitions)), len(job.Left) == 0
	regular := mostAre(periods, job.usualPeriod) && mostAre(lengths, job.usualLength)
	onDemand := drained && !regular && len(runs) >= fewestSteps && !slices.ContainsFunc(partitions, func(p *Partition) bool {
		return late(p.Waited, slices.Max(periods))
	})
	job.Plausible = away && (regular && !job.Missed(now) || onDemand) &&
		slices.ContainsFunc(partitions, func(p *Partition) bool { return p.past.lastCommit().Value.By > last.from })
	job.onDemand = onDemand && job.Plausible
	ended := lag.Filter(runs, func(r run) bool { return r.to > 0 })
	job.ScalesToZero = job.onDemand && !slices.ContainsFunc(ended, func(r run) bool { return !slices.ContainsFunc(partitions, r.worked) }) &&
		2*len(lag.Filter(ended, func(r run) bool { return slices.ContainsFunc(partitions, r.endedAtWork) })) < len(ended)
	return lag.Maybe[Job]{Value: job, Known: away && regular && drained && (len(ended) > 2 || !lingered)}
}

func (j Job) usualPeriod(d time.Duration) bool {
	return (max(d, j.Period) - startJitter).Seconds() <= math.Sqrt(periodSpread)*min(d, j.Period).Seconds()
}

func (j Job) usualLength(d time.Duration) bool {
	return !late(max(d, j.Length)-slowestClock, min(d, j.Length))
}

// staysAway tells it from a service that is restarted now and then. One absence alone must be a long one.
func (j Job) staysAway(absence, outstayed time.Duration) bool {
	share := awayShare
	if j.Runs < fewestSteps {
		share *= fewestSteps
	}
	if j.Length-outstayed > absence { // one that is killed outstays too, but is restarted sooner
		outstayed = 0
	}
	return absence+outstayed >= max(calmTime, min(j.Length-outstayed-startJitter, slowestClock), lag.Seconds(share*j.Period.Seconds()))
}

// outstayed is how long its members were listed after they had gone, as static ones are, and any that exit without closing.
// That shows as records that waited from the last commit until a session's timeout.
func (r run) outstayed(partitions []*Partition) time.Duration {
	var lastCommit lag.Time
	for _, p := range partitions {
		all := p.past.track.Commits
		if n := len(all) - len(lag.Later(all, r.to.Add(lastWords))); n > 0 {
			lastCommit = max(lastCommit, all[n-1].Time())
		}
	}
	if silence := r.to.Sub(lastCommit); lastCommit < r.from || (silence-sessionTimeout).Abs() > usualClock || !slices.ContainsFunc(partitions, r.endedAtWork) {
		return 0
	}
	return sessionTimeout
}

// leftRecords reports whether it ended before some that it could have read when it began, and the latest run has not made up for that.
func (r run) leftRecords(p *Partition, latest lag.Time) bool {
	before := func(offset int64, start lag.Time) bool {
		_, arrived := p.past.arrival(offset)
		if !p.past.dated(offset) || p.past.track.Unchecked {
			arrived = p.past.lastCommit().Value.Time()
		}
		return arrived.Add(p.past.hidden) < start.Add(-nearEnd)
	}
	ended := p.FirstUnread()
	if later := lag.Later(p.past.track.Commits, max(latest, r.to.Add(lastWords))); latest > r.from && len(later) > 0 && !later[0].Jump && later[0].From+strayOffsets < ended {
		ended = later[0].From + strayOffsets
	}
	return (p.past.readable() > strayOffsets || p.Scan.Value.Records > 1) && before(ended, r.from) && before(p.FirstUnread(), latest)
}

// lingered reports whether it stayed at the end of every log for far longer than another run took. With no
// third to go by, it was then more likely a service that has stopped twice than a job with a first backlog.
func (r run) lingered(other run, partitions []*Partition) bool {
	since := r.to.Add(-slowestClock - lateFactor*other.to.Sub(other.from))
	var distances []time.Duration
	for _, p := range partitions {
		all := p.past.track.Commits
		if n := len(all) - len(lag.Later(all, since)); n > 0 && all[n-1].Time() > r.from {
			distances = append(distances, p.past.distance(all[n-1], 0))
		}
	}
	return len(distances) > 0 && slices.Max(distances) <= nearEnd
}

// worked reports whether it committed a record that was there before it began.
func (r run) worked(p *Partition) bool {
	commits := lag.Later(p.past.track.Commits, r.from)
	if len(commits) == 0 || commits[0].After > r.to {
		return false
	}
	earliest, _ := p.past.arrival(commits[0].From)
	return earliest < r.from
}

// endedAtWork holds unless the commit is known to have rested at the end of the log for a while before the members left.
func (r run) endedAtWork(p *Partition) bool {
	idleFrom, rested := r.to.Add(-nearEnd), p.FirstUnread()
	if later := lag.Later(p.past.track.Commits, idleFrom); len(later) > 0 {
		rested = later[0].From
	}
	_, next := p.past.arrival(rested + 1) // the first may be a marker
	return p.past.track.Since > idleFrom || next <= r.to
}

// mostAre allows for a run that was skipped, long, or started by hand, beside enough others to show a rhythm.
func mostAre(spans []time.Duration, usual func(time.Duration) bool) bool {
	n := len(lag.Filter(spans, usual))
	return n == len(spans) || n >= max(fewestSteps, 2*(len(spans)-n))
}
