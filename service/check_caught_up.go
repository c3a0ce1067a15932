package service

import (
	"cmp"
	"context"
	"time"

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
	// blindWait is how long a yes is held back for want of budget, or by a slow log. The gate's own looks then stand in for the commit log.
	blindWait = 5 * time.Second

	askAgain = "The service is shutting down, so ask again. "
)

// CheckCaughtUp answers yes as soon as it can, and otherwise when its wait is over.
func (s *Service) CheckCaughtUp(ctx context.Context, request *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	t, targetErr := s.target(ctx, request)
	terms, wait, termsErr := gateTerms(ctx, request, request.MaxPending)
	if err := cmp.Or(targetErr, termsErr, awaitRecords(request.GetRecords(), &t.query, &terms)); err != nil {
		return nil, toStatus(err)
	}
	began := time.Now()
	deadline, _ := ctx.Deadline()
	ctx = ongoing.Begin(ctx, wait)
	patience, cancel := s.patience(ctx, wait)
	defer cancel()

	call := newGateCall(t, terms)
	call.look(ctx, ctx, turn{deadline: deadline})
	// A share group's lag vouches only for the records that an earlier look showed.
	if len(terms.Records) > 0 && call.worthWaiting() && call.snapshot != nil && call.snapshot.Shares() {
		call.look(ctx, ctx, turn{deadline: deadline})
	}
	for call.worthWaiting() && patience.Err() == nil {
		call.look(ctx, patience, nextTick(call))
	}
	// A no may rest on the commit of a writer that trails, and should then say so.
	call.doubleCheck(ctx)
	if err := cmp.Or(ctx.Err(), call.fatalError()); err != nil {
		return nil, toStatus(err)
	}
	answer := call.answer(ctx)
	if s.draining.Err() != nil && !answer.CaughtUp {
		answer.Verdict = lagv1.Verdict_VERDICT_UNKNOWN
		answer.Summary = askAgain + answer.Summary
	}
	answer.WaitedSeconds = lag.Round(time.Since(began).Seconds())
	return answer, nil
}
