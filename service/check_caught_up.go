package service

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// defaultWait stays under the 10 s that Argo Rollouts and Flagger allow.
	defaultWait = 8 * time.Second
	maxWait     = 15 * time.Minute
	gatePeriod  = 250 * time.Millisecond
	maxBlocking = 10
)

// CheckCaughtUp answers yes as soon as it can, and otherwise when its wait is over.
func (s *Service) CheckCaughtUp(ctx context.Context, request *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	t, targetErr := s.target(ctx, request)
	terms, termsErr := gateTerms(request)
	wait, waitErr := span("wait", request.GetWait(), defaultWait, maxWait)
	if err := cmp.Or(targetErr, termsErr, waitErr); err != nil {
		return nil, toStatus(err)
	}
	began := time.Now()
	patience, cancel := s.patience(ctx, wait)
	defer cancel()

	call := &gateCall{target: t, gate: lag.NewGate(t.query, terms), window: lag.Window{Coarse: true}}
	call.look(ctx)
	for call.worthWaiting() && untilNextTick(patience) {
		call.look(patience)
	}
	if err := cmp.Or(ctx.Err(), call.fatalError()); err != nil {
		return nil, toStatus(err)
	}
	answer := call.answer(ctx)
	if s.draining.Err() != nil && !answer.CaughtUp {
		answer.Verdict = lagv1.Verdict_VERDICT_UNKNOWN
		answer.Summary = "The service is shutting down, so ask again. " + answer.Summary
	}
	answer.WaitedSeconds = forecast.Round(time.Since(began).Seconds())
	return answer, nil
}

func gateTerms(request *lagv1.CheckCaughtUpRequest) (lag.Terms, error) {
	maxTimeLag, err := span("max_time_lag", request.GetMaxTimeLag(), 0, 0)
	return lag.Terms{
			MaxPending:       lag.Maybe[int64]{Value: request.GetMaxPending(), Known: request.MaxPending != nil},
			MaxTimeLag:       lag.Maybe[time.Duration]{Value: maxTimeLag, Known: request.GetMaxTimeLag() != nil},
			MinMembers:       int(request.GetMinMembers()),
			Slack:            request.GetPartitionSlack(),
			AllowExpired:     request.GetAllowExpired(),
			AllowUncommitted: request.GetAllowUncommitted(),
		}, cmp.Or(err,
			notNegative("max_pending", request.GetMaxPending()),
			notNegative("min_members", request.GetMinMembers()),
			notNegative("partition_slack", request.GetPartitionSlack()))
}

// untilNextTick wakes all waiting gates together, so that their reads merge into the same requests.
func untilNextTick(ctx context.Context) bool {
	select {
	case <-time.After(time.Until(time.Now().Truncate(gatePeriod).Add(gatePeriod))):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// gateCall is one caller's wait. Its last look left either err or a ruling on window.Latest.
type gateCall struct {
	target
	gate   *lag.Gate
	window lag.Window
	ruling lag.Ruling
	err    error
}

// look leaves the last result standing if it is cut short.
func (c *gateCall) look(ctx context.Context) {
	snapshot, err := c.kafka.Snapshot(ctx, c.gate.Query())
	if err == nil {
		snapshot = c.kafka.Inspect(ctx, snapshot, c.gate.See(snapshot))
	}
	if ctx.Err() != nil {
		return
	}
	if c.err = err; err == nil {
		c.ruling, c.window = c.gate.Judge(snapshot), c.window.Add(snapshot)
	}
}

func (c *gateCall) worthWaiting() bool {
	return c.fatalError() == nil && c.ruling.Verdict != lagv1.Verdict_VERDICT_CAUGHT_UP
}

// fatalError leaves out what a deploy may yet mend: a group that has not started, or a cluster in trouble.
func (c *gateCall) fatalError() error {
	if hasReason(c.err, lag.GroupNotFound) || hasReason(c.err, lag.KafkaUnavailable) {
		return nil
	}
	return c.err
}

func (c *gateCall) answer(ctx context.Context) *lagv1.CheckCaughtUpResponse {
	name := lag.Name(c.query.Group)
	out := &lagv1.CheckCaughtUpResponse{Cluster: c.name, Group: c.query.Group}
	if c.err != nil {
		out.ObservedAt, out.Verdict = timestamppb.Now(), lagv1.Verdict_VERDICT_UNKNOWN
		out.Summary = sentence(name + " cannot be shown to be caught up: " + c.explain(ctx, c.err).Error())
		return out
	}
	snapshot := c.window.Latest
	out.ObservedAt, out.Verdict = timestamppb.New(snapshot.At), c.ruling.Verdict
	out.CaughtUp = out.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP
	out.Summary, out.Warnings = sentence(name+" "+c.ruling.Reason), snapshot.AllWarnings(c.ruling.Warnings...)
	out.TotalPending, out.EtaSeconds = snapshot.Total((*lag.Partition).Pending).Ptr(), forecast.Rounded(c.eta())
	for _, p := range lag.Worst(c.ruling.Blocking, maxBlocking) {
		out.Blocking = append(out.Blocking, p.Report(snapshot.At))
	}
	return out
}

func (c *gateCall) eta() lag.Maybe[float64] {
	if c.ruling.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP {
		return lag.Some(0.0)
	}
	f := forecast.Of(c.window, forecast.Options{StallAfter: defaultStallAfter, Window: defaultWindow})
	if f.Outcome != lagv1.Outcome_OUTCOME_CATCHING_UP {
		return lag.Maybe[float64]{}
	}
	return lag.Some(f.Estimate().Value.ETA)
}

func sentence(words string) string {
	if words[len(words)-1] == '?' {
		return words
	}
	return words + "."
}
