package history

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const mostEvents = 200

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
	if dropped := slices.Sorted(maps.Keys(t.dropped())); len(dropped) > 0 {
		warnings = append(warnings, lag.Warnf(lag.WarnHistoryPartial,
			"the lag on %s is left out, as the group's commits there were deleted: name it in topics to see it", lag.List(lag.Map(dropped, lag.Name))))
	}
	for _, e := range events {
		out.Events = append(out.Events, &lagv1.HistoryEvent{Time: timestamppb.New(e.Time), Kind: e.Kind, Summary: e.Summary})
	}
	out.Warnings = t.Snapshot.AllWarnings(append(warnings, t.warnings()...)...)
	return out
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
	prometheus := ". A Prometheus in the cluster's settings could fill them in"
	if t.HasPrometheus {
		prometheus = ", and Prometheus gave none"
	}
	switch {
	case t.Snapshot.Shares():
		return "a share group's progress is not in the commit log"
	case len(t.Log.stretches) == 0:
		return "the commit log could not be read" + prometheus
	case t.Log.compacted:
		return "the commit log has been compacted" + prometheus
	case !t.Log.ShowsGroup:
		return "the part of the commit log that was read has no record of the group" + prometheus
	case len(t.Log.unbroken) > 1:
		return "the commit log is too busy to be read whole. Ask for a shorter range, or for fewer partitions"
	default:
		return "the commit log shows none so early, because the group had none yet, or they were deleted or compacted"
	}
}
