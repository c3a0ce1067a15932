package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	if s.HTTPAddr == s.GRPCAddr && !strings.HasSuffix(s.HTTPAddr, ":0") {
		return fmt.Errorf("http_addr and grpc_addr are both %s: give each a port of its own", s.HTTPAddr)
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

// scope is the patterns of one entry in the settings.
type scope struct {
	origin           string
	clusters, groups []string
}

func (a Access) scopes() (all []scope) {
	add := func(name string, clusters, groups []string) {
		all = append(all, scope{fmt.Sprintf("%s: %q", a.AuthOrigin, name), clusters, groups})
	}
	for _, token := range a.Auth.Tokens {
		add(token.Name, token.Clusters, token.Groups)
	}
	for _, certificate := range a.Auth.Certificates {
		add(certificate.Name, certificate.Clusters, certificate.Groups)
	}
	for _, issuer := range a.Auth.Issuers {
		for _, rule := range issuer.Rules {
			add(rule.Name, rule.Clusters, rule.Groups)
		}
	}
	return append(all, scope{a.SlackOrigin, a.Slack.Clusters, a.Slack.Groups})
}

// checkClusters refuses a scope that would lock its caller out.
func (a Access) checkClusters(clusters []Cluster) error {
	for _, s := range a.scopes() {
		for _, pattern := range s.clusters {
			if !anyClusterMatches(clusters, pattern) {
				return fmt.Errorf("%s: clusters: no cluster matches %q: correct it, or remove it", s.origin, pattern)
			}
		}
	}
	return nil
}

// WarnOfUnmatched names each pattern that matches none of the groups. It is no error, as a group may be yet to start.
func (s Settings) WarnOfUnmatched(groups []string) (warnings []string) {
	all := append(s.Access.scopes(), scope{origin: "metrics", groups: s.Monitoring.Lag.Groups})
	for i, alert := range s.Monitoring.Alerts {
		all = append(all, scope{origin: s.Monitoring.AlertOrigins[i], groups: []string{alert.Group}})
	}
	for _, entry := range all {
		for _, pattern := range entry.groups {
			if pattern != "*" && !slices.ContainsFunc(groups, func(group string) bool { return glob.Match(pattern, group) }) {
				warnings = append(warnings, fmt.Sprintf("%s: no group matches %q today: an entry is one name, with * for any text", entry.origin, pattern))
			}
		}
	}
	return warnings
}

func anyClusterMatches(clusters []Cluster, pattern string) bool {
	return slices.ContainsFunc(clusters, func(c Cluster) bool { return glob.Match(pattern, c.Name) })
}
