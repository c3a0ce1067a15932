package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/internal/history"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	defaultHistory, longestHistory = time.Hour, 8 * 24 * time.Hour
	defaultPoints, mostPoints      = 120, 500
	mostNamedPartitions            = 1000
)

// GetLagHistory says how a group's lag has moved.
func (s *Service) GetLagHistory(ctx context.Context, request *lagv1.GetLagHistoryRequest) (*lagv1.GetLagHistoryResponse, error) {
	t, targetErr := s.target(ctx, request)
	length, end, rangeErr := historyRange(request)
	points, pointsErr := positiveCount("points", request.Points)
	if points.Value > mostPoints {
		pointsErr = invalid("points", "may be %d at most, and is %d", mostPoints, points.Value)
	}
	only, partitionsErr := partitionList("partitions", request.GetPartitions())
	if err := cmp.Or(targetErr, rangeErr, pointsErr, partitionsErr); err != nil {
		return nil, toStatus(err)
	}
	ctx = ongoing.Begin(ctx, 0)
	snapshot, err := t.kafka.Snapshot(ctx, t.query)
	if err != nil {
		return nil, toStatus(t.explain(ctx, err))
	}
	if snapshot, err = narrowed(snapshot, only); err != nil {
		return nil, toStatus(err)
	}
	if end.IsZero() || end.After(snapshot.At) {
		end = snapshot.At
	}
	grid := history.NewGrid(cmp.Or(timeOf(request.GetStart()), end.Add(-length)), end, int(points.Or(defaultPoints)), mostPoints)
	timeline, warnings := t.timeline(ctx, snapshot, grid)
	if ctx.Err() != nil {
		return nil, toStatus(ctx.Err())
	}
	timeline.Whole = len(t.query.Topics)+len(t.query.Exclude)+len(only) == 0
	answer := timeline.Report(warnings...)
	answer.Cluster = t.name
	return answer, nil
}

func timeOf(given *timestamppb.Timestamp) time.Time {
	if given == nil {
		return time.Time{}
	}
	return given.AsTime()
}

// historyRange gives a zero end for now.
func historyRange(request *lagv1.GetLagHistoryRequest) (length time.Duration, end time.Time, err error) {
	now := time.Now()
	for _, given := range []struct {
		field string
		*timestamppb.Timestamp
	}{{"start", request.GetStart()}, {"end", request.GetEnd()}} {
		switch {
		case given.Timestamp == nil:
		case !given.IsValid() || lag.TooEarly(given.AsTime()):
			return 0, end, invalid(given.field, "must be a time after 2001, such as 2026-03-14T15:09:00Z")
		case lag.InFuture(given.AsTime(), now), given.field == "start" && !given.AsTime().Before(now):
			return 0, end, invalid(given.field, "is %s in the future", lag.Span(given.AsTime().Sub(now).Seconds()))
		}
	}
	end = timeOf(request.GetEnd())
	if request.GetStart() == nil {
		if length, err = span("since", request.GetSince(), defaultHistory, longestHistory); err == nil && length < time.Second {
			err = invalid("since", "must be 1s or more")
		}
		return length, end, err
	}
	switch length = cmp.Or(end, now).Sub(request.GetStart().AsTime()); {
	case request.GetSince() != nil:
		return 0, end, invalid("since", "and start both say where the range begins: give one")
	case length <= 0:
		return 0, end, invalid("start", "must come before end")
	case length > longestHistory+lag.ClockSkew:
		return 0, end, invalid("start", "may be %s before end at most, and is %s", lag.Span(longestHistory.Seconds()), lag.Span(length.Seconds()))
	}
	return length, end, nil
}

func partitionList(field string, values []string) ([]lag.TopicPartition, error) {
	var all []lag.TopicPartition
	for _, value := range values {
		for text := range strings.SplitSeq(value, ",") {
			topic, number, _ := strings.Cut(strings.TrimSpace(text), "/")
			id, err := strconv.ParseUint(number, 10, 31)
			if err != nil || !lag.ValidTopic(topic) {
				return nil, invalid(field, "holds %.300q: write each as TOPIC/PARTITION, such as orders/3", text)
			}
			if all = append(all, lag.TopicPartition{Topic: topic, ID: int32(id)}); len(all) > mostNamedPartitions {
				return nil, invalid(field, "may name %d partitions at most", mostNamedPartitions)
			}
		}
	}
	return all, nil
}

func narrowed(s *lag.Snapshot, only []lag.TopicPartition) (*lag.Snapshot, error) {
	if len(only) == 0 {
		return s, nil
	}
	s = s.Clone()
	s.Unlisted = lag.Filter(s.Unlisted, func(t lag.UnlistedTopic) bool {
		return slices.ContainsFunc(only, func(tp lag.TopicPartition) bool { return tp.Topic == t.Topic })
	})
	if missing := lag.Filter(only, func(tp lag.TopicPartition) bool { return s.Find(tp) == nil }); len(missing) > 0 && len(s.Unlisted) == 0 {
		return nil, invalid("partitions", "names %s, and the group reads no such partition within topics and exclude_topics", lag.List(missing))
	}
	s.Partitions = lag.Filter(s.Partitions, func(p lag.Partition) bool { return slices.Contains(only, p.TopicPartition) })
	return s, nil
}
