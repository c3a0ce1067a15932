package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/server/metrics"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// What ListGroups accepts. Past these, every scrape would fail.
const (
	maxExportedNames = 100
	maxGroupBytes    = 1024
)

// Monitoring says whose lag is exported, and how much is too much. Only the file has it.
type Monitoring struct {
	Lag    metrics.LagConfig
	Alerts []service.Alert
	// AlertOrigins says where each alert was set, for errors.
	AlertOrigins []string
}

// Exported is what the exporter needs, which is the alerts too.
func (m Monitoring) Exported() metrics.LagConfig {
	cfg := m.Lag
	for _, a := range m.Alerts {
		cfg.Alerts = append(cfg.Alerts, metrics.Alert{Cluster: a.Cluster, Group: a.Group, Limits: a.Report(a.Topic)})
	}
	return cfg
}

// checkClusters refuses an alert that could never fire. Flags can replace the file's clusters,
// so this is apart from parsing.
func (m Monitoring) checkClusters(clusters []Cluster) error {
	for i, alert := range m.Alerts {
		if alert.Cluster != "" && !anyClusterMatches(clusters, alert.Cluster) {
			return fmt.Errorf("%s: no cluster matches %q: correct it, or remove the key to mean all", m.AlertOrigins[i], alert.Cluster)
		}
	}
	return nil
}

func (f *settingsFile) readMetrics(key string, node *yaml.Node) error {
	cfg := &f.monitoring.Lag
	err := f.readMapping(node, readers{
		"groups": f.listInto(&cfg.Groups, parseGroupGlob), "max_age": f.scalar(parsedInto(&cfg.MaxAge, parseDuration)),
	})
	switch {
	case err != nil:
		return err
	case len(cfg.Groups) > maxExportedNames:
		return f.errorAt(node, "%s: groups may have %d entries at most: use globs", key, maxExportedNames)
	case len(cfg.Groups) == 0 && cfg.MaxAge > 0:
		return f.errorAt(node, `%s: max_age has no effect without groups: list names or globs, or ["*"] for all`, key)
	}
	return nil
}

func (f *settingsFile) readAlert(key string, node *yaml.Node) error {
	var alert service.Alert
	err := f.readMapping(node, readers{
		"cluster":      f.scalar(parsedInto(&alert.Cluster, parseName)),
		"group":        f.scalar(parsedInto(&alert.Group, parseGroupGlob)),
		"topic":        f.scalar(parsedInto(&alert.Topic, parseTopicGlob)),
		"max_pending":  f.scalar(parsedInto(&alert.MaxPending, asThreshold(parseRecords))),
		"max_time_lag": f.scalar(parsedInto(&alert.MaxTimeLag, asThreshold(parseDuration))),
	})
	switch {
	case err != nil:
		return err
	case alert.Group == "":
		return f.errorAt(node, `%s: each needs a group: give a name or a glob, or "*" for all`, key)
	case !alert.MaxPending.Known && !alert.MaxTimeLag.Known:
		return f.errorAt(node, "%s: each needs max_pending, max_time_lag or both", key)
	}
	f.monitoring.Alerts = append(f.monitoring.Alerts, alert)
	f.monitoring.AlertOrigins = append(f.monitoring.AlertOrigins, f.placeOf(key, node))
	return nil
}

func asThreshold[T comparable](parse func(string) (T, error)) func(string) (lag.Maybe[T], error) {
	return func(text string) (lag.Maybe[T], error) {
		value, err := parse(text)
		return lag.Some(value), err
	}
}

// parseRecords allows 0, which is a limit too.
func parseRecords(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a number of records: write 0 or more, in digits only", text)
	}
	return n, nil
}

func parseGroupGlob(text string) (string, error) {
	if len(text) > maxGroupBytes {
		return "", errors.New("is longer than 1,024 bytes, so it matches no group")
	}
	return parseName(text)
}

func parseTopicGlob(text string) (string, error) {
	if !lag.ValidTopic(strings.ReplaceAll(text, "*", "x")) {
		return "", fmt.Errorf("%q matches no topic: write letters, digits, '.', '_' and '-', with * for any text", text)
	}
	return text, nil
}
