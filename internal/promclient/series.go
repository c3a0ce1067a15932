package promclient

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/lagquery/lagquery/service/lag"
)

// usualScrape is Prometheus's default interval. Most are shorter.
const usualScrape = time.Minute

// clusterLabels tell Kafka clusters apart. Prometheus renames ours if the target has a cluster of its own.
var clusterLabels = []model.LabelName{"cluster", "exported_cluster"}

// subject is what a series is about, whoever exported it. It is empty for the whole group.
type subject struct{ topic, partition model.LabelValue }

// sample is the last that one series had at a step.
type sample struct {
	step, taken time.Time
	value       int64
	labels      model.Metric
}

// paired joins each series with its twin, and leaves out values that are no offset or count.
func paired(matrix model.Matrix) map[subject][]sample {
	matrix = lag.Filter(matrix, func(s *model.SampleStream) bool { return s != nil })
	values, times := map[model.Fingerprint]*model.SampleStream{}, map[model.Fingerprint][]model.SamplePair{}
	for _, series := range matrix {
		_, isTimes := series.Metric[timesLabel]
		delete(series.Metric, timesLabel)
		delete(series.Metric, model.MetricNameLabel)
		if isTimes {
			times[series.Metric.Fingerprint()] = series.Values
		} else {
			values[series.Metric.Fingerprint()] = series
		}
	}
	all := map[subject][]sample{}
	for id, series := range values {
		of, twin := subject{series.Metric[topicLabel], series.Metric[partitionLabel]}, times[id]
		for _, v := range series.Values {
			i, found := slices.BinarySearchFunc(twin, v.Timestamp, func(p model.SamplePair, at model.Time) int { return cmp.Compare(p.Timestamp, at) })
			if found && math.Abs(float64(v.Value)) < math.MaxInt64 {
				taken := time.UnixMilli(int64(math.Round(float64(twin[i].Value) * 1000)))
				all[of] = append(all[of], sample{v.Timestamp.Time(), taken, int64(v.Value), series.Metric})
			}
		}
	}
	return all
}

// merged keeps one sample for each step, oldest first.
func merged(all map[subject][]sample) (map[subject][]sample, error) {
	for of, samples := range all {
		byStep := lag.GroupBy(samples, func(s sample) int64 { return s.step.UnixMilli() })
		all[of] = nil
		for _, step := range slices.Sorted(maps.Keys(byStep)) {
			if err := checkOneCluster(byStep[step]); err != nil {
				return nil, err
			}
			all[of] = append(all[of], furthest(byStep[step]))
		}
	}
	return all, nil
}

// furthest chooses among live replicas. The newest sample would not do: one replica may serve an older
// reading than another did just before, which would look like a rewind.
func furthest(replicas []sample) sample {
	byTime := func(a, b sample) int { return a.taken.Compare(b.taken) }
	newest := slices.MaxFunc(replicas, byTime).taken
	live := lag.Filter(replicas, func(s sample) bool { return newest.Sub(s.taken) < usualScrape })
	return slices.MaxFunc(live, func(a, b sample) int { return cmp.Or(cmp.Compare(a.value, b.value), byTime(a, b)) })
}

// checkOneCluster keeps a group of the same name on another cluster from passing for a replica.
func checkOneCluster(replicas []sample) error {
	for _, label := range clusterLabels {
		var first model.LabelValue
		for _, s := range replicas {
			own := s.labels[label]
			if first = cmp.Or(first, own); own != "" && own != first {
				return fmt.Errorf("the group's series differ in the label %s, so they may be of several Kafka clusters: add it to labels in the cluster's settings", label)
			}
		}
	}
	return nil
}
