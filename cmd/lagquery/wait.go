package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	// longestGateCall is the most that the API lets one call wait.
	longestGateCall = 15 * time.Minute
	// gateAnswerTime is how long a server may take to answer once the wait is over.
	gateAnswerTime = 15 * time.Second
	retryPause     = time.Second

	estimateEvery = 3 * time.Second
	estimateTime  = 10 * time.Second
	// refusedPause gives a token's file time to be renewed. A server slows down repeated wrong credentials.
	refusedPause = time.Minute
)

// gate is the question that wait asks: about one group, or about several.
type gate interface {
	ask(ctx context.Context, wait time.Duration) (gateAnswer, error)
	// lostRecords reports whether records were deleted unread. Another call would know nothing of that, and pass.
	lostRecords(gateAnswer) bool
	// progress is only for show: nothing that it learns reaches the verdict.
	progress(ctx context.Context) ([]terminal.Standing, error)
}

// gateAnswer is the response of either call.
type gateAnswer interface {
	proto.Message
	GetCaughtUp() bool
	GetVerdict() lagv1.Verdict
	GetSummary() string
}

func newWaitCommand() *cobra.Command {
	one, several := &lagv1.CheckCaughtUpRequest{}, &lagv1.CheckGroupsCaughtUpRequest{}
	cmd := &cobra.Command{
		Use:   "wait GROUP...",
		Short: "Wait until groups are caught up",
		Long: "Wait until a group is caught up, or several are. A * in a name stands for any text.\n\n" +
			"Exits 0 when they are, 1 when one is still behind, 2 on bad usage or credentials,\nand 3 when it cannot tell.",
		Example: "  lagquery wait payments-service --topics payments --timeout 10m\n" +
			"  lagquery wait payments-service --records payments/0@1042\n" +
			"  lagquery wait 'billing-*' search-indexer\n" +
			"  lagquery wait --in-order enricher indexer",
		Args: func(cmd *cobra.Command, groups []string) error {
			if len(groups) == 0 && several.GetTopic() == "" {
				return fmt.Errorf("give one consumer group or more, or --topic: see %s --help", cmd.CommandPath())
			}
			// "--allow-expired false" turns the switch on, and leaves a word that would be waited for.
			i := slices.IndexFunc(groups, func(group string) bool { return group == "true" || group == "false" })
			if i >= 0 && cmd.ArgsLenAtDash() < 0 && (len(groups) > 1 || several.GetTopic() != "") {
				return fmt.Errorf("%s would be taken for a group: join it to its flag, as in --allow-expired=%[1]s, or put -- before the groups", groups[i])
			}
			return nil
		},
	}
	timeout := 10 * time.Minute
	cmd.Flags().Var((*spanFlag)(&timeout), "timeout", "how long to wait; 0s looks once")
	addFieldFlags(cmd.Flags(), several, severalUsage)
	addFieldFlags(cmd.Flags(), one, fieldUsage)
	return asClient(cmd, func(ctx context.Context, c client, out output) error {
		if timeout < 0 {
			return fmt.Errorf("--timeout must not be negative, and is %s", timeout)
		}
		several.Groups = cmd.Flags().Args()
		g, err := chooseGate(c, one, several)
		if err != nil {
			return err
		}
		return wait(ctx, keepTopics(g, c, one), timeout, out)
	})
}

func wait(ctx context.Context, g gate, timeout time.Duration, out output) error {
	w := waiter{gate: g, deadline: time.Now().Add(timeout)}
	w.progress = terminal.Detect(out.stderr).Progress(w.deadline)
	stopProgress := w.showProgress(ctx)
	answer, err := w.holdGate(ctx)
	stopProgress()

	if ctx.Err() != nil && (err != nil || !answer.GetCaughtUp()) {
		return exit{exitCannotTell, "interrupted before the group was caught up"}
	}
	if err != nil {
		return callFailed(err, exitCannotTell)
	}
	if err := out.write(answer, func(s terminal.Screen) { showGate(s, answer) }); err != nil {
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
	gate     gate
	deadline time.Time
	progress *terminal.Progress
}

// holdGate makes its calls as long as it can. The default rule remembers commits only within a
// call, so polling would never pass a group whose members commit rarely and out of step.
func (w waiter) holdGate(ctx context.Context) (gateAnswer, error) {
	for {
		answer, err := w.callGate(ctx)
		left := time.Until(w.deadline)
		if err == nil && (answer.GetCaughtUp() || w.gate.lostRecords(answer)) || isMistake(err) || left <= 0 || ctx.Err() != nil {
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

func (w waiter) callGate(ctx context.Context) (gateAnswer, error) {
	patience := min(max(time.Until(w.deadline), 0), longestGateCall)
	ctx, cancel := context.WithTimeout(ctx, patience+gateAnswerTime)
	defer cancel()
	return w.gate.ask(ctx, patience)
}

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
		for delay := time.Second / 2; pause(ctx, delay); {
			asking, cancel := context.WithTimeout(ctx, estimateTime)
			standings, err := w.gate.progress(asking)
			if cancel(); ctx.Err() != nil {
				return
			}
			w.progress.Update(standings)
			if delay = estimateEvery; status.Code(err) == codes.Unauthenticated {
				w.progress.Note("The wait goes on, but cannot call again: " + status.Convert(err).Message())
				delay = refusedPause
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
		w.progress.Close()
	}
}

// pause reports false if the context ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
