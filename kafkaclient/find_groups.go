package kafkaclient

import (
	"cmp"
	"context"
	"slices"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/commitlog"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/service/lag"
)

// findGroups completes a survey that wants only names. Without a topic, the listing is enough.
func (c *Client) findGroups(ctx context.Context, listed []listedGroup, query lag.SurveyQuery, survey lag.Survey) lag.Survey {
	parallel.Do(
		func() { survey.Warnings = append(survey.Warnings, c.uncoordinated(ctx)...) },
		func() {
			if query.Topic != "" {
				survey.Found = c.findReaders(ctx, listed, query)
			} else {
				survey.Found = lag.Map(candidates(listed, query), func(g listedGroup) lag.Found { return lag.Found{Group: g.name} })
			}
		},
	)
	if survey.More = len(survey.Found) > query.Limit; survey.More {
		survey.Found = survey.Found[:query.Limit]
	}
	c.learnRoutes(listed, lag.Map(survey.Found, func(f lag.Found) string { return f.Group }))
	return survey
}

func (c *Client) findReaders(ctx context.Context, listed []listedGroup, query lag.SurveyQuery) (found []lag.Found) {
	for _, r := range c.readWanted(ctx, candidates(listed, query), unlistedOf(listed, query)) {
		switch {
		case !query.Keeps(r.snapshot, r.own):
		case slices.Contains(r.own, query.Topic):
			found = append(found, lag.Found{Group: r.query.Group})
		default:
			found = append(found, lag.Found{Group: r.query.Group, Doubt: cmp.Or(r.snapshot.Unreadable, "a rebalance hides its subscriptions")})
		}
	}
	slices.SortFunc(found, func(a, b lag.Found) int { return cmp.Compare(a.Group, b.Group) })
	return found
}

// uncoordinated warns of the groups that no broker lists, and none says so, as their partition of the commit log is offline.
func (c *Client) uncoordinated(ctx context.Context) []lag.Warning {
	topics, _ := c.cluster.Metadata(ctx, []string{commitlog.Topic}) // a log that is hidden shows nothing either way
	offline := lag.Filter(topics[commitlog.Topic].Leaders, func(l cluster.Leadership) bool { return !l.ID.Known })
	if len(offline) == 0 {
		return nil
	}
	return []lag.Warning{lag.Warnf(lag.WarnGroupsMissing, "some groups may be missing: %s has no leader on %s", commitlog.Topic, lag.Plural(len(offline), "partition"))}
}

func (c *Client) learnRoutes(listed []listedGroup, groups []string) {
	for _, group := range groups {
		if i, found := slices.BinarySearchFunc(listed, group, func(g listedGroup, name string) int { return cmp.Compare(g.name, name) }); found {
			c.learnRoute(listed[i])
		}
	}
}
