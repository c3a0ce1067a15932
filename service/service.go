// Package service implements the API: one file for each call.
package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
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
	// GroupNames lists groups, as far as it cheaply can.
	GroupNames(context.Context) []string
}

// Cluster is a Kafka cluster that callers can name.
type Cluster struct {
	Name string
	// Default makes it the one meant by a request that names none.
	Default bool
	Kafka   Kafka
}

// Config describes the service. Zero values take defaults.
type Config struct {
	Clusters []Cluster
	// Linger is how long a group is still sampled after the last question that needed its history.
	Linger time.Duration
	// MaxWatchedGroups caps the groups that are sampled at once, on each cluster.
	MaxWatchedGroups int
}

// Service answers questions about consumer groups.
type Service struct {
	lagv1.UnimplementedLagServiceServer

	clusters []*cluster
	fallback *cluster
	draining context.Context
	drain    context.CancelFunc
}

type cluster struct {
	name     string
	kafka    Kafka
	observer *observe.Observer
	recent   *recent
}

// New returns a Service. It sends nothing to Kafka until it is asked something.
func New(config Config) (*Service, error) {
	if len(config.Clusters) == 0 {
		return nil, errors.New("no cluster is configured")
	}
	s := &Service{}
	for _, c := range config.Clusters {
		if _, err := s.cluster(c.Name); c.Name == "" || err == nil {
			return nil, fmt.Errorf("every cluster needs a name of its own, and %q is not one", c.Name)
		}
		observer := observe.New(c.Kafka, observe.Config{Linger: config.Linger, MaxGroups: config.MaxWatchedGroups})
		added := &cluster{name: c.Name, kafka: c.Kafka, observer: observer, recent: newRecent()}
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

// Drain makes calls that are watching or waiting answer now, with what they have.
func (s *Service) Drain() { s.drain() }

// Close stops all sampling.
func (s *Service) Close() {
	s.drain()
	for _, c := range s.clusters {
		c.observer.Close()
	}
}

func (s *Service) cluster(name string) (*cluster, error) {
	if name == "" && s.fallback != nil {
		return s.fallback, nil
	}
	var names []string
	for _, c := range s.clusters {
		if c.name == name {
			return c, nil
		}
		names = append(names, c.name)
	}
	if name == "" {
		return nil, invalid("cluster", "is required, as there are several and none is the default: %s", lag.List(names))
	}
	return nil, lag.Errorf(clusterNotFound, "there is no cluster %q: the service knows %s", name, lag.List(names))
}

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
