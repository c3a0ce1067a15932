package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// LagConfig says whose lag a scrape shows.
type LagConfig struct {
	// Groups are names or globs. With none, a scrape asks Kafka nothing.
	Groups []string
	// MaxAge lets scrapes that come this close together share a reading.
	MaxAge time.Duration
}

// Lag is the source of the lag of consumer groups. It asks the API, as the scraper, at each scrape.
func Lag(cfg LagConfig, api lagv1.LagServiceClient) Source {
	reader := lagReader{cfg, api}
	return func(ctx context.Context) prometheus.Collector {
		if len(cfg.Groups) == 0 {
			return gauges(nil)
		}
		return reader.readAll(ctx)
	}
}

// lagReader logs no failure, since the API logs each call that fails.
type lagReader struct {
	LagConfig
	api lagv1.LagServiceClient
}

func (r lagReader) readAll(ctx context.Context) gauges {
	clusters := r.clusters(ctx)
	all := make(gauges, len(clusters))
	var reads sync.WaitGroup
	for i, cluster := range clusters {
		reads.Go(func() { all[i] = r.read(ctx, cluster) })
	}
	reads.Wait()
	return all
}

// clusters gets a third of the time, so that a silent cluster leaves the rest for the others.
func (r lagReader) clusters(ctx context.Context) []*lagv1.Cluster {
	if deadline, set := ctx.Deadline(); set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/3)
		defer cancel()
	}
	// A refusal says nothing about any cluster, so it leaves all their series out.
	listed, _ := r.api.ListClusters(ctx, &lagv1.ListClustersRequest{})
	return listed.GetClusters()
}

func (r lagReader) read(ctx context.Context, cluster *lagv1.Cluster) *clusterSeries {
	series := newClusterSeries(cluster.GetName())
	series.add(clusterReachable, oneIf(cluster.GetReachable()))
	series.add(clusterListed, oneIf(cluster.GetReachable() && r.addGroups(ctx, series)))
	return series
}

// addGroups reports whether it saw every group. Pages that came before a failure are kept.
func (r lagReader) addGroups(ctx context.Context, series *clusterSeries) (all bool) {
	all = true
	for token := ""; ; {
		page, err := r.api.ListGroups(ctx, &lagv1.ListGroupsRequest{
			Cluster: series.cluster, Names: r.Groups, MaxAge: durationpb.New(r.MaxAge), PageToken: token,
			IncludeInactive: true, IncludePartitions: true, Inspect: true,
		})
		if err != nil {
			return false
		}
		for _, group := range page.GetGroups() {
			series.addGroup(group)
		}
		for _, warning := range page.GetWarnings() {
			all = all && warning.GetCode() != groupsMissing
		}
		if token = page.GetNextPageToken(); token == "" {
			return all
		}
	}
}

// groupsMissing is the warning of a list to which some broker did not contribute.
const groupsMissing = "GROUPS_MISSING"

// gauges describes nothing, because its series are known only once they have been read.
type gauges []*clusterSeries

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	for _, cluster := range g {
		for _, series := range cluster.series {
			out <- series
		}
	}
}
