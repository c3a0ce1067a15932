package service

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	maxGroupBytes = 1024
	maxTopics     = 1000
)

// groupRequest is what the requests about one group have in common.
type groupRequest interface {
	GetCluster() string
	GetGroup() string
	GetTopics() []string
	GetExcludeTopics() []string
}

// target is a validated groupRequest.
type target struct {
	*cluster
	caller authz.Caller
	query  lag.Query
}

func (s *Service) target(ctx context.Context, request groupRequest) (t target, err error) {
	switch group := request.GetGroup(); {
	case group == "":
		return t, invalid("group", "is required")
	case len(group) > maxGroupBytes:
		return t, invalid("group", "has %d bytes, and may have %d", len(group), maxGroupBytes)
	case !utf8.ValidString(group):
		return t, invalid("group", "is not valid UTF-8")
	}
	if t.query, err = topicScope(request.GetTopics(), request.GetExcludeTopics()); err != nil {
		return t, err
	}
	t.caller, t.query.Group = authz.From(ctx), request.GetGroup()
	if err = mayAskAbout(t.caller, t.query.Group); err != nil {
		return t, err
	}
	if t.cluster, err = s.cluster(t.caller, request.GetCluster()); err == nil {
		tracing.About(ctx, t.name, t.query.Group)
	}
	return t, err
}

// mayAskAbout is the one place where a caller's scope is held against a group that it names.
func mayAskAbout(caller authz.Caller, group string) error {
	if !caller.SeesGroup(group) {
		return lag.Errorf(outOfScope, "caller %q may not ask about group %q", caller.Name, group)
	}
	return nil
}

func topicScope(topics, exclude []string) (query lag.Query, err error) {
	if query.Topics, err = topicList("topics", topics); err != nil {
		return query, err
	}
	if query.Exclude, err = topicList("exclude_topics", exclude); err != nil {
		return query, err
	}
	if len(query.Topics) > 0 && len(query.Scope(nil)) == 0 {
		return query, invalid("exclude_topics", "leaves out every one of topics")
	}
	return query, nil
}

// topicList splits at commas, which is how a query string gives a list, and no topic name holds one.
func topicList(field string, values []string) ([]string, error) {
	var topics []string
	for _, value := range values {
		for topic := range strings.SplitSeq(value, ",") {
			if topic = strings.TrimSpace(topic); !lag.ValidTopic(topic) {
				return nil, invalid(field, "holds %.300q, which is not a topic name: those have 1 to 249 letters, digits, dots, underscores or hyphens", topic)
			}
			if topics = append(topics, topic); len(topics) > maxTopics {
				return nil, invalid(field, "may name %d topics at most", maxTopics)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics), nil
}

// span validates an optional duration. A limit of 0 means none.
func span(field string, given *durationpb.Duration, fallback, limit time.Duration) (time.Duration, error) {
	if given == nil {
		return fallback, nil
	}
	switch d := given.AsDuration(); {
	case !given.IsValid():
		return 0, invalid(field, "is not a valid duration")
	case d < 0:
		return 0, invalid(field, "must not be negative")
	case limit > 0 && d > limit:
		return 0, invalid(field, "may be %s at most", lag.Span(limit.Seconds()))
	default:
		return d, nil
	}
}

func notNegative[T int32 | int64](field string, value T) error {
	if value < 0 {
		return invalid(field, "must not be negative, and is %d", value)
	}
	return nil
}

func positiveCount(field string, given *int32) (lag.Maybe[int32], error) {
	if given == nil {
		return lag.Maybe[int32]{}, nil
	}
	if *given < 1 {
		return lag.Maybe[int32]{}, invalid(field, "must be 1 or more, and is %d", *given)
	}
	return lag.Some(*given), nil
}

func positiveSeconds(field string, given *durationpb.Duration) (lag.Maybe[float64], error) {
	d, err := span(field, given, 0, 0)
	if err == nil && given != nil && d == 0 {
		err = invalid(field, "must be more than 0s")
	}
	return lag.Maybe[float64]{Value: d.Seconds(), Known: given != nil}, err
}
