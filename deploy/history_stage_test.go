//go:build deploytools

package deploy

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

const (
	pastPartitions, pastMembers = 3, 2
	// Each partition gets arrivalRate records a second, and can clear drainRate.
	arrivalRate, drainRate = 4, 8
	outageLength           = 40 * time.Minute
	peakLag                = pastPartitions * arrivalRate * int64(outageLength/time.Second)
)

// outage is the past of a steady group that stopped three hours ago, and then drained.
type outage struct {
	began, stopped, now time.Time
	arrivals            stage.Arrivals
}

func newOutage() outage {
	now := time.Now().Truncate(usualCommits)
	// Six hours have a point every 3 minutes. One falls just after the outage, before any scrape shows its end.
	point := now.Truncate(3 * time.Minute)
	began, stopped := point.Add(-7*time.Hour), point.Add(-141*time.Minute-25*time.Second-outageLength)
	return outage{began, stopped, now, stage.Arrive(began, now, stage.Steady(arrivalRate))}
}

// committed is the same on every partition.
func (o outage) committed(at time.Time) int64 {
	at = at.Truncate(usualCommits)
	drained := max(0, at.Sub(o.stopped.Add(outageLength)).Seconds()) * drainRate
	return min(o.arrivals.Count(at), o.arrivals.Count(o.stopped)+int64(drained))
}

func (o outage) lag(at time.Time) int64 {
	return pastPartitions * (o.arrivals.Count(at) - o.committed(at))
}

// onKafka gives the groups this past. The cluster has no commit log to read if that reaches back no time.
func (o outage) onKafka(t *testing.T, logReaches time.Duration, groups ...string) (broker string) {
	cluster, err := testkafka.StartFake()
	must(t, err)
	t.Cleanup(cluster.Close)
	kafka, err := stage.New(cluster.Brokers)
	must(t, err)
	defer kafka.Close()
	must(t, kafka.CreateTopic(t.Context(), topic, pastPartitions))
	must(t, kafka.Backfill(t.Context(), topic, o.arrivals, o.arrivals, o.arrivals))
	var entries []stage.LogEntry
	for _, group := range groups {
		entries = append(entries, stage.MembersEntry(o.now, group, 2)) // the members have just left
		for p := range int32(pastPartitions) {
			must(t, kafka.Commit(t.Context(), group, topic, stage.Offsets{p: o.committed(o.now)}))
			for at := o.now.Add(-logReaches); !at.After(o.now); at = at.Add(usualCommits) {
				entries = append(entries, stage.CommitEntry(at, group, stage.Position{Topic: topic, Partition: p, Offset: o.committed(at)}))
			}
		}
	}
	if logReaches > 0 {
		log, err := kafka.CreateCommitLog(t.Context(), cluster.Fake, 50, groups...)
		must(t, err)
		must(t, log.Write(t.Context(), entries...))
	}
	return cluster.Brokers[0]
}

// scraped is one exporter's view of one group, taken every 30 s.
type scraped struct {
	cluster, pod, group string
	from, to            time.Time
	committed           func(time.Time) int64
}

func backfilledPrometheus(t *testing.T, all ...scraped) prometheus {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text strings.Builder
	for _, s := range all {
		labels := fmt.Sprintf(`cluster="%s",pod="%s",consumergroup="%s"`, escape(s.cluster), s.pod, escape(s.group))
		for at := s.from; at.Before(s.to); at = at.Add(30 * time.Second) {
			fmt.Fprintf(&text, "kafka_consumergroup_members{%s} %d %d\n", labels, pastMembers, at.Unix())
			for p := range pastPartitions {
				fmt.Fprintf(&text, "kafka_consumergroup_current_offset{%s,topic=%q,partition=\"%d\"} %d %d\n", labels, topic, p, s.committed(at), at.Unix())
			}
		}
	}
	dir := t.TempDir()
	samples := writeFile(t, filepath.Join(dir, "samples"), text.String()+"# EOF\n")
	backfill := exec.CommandContext(t.Context(), findTool(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", samples, filepath.Join(dir, "data"))
	if output, err := backfill.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p := runPrometheus(t, dir, "")
	p.waitForData(t, "vector(1)")
	return p
}
