package forecast

import (
	"maps"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// shortBy is what a partition's commits say of a habit of resting one record short of the end.
type shortBy struct {
	// rested counts those that stayed one short while the log paused, and brief those where the pause was only
	// long for the traffic.
	rested, brief, commits int
	// reachedEnd is set if any did, which rules the habit out.
	reachedEnd bool
	// lingers is set if the last has rested for longer than even a slow consumer is likely to have the record in hand.
	lingers bool
}

func shortByOf(t timeline) (s shortBy) {
	// A marker looks the same, so a log in which a scan has found one shows nothing.
	scan := t.Scan.Value
	markers := t.Scan.Known && scan.Records+scan.Gaps < scan.To-t.Resume().Value
	if t.readable() == 0 || markers || t.FirstUnread() != t.Resume().Value || t.Share != nil {
		return shortBy{reachedEnd: t.Committed.Or(0) > 0 && t.Pending().Value == 0 || t.Share != nil}
	}
	all, sampled := t.track.Commits, lag.Later(t.track.Commits, t.track.Stables[0].By)
	// Older commits may be an earlier version's.
	for _, c := range all[max(0, len(all)-len(sampled)-recurring):] {
		next, _, came := t.track.Ends.Passing(c.Offset)
		s.reachedEnd = s.reachedEnd || came && next.After >= c.By && c.Offset > 0
	}
	for _, c := range sampled {
		s.commits++
		switch from, to, found := t.track.Ends.Level(c.Offset+1, t.now); {
		case !found || from > c.By.Add(inFlight), c.Offset-c.From <= strayOffsets && c.By.Sub(from) > nearEnd:
		case to.Sub(c.By) >= restingTime && (c.Offset-c.From > strayOffsets || c.By.Sub(from) <= restingTime):
			s.rested++
		case to.Sub(c.By) >= restingTime, to.Sub(from).Seconds()*t.in.rate.Value.perSecond >= severalRecords:
			s.brief++
		}
	}
	// The record's timestamp tells of the last commit, even one that was only logged.
	if c := t.lastCommit().Value; t.Pending().Value == 1 && t.stamped.Or(t.now) < c.By && t.now.Sub(c.By) >= restingTime {
		rest, took := t.now.Sub(c.By), c.By.Sub(t.stamped.Value)
		if s.commits == 0 {
			s.rested++
		}
		s.lingers = took <= nearEnd && rest > slowestClock+lateSlack || took <= restingTime && rest > nearEnd && t.stamped.Value <= c.After
	}
	return s
}

// oneShort finds the topics on which the application has that habit. One such commit may have had a record in hand, but
// two are a habit, on one partition or across several.
func oneShort(partitions []*Partition) map[string]bool {
	found, reachedEnd, unread := map[string]bool{}, map[string]bool{}, map[string]bool{}
	var once, lingering []*Partition
	for _, p := range partitions {
		s := shortByOf(p.past)
		if unread[p.Topic] = unread[p.Topic] || p.ReadDenied; s.reachedEnd || leftNothing(p) && p.Committed.Value > 0 {
			reachedEnd[p.Topic] = true
			continue
		}
		if unit := p.rhythm.unit; unit > 0 && (p.Committed.Value%unit == 0 || 2*(s.rested+s.brief) < s.commits) {
			continue // a sink leaves what does not fill its count, which is one record only by chance
		}
		found[p.Topic] = found[p.Topic] || s.rested >= 2 || s.rested+s.brief >= max(fewestSteps, s.commits/2)
		// A consumer that handles several records a second is not held up for all of a pause by one.
		if s.rested > 0 && float64(p.rhythm.step) >= severalRecords*p.rhythm.interval.Or(slowestClock).Seconds() {
			once = append(once, p)
		}
		if s.lingers {
			lingering = append(lingering, p)
		}
	}
	// One hang could stop two at once, each on its last record.
	at := lag.Map(lingering, func(p *Partition) lag.Time { return p.past.lastCommit().Value.By })
	if len(at) >= fewestSteps || len(at) > 0 && slices.Max(at).Sub(slices.Min(at)) > nearEnd {
		once = append(once, lingering...)
	}
	for _, p := range once {
		found[p.Topic] = found[p.Topic] || len(once) >= 2
	}
	// An application has the habit on all its topics or none, but markers are one topic's.
	maps.DeleteFunc(found, func(topic string, _ bool) bool { return reachedEnd[topic] || len(reachedEnd) > 0 && !unread[topic] })
	return found
}

// mayRestOneShort holds where the log pauses often enough for the habit to show, and no commit has ruled it out.
func mayRestOneShort(partitions []*Partition) bool {
	return !slices.ContainsFunc(partitions, func(p *Partition) bool { return p.OneShort || shortByOf(p.past).reachedEnd || leftNothing(p) }) &&
		slices.ContainsFunc(partitions, func(p *Partition) bool {
			from, to, _ := p.past.track.Ends.Level(p.Resume().Value+1, p.past.now)
			return !p.Held && p.waiting() > 0 && (p.waiting() == 1 || to > from || p.past.in.pause >= inFlight)
		})
}

// leftNothing holds where the first unread record was written after the last commit, so a logged commit will do.
func leftNothing(p *Partition) bool {
	last := p.past.lastCommit()
	return last.Known && p.Oldest.Value.Exact && !p.past.track.Backdated && p.Oldest.Value.Time.After(last.Value.By.Wall())
}
