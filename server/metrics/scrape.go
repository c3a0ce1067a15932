package metrics

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/lagquery/lagquery/internal/authz"
)

const (
	timeoutHeader = "X-Prometheus-Scrape-Timeout-Seconds"
	// defaultTimeout is Prometheus's own.
	defaultTimeout = 10 * time.Second
	maxTimeout     = 5 * time.Minute
)

// timeoutKey holds a scrape's timeout in its context.
type timeoutKey struct{}

// ServeHTTP answers a scrape by the caller in the request's context.
func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	timeout, err := scrapeTimeout(r.Header.Get(timeoutHeader))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// The last fifth is for writing the answer.
	ctx, cancel := context.WithTimeout(context.WithValue(r.Context(), timeoutKey{}, timeout), timeout*4/5)
	defer cancel()
	gather := func() ([]*dto.MetricFamily, error) { return m.gather(ctx) }
	promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func scrapeTimeout(header string) (time.Duration, error) {
	if header == "" {
		return defaultTimeout, nil
	}
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxTimeout.Seconds()) * float64(time.Second)), nil
	}
	return 0, errors.New(timeoutHeader + " must be a number of seconds above zero")
}

// gather filters last of all, so that no source can show what is outside the scraper's scope.
func (m *Metrics) gather(ctx context.Context) ([]*dto.MetricFamily, error) {
	thisScrape := prometheus.NewRegistry()
	var ready []*dto.MetricFamily
	for _, source := range m.sources {
		collector := source(ctx)
		if lag, isReady := collector.(families); isReady {
			ready = append(ready, lag.list()...)
		} else if err := thisScrape.Register(collector); err != nil {
			return nil, err
		}
	}
	all, err := prometheus.Gatherers{m.registry, thisScrape}.Gather()
	all = append(all, ready...)
	slices.SortFunc(all, func(a, b *dto.MetricFamily) int { return cmp.Compare(a.GetName(), b.GetName()) })
	scraper := authz.From(ctx)
	for _, family := range all {
		family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return hiddenFrom(scraper, series) })
	}
	return slices.DeleteFunc(all, func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 }), err
}

func hiddenFrom(scraper authz.Caller, series *dto.Metric) bool {
	return slices.ContainsFunc(series.GetLabel(), func(label *dto.LabelPair) bool {
		return label.GetName() == clusterLabel && !scraper.SeesCluster(label.GetValue()) ||
			label.GetName() == groupLabel && !scraper.SeesGroup(label.GetValue())
	})
}
