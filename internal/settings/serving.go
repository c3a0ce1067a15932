package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/lagquery/lagquery/internal/glob"
	"github.com/lagquery/lagquery/server"
)

// ErrNoCluster says how to set one.
var ErrNoCluster = errors.New("no Kafka cluster is set: give --brokers HOST:PORT, --kafka-properties, or --config with a file that lists clusters")

// CheckForServing is shared by serve and check, so that what passes the one starts the other.
func (s Settings) CheckForServing() error {
	if len(s.Clusters) == 0 {
		return ErrNoCluster
	}
	return cmp.Or(
		s.Access.checkFiles(), s.Access.checkClusters(s.Clusters), s.Monitoring.checkClusters(s.Clusters),
		s.checkAddress("http_addr", s.HTTPAddr), s.checkAddress("grpc_addr", s.GRPCAddr),
	)
}

func (s Settings) checkAddress(key, address string) error {
	switch err := (server.Config{Auth: s.Access.Auth, Anonymous: s.Anonymous}).CheckAddress(address); {
	case errors.Is(err, server.ErrNotLoopback):
		return fmt.Errorf("%s: %w: list them under auth in a settings file or, to let anyone who can reach it read every group's lag, set anonymous: true (or --anonymous, or LAGQUERY_ANONYMOUS=true)", key, err)
	case err != nil:
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// checkClusters refuses a scope that would lock its caller out.
func (a Access) checkClusters(clusters []Cluster) error {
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
	for _, issuer := range a.Auth.Issuers {
		for _, rule := range issuer.Rules {
			check(fmt.Sprintf("%s: %q", a.AuthOrigin, rule.Name), rule.Clusters)
		}
	}
	check(a.SlackOrigin, a.Slack.Clusters)
	return problem
}

func anyClusterMatches(clusters []Cluster, pattern string) bool {
	return slices.ContainsFunc(clusters, func(c Cluster) bool { return glob.Match(pattern, c.Name) })
}
