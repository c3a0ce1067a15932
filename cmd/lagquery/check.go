package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	"github.com/lagquery/lagquery/internal/settings"
	"github.com/lagquery/lagquery/internal/tracing/otlp"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// maxCheckedGroups bounds the groups that are read when none is named.
const maxCheckedGroups = 50

// anyTopic is a name that only an ACL on all topics is likely to cover.
const anyTopic = "any.other.topic"

func newCheckCommand() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:   "check [GROUP...]",
		Short: "Check the settings, the connection to each cluster, and the permissions there",
		Long: "Check the settings, the connection to each cluster, and the permissions there, and each issuer of identity tokens.\nIt writes nothing to Kafka.\n\n" +
			"Exits with 0 if every cluster and issuer can be used, 1 if one cannot or a named group cannot be read, and 2 for bad settings.",
		Example: "  lagquery check --config lagquery.yaml\n  lagquery check --kafka-properties client.properties orders-service",
		RunE: func(cmd *cobra.Command, groups []string) error {
			s, err := settings.Load(cmd.Flags())
			printWarnings(cmd.ErrOrStderr(), s.Warnings)
			if err != nil {
				return err
			}
			if err := s.CheckForServing(); err != nil {
				return err
			}
			if err := otlp.Check(); err != nil {
				return err
			}
			if only != "" {
				if s.Clusters, err = s.OnlyCluster(only); err != nil {
					return fmt.Errorf("--cluster: %w", err)
				}
			}
			listed, err := runCheckups(cmd.Context(), s, groups, cmd.OutOrStdout())
			if err == nil && only == "" { // a pattern may be for a cluster that was not listed
				printWarnings(cmd.ErrOrStderr(), s.WarnOfUnmatched(listed))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&only, "cluster", "", "check only the cluster with this `name`")
	settings.AddClusterFlags(cmd.Flags())
	settings.AddOptionFlags(cmd.Flags())
	return cmd
}

// runCheckups returns the groups of all the clusters.
func runCheckups(ctx context.Context, s settings.Settings, groups []string, out io.Writer) (listed []string, outcome error) {
	var checkups []*checkup
	for _, c := range s.Clusters {
		prometheus, err := c.NewPrometheus()
		if err != nil {
			return nil, err
		}
		client, err := newClient(c, s, nil, nil)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		checkups = append(checkups, &checkup{cluster: c, kafka: client, prometheus: prometheus})
	}
	var running sync.WaitGroup
	for _, c := range checkups {
		running.Go(func() { c.run(ctx, groups) })
	}
	for _, issuer := range s.Access.Auth.Issuers {
		c := &checkup{}
		checkups = append(checkups, c)
		running.Go(func() { c.runOnIssuer(ctx, issuer) })
	}
	running.Wait()
	for _, c := range checkups {
		fmt.Fprintln(out, strings.Join(c.lines, "\n"))
		if listed = append(listed, c.listed...); c.failed {
			outcome = exit{code: exitFailure}
		}
	}
	return listed, outcome
}

// checkup is the report on one cluster, or on one issuer.
type checkup struct {
	cluster    settings.Cluster
	kafka      *kafkaclient.Client
	prometheus service.Prometheus
	listed     []string
	lines      []string
	failed     bool
}

const (
	markOK      = "ok"
	markMissing = "missing"
	markUnknown = "unknown"
	markFailed  = "FAILED"
)

func (c *checkup) note(mark, format string, args ...any) {
	c.failed = c.failed || mark == markFailed
	c.lines = append(c.lines, fmt.Sprintf("  %-8s%s", mark, terminal.Harmless(fmt.Sprintf(format, args...))))
}

func (c *checkup) run(ctx context.Context, named []string) {
	c.lines = []string{terminal.Harmless(fmt.Sprintf("%s (%s)", c.cluster.Name, c.kafka.Protection()))}
	brokers, err := c.kafka.Brokers(ctx)
	if err != nil {
		c.note(markFailed, "%v", err)
		return
	}
	c.note(markOK, "Connected; brokers: %d", brokers)
	listed, failures := c.kafka.ConsumerGroups(ctx) // the one question that every broker must answer
	c.listed = listed
	for _, err := range failures {
		c.note(markFailed, "%v", err)
	}
	// Some groups of a shared cluster may be out of reach by design. One that is named must not be.
	groups, unreadable := named, markFailed
	if len(named) == 0 {
		groups, unreadable = c.firstOf(listed), markMissing
	}
	c.checkTopics(ctx, c.readGroups(ctx, groups, unreadable), unreadable)
	if c.kafka.SeesTransactions(ctx) {
		c.note(markOK, "Describe on some transactional ids")
	} else {
		c.note(markUnknown, "Describe on transactional ids: none is visible. Without it, or before Kafka 3.0, an open transaction has no id or start time")
	}
	if c.prometheus != nil {
		c.checkPrometheus(ctx, groups)
	}
}

// checkPrometheus asks as a call for history would. It never fails the check, as no call fails for want of Prometheus.
func (c *checkup) checkPrometheus(ctx context.Context, groups []string) {
	asked, now := groups, time.Now()
	if len(groups) == 0 {
		asked = []string{""} // which still tries the connection and the token
	}
	const cost = "history has no lag from before the commit log"
	scraped := map[string]lag.Maybe[bool]{}
	for _, group := range asked {
		samples, err := c.prometheus.Samples(ctx, group, nil, now, now, time.Minute)
		if err != nil {
			c.note(markMissing, "Prometheus: %v. Without it, %s", err, cost)
			return
		}
		scraped[group] = lag.Some(len(samples.Commits) > 0)
	}
	c.note(markOK, "Prometheus answers")
	c.notePermission("Prometheus's kafka_consumergroup_current_offset for group", groups, func(group string) lag.Maybe[bool] { return scraped[group] }, markMissing,
		cost+". Check that the group is scraped, and the labels in the cluster's settings")
}

func (c *checkup) firstOf(groups []string) []string {
	switch {
	case len(groups) == 0:
		c.note(markUnknown, "Describe on groups: none is visible. Name one to test it")
	case len(groups) > maxCheckedGroups:
		c.note(markUnknown, "Only the first %d of %d groups are checked. Name others to test them", maxCheckedGroups, len(groups))
	}
	return groups[:min(len(groups), maxCheckedGroups)]
}

// readGroups reads each as a call would, and returns their topics.
func (c *checkup) readGroups(ctx context.Context, groups []string, unreadable string) []string {
	var described []string
	topics := map[string]bool{}
	for _, group := range groups {
		snapshot, err := c.kafka.Snapshot(ctx, lag.Query{Group: group})
		if failure, ok := errors.AsType[*lag.Error](err); ok && failure.Reason == lag.GroupNotFound && unreadable != markFailed {
			continue // listed, but it has neither members nor commits that we may see
		} else if ok && failure.Reason != lag.KafkaUnavailable && failure.Reason != lag.KafkaAuthFailed {
			c.note(unreadable, "No call can answer for group %s: %v", group, err)
			continue
		} else if err != nil {
			c.note(markFailed, "Group %s: %v", group, err)
			break // each of the rest could cost a timeout
		}
		described = append(described, group)
		for _, p := range snapshot.Partitions {
			topics[p.Topic] = true
		}
		for _, unlisted := range snapshot.Unlisted {
			topics[unlisted.Topic] = true
		}
	}
	if len(described) > 0 {
		c.note(markOK, "Describe on group %s", lag.List(lag.Map(described, lag.Name)))
	}
	if c.cluster.AllowReset {
		c.notePermission("Read on group", described, func(group string) lag.Maybe[bool] { return c.kafka.GroupRead(ctx, group) }, markMissing,
			"its offsets cannot be reset")
	}
	return slices.Sorted(maps.Keys(topics))
}

func (c *checkup) checkTopics(ctx context.Context, topics []string, unreadable string) {
	access, err := c.kafka.TopicAccess(ctx, append(slices.Clone(topics), kafkaclient.OffsetsTopic, anyTopic))
	if err != nil {
		c.note(markFailed, "%v", err)
		return
	}
	switch limited := access[anyTopic].Describe == lag.Some(false); {
	case limited && len(topics) == 0:
		c.note(unreadable, "Describe on topics: no group showed one, and Kafka hides commits on those that may not be described")
	case limited:
		c.note(markMissing, "Describe on all topics: Kafka hides commits on the others, so a group without members can seem caught up. Name the topics in each gate")
	case len(topics) == 0:
		c.note(markUnknown, "Permissions on topics: no group showed a topic to test")
	}
	read := func(topic string) lag.Maybe[bool] { return access[topic].Read }
	c.notePermission("Describe on topic", topics, func(topic string) lag.Maybe[bool] { return access[topic].Describe }, unreadable,
		"lag there is unknown, totals are incomplete, and the gate cannot pass")
	c.notePermission("Read on topic", topics, read, markMissing,
		"pending and time lag are not exact, a trailing transaction marker can hold a gate, and diagnoses name no hot key or producer")
	c.notePermission("DescribeConfigs on topic", topics, func(topic string) lag.Maybe[bool] { return access[topic].DescribeConfigs }, markMissing,
		"there is no seconds_until_loss or RETENTION_RISK")
	c.notePermission("Read on topic", []string{kafkaclient.OffsetsTopic}, read, markMissing,
		"estimates and diagnoses must wait for commits, and miss earlier resets and rebalances")
}

func (c *checkup) notePermission(permission string, names []string, held func(string) lag.Maybe[bool], missing, cost string) {
	byAnswer := lag.GroupBy(names, held)
	if granted := byAnswer[lag.Some(true)]; len(granted) > 0 {
		c.note(markOK, "%s %s", permission, lag.List(granted))
	}
	if denied := byAnswer[lag.Some(false)]; len(denied) > 0 {
		c.note(missing, "%s %s: without it, %s", permission, strings.Join(denied, ", "), cost)
	}
	if unknown := byAnswer[lag.Maybe[bool]{}]; len(unknown) > 0 {
		c.note(markUnknown, "%s %s: the broker did not say. Without it, %s", permission, lag.List(unknown), cost)
	}
}
