package forecast

import (
	"math"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Estimate is a catch-up time and its range, in seconds.
type Estimate struct {
	ETA, Low float64
	// High is unknown where the surplus may be zero.
	High lag.Maybe[float64]
	// Margin is the rise in traffic that would make it never. Without traffic there is none.
	Margin lag.Maybe[float64]
	// Basis is the shortest stretch that a rate behind it was measured over.
	Basis time.Duration
}

// backlog is what is pending, less the work done since the last commit.
func (p pool) backlog() float64 {
	out := p.out.Value
	unseen := min(p.partitions[0].past.now.Sub(out.to), out.longestStep)
	var pending float64
	for _, own := range p.partitions {
		pending += p.costs.of(own) * own.owed()
	}
	return max(0, pending-out.perSecond*unseen.Seconds())
}

// owed counts the records that wait, and those that its application has yet to pass on to it.
func (p *Partition) owed() float64 { return float64(p.Pending().Value) + p.feed.Value.incoming }

// estimateOn allows for offsets that are not what they seem. A read_committed consumer is done before those of an open
// transaction. And the newer records of a compacted log have no gaps, so each will take as long as those in hand.
func estimateOn(partitions []*Partition, backlog float64, in, out rate) Estimate {
	var hiddenNow, hiddenThen, mostHidden float64
	for _, p := range lag.Filter(partitions, func(p *Partition) bool { return p.past.readsCommitted() }) {
		blocked, x := float64(p.Blocked().Value), p.past.transactions
		hiddenNow, hiddenThen = hiddenNow+blocked, hiddenThen+p.Produce.Value*x.seen.Seconds()
		mostHidden += max(blocked, p.Produce.Value*x.assumed.Seconds())
	}
	e := estimateOf(backlog-hiddenThen, in, out)
	e.ETA = max(e.ETA, timeToDrain(backlog-hiddenNow, out.perSecond).Value)
	e.Low, e.High = estimateOf(backlog-mostHidden, in, out).Low, estimateOf(backlog, in, out.times(densityOf(partitions...))).High
	return e
}

func estimateOf(backlog float64, in, out rate) Estimate {
	surplus := out.perSecond - in.perSecond
	doubt := surplusDoubt(backlog, in, out)
	least := max(surplus-doubt-in.resumes, (surplus-doubt)/2) // a producer that has stopped never makes it "possibly never"
	e := Estimate{
		ETA: timeToDrain(backlog, surplus).Value, Low: timeToDrain(backlog, surplus+doubt).Value, High: timeToDrain(backlog+in.turn, least),
		Margin: margin(in.perSecond, out.perSecond), Basis: out.span(),
	}
	if e.High.Known {
		e.High.Value += out.longestStep.Seconds() // it shows only at the next commit
	}
	// Some clients commit only the poll before the one in hand, which matters where a few long steps are all that was seen.
	if out.longestStep > nearEnd && out.span() < fewestSteps*out.longestStep {
		e.Low = max(0, e.Low-out.longestStep.Seconds())
	}
	return e
}

// surplusDoubt grows with the time that the backlog takes, as traffic wanders. That alone never makes it "possibly never".
func surplusDoubt(backlog float64, in, out rate) float64 {
	surplus := out.perSecond - in.perSecond
	doubt := math.Hypot(in.doubt+in.lapse, out.doubt+out.lapse) + drift*math.Hypot(in.perSecond, out.perSecond)
	beyond := max(0, timeToDrain(backlog, surplus).Value-trafficHolds.Seconds()) / time.Hour.Seconds()
	return doubt + min(hourlyDrift*in.perSecond*math.Sqrt(min(1, beyond)), max(0, surplus-doubt)/2)
}

// slowest is the estimate for two pools side by side.
func (e Estimate) slowest(other Estimate) Estimate {
	return Estimate{
		ETA: max(e.ETA, other.ETA), Low: max(e.Low, other.Low), Basis: min(e.Basis, other.Basis),
		High:   lag.Finite(max(e.High.Value, other.High.Value), e.High.Known && other.High.Known),
		Margin: lag.Least(e.Margin, other.Margin),
	}
}

// densityOf is the least share of the offsets just past the commit that compaction has left of a backlog.
func densityOf(partitions ...*Partition) float64 {
	least := 1.0
	for _, p := range partitions {
		if scan := p.Scan.Value; p.position.backlog && scan.Gaps > 0 {
			least = min(least, 1-float64(scan.Gaps)/float64(scan.To-p.Resume().Value))
		}
	}
	return least
}
