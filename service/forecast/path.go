package forecast

import (
	"math"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/internal/shape"
	"github.com/lagquery/lagquery/service/lag"
)

// load is the work before one capacity: a pool's as it is, or as a what-if would have it.
type load struct {
	partitions     []*Partition
	backlog, pause float64
	in, out        rate
	// atPresent is its time if the arrival rate holds. It is unknown for never.
	atPresent lag.Maybe[Estimate]
}

func loadOf(partitions []*Partition, backlog float64, in, out rate) load {
	return load{partitions: partitions, backlog: backlog, in: in, out: out,
		atPresent: lag.Maybe[Estimate]{Value: estimateOn(partitions, backlog, in, out), Known: out.perSecond > in.perSecond}}
}

// far reports whether the time of day may matter to it.
func (l load) far() bool { return !l.atPresent.Known || l.atPresent.Value.ETA > shape.Near }

// path is how a load's backlog will go.
type path struct {
	load
	expected shape.Queue
	// past is its partitions' week, where that matters and is known. If shaped, it decides the estimate, and otherwise only widens its range.
	past     *shape.Past
	shaped   bool
	estimate lag.Maybe[Estimate]
}

// expect leaves out the range, which is most of the work.
func (f *Forecast) expect(l load) path {
	c := path{load: l, estimate: l.atPresent,
		expected: shape.Queue{Traffic: shape.Constant(l.in.perSecond), Backlog: l.backlog, Capacity: l.out.perSecond, Pause: l.pause}}
	// The present rate is the better guess for the next hour, unless a daily step comes first. One that the same
	// day last week lacked, as a batch may skip weekends, only widens the range.
	if past, shaped := f.outlook.pastOf(l.partitions, l.in.perSecond); l.far() || shaped && c.drainsLate(past.Expected()) {
		c.past, c.shaped = past, shaped && (l.far() || c.drainsLate(past.LastWeek()))
	}
	if c.shaped {
		c.expected.Traffic = c.past.Expected()
		eta := c.expected.Drained()
		c.estimate = lag.Maybe[Estimate]{Known: eta.Known, Value: Estimate{
			ETA: eta.Value, Low: eta.Value, High: eta, Margin: margin(c.expected.Traffic.Mean, l.out.perSecond), Basis: l.out.span(),
		}}
	}
	return c
}

func (c path) drainsLate(traffic shape.Traffic) bool {
	c.expected.Traffic = traffic
	return c.expected.Capacity > 0 && c.expected.Drained().Or(math.Inf(1)) > max(shape.Near, lateFactor*c.atPresent.Value.ETA)
}

func (f *Forecast) pathOf(l load) path {
	c := f.expect(l)
	if c.past != nil && c.estimate.Known {
		better, worse := c.bounds()
		e := &c.estimate.Value
		for _, q := range slices.Concat(better, worse) {
			eta := q.Drained()
			e.Low, e.High = min(e.Low, eta.Or(e.Low)), lag.Finite(max(e.High.Value, eta.Value), e.High.Known && eta.Known)
		}
	}
	return c
}

// bounds are the ways in which it may go better and worse than expected.
func (c path) bounds() (better, worse []shape.Queue) {
	if c.past != nil {
		better, worse = c.past.Replays(c.expected, math.Hypot((c.out.doubt+c.out.lapse)/max(c.out.perSecond, math.SmallestNonzeroFloat32), drift))
	}
	if !c.shaped {
		fast, slow, doubt := c.expected, c.expected, surplusDoubt(c.backlog+c.in.perSecond*c.pause, c.in, c.out)
		less := min(doubt, c.in.perSecond)
		fast.Traffic, fast.Capacity = shape.Constant(c.in.perSecond-less), fast.Capacity+doubt-less
		slow.Traffic = shape.Constant(c.in.perSecond + doubt)
		better, worse = append(better, fast), append(worse, slow)
	}
	for i := range worse {
		worse[i].Capacity *= densityOf(c.partitions...)
	}
	return better, worse
}

// slowestOf is the time of some paths side by side.
func slowestOf(paths []path) lag.Maybe[Estimate] {
	e := Estimate{High: lag.Some(0.0), Basis: math.MaxInt64}
	for _, c := range paths {
		if !c.estimate.Known {
			return lag.Maybe[Estimate]{}
		}
		e = e.slowest(c.estimate.Value)
	}
	return lag.Some(e)
}

// decidedByShape reports whether the slowest of some paths follows a daily shape.
func decidedByShape(paths []path) bool {
	slowest := slowestOf(paths)
	return slices.ContainsFunc(paths, func(c path) bool {
		return c.shaped && c.estimate.Known == slowest.Known && (!slowest.Known || c.estimate.Value.ETA == slowest.Value.ETA)
	})
}

// projection adds up some paths, from the lag that there is now to the end of the range.
func (f *Forecast) projection(paths []path) []*lagv1.ProjectedLag {
	pending, e := f.Window.Latest.Total((*lag.Partition).Pending), slowestOf(paths)
	if len(paths) == 0 || !pending.Known || e.Known && e.Value.ETA == 0 {
		return nil
	}
	view := paths[0].pause + endlessView.Seconds()
	if e.Known {
		view = min(e.Value.High.Or(math.Inf(1)), 2*e.Value.ETA, maxSeconds)
	} else if slices.ContainsFunc(paths, func(c path) bool { return c.shaped }) {
		view = paths[0].pause + cyclesView.Seconds()
	}
	times := []float64{min(view, e.Value.ETA), paths[0].pause}
	for i := range viewPoints + 1 {
		times = append(times, view*float64(i)/viewPoints)
	}
	slices.Sort(times)
	times = slices.CompactFunc(times, func(a, b float64) bool { return math.Abs(a-b) < view/1e6 })
	expected, low, high := make([]float64, len(times)), make([]float64, len(times)), make([]float64, len(times))
	for _, c := range paths {
		better, worse := c.bounds()
		all := lag.Map(slices.Concat([]shape.Queue{c.expected}, better, worse), func(q shape.Queue) []float64 { return q.Lag(times) })
		for i := range times {
			at := lag.Map(all, func(lags []float64) float64 { return lags[i] })
			expected[i], low[i], high[i] = expected[i]+at[0], low[i]+slices.Min(at), high[i]+slices.Max(at)
		}
	}
	expected[0], low[0], high[0] = float64(pending.Value), float64(pending.Value), float64(pending.Value)
	var points []*lagv1.ProjectedLag
	for i, t := range times {
		points = append(points, &lagv1.ProjectedLag{Time: timestamppb.New(f.Window.Latest.At.Add(lag.Seconds(t))),
			Lag: int64(math.Round(expected[i])), Low: new(int64(math.Round(low[i]))), High: new(int64(math.Round(high[i])))})
	}
	return points
}
