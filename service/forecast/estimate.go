package forecast

import (
	"math"
	"slices"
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

// timeLeft allows for offsets that are not what they seem. A read_committed consumer is done before those of an open
// transaction. And the newer records of a compacted log have no gaps, so each will take as long as those in hand.
func (p pool) timeLeft() Estimate {
	backlog, in, out := p.backlog(), p.in.Value, p.out.Value
	e := estimateOf(backlog, in, out)
	e.Low = estimateOf(backlog-float64(lag.Sum(p.partitions, (*Partition).Blocked).Value), in, out).Low
	if thinned := lag.Filter(p.partitions, isThinned); len(thinned) > 0 {
		e.High = estimateOf(backlog, in, out.times(slices.Min(lag.Map(thinned, (*Partition).density)))).High
	}
	return e
}

// backlog is what is pending, less the work done since the last commit.
func (p pool) backlog() float64 {
	out := p.out.Value
	unseen := min(p.partitions[0].past.now.Sub(out.to), out.longestStep)
	return max(0, float64(lag.Sum(p.partitions, (*Partition).Pending).Value)-out.perSecond*unseen.Seconds())
}

func estimateOf(backlog float64, in, out rate) Estimate {
	surplus := out.perSecond - in.perSecond
	doubt := surplusDoubt(backlog, in, out)
	e := Estimate{
		ETA: timeToDrain(backlog, surplus).Value, Low: timeToDrain(backlog, surplus+doubt).Value, High: timeToDrain(backlog+in.turn, surplus-doubt),
		Margin: margin(in.perSecond, out.perSecond), Basis: out.span(),
	}
	if e.High.Known {
		e.High.Value += out.longestStep.Seconds() // it shows only at the next commit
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

// density is the share of the offsets just past the commit that compaction has left.
func (p *Partition) density() float64 {
	return 1 - float64(p.Scan.Value.Gaps)/float64(max(1, p.Scan.Value.To-p.Resume().Value))
}

func isThinned(p *Partition) bool { return p.position.backlog && p.density() < 1-wander }
