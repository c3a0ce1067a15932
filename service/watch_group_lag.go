package service

import (
	"cmp"
	"context"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	defaultInterval = 2 * time.Second
	minInterval     = 250 * time.Millisecond
	maxInterval     = 24 * time.Hour
)

// WatchGroupLag says how far behind a group is now, and again at each interval.
// Watchers are sent the same message, so the stream must not change it.
func (s *Service) WatchGroupLag(request *lagv1.WatchGroupLagRequest, stream lagv1.LagService_WatchGroupLagServer) error {
	ctx := stream.Context()
	t, targetErr := s.target(ctx, request)
	interval, intervalErr := span("interval", request.GetInterval(), defaultInterval, maxInterval)
	if intervalErr == nil && interval < minInterval {
		intervalErr = invalid("interval", "must be %s at least, and is %s", minInterval, interval)
	}
	maxAge, maxAgeErr := span("max_age", request.GetMaxAge(), min(interval, defaultInterval), 0)
	if err := cmp.Or(targetErr, intervalErr, maxAgeErr, notNegative("limit", request.GetLimit())); err != nil {
		return toStatus(err)
	}

	inspect := !request.GetOffsetsOnly()
	readings, leave := t.feeds.subscribe(ctx, recentKey{t.query.Key(), inspect}, interval, maxAge, func(ctx context.Context) (*lag.Snapshot, error) {
		return t.readOrUnknown(ctx, inspect)
	})
	defer leave()
	for {
		select {
		case <-ctx.Done():
			return toStatus(ctx.Err())
		case <-s.draining.Done():
			return toStatus(lag.Errorf(shuttingDown, "the server is shutting down"))
		case reading := <-readings:
			if reading.err != nil {
				return toStatus(t.explain(ctx, reading.err))
			}
			answer := reading.answer(request.GetLimit(), func() *lagv1.GroupLag { return s.groupLag(t, reading.snapshot, request.GetLimit()) })
			if err := stream.Send(answer); err != nil {
				return err
			}
		}
	}
}

// readOrUnknown turns an outage into a snapshot that knows nothing, since a stream outlasts it.
func (t target) readOrUnknown(ctx context.Context, inspect bool) (*lag.Snapshot, error) {
	snapshot, err := t.read(ctx, inspect, 0)
	if hasReason(err, lag.KafkaUnavailable) {
		unknown := lag.Membership{State: lagv1.GroupState_GROUP_STATE_UNKNOWN}
		return &lag.Snapshot{Group: t.query.Group, At: time.Now(), Membership: unknown, Unreadable: err.Error()}, nil
	}
	return snapshot, err
}
