package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// The contenders take this many turns each, so that whatever else the machine does hits both.
const turns = 5

type tally struct {
	latencies []time.Duration
	elapsed   time.Duration
	requests  int64
}

func (t tally) medianMillis() float64 {
	slices.Sort(t.latencies)
	return t.latencies[len(t.latencies)/2].Seconds() * 1000
}

func (t tally) perSecond() float64    { return float64(len(t.latencies)) / t.elapsed.Seconds() }
func (t tally) requestsEach() float64 { return float64(t.requests) / float64(len(t.latencies)) }

func printHeading(title string) {
	fmt.Printf("\n%s. Each cell is lagquery / kadm (ratio), and is bold if it misses its limit.\n\n", title)
	fmt.Println("| Work | Median ms | Answers a second | Kafka requests an answer | MiB idle, peak (kadm's peak) |")
	fmt.Println("| --- | --- | --- | --- | --- |")
}

// measure prints the row, and tells l if it misses a limit. requests is nil where they cannot be counted.
func (r row) measure(ctx context.Context, l *lab, brokers []string, requests func() int64) error {
	ours, err := startOurs(ctx, r, brokers)
	if err != nil {
		return err
	}
	defer ours.stop()
	peer, err := startPeer(ctx, r, brokers)
	if err != nil {
		return err
	}
	defer peer.stop()
	idle := ours.memory("VmRSS")

	var tallies [2]tally
	for turn := range turns + 1 {
		for i, c := range []*contender{ours, peer} {
			if turn == 0 { // a warm-up, in which every answer is checked
				err = r.load(ctx, c, true, requests, &tally{})
			} else {
				err = r.load(ctx, c, false, requests, &tallies[i])
			}
			if err != nil {
				return err
			}
		}
	}
	cell := func(format string, figure func(tally) float64, least, most float64) string {
		a, b := figure(tallies[0]), figure(tallies[1])
		return l.flagged(fmt.Sprintf(format+" / "+format+" (%.2f×)", a, b, a/b), a/b < least || a/b > most)
	}
	unlimited := math.Inf(1)
	counted := "not counted"
	if requests != nil {
		counted = cell("%.2f", tally.requestsEach, 0, unlimited)
	}
	fmt.Printf("| %s | %s | %s | %s | %.0f, %.0f (%.0f) |\n", r.name, cell("%.2f", tally.medianMillis, 0, mostMedian),
		cell("%.0f", tally.perSecond, r.leastAnswers, unlimited), counted, idle, ours.memory("VmHWM"), peer.memory("VmHWM"))
	if n := peer.failures.Load(); n > 0 {
		fmt.Printf("| (kadm failed %d of those calls, which count as answers) | | | | |\n", n)
	}
	return nil
}

// load has every caller ask again and again for one slice of time.
func (r row) load(ctx context.Context, c *contender, checked bool, requests func() int64, t *tally) error {
	if requests != nil {
		t.requests -= requests()
		defer func() { t.requests += requests() }()
	}
	latencies := make([][]time.Duration, r.callers)
	callers, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i := range r.callers {
		callers.Go(func() error {
			for asked := began; asked.Sub(began) < *slice; {
				asked = time.Now()
				total, err := c.ask(ctx, r.group(i), checked)
				if err != nil && !c.mayFail {
					return err
				}
				if err != nil {
					c.failures.Add(1)
				} else if checked && total != r.wantLag() {
					return fmt.Errorf("the lag is %d, and an answer said %d", r.wantLag(), total)
				}
				latencies[i] = append(latencies[i], time.Since(asked))
				asked = time.Now()
			}
			return nil
		})
	}
	err := callers.Wait()
	t.latencies, t.elapsed = append(t.latencies, slices.Concat(latencies...)...), t.elapsed+time.Since(began)
	return err
}
