package metrics

import (
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/glob"
)

// Alert is a threshold from the settings. The API shows it only on groups that exist.
type Alert struct {
	// Cluster and Group are globs. An empty Cluster means all.
	Cluster, Group string
	// Limits has the topic and the thresholds, and no verdict.
	Limits *lagv1.Alert
}

// addAlertsOnMissingGroups shows as unknown each alert that names a group which was not found.
// One that covers several clusters is content with finding the group on any.
func (cfg LagConfig) addAlertsOnMissingGroups(clusters []*clusterSeries) {
	for _, a := range cfg.Alerts {
		if !glob.Literal(a.Group) || !glob.Any(cfg.Groups, a.Group) {
			continue
		}
		covered := slices.DeleteFunc(slices.Clone(clusters), func(c *clusterSeries) bool { return a.Cluster != "" && !glob.Match(a.Cluster, c.name) })
		if slices.ContainsFunc(covered, func(c *clusterSeries) bool { return c.groups[a.Group] }) {
			continue
		}
		// If some could not be listed, that is where the group may be.
		if slices.ContainsFunc(covered, func(c *clusterSeries) bool { return !c.listed }) {
			covered = slices.DeleteFunc(covered, func(c *clusterSeries) bool { return c.listed })
		}
		for _, c := range covered {
			c.addAlert(c.with(c.cluster, groupLabel, a.Group), a.Limits)
		}
	}
}
