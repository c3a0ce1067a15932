package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// arrivalsOnTopic measures each log of one topic. A sticky partitioner, Java's default for records without a key, gives
// them the traffic in turn: each is silent for long, and their sum is not. What one got lately is then chance,
// and an equal share is what to expect. A log that is never silent has traffic of its own.
func arrivalsOnTopic(ends []lag.Series, now lag.Time) []arrivals {
	each := lag.Map(ends, func(e lag.Series) arrivals { return arrivalsOf([]lag.Series{e}, now) })
	topic := arrivalsOf(ends, now)
	takesTurns := func(e lag.Series) bool {
		missed, _ := topic.missedBy(e, now)
		return late(missed, topic.pause) || len(e) == 1
	}
	share := equalShare(lag.Filter(ends, takesTurns), now)
	// Only the topic shows that the producers have stopped.
	stopped := topic.rate.Known && topic.rate.Value.perSecond == 0 && topic.pause <= batching && slices.ContainsFunc(each, func(in arrivals) bool { return in.rate.Value.perSecond > 0 })
	lately := growth(ends, now, rhythmHistory)
	all := lag.Sum(lately, lag.Some).Value
	for i := range each {
		if stopped {
			share = topic.rate
			share.Value.resumes *= lately[i] / max(1, all)
		}
		if share.Known && (stopped || takesTurns(ends[i])) {
			each[i].rate, each[i].shared = share, true
		}
	}
	return each
}

// missedBy gives the longest recent silence of one log while the others had traffic, and when each long one ended.
func (in arrivals) missedBy(end lag.Series, now lag.Time) (longest time.Duration, turns []lag.Time) {
	longest = now.Sub(max(in.unbrokenSince, end[len(end)-1].By))
	for i := len(end) - 1; i > 0 && now.Sub(end[i].After) < rhythmHistory; i-- {
		silence := end[i].After.Sub(max(in.unbrokenSince, end[i-1].By))
		if longest = max(longest, silence); late(silence, in.pause) {
			turns = append(turns, end[i].After)
		}
	}
	return longest, turns
}

// equalShare is unknown unless the logs take turns, and none has had far more or less than luck brings.
func equalShare(ends []lag.Series, now lag.Time) lag.Maybe[rate] {
	moving := lag.Filter(ends, func(e lag.Series) bool { return len(e) > 1 })
	if len(moving) < 2 {
		return lag.Maybe[rate]{}
	}
	together, n := arrivalsOf(ends, now), float64(len(ends))
	var turns []lag.Time
	silence := lag.Median(lag.Map(moving, func(e lag.Series) time.Duration {
		longest, own := together.missedBy(e, now)
		turns = append(turns, own...)
		return longest
	}))
	slices.Sort(turns)
	// Keys that move to other partitions do so once, and together.
	turns = slices.CompactFunc(turns, func(a, b lag.Time) bool { return a.Sub(b).Abs() < sameMoment })
	share := together.rate.Value.times(1 / n)
	turn := share.perSecond * silence.Seconds()
	if !late(silence, together.pause) || turn < leastTurn || len(turns) < fewestSteps {
		return lag.Maybe[rate]{}
	}
	// While some have yet to get a turn, most of the others have had one.
	if one := lag.Median(growth(moving, now, rateHistory)); len(moving) < len(ends) && one <= n*share.perSecond*slowestClock.Seconds() {
		turn = max(turn, one)
	}
	for _, span := range []time.Duration{rhythmHistory, rateHistory} {
		got := growth(ends, now, span)
		usual := lag.Median(growth(moving, now, span))
		if max(slices.Max(got)-usual, usual-slices.Min(got)) > standsOut*math.Sqrt(turn*max(turn, usual)) {
			return lag.Maybe[rate]{}
		}
	}
	share.turn, share.doubt = turn, math.Hypot(share.doubt, math.Sqrt(turn*share.perSecond/share.span().Seconds())/n)
	return lag.Some(share)
}

func growth(ends []lag.Series, now lag.Time, span time.Duration) []float64 {
	return lag.Map(ends, func(e lag.Series) float64 { return e.At(now) - e.At(now.Add(-span)) })
}

// arrivalsOn measures some partitions together, apart from those that have equal shares.
func arrivalsOn(partitions []*Partition) lag.Maybe[rate] {
	first := partitions[0].past
	if len(partitions) == 1 {
		return first.in.rate
	}
	byShared := lag.GroupBy(partitions, func(p *Partition) bool { return p.past.in.shared })
	parts := lag.Map(byShared[true], func(p *Partition) lag.Maybe[rate] { return p.past.in.rate })
	if rest := byShared[false]; len(rest) > 0 {
		parts = append(parts, arrivalsOf(lag.Map(rest, func(p *Partition) lag.Series { return p.past.track.Ends }), first.now).rate)
	}
	sum := parts[0]
	for _, part := range parts[1:] {
		r := &sum.Value
		r.perSecond, r.doubt, r.lapse = r.perSecond+part.Value.perSecond, math.Hypot(r.doubt, part.Value.doubt), r.lapse+part.Value.lapse
		r.resumes += part.Value.resumes
		sum.Known = sum.Known && part.Known
	}
	return sum
}
