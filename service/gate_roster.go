package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/glob"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// maxGateGroups bounds what globs or a topic may bring into one gate.
	maxGateGroups = 1000
	// Listings are dearer than looks. While one falls short, they come a tenth of the time waited apart, within these bounds.
	soonestRelist, latestRelist = time.Second, 15 * time.Second
)

// roster is the groups of a gate without an order. One that has joined stays, even if it is deleted or leaves the topic.
type roster struct {
	groupsRequest
	began  time.Time
	globs  []string
	byName map[string]*gateCall
	// calls are in the order of the answer.
	calls gateCalls

	// The rest is of the last listing. unsure holds the groups that no listing has shown to read the topic or not.
	listedAt time.Time
	err      error
	missing  []lag.Warning
	unsure   map[string]string
	listed   *sync.Map
}

// awaitAll says yes when all the groups pass at one look, and a listing made for that look finds no more.
func (s *Service) awaitAll(ctx context.Context, request groupsRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	deadline, _ := ctx.Deadline()
	ctx = ongoing.Begin(ctx, request.wait)
	patience, cancel := s.patience(ctx, request.wait)
	defer cancel()
	r := &roster{groupsRequest: request, began: time.Now(), byName: map[string]*gateCall{}}
	r.globs = lag.Filter(r.entries, func(entry string) bool { return !glob.Literal(entry) })
	r.admit(lag.Filter(r.entries, glob.Literal))
	r.look(ctx, ctx, turn{deadline: deadline})
	for r.worthWaiting() && patience.Err() == nil {
		r.look(ctx, patience, nextTick(r.calls...))
	}
	if err := r.fatalError(); err != nil {
		return nil, err
	}
	r.calls.doubleCheck(ctx)
	return r.answer(ctx), nil
}

func (r *roster) look(ctx, patience context.Context, t turn) {
	listed := len(r.doubts()) > 0 && time.Since(r.listedAt) >= min(max(time.Since(r.began)/10, soonestRelist), latestRelist)
	if listed {
		r.list(patience)
	}
	if r.calls.read(patience, t); len(r.doubts()) > 0 || !r.calls.all((*gateCall).passes) {
		return
	}
	if r.calls.doubleCheck(ctx); !listed && r.calls.all((*gateCall).passes) {
		r.list(ctx)
	}
}

func (r *roster) worthWaiting() bool {
	return r.fatalError() == nil && !r.calls.hopeless() && (len(r.doubts()) > 0 || !r.calls.all((*gateCall).settled))
}

func (r *roster) fatalError() error {
	if r.err != nil && !hasReason(r.err, lag.KafkaUnavailable) {
		return r.err
	}
	return r.calls.fatalError()
}

func (r *roster) list(ctx context.Context) {
	if len(r.globs) == 0 && r.topic == "" {
		return
	}
	listed := &sync.Map{}
	survey, err := r.kafka.Survey(ctx, lag.SurveyQuery{
		Wanted: func(group string) bool {
			listed.Store(group, nil)
			return r.caller.SeesGroup(group) && (r.topic != "" || glob.Any(r.globs, group))
		},
		Topic: r.topic, IncludeInactive: true, NamesOnly: true, Limit: maxGateGroups,
	})
	if ctx.Err() != nil {
		return
	}
	wasWhole, wasUnsure := !r.listedAt.IsZero() && r.err == nil && len(r.missing) == 0, r.unsure
	r.listedAt, r.err, r.missing, r.unsure = time.Now(), err, survey.Warnings, map[string]string{}
	wasListed := cmp.Or(r.listed, &sync.Map{})
	r.listed = listed
	var names []string
	for _, found := range survey.Found {
		switch _, old := wasListed.Load(found.Group); {
		case found.Doubt == "":
			names = append(names, found.Group)
		// Otherwise any rebalance anywhere in the cluster would hold up the yes.
		case r.byName[found.Group] == nil && (!wasWhole || !old || wasUnsure[found.Group] != ""):
			r.unsure[found.Group] = found.Doubt
		}
	}
	if r.admit(names); survey.More || len(r.calls) > maxGateGroups {
		field := "groups"
		if r.topic != "" {
			field = "topic"
		}
		r.calls, r.err = nil, invalid(field, "matches more than %d groups, which is the most that one gate takes", maxGateGroups)
	}
}

func (r *roster) admit(groups []string) {
	for _, group := range groups {
		if r.byName[group] == nil {
			r.byName[group] = r.callFor(group, r.terms)
			r.calls = append(r.calls, r.byName[group])
		}
	}
	entry := func(c *gateCall) int {
		return slices.IndexFunc(r.entries, func(entry string) bool { return glob.Match(entry, c.query.Group) })
	}
	slices.SortFunc(r.calls, func(a, b *gateCall) int { return cmp.Or(entry(a)-entry(b), cmp.Compare(a.query.Group, b.query.Group)) })
}

// doubts are the reasons to think that a group is missing.
func (r *roster) doubts() []string {
	if r.err != nil {
		return []string{r.err.Error()}
	}
	doubts := lag.Map(r.missing, func(w lag.Warning) string { return w.Message })
	unmatched := lag.Filter(r.globs, func(pattern string) bool {
		return r.listedAt.IsZero() || !slices.ContainsFunc(r.calls, func(c *gateCall) bool { return glob.Match(pattern, c.query.Group) })
	})
	if len(unmatched) > 0 {
		doubts = append(doubts, "no group matches "+lag.List(lag.Map(unmatched, lag.Name)))
	}
	if unsure := slices.Sorted(maps.Keys(r.unsure)); len(unsure) > 0 {
		doubts = append(doubts, fmt.Sprintf("%s may read topic %s: %s", lag.List(lag.Map(unsure, lag.Name)), r.topic, r.unsure[unsure[0]]))
	} else if r.topic != "" && len(r.calls) == 0 {
		doubts = append(doubts, "no group reads topic "+r.topic)
	}
	return doubts
}

func (r *roster) answer(ctx context.Context) *lagv1.CheckGroupsCaughtUpResponse {
	answer := sumUp(lag.Map(r.calls, func(c *gateCall) *lagv1.CheckCaughtUpResponse { return c.answer(ctx) }), r.doubts())
	if answer.CaughtUp {
		answer.Summary = "All " + lag.Plural(len(r.calls), "group") + " are caught up: " + namesOf(answer.Groups) + "."
		r.calls.noteWaivers(answer)
	}
	if answer.CaughtUp && len(r.calls) == 1 {
		answer.Summary = answer.Groups[0].GetSummary()
	}
	warnings := r.missing
	// It depends on the request alone, so it does not show whether there is such a group.
	if r.topic != "" && !r.caller.SeesGroup("*") || slices.ContainsFunc(r.globs, func(pattern string) bool { return !r.caller.SeesGroup(pattern) }) {
		warnings = append(warnings, lag.Warnf(lag.WarnScopeLimited, "only the groups that caller %q may ask about were looked for", r.caller.Name))
		if answer.CaughtUp {
			answer.Summary += " Groups outside the caller's scope were not looked for."
		}
	}
	answer.Warnings = append(answer.Warnings, lag.ReportWarnings(warnings)...)
	return answer
}
