package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// arrivalsOnTopic measures each log of one topic. A sticky partitioner, Java's default for records without a key, gives
// them all the traffic in turn: each is silent for long, and the topic is not. What one got lately is then chance,
// and an equal share is what to expect, unless one has had far more than luck brings.
func arrivalsOnTopic(ends []lag.Series, now lag.Time) []arrivals {
	each := lag.Map(ends, func(e lag.Series) arrivals { return arrivalsOf([]lag.Series{e}, now) })
	pause := lag.Median(lag.Map(each, func(in arrivals) time.Duration { return in.pause }))
	if len(ends) < 2 || !late(pause, 0) {
		return each
	}
	topic, n := arrivalsOf(ends, now), float64(len(ends))
	share := topic.rate.Value
	share.perSecond, share.doubt, share.lapse = share.perSecond/n, share.doubt/n, share.lapse/n
	turn := share.perSecond * pause.Seconds()
	got := lag.Map(ends, func(e lag.Series) float64 { return e.At(now) - e.At(share.from) })
	luck := math.Sqrt(turn * lag.Median(got))
	if !late(pause, topic.pause) || turn < leastTurn || slices.Max(got)-lag.Median(got) > plainDeficit*luck {
		return each
	}
	share.doubt = math.Hypot(share.doubt, luck/share.span().Seconds()/n)
	for i := range each {
		each[i].rate, each[i].sticky = lag.Some(share), true
	}
	return each
}
