package slack

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestHistoryLooksBackAsFarAsItWasAsked(t *testing.T) {
	h := start(t, Config{}, func(_ context.Context, request proto.Message) (proto.Message, error) {
		r := request.(*lagv1.GetLagHistoryRequest)
		return &lagv1.GetLagHistoryResponse{Summary: fmt.Sprintf("%s|%s|%t|%s", r.GetCluster(), r.GetGroup(), r.Since != nil, r.GetSince().AsDuration())}, nil
	})
	for text, want := range map[string]string{
		"history orders":                         "|orders|false|0s",
		"history 7d":                             "|7d|false|0s",
		"history orders 7d":                      "|orders|true|168h0m0s",
		`history "my group" 1h 30m cluster=prod`: "prod|my group|true|1h30m0s",
	} {
		h.command(text).want(t, "in_channel", want)
	}
}

func TestHistoryIsAChartInWhichUnknownIsNotZero(t *testing.T) {
	wantMessage(t, "history orders", &lagv1.GetLagHistoryResponse{}, about+`step_seconds: 3600
		points {time {seconds: 0}} points {time {seconds: 3600} lag: 0} points {time {seconds: 7200} lag: 8000} points {time {seconds: 10800} lag: 3000}
		events {time {seconds: 3700} summary: "Commits stopped."}`, `in_channel
:bar_chart: *Lag history* · 'orders' on 'prod'
The summary.
'''
░░░░░░░░        ████████        
░░░░░░░░        ████████        
░░░░░░░░        ████████▄▄▄▄▄▄▄▄
░░░░░░░░________████████████████
┬───────┬───────┬───────┬───────
Jan 1   01:00   02:00   03:00
        1
'''
Lag of up to 8,000, from Jan 1 00:00 to Jan 1 03:00 UTC. ░ is unknown.
1 · 01:01:40 · Commits stopped.`)
	wantMessage(t, "history orders", &lagv1.GetLagHistoryResponse{}, about+`points {produce_rate: 5} warnings {message: "The commit log is hidden."}`, `in_channel
:grey_question: *Lag history unknown* · 'orders' on 'prod'
The summary.
Warning: The commit log is hidden.`)
}
