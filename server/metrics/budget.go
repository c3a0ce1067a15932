package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type budgetSeries struct{ fetched, lookUps, refused *prometheus.CounterVec }

func newBudgetSeries(registry prometheus.Registerer) budgetSeries {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append(labels, clusterLabel))
	}
	return budgetSeries{
		fetched: counter("lagquery_kafka_fetched_bytes_total", "Bytes of Fetch responses."),
		lookUps: counter("lagquery_kafka_timestamp_lookups_total", "Timestamps looked up, one for each partition in a request."),
		refused: counter("lagquery_reads_refused_total", "Reads of records or timestamps that the limit for a call, a cluster or memory stopped.", "limit"),
	}
}

// BudgetMeter counts what one cluster's budget is spent on.
type BudgetMeter struct {
	fetched, lookUps prometheus.Counter
	refused          *prometheus.CounterVec
}

// BudgetMeter starts a cluster's series at zero, so that the first refusal shows as a rise.
func (m *Metrics) BudgetMeter(cluster string) BudgetMeter {
	refused := m.budget.refused.MustCurryWith(prometheus.Labels{clusterLabel: cluster})
	for _, limit := range []string{"call", "cluster", "memory"} {
		refused.WithLabelValues(limit)
	}
	return BudgetMeter{m.budget.fetched.WithLabelValues(cluster), m.budget.lookUps.WithLabelValues(cluster), refused}
}

// Fetched counts a response.
func (b BudgetMeter) Fetched(bytes int64) { b.fetched.Add(float64(bytes)) }

// LookedUp counts a request's timestamp look-ups.
func (b BudgetMeter) LookedUp(count int64) { b.lookUps.Add(float64(count)) }

// Refused counts a read that a limit stopped.
func (b BudgetMeter) Refused(limit string) { b.refused.WithLabelValues(limit).Inc() }

// ShowBudget exports the budget's limits in bytes, and the memory in use. It may be called once.
func (m *Metrics) ShowBudget(perCall, perSecond, memory int64, inFlight func() int64) {
	factory := promauto.With(m.registry)
	limits := factory.NewGaugeVec(prometheus.GaugeOpts{Name: "lagquery_read_limit_bytes", Help: "The limits of the budget for reads. A cluster's is for one second."}, []string{"limit"})
	for limit, bytes := range map[string]int64{"call": perCall, "cluster": perSecond, "memory": memory} {
		limits.WithLabelValues(limit).Set(float64(bytes))
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "lagquery_read_in_flight_bytes", Help: "Memory set aside for fetched records and their decompression."},
		func() float64 { return float64(inFlight()) })
}
