package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/glob"
	"github.com/lagquery/lagquery/service/internal/attention"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	maxPageSize   = 1000
	maxNames      = 100
	recentSurveys = 16
	// pageTokenPrefix tells a token from any other base64, which would silently skip groups.
	pageTokenPrefix = "after "
)

// ListGroups gives the lag of many groups.
func (s *Service) ListGroups(ctx context.Context, request *lagv1.ListGroupsRequest) (*lagv1.ListGroupsResponse, error) {
	caller := authz.From(ctx)
	c, clusterErr := s.cluster(caller, request.GetCluster())
	query, queryErr := surveyQuery(caller, request)
	maxAge, maxAgeErr := span("max_age", request.GetMaxAge(), 0, 0)
	if err := cmp.Or(queryErr, maxAgeErr, clusterErr); err != nil {
		return nil, toStatus(err)
	}
	survey, err := s.survey(ctx, c, request, query, maxAge)
	if err != nil {
		return nil, toStatus(err)
	}
	answer := &lagv1.ListGroupsResponse{Warnings: lag.ReportWarnings(survey.Warnings)}
	for i, snapshot := range survey.Groups {
		group := lag.ReportTotals(snapshot)
		if s.describe(group, c, snapshot, false); request.GetIncludePartitions() {
			group.Partitions = lag.ReportPartitions(snapshot, 0)
		}
		if request.GetAttention() {
			group.Attention = survey.trails[i].Judge(snapshot, group.GetAlerts())
		}
		answer.Groups = append(answer.Groups, group)
	}
	if survey.More {
		answer.NextPageToken = base64.RawURLEncoding.EncodeToString([]byte(pageTokenPrefix + survey.Groups[len(survey.Groups)-1].Group))
	}
	return answer, nil
}

func surveyQuery(caller authz.Caller, request *lagv1.ListGroupsRequest) (lag.SurveyQuery, error) {
	names, topic := request.GetNames(), request.GetTopic()
	token, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	after, ours := strings.CutPrefix(string(token), pageTokenPrefix)
	switch {
	case err != nil, len(token) > 0 && !ours:
		err = invalid("page_token", "is not a next_page_token of this call")
	case len(names) > maxNames:
		err = invalid("names", "may have %d entries at most: use globs", maxNames)
	case slices.ContainsFunc(names, func(name string) bool { return name == "" || len(name) > maxGroupBytes }):
		err = invalid("names", "must each have 1 to %d bytes", maxGroupBytes)
	case topic != "" && !lag.ValidTopic(topic):
		err = invalid("topic", "is not a topic name")
	}
	return lag.SurveyQuery{
		Wanted: func(group string) bool {
			return (!ours || group > after) && caller.SeesGroup(group) && (len(names) == 0 || glob.Any(names, group))
		},
		Named: slices.Compact(slices.Sorted(slices.Values(lag.Filter(names, glob.Literal)))),
		Topic: topic, IncludeInactive: request.GetIncludeInactive(),
		Limit: min(cmp.Or(int(request.GetPageSize()), maxPageSize), maxPageSize),
	}, cmp.Or(err, notNegative("page_size", request.GetPageSize()))
}

// recentSurvey is a list that callers who give max_age may be given again.
type recentSurvey struct {
	lag.Survey
	began time.Time
	// trails run parallel to Groups, if attention was asked for.
	trails []attention.Trail
}

func (s *Service) survey(ctx context.Context, c *cluster, request *lagv1.ListGroupsRequest, query lag.SurveyQuery, maxAge time.Duration) (list recentSurvey, err error) {
	key := fmt.Sprintf("%q %q %q %q %d %t %t %t", authz.From(ctx).Groups,
		request.GetNames(), query.Topic, request.GetPageToken(), query.Limit, query.IncludeInactive, request.GetInspect(), request.GetAttention())
	if last, found := c.surveys.Get(key); found && time.Since(last.began) < maxAge {
		return last, nil
	}
	list.began = time.Now()
	if list.Survey, err = c.kafka.Survey(ctx, query); err != nil {
		return list, err
	}
	if request.GetAttention() {
		list.trails = lag.Map(list.Groups, c.trails.see)
	}
	if request.GetInspect() {
		list.Groups = s.inspectInTurn(ctx, c, list.Groups)
	} else if request.GetAttention() {
		list.Groups = s.inspectUnclear(ctx, c, list.Groups, list.trails)
	}
	// Lists are large, so only those that may be wanted again are kept.
	if maxAge > 0 && ctx.Err() == nil {
		c.surveys.Add(key, list)
	}
	return list, ctx.Err()
}

func (s *Service) inspectInTurn(ctx context.Context, c *cluster, groups []*lag.Snapshot) []*lag.Snapshot {
	return c.turns.inspect(ctx, c.kafka, groups, func(group *lag.Snapshot) bool { return s.alerted(c, group) })
}
