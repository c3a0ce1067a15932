// Package service implements the API: one file for each call.
package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/service/lag"
	"github.com/lagquery/lagquery/service/observe"
)

// Kafka is what the service needs from a cluster.
type Kafka interface {
	observe.Source
	// Inspect returns the snapshot with what the records at its commits show.
	Inspect(context.Context, *lag.Snapshot, lag.Need) *lag.Snapshot
	// Facts finds out what it can of a diagnosis's suspects.
	Facts(context.Context, lag.FactsQuery) lag.Facts
	// Survey reads many groups at once, and InspectAll inspects them within one budget, the first ones first.
	Survey(context.Context, lag.SurveyQuery) (lag.Survey, error)
	InspectAll(context.Context, []*lag.Snapshot, lag.Need) []*lag.Snapshot
	// OffsetsAt finds each partition's first offset at or after a time, or its end.
	OffsetsAt(context.Context, []*lag.Partition, time.Time) (map[lag.TopicPartition]int64, error)
	// Commit writes a group's offsets, and returns why any did not take.
	Commit(ctx context.Context, group string, offsets map[lag.TopicPartition]int64) map[lag.TopicPartition]error
	// Brokers counts the brokers, if the cluster can be reached.
	Brokers(context.Context) (int, error)
	// GroupNames lists groups, as far as it cheaply can.
	GroupNames(context.Context) []string
}

// Cluster is a Kafka cluster that callers can name.
type Cluster struct {
	Name string
	// Default makes it the one meant by a request that names none.
	Default bool
	// AllowReset lets admins change offsets on it.
	AllowReset bool
	Kafka      Kafka
	// Prometheus may be nil. It gives past commits where the commit log does not.
	Prometheus Prometheus
}

// Config describes the service. Zero values take defaults.
type Config struct {
	Clusters []Cluster
	// Linger is how long a group is still sampled after the last question that needed its history.
	Linger time.Duration
	// MaxWatchedGroups caps the groups that are sampled at once, on each cluster.
	MaxWatchedGroups int
	Alerts           []Alert
}

// Service answers questions about consumer groups.
type Service struct {
	lagv1.UnimplementedLagServiceServer
	lagv1.UnimplementedOffsetServiceServer

	clusters   []*cluster
	fallback   *cluster
	alerts     []Alert
	draining   context.Context
	drain      context.CancelFunc
	background sync.WaitGroup
}

type cluster struct {
	name       string
	allowReset bool
	kafka      Kafka
	prometheus Prometheus
	observer   *observe.Observer
	recent     *recent
	past       *past
	gates      *gateReadings
	feeds      lagFeeds
	turns      *turns
	trails     *trails
	surveys    *lru.Cache[string, recentSurvey]
}

// New returns a Service. It sends nothing to Kafka until it is asked something.
func New(config Config) (*Service, error) {
	if len(config.Clusters) == 0 {
		return nil, errors.New("no cluster is configured")
	}
	s := &Service{alerts: config.Alerts}
	for _, c := range config.Clusters {
		if c.Name == "" || slices.ContainsFunc(s.clusters, func(other *cluster) bool { return other.name == c.Name }) {
			return nil, fmt.Errorf("every cluster needs a name of its own, and %q is not one", c.Name)
		}
		kafka := newWitness(c.Kafka)
		observer := observe.New(kafka, observe.Config{Linger: config.Linger, MaxGroups: config.MaxWatchedGroups})
		surveys, _ := lru.New[string, recentSurvey](recentSurveys) // fails only for a size below one
		added := &cluster{name: c.Name, allowReset: c.AllowReset, kafka: kafka, prometheus: c.Prometheus, gates: &gateReadings{kafka: kafka}, observer: observer, turns: newTurns(), trails: newTrails(), recent: newRecent(), past: newPast(), surveys: surveys}
		s.clusters = append(s.clusters, added)
		if c.Default && s.fallback != nil {
			return nil, fmt.Errorf("clusters %q and %q are both marked default", s.fallback.name, c.Name)
		}
		if c.Default || len(config.Clusters) == 1 {
			s.fallback = added
		}
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	return s, nil
}

// Drain makes calls that are watching or waiting answer now, with what they have, and ends streams.
func (s *Service) Drain() { s.drain() }

// Close stops all sampling.
func (s *Service) Close() {
	s.drain()
	s.background.Wait()
	for _, c := range s.clusters {
		c.observer.Close()
	}
}

// WatchedGroups counts the groups being sampled, by cluster.
func (s *Service) WatchedGroups() map[string]int {
	counts := map[string]int{}
	for _, c := range s.clusters {
		counts[c.name] = c.observer.Groups()
	}
	return counts
}

// cluster finds the one that a request means. A caller learns nothing of those outside its scope.
func (s *Service) cluster(caller authz.Caller, name string) (*cluster, error) {
	visible := s.visibleTo(caller)
	switch {
	case name != "":
	case s.fallback != nil && caller.SeesCluster(s.fallback.name):
		return s.fallback, nil
	case len(visible) == 0:
		return nil, lag.Errorf(outOfScope, "caller %q may ask about none of the clusters", caller.Name)
	default:
		return nil, invalid("cluster", "is required, as there is no default: choose from %s", lag.List(visible))
	}
	if !caller.SeesCluster(name) {
		return nil, lag.Errorf(outOfScope, "caller %q may not ask about cluster %.100q", caller.Name, name)
	}
	if i := slices.IndexFunc(visible, func(c *cluster) bool { return c.name == name }); i >= 0 {
		return visible[i], nil
	}
	return nil, lag.Errorf(clusterNotFound, "there is no cluster %.100q: choose from %s", name, lag.List(visible))
}

func (s *Service) visibleTo(caller authz.Caller) []*cluster {
	return lag.Filter(s.clusters, func(c *cluster) bool { return caller.SeesCluster(c.name) })
}

func (c *cluster) String() string { return c.name }

// patience returns a context that ends when a call should stop waiting and answer: after the
// time it asked for, shortly before its deadline, or when the service drains.
func (s *Service) patience(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		wait = min(wait, left-min(left/5, time.Second))
	}
	// Not a deadline, or the last reading before it would be rushed and come back incomplete.
	ctx, cancel := context.WithCancel(ctx)
	timer, stop := time.AfterFunc(wait, cancel), context.AfterFunc(s.draining, cancel)
	return ctx, func() { timer.Stop(); stop(); cancel() }
}
