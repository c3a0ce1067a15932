package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// gateReply is what one call to the gate does. Unless it is early, it uses up the call's wait.
type gateReply struct {
	verdict lagv1.Verdict
	err     error
	early   bool
	warning string
}

var (
	caughtUp = gateReply{verdict: lagv1.Verdict_VERDICT_CAUGHT_UP, early: true}
	behind   = gateReply{verdict: lagv1.Verdict_VERDICT_BEHIND}
	unsure   = gateReply{verdict: lagv1.Verdict_VERDICT_UNKNOWN}
	draining = gateReply{verdict: lagv1.Verdict_VERDICT_UNKNOWN, early: true}
	down     = refusal(codes.Unavailable, "")
)

func refusal(code codes.Code, reason string) gateReply {
	refused, _ := status.New(code, "refused").WithDetails(&errdetails.ErrorInfo{Reason: reason})
	return gateReply{err: refused.Err(), early: true}
}

// scriptedGate repeats its last reply. Its estimates always say caught up, or fail.
type scriptedGate struct {
	client
	replies     []gateReply
	estimateErr error
	waits       []time.Duration
}

func (g *scriptedGate) CheckCaughtUp(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	reply := g.replies[min(len(g.waits), len(g.replies)-1)]
	g.waits = append(g.waits, req.GetWait().AsDuration())
	if !reply.early && !pause(ctx, req.GetWait().AsDuration()) {
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	if reply.err != nil {
		return nil, reply.err
	}
	answer := &lagv1.CheckCaughtUpResponse{Verdict: reply.verdict, CaughtUp: reply == caughtUp}
	if reply.warning != "" {
		answer.Warnings = []*lagv1.Warning{{Code: reply.warning}}
	}
	return answer, nil
}

func (g *scriptedGate) EstimateCatchUp(context.Context, *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error) {
	return &lagv1.EstimateCatchUpResponse{Outcome: lagv1.Outcome_OUTCOME_CAUGHT_UP, TotalPending: new(int64(12))}, g.estimateErr
}

func (g *scriptedGate) wait(ctx context.Context, timeout time.Duration) (code int, stdout, stderr string) {
	var out, progress strings.Builder
	if err := wait(ctx, oneGate{g, &lagv1.CheckCaughtUpRequest{}}, timeout, output{tableOutput, &out, &progress, nil}); err != nil {
		code = exitCode(err)
	}
	return code, out.String(), progress.String()
}

func TestWaitHoldsLongCallsAndExitsByTheLast(t *testing.T) {
	const s, m = time.Second, time.Minute
	for name, tc := range map[string]struct {
		timeout time.Duration
		replies []gateReply
		code    int
		waits   []time.Duration
	}{
		"caught up":             {10 * m, []gateReply{caughtUp}, 0, []time.Duration{10 * m}},
		"still behind":          {10 * m, []gateReply{behind}, 1, []time.Duration{10 * m}},
		"one look":              {0, []gateReply{behind}, 1, []time.Duration{0}},
		"longer than a call":    {40 * m, []gateReply{behind}, 1, []time.Duration{15 * m, 15 * m, 10*m - 2*s}},
		"topic deleted unread":  {40 * m, []gateReply{{verdict: behind.verdict, warning: "TOPIC_DELETED"}, caughtUp}, 1, []time.Duration{15 * m}},
		"record deleted unread": {40 * m, []gateReply{{verdict: behind.verdict, warning: "RECORDS_DELETED"}, caughtUp}, 1, []time.Duration{15 * m}},
		"cannot tell":           {m, []gateReply{unsure}, 3, []time.Duration{m}},
		"restart":               {m, []gateReply{draining, down, caughtUp}, 0, []time.Duration{m, 59 * s, 58 * s}},
		"busy":                  {m, []gateReply{refusal(codes.ResourceExhausted, ""), behind}, 1, []time.Duration{m, 59 * s}},
		"server gone for good":  {15*m + 2*s, []gateReply{behind, down}, 3, []time.Duration{15 * m, s, 0}},
		"bad limit":             {m, []gateReply{refusal(codes.InvalidArgument, "")}, 2, []time.Duration{m}},
		"bad token":             {m, []gateReply{refusal(codes.Unauthenticated, "")}, 2, []time.Duration{m}},
		"bad Kafka credentials": {m, []gateReply{refusal(codes.Unavailable, "KAFKA_AUTH_FAILED")}, 2, []time.Duration{m}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, estimateErr := range []error{nil, status.Error(codes.PermissionDenied, "no")} {
				synctest.Test(t, func(t *testing.T) {
					gate := &scriptedGate{replies: tc.replies, estimateErr: estimateErr}
					if code, _, _ := gate.wait(t.Context(), tc.timeout); code != tc.code || !slices.Equal(gate.waits, tc.waits) {
						t.Errorf("exit %d after waits of %v, want %d after %v", code, gate.waits, tc.code, tc.waits)
					}
				})
			}
		})
	}
}

func TestAServerThatDropsTheTermsPassesNothing(t *testing.T) {
	srv, _ := serveStub(t, "127.0.0.1:0", stubAPI{gate: func(context.Context, *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
		return &lagv1.CheckCaughtUpResponse{CaughtUp: true, Verdict: lagv1.Verdict_VERDICT_CAUGHT_UP}, nil
	}})
	old := "--server=" + srv.GRPCAddr()
	wantExit(t, 0, "CAUGHT UP", "wait", "g", old)
	for _, newer := range []string{"--records=orders/0@999", "--fixed-end", "another-group"} {
		wantExit(t, exitUsage, "too old", "wait", "g", old, newer)
	}
}

func TestWaitWritesPlainProgressToStderr(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, stdout, stderr := (&scriptedGate{replies: []gateReply{behind}}).wait(t.Context(), 20*time.Second)
		const state = " left] 12 pending, keeping up; waiting for the gate\n"
		if stdout != "BEHIND\n" || stderr != "[20s"+state+"[8s"+state {
			t.Errorf("stdout %q, stderr %q", stdout, stderr)
		}
	})
}

// CheckGroupsCaughtUp has one group that is done, and another whose records were deleted.
func (*scriptedGate) CheckGroupsCaughtUp(ctx context.Context, req *lagv1.CheckGroupsCaughtUpRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	pause(ctx, min(req.GetWait().AsDuration(), 5*time.Second))
	return &lagv1.CheckGroupsCaughtUpResponse{Verdict: behind.verdict, Groups: []*lagv1.CheckCaughtUpResponse{
		{Group: "done", TotalPending: new(int64(0))},
		{Group: "indexer", TotalPending: new(int64(327)), Warnings: []*lagv1.Warning{{Code: "RECORDS_DELETED"}}},
	}}, nil
}

func TestWaitShowsEachGroupsProgressAndDoesNotAskAgainAfterALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out, progress strings.Builder
		err := wait(t.Context(), groupsGate{&scriptedGate{}, &lagv1.CheckGroupsCaughtUpRequest{}}, 30*time.Second, output{tableOutput, &out, &progress, nil})
		if exitCode(err) != exitBehind || progress.String() != "[30s left] done     0 pending\n[30s left] indexer  327 pending\n" {
			t.Errorf("%v, after %q", err, progress.String())
		}
	})
}

// restarted judges quiet and refunds until it shuts down. After that it knows only of quiet, unless refunds is named.
type restarted struct {
	scriptedGate
	refunds gateReply
	back    bool
}

func (r *restarted) CheckCaughtUp(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	answer := &lagv1.CheckCaughtUpResponse{Group: "g", Topics: []string{"quiet"}, Verdict: caughtUp.verdict, CaughtUp: true}
	switch {
	case !r.back:
		r.back, answer.Topics, answer.Verdict, answer.CaughtUp = true, []string{"quiet", "refunds"}, draining.verdict, false
	case slices.Equal(req.GetTopics(), []string{"quiet", "refunds"}) && req.GetMinMembers() == 1:
		return (&scriptedGate{replies: []gateReply{r.refunds}}).CheckCaughtUp(ctx, req)
	}
	return answer, nil
}

func (r *restarted) CheckGroupsCaughtUp(ctx context.Context, req *lagv1.CheckGroupsCaughtUpRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	if req.GetWait().AsDuration() == 0 { // progress
		return nil, down.err
	}
	one, err := r.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{})
	return &lagv1.CheckGroupsCaughtUpResponse{CaughtUp: one.GetCaughtUp(), Verdict: one.GetVerdict(), Groups: []*lagv1.CheckCaughtUpResponse{one}}, err
}

func TestARestartDoesNotDropATopicThatHeldTheGate(t *testing.T) {
	for want, refunds := range map[int]gateReply{0: caughtUp, exitBehind: behind, exitCannotTell: refusal(codes.NotFound, "TOPIC_NOT_FOUND")} {
		for _, group := range []string{"g", "g*"} {
			synctest.Test(t, func(t *testing.T) {
				server, terms := &restarted{refunds: refunds}, &lagv1.CheckCaughtUpRequest{MinMembers: 1}
				g, _ := chooseGate(server, terms, &lagv1.CheckGroupsCaughtUpRequest{Groups: []string{group}})
				var out strings.Builder
				err := wait(t.Context(), keepTopics(g, server, terms), time.Minute, output{tableOutput, &out, io.Discard, nil})
				if (err == nil) != (want == 0) || err != nil && exitCode(err) != want {
					t.Errorf("%s: %v after %q, want exit %d", group, err, out.String(), want)
				}
			})
		}
	}
}

func TestAWaitSaysOnceThatItsTokenHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &scriptedGate{replies: []gateReply{behind}, estimateErr: status.Error(codes.Unauthenticated, "the token expired")}
		code, _, stderr := gate.wait(t.Context(), 5*time.Minute)
		if code != exitBehind || strings.Count(stderr, "the token expired") != 1 || strings.Count(stderr, "progress is unknown") > 5 {
			t.Errorf("exit %d after %q", code, stderr)
		}
	})
}

func TestAnInterruptedWaitCannotTell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, interrupt)
		if code, _, _ := (&scriptedGate{replies: []gateReply{behind}}).wait(ctx, time.Hour); code != exitCannotTell {
			t.Errorf("exit %d", code)
		}
	})
}

func TestAdviceThatNamesAParameterIsFollowedByItsFlag(t *testing.T) {
	const summary = "allow_expired is not caught up (allow_expired would pass that): max_time_lag=90s suits it."
	srv, _ := serveStub(t, "127.0.0.1:0", stubAPI{gate: func(_ context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
		if req.GetFixedEnd() {
			return nil, status.Error(codes.InvalidArgument, "fixed_end is refused, whatever the cluster's ca_file")
		}
		return &lagv1.CheckCaughtUpResponse{Verdict: behind.verdict, Summary: summary}, nil
	}})
	ask := func(flag string) string {
		_, stdout, stderr := command(t, "wait", "allow_expired", "--server", srv.GRPCAddr(), "--timeout=0s", flag)
		return stdout + stderr
	}
	const note = "note: on the command line, allow_expired is --allow-expired, max_time_lag is --max-time-lag\n"
	if got := ask("--output=table"); got != "BEHIND  "+summary+"\n\n"+note {
		t.Errorf("as a table: %q", got)
	}
	if got := ask("--output=json"); !strings.Contains(got, summary) || strings.Contains(got, "--") {
		t.Errorf("as JSON: %q", got)
	}
	if got := ask("--fixed-end"); !strings.HasSuffix(got, "ca_file\nlagquery: on the command line, fixed_end is --fixed-end\n") {
		t.Errorf("as an error: %q", got)
	}
}
