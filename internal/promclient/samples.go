package promclient

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	commitsMetric, membersMetric           = "kafka_consumergroup_current_offset", "kafka_consumergroup_members"
	groupLabel, topicLabel, partitionLabel = "consumergroup", "topic", "partition"
	// freshMembers allows for a scrape every two minutes, the longest interval that Prometheus advises.
	freshMembers = 2*time.Minute + 10*time.Second
)

// Samples gives the last that Prometheus took before each multiple of step, and of the commits also one just after.
// With no topics, it gives those of all.
func (c *Client) Samples(ctx context.Context, group string, topics []string, from, to time.Time, step time.Duration) (lag.Samples, error) {
	ctx, cancel := patience(ctx)
	defer cancel()
	over := promv1.Range{Start: from, End: to, Step: step}
	around := []promv1.Range{over}
	if step > usualScrape { // a sample a whole step later cannot tell whether commits had already resumed
		around = append(around, promv1.Range{Start: from.Add(usualScrape), End: to.Add(usualScrape), Step: step})
	}
	commits, err := c.read(ctx, c.selector(commitsMetric, group, topics), around...)
	if err != nil || len(commits) == 0 {
		return lag.Samples{}, err
	}
	members, err := c.read(ctx, c.selector(membersMetric, group, nil), over)
	if err != nil {
		return lag.Samples{}, err
	}
	samples := lag.Samples{Commits: map[lag.TopicPartition][]lag.LoggedCommit{}, Members: map[int64]int{}}
	for of, own := range commits {
		if id, err := strconv.ParseUint(string(of.partition), 10, 31); err == nil {
			samples.Commits[lag.TopicPartition{Topic: string(of.topic), ID: int32(id)}] = loggedCommits(own)
		}
	}
	for _, s := range members[subject{}] {
		if s.value >= 0 && s.step.Sub(s.taken) <= freshMembers {
			samples.Members[s.step.Unix()] = int(s.value)
		}
	}
	return samples, nil
}

// loggedCommits has each sample once, though Prometheus repeats it at every step of the next 5 minutes.
func loggedCommits(samples []sample) (commits []lag.LoggedCommit) {
	for _, s := range samples {
		if len(commits) > 0 && !s.taken.After(commits[len(commits)-1].Time) {
			continue
		}
		commit := lag.LoggedCommit{Time: s.taken}
		if s.value >= 0 { // kafka_exporter gives -1 for no commit
			commit.Offset = lag.Some(s.value)
		}
		commits = append(commits, commit)
	}
	return commits
}

// selector quotes as Go does, which PromQL follows.
func (c *Client) selector(metric, group string, topics []string) string {
	matchers := []string{fmt.Sprintf("%s=%+q", groupLabel, strings.ToValidUTF8(group, "\uFFFD"))} // as /metrics writes it
	if len(topics) > 0 {
		matchers = append(matchers, fmt.Sprintf("%s=~%+q", topicLabel, strings.Join(lag.Map(topics, regexp.QuoteMeta), "|")))
	}
	for _, name := range slices.Sorted(maps.Keys(c.config.Labels)) {
		matchers = append(matchers, fmt.Sprintf("%s=%+q", name, c.config.Labels[name]))
	}
	return metric + "{" + strings.Join(matchers, ",") + "}"
}

// timesLabel marks the twin of each series, which holds the times of its samples.
const timesLabel model.LabelName = "lagquery_sample_times"

// read asks for values and times in one query, so that no scrape can fall between them.
func (c *Client) read(ctx context.Context, selector string, ranges ...promv1.Range) (map[subject][]sample, error) {
	query := fmt.Sprintf(`%s or label_replace(timestamp(%[1]s), %q, "yes", "", "")`, selector, timesLabel)
	all := map[subject][]sample{}
	for _, over := range ranges {
		matrix, err := c.queryRange(ctx, query, over)
		if err != nil {
			return nil, err
		}
		for of, own := range paired(matrix) {
			all[of] = append(all[of], own...)
		}
	}
	return merged(all)
}
