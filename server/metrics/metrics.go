// Package metrics measures the service and exports lag. It shows each scraper the part that it may see.
package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
)

const (
	clusterLabel   = "cluster"
	groupLabel     = "consumergroup"
	topicLabel     = "topic"
	partitionLabel = "partition"
)

// A lag call takes milliseconds, and a gate can wait for minutes.
var latencyBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900}

// Metrics is one server's series. No label of those that it keeps is a caller's text, so their number is bounded.
type Metrics struct {
	registry                          *prometheus.Registry
	calls, kafkaRequests, kafkaErrors *prometheus.CounterVec
	latency                           *prometheus.HistogramVec
	budget                            budgetSeries
	sources                           []Source
}

// Source gives further series for one scrape. The context holds the scraper, as authz.From reads it,
// and ends in time for the answer to reach it.
type Source func(context.Context) prometheus.Collector

// New returns a set with its own registry.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Metrics{
		registry:      registry,
		budget:        newBudgetSeries(registry),
		calls:         counter("lagquery_calls_total", "Calls that have ended, over gRPC and HTTP. The method HTTP is a request that was refused before any call.", "method", "code"),
		kafkaRequests: counter("lagquery_kafka_requests_total", "Requests sent to Kafka.", clusterLabel, "request"),
		kafkaErrors:   counter("lagquery_kafka_request_errors_total", "Requests to Kafka that failed.", clusterLabel, "request"),
		latency: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "lagquery_call_duration_seconds", Help: "How long calls took, waiting included.", Buckets: latencyBuckets,
		}, []string{"method"}),
	}
}

// Add must be called before the first scrape.
func (m *Metrics) Add(source Source) { m.sources = append(m.sources, source) }

// CountCall counts a call that has ended.
func (m *Metrics) CountCall(method string, result codes.Code) {
	m.calls.WithLabelValues(method, code.Code(result).String()).Inc()
}

// TimeCall records how long a call took.
func (m *Metrics) TimeCall(method string, took time.Duration) {
	m.latency.WithLabelValues(method).Observe(took.Seconds())
}

// KafkaCounter returns the function that counts one cluster's requests: nil if m is.
func (m *Metrics) KafkaCounter(cluster string) func(request string, failed bool) {
	if m == nil {
		return nil
	}
	type series struct{ sent, failed prometheus.Counter }
	var byRequest sync.Map // as finding a series by its labels, 24 times a call, is slow
	return func(request string, failed bool) {
		own, found := byRequest.Load(request)
		if !found { // both start now, so that the first error shows as a rise
			own = series{m.kafkaRequests.WithLabelValues(cluster, request), m.kafkaErrors.WithLabelValues(cluster, request)}
			byRequest.Store(request, own)
		}
		if own.(series).sent.Inc(); failed {
			own.(series).failed.Inc()
		}
	}
}

// WatchedGroups is the source of the number of groups being sampled, given those numbers by cluster.
func WatchedGroups(count func() map[string]int) Source {
	return func(context.Context) prometheus.Collector {
		watched := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "lagquery_watched_groups", Help: "Groups being sampled now."}, []string{clusterLabel})
		for cluster, groups := range count() {
			watched.WithLabelValues(cluster).Set(float64(groups))
		}
		return watched
	}
}
