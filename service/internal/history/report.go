package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	mostEvents = 200
	// Lag has risen once it is riseFactor times what is usual, which is its lowest quarter, and more than may be one round of commits.
	riseFactor = 3
)

// Report turns the timeline into the API's answer.
func (t *Timeline) Report(warnings ...lag.Warning) *lagv1.GetLagHistoryResponse {
	events := t.Events()
	out := &lagv1.GetLagHistoryResponse{
		Group: t.Snapshot.Group, ObservedAt: timestamppb.New(t.Snapshot.At), StepSeconds: t.Grid.Step.Seconds(),
		Summary: lag.Name(t.Snapshot.Group) + t.summary(events),
	}
	for _, p := range t.Points {
		point := &lagv1.HistoryPoint{
			Time: timestamppb.New(p.Time), Lag: p.Lag.Ptr(), TimeLagSeconds: lag.Rounded(p.TimeLag),
			ProduceRate: lag.Rounded(p.Produce), ConsumeRate: lag.Rounded(p.Consume),
		}
		if p.Members.Known {
			point.MemberCount = new(int32(p.Members.Value))
		}
		if out.Points = append(out.Points, point); p.Lag.Known && out.LagKnownSince == nil {
			out.LagKnownSince = point.Time
		}
	}
	if slices.ContainsFunc(t.Points, func(p Point) bool { return p.Lag.Known || p.Consume.Known }) {
		out.Sources = slices.Sorted(maps.Keys(t.sources))
	}
	if over := len(events) - mostEvents; over > 0 {
		events, warnings = events[over:], append(warnings, lag.Warnf(lag.WarnHistoryPartial, "the list leaves out %s before these: ask for a shorter range", lag.Plural(over, "event")))
	}
	for _, e := range events {
		out.Events = append(out.Events, &lagv1.HistoryEvent{Time: timestamppb.New(e.Time), Kind: e.Kind, Summary: e.Summary})
	}
	out.Warnings = t.Snapshot.AllWarnings(append(warnings, t.warnings()...)...)
	return out
}

// clock writes a time as a summary has it: in UTC, and with its day if that is not now's.
func (t *Timeline) clock(at time.Time) string {
	layout := "15:04"
	if t.Grid.Step < time.Minute {
		layout += ":05"
	}
	if at.UTC().YearDay() != t.Snapshot.At.UTC().YearDay() {
		layout = "Jan 2 " + layout
	}
	return at.UTC().Format(layout) + " UTC"
}

func (t *Timeline) summary(events []Event) string {
	known := lag.Filter(t.Points, func(p Point) bool { return p.Lag.Known })
	var now string
	if total := t.Snapshot.Total((*lag.Partition).Lag); total.Known {
		now = " It is " + lag.Count(total.Value) + " now."
	}
	if len(known) == 0 {
		return "'s lag over this time is unknown, for the reasons in the warnings." + now
	}
	if missing := len(t.Points) - len(known); missing > 0 {
		now += fmt.Sprintf(" It is unknown at %d of %s.", missing, lag.Plural(len(t.Points), "point"))
	}
	peak, top := known[0], 0
	for i, p := range known {
		if p.Lag.Value > peak.Lag.Value {
			peak, top = p, i
		}
	}
	lags := slices.Sorted(slices.Values(lag.Map(known, func(p Point) int64 { return p.Lag.Value })))
	start := riseStart(known[:top+1], lags[len(lags)/4])
	grew := peak.Lag.Value - known[start].Lag.Value
	if !peak.waiting || peak.Lag.Value < riseFactor*lags[len(lags)/4] && (top-start < len(known)/4 || grew < peak.Lag.Value/10) {
		return fmt.Sprintf("'s lag stayed between %s and %s since %s.%s", lag.Count(lags[0]), lag.Count(peak.Lag.Value), t.clock(known[0].Time), now)
	}
	peaked := fmt.Sprintf("peaked at %s at %s", lag.Count(peak.Lag.Value), t.clock(peak.Time))
	if start == top || start == 0 && top > 0 && known[1].Lag.Value > known[0].Lag.Value && known[0].waiting {
		return fmt.Sprintf("'s lag was already %s at %s, and %s.%s", lag.Count(known[0].Lag.Value), t.clock(known[0].Time), peaked, now)
	}
	text := fmt.Sprintf("'s lag began to grow at %s, and %s.", t.clock(known[start].Time), peaked)
	if len(events) > 0 {
		began := known[start].Time.Add(t.Grid.Step / 2)
		e := slices.MinFunc(events, func(a, b Event) int { return cmp.Compare(a.Time.Sub(began).Abs(), b.Time.Sub(began).Abs()) })
		text += fmt.Sprintf(" The event nearest to that start is at %s: %s%s", t.clock(e.Time), strings.ToLower(e.Summary[:1]), e.Summary[1:])
	}
	return text + now
}

// riseStart is the last point before the peak at which lag was as usual, and not yet on its way up.
func riseStart(untilPeak []Point, usual int64) int {
	top := len(untilPeak) - 1
	peak, lowest := untilPeak[top].Lag.Value, top
	for i := top - 1; i >= 0; i-- {
		own := untilPeak[i].Lag.Value
		if own < untilPeak[lowest].Lag.Value {
			// Among usual values, a fall far less steep than the rise is the ripple of commits.
			if rise := (peak - own) / int64(top-i); untilPeak[lowest].Lag.Value <= riseFactor*usual && untilPeak[lowest].Lag.Value-own < rise*int64(lowest-i)/4 {
				break
			}
			lowest = i
		} else if untilPeak[lowest].Lag.Value <= usual {
			break
		}
	}
	return lowest
}

func (t *Timeline) warnings() (all []lag.Warning) {
	if !slices.ContainsFunc(t.Points, func(p Point) bool { return !p.Lag.Known || !p.Produce.Known }) {
		return nil
	}
	warn := func(code, format string, test func(k track, i int) bool) {
		var partitions []lag.TopicPartition
		var until time.Time
		for _, k := range t.tracks {
			for i, p := range slices.Backward(t.Points) {
				if test(k, i+1) {
					if partitions = append(partitions, k.TopicPartition); p.Time.After(until) {
						until = p.Time
					}
					break
				}
			}
		}
		if len(partitions) > 0 {
			all = append(all, lag.Warnf(code, format, lag.List(partitions), t.clock(until)))
		}
	}
	doubts := func(doubt Doubt) func(track, int) bool {
		return func(k track, i int) bool { return k.ends[i].Doubt == doubt && i > k.replaced }
	}
	warn(lag.WarnHistoryPartial, "retention has deleted the records that would show where %s ended until %s", doubts(Deleted))
	warn(lag.WarnHistoryPartial, "%s may have been compacted, which hides where the log ended at times until %s", doubts(Compacted))
	warn(lag.WarnHistoryPartial, "the ends of %s could not be looked up at times until %s: the partition, the budget or tiered storage did not allow it", doubts(NotLookedUp))
	warn(lag.WarnBadTimestamps, "the timestamps on %s do not show when records arrived, at times until %s: they are missing, backdated or in the future", doubts(BadlyStamped))
	warn(lag.WarnHistoryPartial, "commits on %s lie beyond the log's end until %s: the topic was recreated, or its timestamps mislead", func(k track, i int) bool { return i == k.replaced })
	warn(lag.WarnHistoryPartial, "the commits on %s are unknown at times until %s: "+t.whyCommitsUnknown(), func(k track, i int) bool { return !k.commits[i].known })
	return all
}

func (t *Timeline) whyCommitsUnknown() string {
	switch {
	case t.Snapshot.Shares():
		return "a share group's progress is not in the commit log"
	case len(t.Log.stretches) == 0:
		return "the commit log could not be read. Grant Read on __consumer_offsets, or name a Prometheus in the cluster's settings"
	case t.Log.compacted:
		return "the commit log has been compacted. A Prometheus in the cluster's settings would fill them in"
	case !t.Log.ShowsGroup:
		return "the part of the commit log that was read has no record of the group"
	case len(t.Log.unbroken) > 1:
		return "the commit log is too busy to be read whole. Ask for a shorter range, or for fewer partitions"
	default:
		return "the commit log shows none so early, because the group had none yet, or they were deleted or compacted"
	}
}
