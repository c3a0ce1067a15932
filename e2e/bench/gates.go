package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/internal/wiretap"
	"github.com/lagquery/lagquery/service/lag"
)

const gateGroups, gateTopics, mostGateRequests = 100, 10, 3

// gatesRow asks one gate about the first of 100 groups, and another about all of them.
type gatesRow struct {
	name string
	// behind leaves the first group some records, so that both gates wait their 8 s.
	behind, byGlob bool
}

var gatesRows = []gatesRow{
	{name: "100 groups by name, one behind", behind: true},
	{name: "100 groups by a glob, one behind", behind: true, byGlob: true},
	{name: "100 groups by name, all caught up"},
	{name: "100 groups by a glob, all caught up", byGlob: true},
}

func measureGates(ctx context.Context) error {
	fmt.Print("\nKafka requests for a gate on 100 groups / on one. Limits are in brackets.\n\n| Brokers | Work | A new process | Asked again |\n| --- | --- | --- | --- |\n")
	network := &wiretap.Network{}
	fake, err := testkafka.StartFake(kfake.ListenFn(network.Listen))
	if err != nil {
		return err
	}
	defer fake.Close()
	overOnFake, err := gatesOn(ctx, "Three of kfake", fake.Brokers, network.SetDelay)
	if err != nil {
		return err
	}
	kafka, err := testkafka.StartReal(ctx, "offsets.topic.num.partitions=50") // Kafka's default, which the tests' broker lowers
	if err != nil {
		return err
	}
	defer kafka.Close()
	over, err := gatesOn(ctx, "One of Apache Kafka", kafka.Brokers, func(time.Duration) {})
	return cmp.Or(err, overALimit(append(overOnFake, over...)))
}

func gatesOn(ctx context.Context, cluster string, brokers []string, setDelay func(time.Duration)) (over []string, err error) {
	s, err := stage.New(brokers)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	const records = 10
	l := &lab{Stage: s}
	if err := cmp.Or(l.fill(ctx, logs{topics: gateTopics, partitions: usualPartitions, batches: 1, recordsEach: records, bytesEach: 100}),
		each(ctx, gateGroups, func(ctx context.Context, i int) error {
			return l.commit(ctx, i, i%gateTopics, usualPartitions, records)
		})); err != nil {
		return nil, err
	}
	setDelay(historyDelay)
	for _, r := range lag.Filter(gatesRows, func(r gatesRow) bool { return strings.Contains(r.name, *only) }) {
		offset, status, all := records, http.StatusOK, "group-*"
		if r.behind {
			offset, status = 0, http.StatusPreconditionFailed
		}
		if !r.byGlob {
			names := make([]string, gateGroups)
			for i := range names {
				names[i] = l.group(i)
			}
			all = strings.Join(names, ",")
		}
		commitErr := l.commit(ctx, 0, 0, usualPartitions, offset)
		one, oneErr := l.requestsFor(ctx, brokers, "/v1/gate?group="+l.group(0), status)
		many, manyErr := l.requestsFor(ctx, brokers, "/v1/gates?groups="+all, status)
		if err := cmp.Or(commitErr, oneErr, manyErr); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		l.over = false
		ratio := func(n int) string {
			return fmt.Sprintf("%.0f / %.0f = %s", many[n], one[n], l.against("%.1f", many[n]/one[n], mostGateRequests))
		}
		if fmt.Printf("| %s | %s | %s | %s |\n", cluster, r.name, ratio(0), ratio(1)); l.over {
			over = append(over, r.name)
		}
	}
	return over, nil
}

var requestCounts = regexp.MustCompile(`lagquery_kafka_requests_total\{.*\} (.+)`)

// requestsFor asks a new service twice, and counts its requests for each answer.
func (l *lab) requestsFor(ctx context.Context, brokers []string, path string, status int) (requests [2]float64, err error) {
	err = l.withNewService(ctx, brokers, func() error {
		for i := range requests {
			_, gateErr := l.get(ctx, path, status)
			metrics, err := l.get(ctx, "/metrics", http.StatusOK)
			if err = cmp.Or(gateErr, err); err != nil {
				return err
			}
			for _, match := range requestCounts.FindAllSubmatch(metrics, -1) {
				count, err := strconv.ParseFloat(string(match[1]), 64)
				if err != nil {
					return err
				}
				requests[i] += count
			}
		}
		return nil
	})
	requests[1] -= requests[0]
	return requests, err
}
