package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"time"
)

var scrapeBurdens = []burden{
	{"4 scrapes at once of 2,000 groups", 0, 256, scrapesAtOnce(2000)},
	{"4 scrapes at once of 200 groups", 0, 256, scrapesAtOnce(200)},
	{"5 scrapes in a row of 2,000 groups, a tenth with an alert", 0, 256, scrapesInARow(2000, "*9")},
	{"5 scrapes in a row of 200 groups, a tenth with an alert", 0, 256, scrapesInARow(200, "*9")},
	{"5 scrapes in a row of 2,000 groups, all with an alert", 0, 256, scrapesInARow(2000, "*")},
}

const groupsOnATopic = 20

// commitExported gives each group of a topic its own offset. Those whose names end in 9 lag least.
func (l *lab) commitExported(ctx context.Context, group, moved int) error {
	return l.commit(ctx, group, group/groupsOnATopic, usualPartitions, group%10*8+group%groupsOnATopic/10*4+moved)
}

func (l *lab) export(ctx context.Context, groups int, settings string) error {
	return cmp.Or(l.fill(ctx, logs{topics: groups / groupsOnATopic, partitions: usualPartitions, batches: 10, recordsEach: 10, bytesEach: 200}),
		each(ctx, groups, func(ctx context.Context, i int) error { return l.commitExported(ctx, i, 0) }),
		l.serve(ctx, fmt.Sprintf("metrics: {groups: [%q]}\n%s", l.prefix+"*", settings)))
}

// scrape fails unless every partition's lag is there.
func (l *lab) scrape(ctx context.Context, groups int) ([]byte, error) {
	body, err := l.get(ctx, "/metrics", http.StatusOK)
	if got := bytes.Count(body, []byte("\nkafka_consumergroup_lag{")); err == nil && got != groups*usualPartitions {
		err = fmt.Errorf("a scrape has the lag of %d partitions, want %d", got, groups*usualPartitions)
	}
	return body, err
}

func scrapesAtOnce(groups int) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		if err := l.export(ctx, groups, ""); err != nil {
			return err
		}
		var bodies [4][]byte
		began := time.Now()
		err := each(ctx, len(bodies), func(ctx context.Context, i int) (err error) {
			bodies[i], err = l.scrape(ctx, groups)
			return err
		})
		l.note("the slowest took %s s", l.against("%.1f", time.Since(began).Seconds(), 10))
		// A time lag counts from its reading, so two readings never give the same.
		readings := map[string]bool{}
		for _, body := range bodies {
			readings[string(bytes.Join(timeLagSeries.FindAll(body, 100), nil))] = true
		}
		l.note("readings: %s", l.against("%.0f", float64(len(readings)), 1))
		return err
	}
}

var (
	timeLagSeries = regexp.MustCompile(`lagquery_partition_time_lag_seconds\{[^}]*consumergroup="([^"]*)".*`)
	unknownAlert  = regexp.MustCompile(`lagquery_alert_known\{.*\} 0`)
)

// scrapesInARow moves the commits of the tenth that lag least before each scrape, so that nothing remembered of them holds.
func scrapesInARow(groups int, alerted string) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		if err := l.export(ctx, groups, fmt.Sprintf("alerts: [{group: %q, max_time_lag: 1h}]\n", alerted)); err != nil {
			return err
		}
		const scrapes, interval = 5, 10 * time.Second
		timed := map[string]bool{}
		var unknown []int
		for n, ticks := 0, time.Tick(interval); n < scrapes; n++ {
			if n > 0 {
				<-ticks
			}
			if err := each(ctx, groups/10, func(ctx context.Context, i int) error { return l.commitExported(ctx, 10*i+9, n) }); err != nil {
				return err
			}
			body, err := l.scrape(ctx, groups)
			if err != nil {
				return err
			}
			if !bytes.Contains(body, []byte("\nlagquery_alert_known{")) {
				return fmt.Errorf("scrape %d shows no alert", n+1)
			}
			unknown = append(unknown, len(unknownAlert.FindAll(body, -1)))
			partitions := map[string]int{}
			for _, series := range timeLagSeries.FindAllSubmatch(body, -1) {
				group := string(series[1])
				if partitions[group]++; partitions[group] == usualPartitions {
					timed[group] = true
				}
			}
		}
		l.note("%s", l.flagged(fmt.Sprintf("alerts unknown at each scrape: %d (0 by the last)", unknown), unknown[scrapes-1] > 0))
		l.note("groups whose turn for a time lag has yet to come: %d", groups-len(timed))
		return nil
	}
}
