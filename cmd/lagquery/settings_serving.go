package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/lagquery/lagquery/internal/glob"
	"github.com/lagquery/lagquery/server"
)

var errNoCluster = errors.New("no Kafka cluster is set: give --brokers HOST:PORT, --kafka-properties, or --config with a file that lists clusters")

// checkForServing is shared by serve and check, so that what passes the one starts the other.
func (s settings) checkForServing() error {
	if len(s.Clusters) == 0 {
		return errNoCluster
	}
	return cmp.Or(
		s.Access.checkFiles(), s.Access.checkClusters(s.Clusters), s.Monitoring.checkClusters(s.Clusters),
		s.checkAddress("http_addr", s.HTTPAddr), s.checkAddress("grpc_addr", s.GRPCAddr),
	)
}

func (s settings) checkAddress(key, address string) error {
	switch err := (server.Config{Auth: s.Access.Auth, Anonymous: s.Anonymous}).CheckAddress(address); {
	case errors.Is(err, server.ErrNotLoopback):
		return fmt.Errorf("%s: %w: list them under auth in a settings file or, to let anyone who can reach it read every group's lag, set anonymous: true (or --anonymous, or LAGQUERY_ANONYMOUS=true)", key, err)
	case err != nil:
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// checkClusters refuses a scope that would lock its caller out.
func (a accessSettings) checkClusters(clusters []cluster) error {
	var problem error
	check := func(origin string, patterns []string) {
		for _, pattern := range patterns {
			if problem == nil && !anyClusterMatches(clusters, pattern) {
				problem = fmt.Errorf("%s: clusters: no cluster matches %q: correct it, or remove it", origin, pattern)
			}
		}
	}
	for _, token := range a.Auth.Tokens {
		check(fmt.Sprintf("%s: %q", a.AuthOrigin, token.Name), token.Clusters)
	}
	for _, certificate := range a.Auth.Certificates {
		check(fmt.Sprintf("%s: %q", a.AuthOrigin, certificate.Name), certificate.Clusters)
	}
	check(a.SlackOrigin, a.Slack.Clusters)
	return problem
}

func anyClusterMatches(clusters []cluster, pattern string) bool {
	return slices.ContainsFunc(clusters, func(c cluster) bool { return glob.Match(pattern, c.Name) })
}
