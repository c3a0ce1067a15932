package metrics

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/merge"
)

// LagConfig says whose lag a scrape shows.
type LagConfig struct {
	// Groups are names or globs. With none, a scrape asks Kafka nothing.
	Groups []string
	// MaxAge lets scrapes that come this close together share a reading.
	MaxAge time.Duration
	// Alerts are given so that one on a group that does not exist shows as unknown.
	Alerts []Alert
}

// Lag is the source of the lag of consumer groups. It asks the API, as the scraper. A scrape shares
// a reading that is under way for another with the same scope and timeout.
func Lag(cfg LagConfig, api lagv1.LagServiceClient) Source {
	reader := lagReader{cfg, api}
	var readings merge.Runs[string, struct{}, reading]
	return func(ctx context.Context) prometheus.Collector {
		if len(cfg.Groups) == 0 {
			return families{}
		}
		scraper := authz.From(ctx)
		key := fmt.Sprintf("%q %q %v", scraper.Clusters, scraper.Groups, ctx.Value(timeoutKey{}))
		deadline, _ := ctx.Deadline()
		present, stop := untilCancelled(ctx)
		defer stop()
		// It fails only for a scraper that has gone.
		read, _ := readings.Do(present, key, merge.Terms{Late: true, Deadline: deadline}, struct{}{},
			func(ctx context.Context, _ []struct{}) reading {
				return reading{reader.readAll(ctx), trace.SpanContextFromContext(ctx)}
			})
		if own := trace.SpanFromContext(ctx); !own.SpanContext().Equal(read.within) {
			own.AddLink(trace.Link{SpanContext: read.within})
		}
		return read.families
	}
}

// reading has its calls in the trace of one scrape. The others that share it link to that one.
type reading struct {
	families families
	within   trace.SpanContext
}

// untilCancelled outlasts ctx's deadline, at which a reading stops and hands over what it has.
func untilCancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	outlasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			cancel()
		}
	})
	return outlasting, func() { stop(); cancel() }
}

// lagReader logs no failure, since the API logs each call that fails.
type lagReader struct {
	LagConfig
	api lagv1.LagServiceClient
}

func (r lagReader) readAll(ctx context.Context) families {
	clusters := r.clusters(ctx)
	all, parts := make([]*clusterSeries, len(clusters)), make([]families, len(clusters))
	var reads sync.WaitGroup
	for i, cluster := range clusters {
		reads.Go(func() {
			all[i] = r.read(ctx, cluster)
			parts[i] = all[i].families
		})
	}
	reads.Wait()
	r.addAlertsOnMissingGroups(all)
	return joined(parts)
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
	series.listed = cluster.GetReachable() && r.addGroups(ctx, series)
	series.add(clusterReachable, oneIf(cluster.GetReachable()), series.cluster)
	series.add(clusterListed, oneIf(series.listed), series.cluster)
	return series
}

// addGroups reports whether it saw every group. Pages that came before a failure are kept.
func (r lagReader) addGroups(ctx context.Context, series *clusterSeries) (all bool) {
	all = true
	for token := ""; ; {
		page, err := r.api.ListGroups(ctx, &lagv1.ListGroupsRequest{
			Cluster: series.name, Names: r.Groups, MaxAge: durationpb.New(r.MaxAge), PageToken: token,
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
