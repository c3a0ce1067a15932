package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/glob"
	"github.com/lagquery/lagquery/service/lag"
)

// groupsRequest is a validated CheckGroupsCaughtUpRequest. Its target's query has no group.
type groupsRequest struct {
	target
	terms   lag.Terms
	wait    time.Duration
	entries []string
	topic   string
}

// CheckGroupsCaughtUp is CheckCaughtUp for several groups, side by side or as a pipeline.
func (s *Service) CheckGroupsCaughtUp(ctx context.Context, request *lagv1.CheckGroupsCaughtUpRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	r, err := s.groupsRequest(ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	began, await := time.Now(), s.awaitAll
	if request.GetInOrder() {
		await = s.awaitPipeline
	}
	answer, err := await(ctx, r)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, toStatus(err)
	}
	if s.draining.Err() != nil && !answer.CaughtUp {
		answer.Verdict, answer.Summary = lagv1.Verdict_VERDICT_UNKNOWN, askAgain+answer.Summary
	}
	answer.Cluster, answer.WaitedSeconds = r.name, lag.Round(time.Since(began).Seconds())
	for _, group := range answer.Groups {
		group.WaitedSeconds = cmp.Or(group.WaitedSeconds, answer.WaitedSeconds)
	}
	return answer, nil
}

func (s *Service) groupsRequest(ctx context.Context, request *lagv1.CheckGroupsCaughtUpRequest) (r groupsRequest, err error) {
	r.caller, r.entries, r.topic = authz.From(ctx), request.GetGroups(), request.GetTopic()
	// A list may come as one string, as in Flagger's metadata. A group's name may hold a comma too.
	if len(r.entries) == 1 && strings.Contains(r.entries[0], ",") {
		r.entries = lag.Map(strings.SplitN(r.entries[0], ",", maxNames+1), strings.TrimSpace)
	}
	var termsErr error
	r.terms, r.wait, termsErr = gateTerms(ctx, request, request.MaxPending)
	if err := cmp.Or(r.checkChoice(), r.setTopics(request), termsErr); err != nil {
		return r, err
	}
	if request.GetInOrder() {
		if err := r.checkOrder(); err != nil {
			return r, err
		}
		r.terms.FixedEnd, r.query.Topics, r.query.Within = true, nil, r.query.Topics
	}
	for _, name := range lag.Filter(r.entries, glob.Literal) {
		if err := mayAskAbout(r.caller, name); err != nil {
			return r, err
		}
	}
	r.cluster, err = s.cluster(r.caller, request.GetCluster())
	return r, err
}

func (r *groupsRequest) checkChoice() error {
	switch {
	case len(r.entries) == 0 && r.topic == "":
		return invalid("groups", "is required, unless topic is given: name up to %d groups or globs", maxNames)
	case len(r.entries) > 0 && r.topic != "":
		return invalid("topic", "cannot go with groups, as each chooses the groups: to judge those groups on one topic, give topics")
	case r.topic != "" && !lag.ValidTopic(r.topic):
		return invalid("topic", "is %.300q, which is not one topic's name", r.topic)
	case len(r.entries) > maxNames:
		return invalid("groups", "may have %d entries at most: use globs", maxNames)
	case slices.ContainsFunc(r.entries, func(name string) bool { return name == "" || len(name) > maxGroupBytes || !utf8.ValidString(name) }):
		return invalid("groups", "must each have 1 to %d bytes of UTF-8", maxGroupBytes)
	default:
		return nil
	}
}

func (r *groupsRequest) setTopics(request *lagv1.CheckGroupsCaughtUpRequest) (err error) {
	topics := request.GetTopics()
	if r.topic != "" {
		topics = append(slices.Clip(topics), r.topic)
	}
	if r.query, err = topicScope(topics, request.GetExcludeTopics()); slices.Contains(r.query.Exclude, r.topic) {
		return invalid("exclude_topics", "leaves out topic")
	}
	return err
}

func (r *groupsRequest) checkOrder() error {
	if r.topic != "" {
		return invalid("in_order", "cannot go with topic, whose readers have no order: name the stages in groups, first to last")
	}
	if i := slices.IndexFunc(r.entries, func(entry string) bool { return !glob.Literal(entry) }); i >= 0 {
		return invalid("in_order", "cannot go with the glob %.300q, whose groups have no order: name the stages in groups, first to last", r.entries[i])
	}
	return withoutLimits("in_order", r.terms)
}

func (r *groupsRequest) callFor(group string, terms lag.Terms) *gateCall {
	t := r.target
	t.query.Group = group
	return newGateCall(t, terms)
}

// sumUp gives the verdict on all the groups, and the summary of a no. Doubts are reasons to think that some are missing.
func sumUp(groups []*lagv1.CheckCaughtUpResponse, doubts []string) *lagv1.CheckGroupsCaughtUpResponse {
	answer := &lagv1.CheckGroupsCaughtUpResponse{Groups: groups, Verdict: lagv1.Verdict_VERDICT_CAUGHT_UP, ObservedAt: timestamppb.Now()}
	var words []string
	if len(doubts) > 0 {
		answer.Verdict = lagv1.Verdict_VERDICT_UNKNOWN
		words = append(words, sentence("The groups cannot be shown to be caught up: "+strings.Join(doubts, "; also, ")))
	}
	if len(groups) > 0 {
		answer.ObservedAt = slices.MaxFunc(groups, func(a, b *lagv1.CheckCaughtUpResponse) int {
			return a.GetObservedAt().AsTime().Compare(b.GetObservedAt().AsTime())
		}).GetObservedAt()
	}
	if failed := lag.Filter(groups, func(g *lagv1.CheckCaughtUpResponse) bool { return !g.GetCaughtUp() }); len(failed) > 0 {
		worst := slices.MaxFunc(failed, func(a, b *lagv1.CheckCaughtUpResponse) int { return cmp.Compare(a.GetVerdict(), b.GetVerdict()) })
		answer.Verdict = max(answer.Verdict, worst.GetVerdict())
		words = append(words, "Waiting for "+lag.Count(len(failed))+" of "+lag.Plural(len(groups), "group")+": "+namesOf(failed)+".", worst.GetSummary())
	}
	answer.CaughtUp, answer.Summary = len(words) == 0, strings.Join(words, " ")
	return answer
}

// waivers are the warnings that a yes was given over.
var waivers = []string{lag.WarnTopicDeleted, lag.WarnRecordsDeleted, lag.WarnRecordsSkipped}

// noteWaivers puts them in the summary too, which is all that some callers show.
func (calls gateCalls) noteWaivers(yes *lagv1.CheckGroupsCaughtUpResponse) {
	if partial := lag.Filter(calls, func(c *gateCall) bool { return len(c.ruling.LeftOut) > 0 }); len(partial) > 0 {
		yes.Summary += " As allow_uncommitted asks, that leaves out unread records of " +
			lag.List(lag.Map(partial, func(c *gateCall) string { return lag.Name(c.query.Group) })) + "."
	}
	for _, group := range yes.GetGroups() {
		for _, w := range lag.Filter(group.GetWarnings(), func(w *lagv1.Warning) bool { return slices.Contains(waivers, w.GetCode()) }) {
			words := lag.Name(group.GetGroup()) + ": " + w.GetMessage()
			if yes.Warnings = append(yes.Warnings, &lagv1.Warning{Code: w.GetCode(), Message: words}); len(yes.Warnings) == 1 {
				yes.Summary += " Records were lost, by " + sentence(words)
			}
		}
	}
}

func namesOf(groups []*lagv1.CheckCaughtUpResponse) string {
	return lag.List(lag.Map(groups, func(g *lagv1.CheckCaughtUpResponse) string { return lag.Name(g.GetGroup()) }))
}
