package service

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// defaultWait stays under the 10 s that Argo Rollouts and Flagger allow.
	defaultWait = 8 * time.Second
	maxWait     = 15 * time.Minute
	maxBlocking = 10
	// patientWait has room for the looks that show whether a commit is moving.
	patientWait = 2 * time.Second
	// blindWait is how long a yes is held back for want of budget. The gate's own looks then stand in for the commit log.
	blindWait = 5 * time.Second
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
	deadline, limited := ctx.Deadline()
	terms.Patient = wait >= patientWait && (!limited || time.Until(deadline) >= 2*patientWait)
	ctx = ongoing.Begin(ctx, wait)
	patience, cancel := s.patience(ctx, wait)
	defer cancel()

	call := &gateCall{target: t, gate: lag.NewGate(t.query, terms)}
	call.look(ctx, ctx, turn{deadline: deadline})
	for call.worthWaiting() && patience.Err() == nil {
		call.look(ctx, patience, nextTick())
	}
	// A no may rest on the commit of a writer that trails, and should then say so.
	if call.err == nil && call.snapshot != nil && !call.glanced {
		call.allowForConflicts(ctx)
	}
	if err := cmp.Or(ctx.Err(), call.fatalError()); err != nil {
		return nil, toStatus(err)
	}
	answer := call.answer(ctx)
	if s.draining.Err() != nil && !answer.CaughtUp {
		answer.Verdict = lagv1.Verdict_VERDICT_UNKNOWN
		answer.Summary = "The service is shutting down, so ask again. " + answer.Summary
	}
	answer.WaitedSeconds = lag.Round(time.Since(began).Seconds())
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

// gateCall is one caller's wait. Its last look left either err or a ruling on snapshot.
type gateCall struct {
	target
	gate *lag.Gate
	past *gatePast
	// snapshot is offsets with what the records at the commits show.
	offsets, snapshot *lag.Snapshot
	ruling            lag.Ruling
	// glanced is set if the ruling allows for conflicting commits, which are on contested.
	glanced   bool
	contested []*lag.Partition
	// blindSince is when the budget began to keep the commit log from this call.
	blindSince time.Time
	err        error
}

// look leaves the last result standing if patience ends first.
func (c *gateCall) look(ctx, patience context.Context, t turn) {
	reading := c.gates.read(patience, c.gate.Query(), t, c.past)
	var snapshot *lag.Snapshot
	if reading.err == nil {
		snapshot = c.gates.inspect(patience, reading.snapshot, c.gate.See(reading.snapshot, reading.ends), t)
	}
	if patience.Err() != nil {
		return
	}
	if c.err = reading.err; c.err != nil {
		return
	}
	c.past, c.offsets, c.snapshot = reading.past, reading.snapshot, snapshot
	c.ruling, c.contested = c.gate.Judge(snapshot), nil
	// The end of the wait does not cut this short: it is brief, and all that a yes still needs.
	if c.glanced = c.ruling.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP; c.glanced {
		c.allowForConflicts(ctx)
	}
}

func (c *gateCall) allowForConflicts(ctx context.Context) {
	seen := c.gates.conflicts(ctx, c.offsets)
	if c.contested = lag.Filter(c.snapshot.Existing(), func(p *lag.Partition) bool { return seen.contested[p.TopicPartition] }); len(c.contested) > 0 {
		c.ruling = c.gate.Judge(c.snapshot, c.contested...)
	}
	if c.ruling.Warnings = append(c.ruling.Warnings, seen.warnings...); len(seen.warnings) == 0 {
		c.blindSince = time.Time{}
	} else if c.blindSince.IsZero() {
		c.blindSince = time.Now()
	}
}

func (c *gateCall) worthWaiting() bool {
	settled := c.ruling.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP && time.Since(c.blindSince) >= blindWait
	return c.fatalError() == nil && !c.ruling.Lost && !settled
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
	snapshot := c.snapshot
	out.ObservedAt, out.Verdict, out.Topics = timestamppb.New(snapshot.At), c.ruling.Verdict, c.ruling.Topics
	out.CaughtUp = out.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP
	out.Summary, out.Warnings = sentence(name+" "+c.ruling.Reason), snapshot.AllWarnings(c.ruling.Warnings...)
	out.TotalPending, out.EtaSeconds = snapshot.Total((*lag.Partition).Pending).Ptr(), lag.Rounded(c.eta())
	for _, p := range lag.Worst(c.ruling.Blocking(), maxBlocking) {
		out.Blocking = append(out.Blocking, p.Report(snapshot.At))
	}
	return out
}

func (c *gateCall) eta() lag.Maybe[float64] {
	if c.ruling.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP {
		return lag.Some(0.0)
	}
	if len(c.contested) > 0 || c.ruling.Lost {
		return lag.Maybe[float64]{}
	}
	return c.past.estimate()
}

func sentence(words string) string {
	if words[len(words)-1] == '?' {
		return words
	}
	return words + "."
}
