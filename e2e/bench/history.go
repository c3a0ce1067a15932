package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/internal/wiretap"
	"github.com/lagquery/lagquery/service/lag"
)

// historyRow is one group's past. The limits on speed and repeats hold only where it is timed.
type historyRow struct {
	name                   string
	partitions, busyGroups int
	// recordsASecond is for each partition.
	recordsASecond float64
	commitEvery    time.Duration
	timed          bool
}

var historyRows = []historyRow{
	{name: "100 partitions, commits every 5 s", partitions: 100, recordsASecond: 1, commitEvery: 5 * time.Second, timed: true},
	{name: "100 partitions, commits every 30 s", partitions: 100, recordsASecond: 1, commitEvery: 30 * time.Second, timed: true},
	{name: "1,000 partitions, commits every 30 s", partitions: 1000, recordsASecond: 0.2, commitEvery: 30 * time.Second},
	{name: "12 partitions, commits every 30 s, on a commit log shared with 4 busy groups", partitions: 12, busyGroups: 4, recordsASecond: 1, commitEvery: 30 * time.Second},
}

const (
	historyDelay, askedPoints, warmLagCalls = 5 * time.Millisecond, 120, 11
	mostTimes, mostRepeated                 = 50, 0.1
	// Bytes and look-ups are a call's default budget.
	mostHistoryMiB, mostLookUps, mostMemoryMiB, mostErrorPercent = 16, 32768, 256, 2
)

func measureHistory(ctx context.Context) error {
	fmt.Printf("\nSix hours of history, on three kfake brokers with %v added to each round trip. Limits are in brackets.\n\n", historyDelay)
	fmt.Println("| Work | Cold ms / GetGroupLag's | Requests again / cold | Look-ups | MiB fetched | Peak MiB | Points with a lag | Worst error, % of peak |")
	fmt.Println("| --- | --- | --- | --- | --- | --- | --- | --- |")
	var over []string
	for _, r := range historyRows {
		if !strings.Contains(r.name, *only) {
			continue
		}
		l := &lab{}
		if err := r.measure(ctx, l); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		if l.over {
			over = append(over, r.name)
		}
	}
	return overALimit(over)
}

// historyTurn is what one new process took to answer twice, and a warm one to give the lag.
type historyTurn struct {
	answers                                                       [2]*lagv1.GetLagHistoryResponse
	millis, lagMillis, requests, again, lookUps, fetched, peakMiB float64
}

func (r historyRow) measure(ctx context.Context, l *lab) error {
	network := &wiretap.Network{}
	cluster, err := testkafka.StartFake(kfake.ListenFn(network.Listen))
	if err != nil {
		return err
	}
	defer cluster.Close()
	past, err := r.stage(ctx, cluster)
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // or the brokers collect the staging's garbage during a turn
	network.SetDelay(historyDelay)
	all := make([]historyTurn, turns)
	for i := range all {
		if err := l.withNewService(ctx, cluster.Brokers, func() error { return all[i].askHistory(ctx, l, network) }); err != nil {
			return err
		}
		if err := l.withNewService(ctx, cluster.Brokers, func() error { return all[i].askLag(ctx, l) }); err != nil {
			return err
		}
	}
	r.print(l, past, all)
	return nil
}

func (l *lab) withNewService(ctx context.Context, brokers []string, use func() error) error {
	service, at, err := start(ctx, *measured, "serve", "--brokers", strings.Join(brokers, ","), "--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer service.stop()
	l.service, l.url = service, "http://"+at.HTTP
	return use()
}

func (l *lab) timedGet(ctx context.Context, path string) (body []byte, millis float64, err error) {
	began := time.Now()
	body, err = l.get(ctx, path, http.StatusOK)
	return body, time.Since(began).Seconds() * 1000, err
}

func (t *historyTurn) askHistory(ctx context.Context, l *lab, network *wiretap.Network) error {
	path := fmt.Sprintf("/v1/groups/%s/history?since=%v&points=%d", pastGroup, historyRange, askedPoints)
	ask := func(n int) (millis, requests float64, err error) {
		before := network.TotalRequests()
		body, millis, err := l.timedGet(ctx, path)
		t.answers[n] = &lagv1.GetLagHistoryResponse{}
		return millis, float64(network.TotalRequests() - before), cmp.Or(err, protojson.Unmarshal(body, t.answers[n]))
	}
	var coldErr, againErr, lookUpsErr, fetchedErr error
	t.millis, t.requests, coldErr = ask(0)
	metrics, err := l.get(ctx, "/metrics", http.StatusOK)
	t.lookUps, lookUpsErr = counterIn(metrics, "lagquery_kafka_timestamp_lookups_total")
	t.fetched, fetchedErr = counterIn(metrics, "lagquery_kafka_fetched_bytes_total")
	_, t.again, againErr = ask(1)
	t.peakMiB = l.service.memory("VmHWM")
	return cmp.Or(coldErr, err, lookUpsErr, fetchedErr, againErr)
}

func counterIn(metrics []byte, name string) (float64, error) {
	match := regexp.MustCompile(name + `\{.*\} (.+)`).FindSubmatch(metrics)
	if match == nil {
		return 0, errors.New("/metrics has no " + name)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

func (t *historyTurn) askLag(ctx context.Context, l *lab) (err error) {
	millis := make([]float64, 1+warmLagCalls)
	for i := 0; i < len(millis) && err == nil; i++ {
		_, millis[i], err = l.timedGet(ctx, "/v1/groups/"+pastGroup+"/lag")
	}
	t.lagMillis = lag.Median(millis[1:])
	return err
}

// print gives the median of times and requests, and the worst of the rest.
func (r historyRow) print(l *lab, past stagedPast, all []historyTurn) {
	var millis, lagMillis, requests, again []float64
	var lookUps, fetched, peakMiB float64
	var answers []*lagv1.GetLagHistoryResponse
	for _, t := range all {
		millis, lagMillis, requests, again = append(millis, t.millis), append(lagMillis, t.lagMillis), append(requests, t.requests), append(again, t.again)
		lookUps, fetched, peakMiB = max(lookUps, t.lookUps), max(fetched, t.fetched), max(peakMiB, t.peakMiB)
		answers = append(answers, t.answers[:]...)
	}
	ratio := func(format string, these, those []float64, limit float64) string {
		if !r.timed {
			limit = 0
		}
		a, b := lag.Median(these), lag.Median(those)
		return fmt.Sprintf("%.0f / %.0f = %s", a, b, l.against(format, a/b, limit))
	}
	fmt.Printf("| %s |\n", strings.Join([]string{
		r.name, ratio("%.1f", millis, lagMillis, mostTimes), ratio("%.3f", again, requests, mostRepeated),
		l.against("%.0f", lookUps, mostLookUps), l.against("%.1f", fetched/(1<<20), mostHistoryMiB), l.against("%.0f", peakMiB, mostMemoryMiB),
		l.points(answers), l.against("%.2f", past.worstError(answers), mostErrorPercent),
	}, " | "))
}

// points describes the poorest answer. It is flagged if one lacks a lag, or has few points and does not say so.
func (l *lab) points(answers []*lagv1.GetLagHistoryResponse) string {
	known := func(h *lagv1.GetLagHistoryResponse) int {
		return len(lag.Filter(h.Points, func(p *lagv1.HistoryPoint) bool { return p.Lag != nil }))
	}
	saysFewer := func(h *lagv1.GetLagHistoryResponse) bool {
		return slices.ContainsFunc(h.Warnings, func(w *lagv1.Warning) bool { return w.Code == lag.WarnFewerPoints })
	}
	poorest := slices.MinFunc(answers, func(a, b *lagv1.GetLagHistoryResponse) int { return known(a) - known(b) })
	words := fmt.Sprintf("%d of %d", known(poorest), len(poorest.Points))
	for _, w := range poorest.Warnings {
		if words += "; " + w.Code; w.Code != lag.WarnFewerPoints {
			words += ": " + w.Message
		}
	}
	return l.flagged(words, slices.ContainsFunc(answers, func(h *lagv1.GetLagHistoryResponse) bool {
		return known(h) < max(1, len(h.Points)) || len(h.Points) < askedPoints && !saysFewer(h)
	}))
}

func (p stagedPast) worstError(answers []*lagv1.GetLagHistoryResponse) (percent float64) {
	peak := float64(p.peak())
	for _, h := range answers {
		for _, point := range h.Points {
			if point.Lag != nil {
				percent = max(percent, 100*math.Abs(float64(*point.Lag-p.lag(point.Time.AsTime())))/peak)
			}
		}
	}
	return percent
}
