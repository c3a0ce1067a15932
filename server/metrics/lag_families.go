package metrics

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// gauge is a family of series.
type gauge struct{ name, help string }

// families is the lag that a scrape shows, ready to be written. Scrapes share it, so it never changes
// once it is read. A registry would take ten times the memory, for each of them.
type families map[*gauge][]*dto.Metric

// labels are in order of name. The series of one partition share theirs, and all share the pairs.
type labels []*dto.LabelPair

// labeller makes each pair once.
type labeller map[[2]string]*dto.LabelPair

// with returns base and further labels, given as names and values.
func (l labeller) with(base labels, pairs ...string) labels {
	all := append(make(labels, 0, len(base)+len(pairs)/2), base...)
	for pair := range slices.Chunk(pairs, 2) {
		key := [2]string(pair)
		if l[key] == nil {
			l[key] = &dto.LabelPair{Name: new(pair[0]), Value: new(strings.ToValidUTF8(pair[1], "\uFFFD"))}
		}
		all = append(all, l[key])
	}
	slices.SortFunc(all, func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return all
}

// Most series have one of these values.
var zero, one = &dto.Gauge{Value: new(0.0)}, &dto.Gauge{Value: new(1.0)}

func (f families) add(name *gauge, value float64, l labels) {
	series := &dto.Metric{Label: l, Gauge: zero}
	if value == 1 {
		series.Gauge = one
	} else if value != 0 {
		series.Gauge = &dto.Gauge{Value: new(value)}
	}
	f[name] = append(f[name], series)
}

// joined sorts each family, and keeps the first value of a series, as Prometheus refuses a repeat. Two alerts can be alike.
func joined(parts []families) families {
	all := families{}
	for _, part := range parts {
		for name, series := range part {
			all[name] = append(all[name], series...)
		}
	}
	for name, series := range all {
		slices.SortStableFunc(series, byLabels)
		all[name] = slices.CompactFunc(series, func(a, b *dto.Metric) bool { return byLabels(a, b) == 0 })
	}
	return all
}

func byLabels(a, b *dto.Metric) int {
	return slices.CompareFunc(a.GetLabel(), b.GetLabel(), func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetValue(), b.GetValue()) })
}

// list returns families of the caller's own, around the shared series.
func (f families) list() []*dto.MetricFamily {
	var list []*dto.MetricFamily
	for name := range f {
		list = append(list, &dto.MetricFamily{Name: &name.name, Help: &name.help, Type: dto.MetricType_GAUGE.Enum(), Metric: slices.Clone(f[name])})
	}
	return list
}

// Describe describes nothing, because the series are known only once they have been read.
func (families) Describe(chan<- *prometheus.Desc) {}

// Collect serves a program that has a registry of its own.
func (f families) Collect(out chan<- prometheus.Metric) {
	for name, all := range f {
		for _, series := range all {
			constant := prometheus.Labels{}
			for _, label := range series.GetLabel() {
				constant[label.GetName()] = label.GetValue()
			}
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name.name, name.help, nil, constant), prometheus.GaugeValue, series.GetGauge().GetValue())
		}
	}
}
