package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// arrivals is how fast some logs grow.
type arrivals struct {
	rate lag.Maybe[rate]
	// pause is the producers' usual longest silence.
	pause time.Duration
	// unbrokenSince is the end of their last silence that was longer than one between batches.
	unbrokenSince lag.Time
	// shared means that the rate is no measure of these logs, but a share of their topic's or of their application's input.
	shared bool
}

// arrivalsOf measures logs together: a sticky partitioner makes each one's growth uneven while
// their sum is smooth. Its points are the instants before records arrive, since between any others
// the rate of a batching producer would depend on the phase.
func arrivalsOf(ends []lag.Series, now lag.Time) arrivals {
	var steps []lag.Step
	var moving []lag.Series
	var from, knownFrom lag.Time
	for _, series := range ends {
		if knownFrom = max(knownFrom, series[0].By); len(series) > 1 {
			moving, from = append(moving, series), max(from, series[0].By)
			steps = append(steps, lag.Later(series[1:], now.Add(-rateHistory))...)
		}
	}
	slices.SortFunc(steps, func(a, b lag.Step) int { return cmp.Compare(a.After, b.After) })
	from = max(cmp.Or(from, knownFrom), now.Add(-rateHistory))
	points, silentSince, pauses := []point{{at: from}}, from, []time.Duration{0, 0}
	betweenBatches, unbrokenSince := time.Duration(0), from
	for i, step := range steps {
		if step.After.Sub(points[len(points)-1].at) >= max(sameMoment, now.Sub(step.After)/pointBudget*time.Duration(len(moving))) {
			points = append(points, point{at: step.After})
		}
		if pause := step.After.Sub(silentSince); pause > 0 {
			if pauses = append(pauses, pause); i > 0 && pause <= batching {
				betweenBatches = max(betweenBatches, pause)
			} else {
				unbrokenSince = step.After
			}
		}
		silentSince = max(silentSince, step.By)
	}
	// One long silence is no habit.
	slices.Sort(pauses)
	in := arrivals{pause: max(pauses[len(pauses)-2], betweenBatches), unbrokenSince: unbrokenSince}
	silence := now.Sub(silentSince)
	// One batch in a few seconds' history says nothing of when the next is due.
	if late(silence, in.pause) && (len(steps) == 0 || now.Sub(from) >= soonestStall) && (len(points) <= fewestSteps || silence >= min(soonestStall, max(briefLook, silentSince.Sub(steps[0].After)/stretchSteps))) {
		in.rate = lag.Some(rate{doubt: 1 / silence.Seconds(), from: silentSince, to: now})
		if len(steps) > 0 && silence < min(slowestClock, silentSince.Sub(steps[0].After)) {
			busy := min(rhythmHistory, silentSince.Sub(steps[0].After))
			for _, grew := range growth(moving, now, busy+silence) {
				in.rate.Value.resumes += grew / busy.Seconds()
			}
		}
		return in
	}
	for i := range points {
		for _, series := range moving {
			points[i].count += series.At(points[i].at)
		}
	}
	// The first reading fell somewhere between two batches, so it is used only where little else is known.
	if len(points) > 2 && points[1].count == points[0].count && points[1].at.Sub(from) <= in.pause {
		points = points[1:]
	}
	recent := lag.Later(points, now.Add(-rhythmHistory))
	points = withoutLeap(points)
	if len(points) > 2 && points[1].count == points[0].count && in.pause > batching && late(points[1].at.Sub(points[0].at), in.pause) {
		points = points[1:] // the bursts had yet to begin
	}
	if r := rateOver(points, max(briefLook, min(in.pause, slowestClock))); r.Value.perSecond > 0 {
		in.rate = lag.Some(unlessALull(r.Value, measure(lag.Later(points, min(r.Value.from-1, now.Add(-rhythmHistory)))), recent))
	} else if few, span := lag.Sum(growth(moving, now, now.Sub(from)), lag.Some).Value, now.Sub(from); few <= leastTurn && span >= slowestClock {
		// A quiet log's first records make no rate, and must not leave its whole group without one.
		in.rate = lag.Some(rate{perSecond: few / span.Seconds(), doubt: few / span.Seconds(), from: from, to: now})
	}
	if r := &in.rate.Value; late(silence, in.pause) { // the producers may have stopped, or only stutter
		r.doubt, r.lapse = max(r.doubt, r.perSecond), r.perSecond
	}
	return in
}

// unlessALull gives the mean where the present rate is a pause between bursts. One long surge may be over, or may resume.
func unlessALull(present, mean rate, points []point) rate {
	bursts, busy, ended := 0, time.Duration(0), lag.Time(0)
	for i := 1; i < len(points); i++ {
		if step := measure(points[i-1 : i+1]); IsBurst(step.perSecond-step.doubt, present.perSecond+present.doubt) {
			if step.from.Sub(ended) > nearEnd {
				bursts++
			}
			busy, ended = busy+step.span(), step.to
		}
	}
	if lately := present.to.Sub(ended) <= slowestClock; lately && bursts > 1 {
		return mean
	} else if lately && 2*busy > rhythmHistory {
		present.lapse = mean.perSecond - present.perSecond
	}
	return present
}
