package forecast

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// shift is the time between two of a pool's commits, and the records of each topic that it went on.
type shift struct {
	seconds, slack float64
	records        map[string]float64
}

// shiftsOf leaves out those of unknown work, and is empty for a pool with one topic.
func shiftsOf(partitions []*Partition, since, owned lag.Time) (shifts []shift) {
	if !slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Topic != partitions[0].Topic }) {
		return nil
	}
	type step struct {
		point
		topic string
	}
	var steps []step
	for _, p := range partitions {
		steps = append(steps, lag.Map(p.stepsAfter(since, offsets), func(at point) step { return step{at, p.Topic} })...)
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var began point
	if since == owned && slices.ContainsFunc(partitions, isFed) { // a quick first stage may show in the first commit alone
		began.at = owned
	}
	for len(steps) > 0 {
		ended, records, all := steps[0].point, map[string]float64{}, 0.0
		for ; len(steps) > 0 && steps[0].at.Sub(ended.at) < sameMoment; steps = steps[1:] {
			records[steps[0].topic] += steps[0].count
			all += steps[0].count
		}
		if began.at > 0 && all > 0 {
			shifts = append(shifts, shift{ended.at.Sub(began.at).Seconds(), (began.slack + ended.slack).Seconds() / 2, records})
		}
		began = ended
	}
	return shifts
}

// secondsByTopic finds the times for one record that best account for the shifts' lengths, by least squares. They stay
// equal unless that is far worse. It has only the topics that took most of some shift's time or records.
func secondsByTopic(shifts []shift) map[string]float64 {
	seconds, records, byTopic := 0.0, 0.0, map[string][]int{}
	for i, s := range shifts {
		seconds += s.seconds
		for topic, n := range s.records {
			records, byTopic[topic] = records+n, append(byTopic[topic], i)
		}
	}
	if len(shifts) <= len(byTopic) || seconds < briefLook.Seconds() {
		return nil
	}
	mean, fitted := seconds/records, map[string]float64{}
	unexplained := lag.Map(shifts, func(s shift) float64 { return s.seconds - mean*s.all() })
	misfit := func() (sum float64) {
		for i, s := range shifts {
			off := max(0, math.Abs(unexplained[i])-s.slack)
			sum += off * off / s.seconds
		}
		return sum
	}
	ifEqual, topics := misfit(), slices.Sorted(maps.Keys(byTopic))
	for range fittingRounds {
		for _, topic := range topics {
			var pull, weight float64
			for _, i := range byTopic[topic] {
				n := shifts[i].records[topic]
				pull, weight = pull+n*unexplained[i]/shifts[i].seconds, weight+n*n/shifts[i].seconds
			}
			before := cmp.Or(fitted[topic], mean)
			fitted[topic] = max(leastChange*leastChange*mean, before+pull/weight)
			for _, i := range byTopic[topic] {
				unexplained[i] -= (fitted[topic] - before) * shifts[i].records[topic]
			}
		}
	}
	better := unevenFactor*unevenFactor*misfit() < ifEqual && misfit() < mostDoubt*mostDoubt*seconds
	for _, topic := range topics {
		if !better {
			fitted[topic] = mean
		}
		if !slices.ContainsFunc(shifts, func(s shift) bool {
			return 2*s.records[topic] > s.all() || 2*s.records[topic]*fitted[topic] > s.seconds
		}) {
			delete(fitted, topic)
		}
	}
	return fitted
}

func (s shift) all() (records float64) {
	for _, n := range s.records {
		records += n
	}
	return records
}
