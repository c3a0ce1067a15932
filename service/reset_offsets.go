package service

import (
	"context"
	"log/slog"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/service/lag"
)

// ResetOffsets moves the commits of a group that has no members, or says what that would do.
func (s *Service) ResetOffsets(ctx context.Context, request *lagv1.ResetOffsetsRequest) (*lagv1.ResetOffsetsResponse, error) {
	t, err := s.resetTarget(ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	snapshot, err := t.kafka.Snapshot(ctx, t.query)
	if err != nil {
		return nil, toStatus(t.explain(ctx, err))
	}
	if err := checkInactive(snapshot, request); err != nil {
		return nil, toStatus(err)
	}
	plan, err := t.planReset(ctx, snapshot, request)
	if err != nil {
		return nil, toStatus(err)
	}
	var failures map[lag.TopicPartition]error
	if request.GetExecute() {
		failures = t.execute(ctx, plan)
	}
	answer := plan.Report(request.GetExecute(), failures)
	if answer.Cluster = t.name; request.GetTime().AsTime().After(snapshot.At) {
		answer.Summary += " The time lies in the future, so a log with no record dated that late goes to its end."
	}
	return answer, nil
}

func (s *Service) resetTarget(ctx context.Context, request *lagv1.ResetOffsetsRequest) (target, error) {
	if caller := authz.From(ctx); caller.Role != authz.Admin {
		return target{}, lag.Errorf(adminRequired, "resetting offsets needs the admin role, which caller %q does not have", caller.Name)
	}
	t, err := s.target(ctx, resetScope{request})
	if err != nil {
		return t, err
	}
	if !t.allowReset {
		return t, lag.Errorf(resetDisabled, "cluster %q does not have allow_reset: true in the settings", t.name)
	}
	return t, checkReset(request)
}

func checkInactive(s *lag.Snapshot, request *lagv1.ResetOffsetsRequest) error {
	switch {
	case s.Shares():
		return lag.Errorf(lag.ShareGroupUnsupported, "%q is a share group, whose start offsets this cannot move: use kafka-share-groups.sh --reset-offsets", s.Group)
	case s.State != lagv1.GroupState_GROUP_STATE_EMPTY:
		return lag.Errorf(groupActive, "group %q has members, or may have: stop its consumers first", s.Group)
	case s.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL && request.GetExecute() && !request.GetForce():
		return lag.Errorf(groupActive, "group %q only commits, so it may be running without members: make sure that it is stopped, and set force (--force on the command line)", s.Group)
	default:
		return nil
	}
}

func (t target) planReset(ctx context.Context, s *lag.Snapshot, request *lagv1.ResetOffsetsRequest) (lag.Reset, error) {
	partitions, err := partitionsToReset(s, request)
	if err != nil {
		return lag.Reset{}, err
	}
	wanted := map[lag.TopicPartition]int64{}
	switch request.GetTarget() {
	case lagv1.ResetTarget_RESET_TARGET_TIME:
		wanted, err = t.kafka.OffsetsAt(ctx, partitions, request.GetTime().AsTime())
	case lagv1.ResetTarget_RESET_TARGET_OFFSETS:
		for _, o := range request.GetOffsets() {
			wanted[nameOf(o)] = o.GetOffset()
		}
	default:
		for _, p := range partitions {
			if wanted[p.TopicPartition] = p.Log.Value.End; request.GetTarget() == lagv1.ResetTarget_RESET_TARGET_EARLIEST {
				wanted[p.TopicPartition] = p.Log.Value.Start
			}
		}
	}
	return lag.Reset{Snapshot: s, Partitions: partitions, Wanted: wanted}, err
}

// execute logs first, so that the way back is on record whatever happens next. A caller who hangs
// up does not leave it half done.
func (t target) execute(ctx context.Context, plan lag.Reset) map[lag.TopicPartition]error {
	previous, next := map[string]any{}, map[string]int64{}
	offsets := plan.Offsets()
	for _, p := range plan.Partitions {
		if previous[p.String()], next[p.String()] = nil, offsets[p.TopicPartition]; p.Committed.Known {
			previous[p.String()] = p.Committed.Value
		}
	}
	log := slog.With(t.caller.LogFields()...).With("cluster", t.name, "group", t.query.Group)
	log.WarnContext(ctx, "resetting offsets", "previous", previous, "new", next)
	failures := t.kafka.Commit(context.WithoutCancel(ctx), t.query.Group, offsets)
	log.WarnContext(ctx, "reset offsets", "changed", len(offsets)-len(failures), "failed", len(failures))
	return failures
}
