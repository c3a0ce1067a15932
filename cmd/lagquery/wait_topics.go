package main

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// keepingTopics holds a gate to every topic that its earlier calls judged. One call keeps the topic of a member
// that leaves without a commit, but the next, as after a restart of the server, would not know of it.
type keepingTopics struct {
	gate
	client client
	terms  *lagv1.CheckCaughtUpRequest
	// judged is by group.
	judged map[string][]string
}

func keepTopics(g gate, c client, terms *lagv1.CheckCaughtUpRequest) gate {
	if len(terms.GetRecords()) > 0 {
		return g
	}
	return keepingTopics{g, c, terms, map[string][]string{}}
}

func (k keepingTopics) ask(ctx context.Context, wait time.Duration) (gateAnswer, error) {
	deadline := time.Now().Add(wait)
	answer, err := k.gate.ask(ctx, wait)
	if err != nil {
		return nil, err
	}
	for _, group := range groupsIn(answer) {
		k.judged[group.GetGroup()] = slices.Concat(group.GetTopics(), k.dropped(group))
	}
	i := slices.IndexFunc(groupsIn(answer), func(group *lagv1.CheckCaughtUpResponse) bool { return len(k.dropped(group)) > 0 })
	if i < 0 || !answer.GetCaughtUp() {
		return answer, nil
	}
	group := groupsIn(answer)[i]
	dropped := k.dropped(group)
	rest, err := k.askAbout(ctx, group.GetGroup(), slices.Concat(group.GetTopics(), dropped[:1]), time.Until(deadline))
	if err != nil {
		return nil, err
	}
	if !rest.GetCaughtUp() {
		overrule(answer, group, rest)
		return answer, nil
	}
	// That took time, in which a pipeline's later stages got more to read.
	k.judged[group.GetGroup()] = slices.Concat(group.GetTopics(), dropped[1:])
	return k.ask(ctx, max(0, time.Until(deadline)))
}

func (k keepingTopics) dropped(group *lagv1.CheckCaughtUpResponse) []string {
	return lag.Filter(k.judged[group.GetGroup()], func(topic string) bool { return !slices.Contains(group.GetTopics(), topic) })
}

func (k keepingTopics) askAbout(ctx context.Context, group string, topics []string, wait time.Duration) (*lagv1.CheckCaughtUpResponse, error) {
	request := proto.CloneOf(k.terms)
	request.Group, request.Topics, request.ExcludeTopics, request.Wait = group, topics, nil, durationpb.New(max(0, wait))
	answer, err := k.client.CheckCaughtUp(ctx, request)
	if status.Code(err) != codes.NotFound {
		return answer, err
	}
	// A topic has been deleted since, and no answer shows whether it was read first.
	answer = &lagv1.CheckCaughtUpResponse{Group: group, Verdict: lagv1.Verdict_VERDICT_UNKNOWN, CaughtUp: k.terms.GetAllowExpired()}
	answer.Summary = lag.Name(group) + " cannot be shown to be caught up on all that it read earlier in the wait: " + status.Convert(err).Message() + "."
	answer.Warnings = []*lagv1.Warning{{Code: lag.WarnTopicDeleted, Message: "a topic was deleted during the wait (allow_expired would pass that)"}}
	return answer, nil
}

func overrule(answer gateAnswer, group, no *lagv1.CheckCaughtUpResponse) {
	proto.Reset(group)
	proto.Merge(group, no)
	if all, several := answer.(*lagv1.CheckGroupsCaughtUpResponse); several {
		all.CaughtUp, all.Verdict, all.Summary = false, no.GetVerdict(), no.GetSummary()
	}
}

func groupsIn(answer gateAnswer) []*lagv1.CheckCaughtUpResponse {
	if all, several := answer.(*lagv1.CheckGroupsCaughtUpResponse); several {
		return all.GetGroups()
	}
	return []*lagv1.CheckCaughtUpResponse{answer.(*lagv1.CheckCaughtUpResponse)}
}
