package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/glob"
	"github.com/lagquery/lagquery/service/lag"
)

// severalUsage has the flags that only the gate for several groups takes.
var severalUsage = map[protoreflect.Name]string{
	"in_order": "the groups are a pipeline's stages: pass once all that entered the first has left the last",
	"topic":    "in place of groups: all that read this `topic`",
}

// chooseGate takes the groups and their own flags from several, and the other flags from one.
func chooseGate(c client, one *lagv1.CheckCaughtUpRequest, several *lagv1.CheckGroupsCaughtUpRequest) (gate, error) {
	alone := len(several.GetGroups()) == 1 && several.GetTopic() == "" && !several.GetInOrder()
	if alone && glob.Literal(several.GetGroups()[0]) {
		one.Group = several.GetGroups()[0]
		return oneGate{c, one}, nil
	}
	if len(one.GetRecords()) > 0 {
		return nil, errors.New("--records takes one group's name, and cannot go with a glob, --topic or --in-order")
	}
	to := several.ProtoReflect()
	one.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.Set(to.Descriptor().Fields().ByName(field.Name()), value)
		return true
	})
	return groupsGate{c, several}, nil
}

func showGate(s terminal.Screen, answer gateAnswer) {
	switch answer := answer.(type) {
	case *lagv1.CheckCaughtUpResponse:
		s.Gate(answer)
	case *lagv1.CheckGroupsCaughtUpResponse:
		s.Gates(answer)
	}
}

type oneGate struct {
	client  client
	request *lagv1.CheckCaughtUpRequest
}

func (g oneGate) ask(ctx context.Context, wait time.Duration) (gateAnswer, error) {
	request := proto.CloneOf(g.request)
	request.Wait = durationpb.New(wait)
	answer, err := g.client.CheckCaughtUp(ctx, request)
	// A server from before these two terms drops them unread, and is known by naming no topics.
	if answer.GetCaughtUp() && len(answer.GetTopics()) == 0 && (request.GetFixedEnd() || len(request.GetRecords()) > 0) {
		return nil, status.Error(codes.FailedPrecondition, "the server is too old for --records and --fixed-end: "+upgradeAdvice)
	}
	return answer, err
}

func (g oneGate) lostRecords(answer gateAnswer) bool {
	return !g.request.GetAllowExpired() && warnsOfLoss(answer.(*lagv1.CheckCaughtUpResponse))
}

// progress needs no window, since the service goes on watching a group between questions.
func (g oneGate) progress(ctx context.Context) ([]terminal.Standing, error) {
	estimate, err := g.client.EstimateCatchUp(ctx, &lagv1.EstimateCatchUpRequest{
		Cluster: g.request.GetCluster(), Group: g.request.GetGroup(),
		Topics: g.request.GetTopics(), ExcludeTopics: g.request.GetExcludeTopics(),
		Window: durationpb.New(0),
	})
	if err != nil {
		return nil, err
	}
	standing := terminal.Standing{Pending: estimate.TotalPending}
	// A fixed offset is reached even by a group that never catches up.
	if !g.request.GetFixedEnd() && len(g.request.GetRecords()) == 0 {
		standing.Estimate = estimate
	}
	return []terminal.Standing{standing}, nil
}

type groupsGate struct {
	client  client
	request *lagv1.CheckGroupsCaughtUpRequest
}

func (g groupsGate) ask(ctx context.Context, wait time.Duration) (gateAnswer, error) {
	request := proto.CloneOf(g.request)
	request.Wait = durationpb.New(wait)
	return g.client.CheckGroupsCaughtUp(ctx, request)
}

func (g groupsGate) lostRecords(answer gateAnswer) bool {
	return !g.request.GetAllowExpired() && slices.ContainsFunc(answer.(*lagv1.CheckGroupsCaughtUpResponse).GetGroups(), warnsOfLoss)
}

// progress is one look by the gate itself, where an estimate would have the service watch every group.
func (g groupsGate) progress(ctx context.Context) ([]terminal.Standing, error) {
	answer, err := g.ask(ctx, 0)
	if err != nil {
		return nil, err
	}
	return lag.Map(answer.(*lagv1.CheckGroupsCaughtUpResponse).GetGroups(), func(group *lagv1.CheckCaughtUpResponse) terminal.Standing {
		return terminal.Standing{Group: group.GetGroup(), Pending: group.TotalPending}
	}), nil
}

func warnsOfLoss(answer *lagv1.CheckCaughtUpResponse) bool {
	return slices.ContainsFunc(answer.GetWarnings(), func(w *lagv1.Warning) bool {
		return w.GetCode() == lag.WarnTopicDeleted || w.GetCode() == lag.WarnRecordsDeleted
	})
}
