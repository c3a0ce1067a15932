package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// longestGateCall is the most that the API lets one call wait.
	longestGateCall = 15 * time.Minute
	// gateAnswerTime is how long a server may take to answer once the wait is over.
	gateAnswerTime = 15 * time.Second
	retryPause     = time.Second

	estimateEvery = 3 * time.Second
	estimateTime  = 10 * time.Second
)

func newWaitCommand() *cobra.Command {
	request := &lagv1.CheckCaughtUpRequest{}
	cmd := &cobra.Command{
		Use:   "wait GROUP",
		Short: "Wait until a group is caught up",
		Long: "Wait until a group is caught up.\n\n" +
			"Exits 0 when it is, 1 when it is still behind, 2 on bad usage or credentials,\nand 3 when it cannot tell.",
		Example: "  lagquery wait payments-service --topics payments --timeout 10m",
	}
	timeout := 10 * time.Minute
	cmd.Flags().Var((*spanFlag)(&timeout), "timeout", "how long to wait; 0s looks once")
	return newQuestion(cmd, request, &request.Group, func(ctx context.Context, c client, out output) error {
		if timeout < 0 {
			return fmt.Errorf("--timeout must not be negative, and is %s", timeout)
		}
		return wait(ctx, c, request, timeout, out)
	})
}

func wait(ctx context.Context, c client, request *lagv1.CheckCaughtUpRequest, timeout time.Duration, out output) error {
	w := waiter{client: c, request: request, deadline: time.Now().Add(timeout)}
	w.progress = terminal.Detect(out.stderr).Progress(w.deadline)
	stopProgress := w.showProgress(ctx)
	answer, err := w.holdGate(ctx)
	stopProgress()

	if ctx.Err() != nil && !answer.GetCaughtUp() {
		return exit{exitCannotTell, "interrupted before the group was caught up"}
	}
	if err != nil {
		return callFailed(err, exitCannotTell)
	}
	if err := out.write(answer, func(s terminal.Screen) { s.Gate(answer) }); err != nil {
		return exit{exitCannotTell, err.Error()}
	}
	switch {
	case answer.GetCaughtUp():
		return nil
	case answer.GetVerdict() == lagv1.Verdict_VERDICT_BEHIND:
		return exit{code: exitBehind}
	default:
		return exit{code: exitCannotTell}
	}
}

type waiter struct {
	client   client
	request  *lagv1.CheckCaughtUpRequest
	deadline time.Time
	progress *terminal.Progress
}

// holdGate makes its calls as long as it can. The default rule remembers commits only within a
// call, so polling would never pass a group whose members commit rarely and out of step.
func (w waiter) holdGate(ctx context.Context) (*lagv1.CheckCaughtUpResponse, error) {
	for {
		answer, err := w.callGate(ctx)
		left := time.Until(w.deadline)
		if answer.GetCaughtUp() || isMistake(err) || w.lostRecords(answer) || left <= 0 || ctx.Err() != nil {
			return answer, err
		}
		if err != nil {
			w.progress.Note("retrying: " + status.Convert(err).Message())
		} else {
			w.progress.Note(answer.GetSummary())
		}
		pause(ctx, min(retryPause, left))
	}
}

// lostRecords reports whether a topic was deleted unread. Another call would know nothing of that, and pass.
func (w waiter) lostRecords(answer *lagv1.CheckCaughtUpResponse) bool {
	return !w.request.GetAllowExpired() &&
		slices.ContainsFunc(answer.GetWarnings(), func(warning *lagv1.Warning) bool { return warning.GetCode() == lag.WarnTopicDeleted })
}

func (w waiter) callGate(ctx context.Context) (*lagv1.CheckCaughtUpResponse, error) {
	patience := min(max(time.Until(w.deadline), 0), longestGateCall)
	ctx, cancel := context.WithTimeout(ctx, patience+gateAnswerTime)
	defer cancel()
	request := proto.CloneOf(w.request)
	request.Wait = durationpb.New(patience)
	return w.client.CheckCaughtUp(ctx, request)
}

// showProgress is only for show: nothing that it learns reaches the verdict.
func (w waiter) showProgress(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for pause(ctx, time.Second) {
			w.progress.Tick()
		}
	})
	running.Go(func() {
		// A gate that passes at once should not leave the group being watched.
		for delay := time.Second / 2; pause(ctx, delay); delay = estimateEvery {
			if estimate := w.estimate(ctx); ctx.Err() == nil {
				w.progress.Update(estimate)
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
		w.progress.Close()
	}
}

// estimate needs no window, since the service goes on watching a group between questions.
func (w waiter) estimate(ctx context.Context) *lagv1.EstimateCatchUpResponse {
	ctx, cancel := context.WithTimeout(ctx, estimateTime)
	defer cancel()
	estimate, err := w.client.EstimateCatchUp(ctx, &lagv1.EstimateCatchUpRequest{
		Cluster: w.request.GetCluster(), Group: w.request.GetGroup(),
		Topics: w.request.GetTopics(), ExcludeTopics: w.request.GetExcludeTopics(),
		Window: durationpb.New(0),
	})
	if err != nil {
		return nil
	}
	return estimate
}

// pause reports false if the context ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
