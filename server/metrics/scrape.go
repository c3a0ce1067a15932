package metrics

import (
	"context"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/lagquery/lagquery/internal/authz"
)

// ServeHTTP answers a scrape by the caller in the request's context.
func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	gather := func() ([]*dto.MetricFamily, error) { return m.gather(r.Context()) }
	promhttp.HandlerFor(prometheus.GathererFunc(gather), promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// gather filters last of all, so that no source can show what is outside the scraper's scope.
func (m *Metrics) gather(ctx context.Context) ([]*dto.MetricFamily, error) {
	thisScrape := prometheus.NewRegistry()
	for _, source := range m.sources {
		if err := thisScrape.Register(source(ctx)); err != nil {
			return nil, err
		}
	}
	families, err := prometheus.Gatherers{m.registry, thisScrape}.Gather()
	scraper := authz.From(ctx)
	for _, family := range families {
		family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return hiddenFrom(scraper, series) })
	}
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 }), err
}

func hiddenFrom(scraper authz.Caller, series *dto.Metric) bool {
	return slices.ContainsFunc(series.GetLabel(), func(label *dto.LabelPair) bool {
		return label.GetName() == clusterLabel && !scraper.SeesCluster(label.GetValue()) ||
			label.GetName() == groupLabel && !scraper.SeesGroup(label.GetValue())
	})
}
