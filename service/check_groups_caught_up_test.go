package service_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

type groupsRequest = lagv1.CheckGroupsCaughtUpRequest

// manyGroups is a cluster of several groups, each a world of its own. The embedded world's lock guards the rest.
type manyGroups struct {
	*run
	groups map[string]*world
	// unlisted is what a listing warns of, and doubts are the groups whose topics it cannot see.
	unlisted []lag.Warning
	doubts   map[string]string
	caller   authz.Caller
}

func amongGroups(t *testing.T, scenario func(*manyGroups)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &manyGroups{run: &run{T: t, world: newWorld(1)}, groups: map[string]*world{}, caller: authz.Unrestricted("ci", authz.Read)}
		var err error
		if f.api, err = service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: f}}}); err != nil {
			t.Fatal(err)
		}
		defer f.api.Close()
		scenario(f)
	})
}

// add makes a group with no members, which has not read the records of its one partition.
func (f *manyGroups) add(group, topic string, records int64) *log {
	w := f.groups[group]
	if w == nil {
		w = newWorld(1)
		f.groups[group] = w
	}
	w.addTopic(topic, 0)
	l := w.logs[len(w.logs)-1]
	l.append(records, w.now)
	return l
}

func finish(l *log) { l.seek(l.end, time.Now()) }

func (f *manyGroups) Snapshot(ctx context.Context, q lag.Query) (s *lag.Snapshot, err error) {
	f.change(func() {
		if err = lag.Errorf(lag.GroupNotFound, "group %q does not exist", q.Group); f.groups[q.Group] != nil {
			s, err = f.groups[q.Group].Snapshot(ctx, q)
		}
	})
	return s, err
}

func (f *manyGroups) Inspect(ctx context.Context, s *lag.Snapshot, need lag.Need) (inspected *lag.Snapshot) {
	f.change(func() { inspected = f.groups[s.Group].Inspect(ctx, s, need) })
	return inspected
}

func (f *manyGroups) InspectAll(ctx context.Context, all []*lag.Snapshot, need lag.Need) []*lag.Snapshot {
	return lag.Map(all, func(s *lag.Snapshot) *lag.Snapshot { return f.Inspect(ctx, s, need) })
}

func (f *manyGroups) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) (h lag.History) {
	f.change(func() {
		h = f.groups[s.Group].History(ctx, s, q)
		h.Beside = map[*lag.Snapshot]lag.History{}
		for _, other := range q.Beside {
			h.Beside[other] = f.groups[other.Group].History(ctx, other, q)
		}
	})
	return h
}

func (f *manyGroups) GroupNames(context.Context) (names []string) {
	f.change(func() { names = slices.Sorted(maps.Keys(f.groups)) })
	return names
}

func (f *manyGroups) Survey(ctx context.Context, q lag.SurveyQuery) (survey lag.Survey, _ error) {
	for _, query := range q.Exactly {
		s, err := f.Snapshot(ctx, query)
		survey.Readings = append(survey.Readings, lag.Reading{Snapshot: s, Err: err})
	}
	if q.NamesOnly {
		names := lag.Filter(f.GroupNames(ctx), q.Wanted)
		f.change(func() {
			for _, name := range names {
				if q.Topic == "" || f.doubts[name] != "" || slices.ContainsFunc(f.groups[name].logs, func(l *log) bool { return l.topic == q.Topic }) {
					survey.Found = append(survey.Found, lag.Found{Group: name, Doubt: f.doubts[name]})
				}
			}
			survey.Warnings = f.unlisted
		})
	}
	return survey, nil
}

func (f *manyGroups) ask(request *groupsRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	return f.api.CheckGroupsCaughtUp(authz.With(f.Context(), f.caller), request)
}

func (f *manyGroups) expect(request *groupsRequest, want lagv1.Verdict, words ...string) *lagv1.CheckGroupsCaughtUpResponse {
	f.Helper()
	answer, err := f.ask(request)
	if f.checkAnswer(answer, err); answer.Verdict != want || answer.CaughtUp != (want == yes) {
		f.Fatalf("verdict is %v, want %v: %s", answer.Verdict, want, answer.Summary)
	}
	for _, word := range words {
		if !strings.Contains(answer.Summary, word) {
			f.Errorf("the summary lacks %q: %s", word, answer.Summary)
		}
	}
	return answer
}

func (f *manyGroups) expectGroups(answer *lagv1.CheckGroupsCaughtUpResponse, want string) {
	f.Helper()
	got := lag.Map(answer.Groups, func(g *lagv1.CheckCaughtUpResponse) string { return fmt.Sprintf("%s=%t", g.Group, g.CaughtUp) })
	if strings.Join(got, " ") != want {
		f.Errorf("the groups are %v, want %s", got, want)
	}
}

func groups(entries ...string) *groupsRequest  { return &groupsRequest{Groups: entries} }
func inOrder(entries ...string) *groupsRequest { return &groupsRequest{Groups: entries, InOrder: true} }

func TestAGateForSeveralGroupsNamesTheOneThatIsBehind(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		f.add("a", "orders", 0)
		late := f.add("b", "orders", 50)
		f.add("c", "orders", 0)
		f.expectGroups(f.expect(groups("c", "*", "a"), behind, "1 of 3 groups: b.", "50 records"), "c=true a=true b=false")
		f.meanwhile(second, func() { finish(late) })
		f.expectWaited(f.expect(groups("a, b,c"), yes, "All 3 groups").WaitedSeconds, 1)
	})
}

func TestANameOrGlobThatMatchesNothingIsANoUntilItDoes(t *testing.T) {
	for entry, words := range map[string]string{"new": `"new" does not exist`, "n*": "no group matches n*"} {
		amongGroups(t, func(f *manyGroups) {
			f.add("a", "orders", 0)
			f.expect(groups("a", entry), undecided, words)
			f.meanwhile(2*second, func() { f.add("new", "orders", 0) })
			f.expectGroups(f.expect(groups("a", entry), yes), "a=true new=true")
		})
	}
}

func TestAGroupThatMatchesOnlyLaterMustPassTooAndOneThatIsDeletedStays(t *testing.T) {
	for _, request := range []*groupsRequest{groups("*"), {Topic: "orders"}} {
		amongGroups(t, func(f *manyGroups) {
			first := f.add("a", "orders", 10)
			f.meanwhile(second, func() { finish(first); f.add("b", "orders", 10) })
			f.expectGroups(f.expect(request, behind), "a=true b=false")
			f.meanwhile(second, func() { delete(f.groups, "b") })
			f.expect(request, undecided, `"b" does not exist`)
		})
	}
}

func TestAGlobDoesNotPassWhileABrokerHasNotListedItsGroups(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		only := f.add("a", "orders", 10)
		f.meanwhile(second, func() {
			finish(only)
			f.unlisted = []lag.Warning{{Code: "GROUPS_MISSING", Message: "broker 2 is silent"}}
		})
		if answer := f.expect(groups("*"), undecided, "broker 2 is silent"); !hasWarning(answer.Warnings, "GROUPS_MISSING") {
			f.Errorf("its warnings are %v", answer.Warnings)
		}
		f.expect(groups("a"), yes)
		f.meanwhile(second, func() { f.unlisted = nil })
		f.expect(groups("*"), yes)
	})
}

func TestATopicsReadersAreJudgedOnItAloneOnceNoOtherGroupMayBeOne(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		f.add("a", "orders", 0)
		f.add("a", "refunds", 10)
		f.add("b", "refunds", 10)
		f.add("c", "refunds", 10)
		f.doubts = map[string]string{"b": "it rebalances"}
		f.expect(&groupsRequest{Topic: "orders"}, undecided, "b may read topic orders: it rebalances")
		f.meanwhile(second, func() { f.doubts = map[string]string{"c": "it rebalances"} })
		f.expectGroups(f.expect(&groupsRequest{Topic: "orders"}, yes), "a=true")
		f.doubts = nil
		f.expect(&groupsRequest{Topic: "audit"}, undecided, "no group reads topic audit")
	})
}

func TestAGateRefusesANameOutsideTheCallersScopeAndNeverRevealsOne(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		f.add("team-a", "orders", 0)
		f.add("secret", "orders", 10)
		f.caller.Groups = []string{"team-*", "secre"}
		for _, request := range []*groupsRequest{groups("team-a", "secret"), inOrder("team-a", "absent")} {
			if _, err := f.ask(request); reasonOf(err) != "OUT_OF_SCOPE" {
				f.Errorf("%v gave %v", request, err)
			}
		}
		for request, want := range map[*groupsRequest]lagv1.Verdict{groups("*"): yes, {Topic: "orders"}: yes, groups("s*", "secre"): undecided} {
			if answer := f.expect(request, want); strings.Contains(answer.String(), "secret") || !hasWarning(answer.Warnings, "SCOPE_LIMITED") {
				f.Errorf("%v gave %v", request, answer)
			}
		}
		if answer := f.expect(groups("team-a*"), yes); len(answer.Warnings) > 0 {
			f.Errorf("its warnings are %v", answer.Warnings)
		}
	})
}

func TestConflictingCommitsStopAGateForSeveralGroupsAndAPipeline(t *testing.T) {
	for _, request := range []*groupsRequest{groups("a", "b"), inOrder("a", "b"), inOrder("b", "a")} {
		amongGroups(t, func(f *manyGroups) {
			f.add("a", "orders", 0)
			shared := f.add("b", "orders", 100_000)
			f.groups["b"].commitLog = true
			for i := range int64(20) {
				f.pass(second, func() { shared.seek(i, time.Now()) })
				f.pass(second, func() { shared.append(10, time.Now()); finish(shared) })
			}
			request.Wait = durationpb.New(0)
			f.expect(request, undecided, "keep jumping back")
		})
	}
}

func TestAStagesEndIsFixedOnlyOnceTheStageBeforeHasPassed(t *testing.T) {
	for request, waited := range map[*groupsRequest]float64{inOrder("one", "two"): 5, {Groups: []string{"one", "two"}, FixedEnd: true}: 2} {
		amongGroups(t, func(f *manyGroups) {
			input, middle := f.add("one", "input", 327), f.add("two", "middle", 0)
			f.meanwhile(2*second, func() { middle.append(327, time.Now()); finish(input); input.append(50, time.Now()) })
			f.meanwhile(3*second, func() { middle.append(50, time.Now()) })
			f.meanwhile(4*second, func() { middle.seek(326, time.Now()) })
			f.meanwhile(5*second, func() { middle.seek(327, time.Now()) })
			f.expectWaited(f.expect(request, yes).WaitedSeconds, waited)
		})
	}
}

func TestAStageThatWasNotReachedIsNotCaughtUpAndOneLookPassesADrainedPipeline(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		f.add("one", "input", 0)
		middle := f.add("two", "middle", 10)
		f.add("three", "output", 0)
		request := inOrder("one", "two", "three")
		request.Wait = durationpb.New(0)
		f.expectGroups(f.expect(request, behind, "stage 2 of 3", "two is not caught up"), "one=true two=false three=false")
		finish(middle)
		f.expect(request, yes, "entered one before the call has left three")
		request.Topics = []string{"input", "middle", "output"}
		f.add("one", "abandoned", 10)
		f.expect(request, yes)
		request.Topics = append(request.Topics, "audit")
		f.expect(request, undecided, "no stage reads audit")
	})
}

func TestAPipelineSeesWhatALaterStageLosesBeforeItsTurn(t *testing.T) {
	for name, lose := range map[string]func(*log){
		"expired":   func(l *log) { l.append(10, time.Now()); l.start = l.end },
		"recreated": func(l *log) { *l = log{topic: l.topic} },
	} {
		t.Run(name, func(t *testing.T) {
			amongGroups(t, func(f *manyGroups) {
				input, middle := f.add("one", "input", 10), f.add("two", "middle", 10)
				finish(middle)
				f.meanwhile(second, func() { lose(middle) })
				f.meanwhile(2*second, func() { finish(middle) })
				f.meanwhile(3*second, func() { finish(input) })
				f.expect(inOrder("one", "two"), behind, "middle/0", "allow_expired")
			})
		})
	}
}

func TestAPipelinesYesSaysWhatItWasGivenOver(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		input, middle := f.add("one", "input", 10), f.add("two", "middle", 0)
		f.meanwhile(second, func() { middle.append(10, time.Now()); middle.start = middle.end })
		f.meanwhile(2*second, func() { finish(middle); finish(input) })
		request := inOrder("one", "two")
		request.AllowExpired = true
		if answer := f.expect(request, yes, "Records were lost, by two", "two has no members, and was judged only on middle"); len(answer.Warnings) == 0 {
			f.Error("it has no warning")
		}
	})
}

func TestAYesForAGlobOfOneGroupWarnsOfWhatItWasGivenOver(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		input := f.add("one", "input", 10)
		f.meanwhile(second, func() { *input = log{topic: input.topic} })
		if answer := f.expect(&lagv1.CheckGroupsCaughtUpRequest{Groups: []string{"o*"}, AllowExpired: true}, yes); len(answer.Warnings) == 0 {
			f.Errorf("it has no warning: %v", answer)
		}
	})
}

func TestAYesForSeveralGroupsSaysWhoseRecordsItLeftOut(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		f.add("one", "input", 0)
		f.add("two", "middle", 900).committed.Known = false
		f.add("two", "other", 0)
		f.groups["two"].join(0, time.Hour, 0)
		f.expect(&lagv1.CheckGroupsCaughtUpRequest{Groups: []string{"one", "two"}, AllowUncommitted: true}, yes, "leaves out unread records of two.")
	})
}

func TestAPipelinesYesSaysWhereALaterStageMayHaveStartedAtTheEnd(t *testing.T) {
	for _, committed := range []bool{true, false} {
		amongGroups(t, func(f *manyGroups) {
			input, middle := f.add("one", "input", 10), f.add("two", "middle", 60)
			middle.committed.Known = committed
			f.groups["two"].join(0, time.Hour, 0)
			f.meanwhile(second, func() { finish(input); finish(middle) })
			if summary := f.expect(inOrder("one", "two"), yes).Summary; strings.Contains(summary, "two had no commit on middle/0") == committed {
				f.Error(summary)
			}
		})
	}
}

func TestAllowUncommittedDoesNotPassWhatTheStageBeforeWrote(t *testing.T) {
	for written, want := range map[int64]lagv1.Verdict{0: yes, 10: behind} {
		amongGroups(t, func(f *manyGroups) {
			input, middle := f.add("one", "input", 10), f.add("two", "middle", 5)
			f.add("two", "other", 0)
			middle.committed = lag.Maybe[int64]{}
			f.groups["two"].join(0, time.Hour, 0, 1)
			f.groups["two"].members[0].nextCommit = time.Now().Add(time.Hour)
			f.meanwhile(second, func() { middle.append(written, time.Now()); finish(input) })
			request := inOrder("one", "two")
			request.AllowUncommitted = true
			f.expect(request, want)
		})
	}
}

func TestAGroupThatAppearsDuringTheCallMayReadTheTopic(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		blue := f.add("blue", "orders", 10)
		f.meanwhile(second, func() { f.add("green", "orders", 500); f.doubts = map[string]string{"green": "it rebalances"} })
		f.meanwhile(2*second, func() { finish(blue) })
		f.expect(&groupsRequest{Topic: "orders"}, undecided, "green may read topic orders")
	})
}

func TestAStreamsStageThatIsNotDoneSaysWhichPassItIsOn(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		input, own := f.add("app", "input", 10), f.add("app", "app-by-key-repartition", 0)
		f.expect(inOrder("app"), behind, "on pass 1 of the 2")
		f.meanwhile(second, func() {
			own.append(10, time.Now())
			finish(input)
		})
		f.expect(inOrder("app"), behind, "on pass 2 of the 2")
	})
}

func TestAStreamsStageAlsoWaitsForWhatItWroteToItself(t *testing.T) {
	for _, c := range []struct {
		own           string
		topics        []string
		subtopologies map[string]string
	}{
		{own: "app-by-key-repartition"},
		{own: "app-by-key-repartition", topics: []string{"input"}},
		{own: "app-join-subscription-response-topic"},
		{own: "app-KTABLE-FK-JOIN-SUBSCRIPTION-REGISTRATION-0000000006-topic"},
		{own: "enriched", subtopologies: map[string]string{"input": "0", "enriched": "1"}},
		{own: "retries", subtopologies: map[string]string{"input": "0", "retries": "0"}},
	} {
		amongGroups(t, func(f *manyGroups) {
			input, own := f.add("app", "input", 10), f.add("app", c.own, 0)
			f.groups["app"].subtopologies = c.subtopologies
			f.meanwhile(second, func() {
				own.append(10, time.Now())
				finish(input)
				f.groups["app"].subtopologies = nil // as when it restarts
			})
			f.meanwhile(3*second, func() { finish(own) })
			f.expectWaited(f.expect(&groupsRequest{Groups: []string{"app"}, InOrder: true, Topics: c.topics}, yes).WaitedSeconds, 3)
		})
	}
}

func TestAGateForSeveralGroupsAnswersAtShutdown(t *testing.T) {
	for _, request := range []*groupsRequest{groups("a", "b"), inOrder("a", "b")} {
		amongGroups(t, func(f *manyGroups) {
			f.add("a", "orders", 10)
			f.add("b", "orders", 0)
			f.meanwhile(second, f.api.Drain)
			f.expectWaited(f.expect(request, undecided, "shutting down").WaitedSeconds, 1)
		})
	}
}

func TestAGateForSeveralGroupsRefusesWhatIsUndefined(t *testing.T) {
	two := []string{"a", "b"}
	amongGroups(t, func(f *manyGroups) {
		for i := range 1001 {
			f.add(fmt.Sprint("many-", i), "orders", 0)
		}
		for request, words := range map[*groupsRequest]string{
			{}:                                      "groups is required, unless topic",
			{Groups: two, Topic: "orders"}:          "topic cannot go with groups",
			{Topic: "a,b"}:                          "not one topic's name",
			{Topic: "orders", InOrder: true}:        "in_order cannot go with topic",
			inOrder("a", "stage-*"):                 `glob "stage-*", whose groups have no order`,
			groups("a,"):                            "1 to 1024 bytes",
			groups(strings.Repeat("a,", 100) + "a"): "100 entries at most",
			groups("many-*"):                        "more than 1000 groups",
			{Groups: two, InOrder: true, MaxPending: new(int64(0))}:      "in_order cannot go with max_pending",
			{Groups: two, FixedEnd: true, MaxTimeLag: durationpb.New(0)}: "fixed_end cannot go with max_time_lag",
			{Topic: "orders", ExcludeTopics: []string{"orders"}}:         "leaves out topic",
			{Groups: two, Wait: durationpb.New(time.Hour)}:               "wait may be 15m at most",
		} {
			if _, err := f.ask(request); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), words) {
				f.Errorf("%.200v gave %v, want %q", request, err, words)
			}
		}
	})
}

func TestAClockThatIsAheadIsFoundAmongSeveralGroups(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		f.add("billing", "orders", 1)
		f.add("mailer", "emails", 1).append(1, f.now.Add(time.Hour))
		f.expect(&groupsRequest{Groups: []string{"billing", "mailer"}, MaxTimeLag: durationpb.New(minute)}, undecided, "mailer", "stamped in the future")
	})
}

func TestAGroupMustQualifyAgainAfterAnothersDrain(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		idle := f.add("billing", "orders", 0)
		f.add("mailer", "emails", 500)
		f.groups["mailer"].join(10, second, 0)
		time.AfterFunc(5*second, func() { f.change(func() { idle.append(100, time.Now()) }) })
		f.expect(&groupsRequest{Groups: []string{"billing", "mailer"}, Wait: durationpb.New(70 * second)}, behind, "billing")
	})
}

func TestAStreamsStageDoesNotPassOnItsOwnTopicsAlone(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		f.add("copier", "raw", 0)
		f.add("app", "copied", 100)
		f.add("app", "app-by-key-repartition", 0)
		f.expect(&groupsRequest{Groups: []string{"copier", "app"}, InOrder: true, Topics: []string{"raw"}}, undecided, "add its input")
	})
}

func TestTwoJobsThatRunOutOfStepPassTogether(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		for i, name := range []string{"billing", "mailer"} {
			f.add(name, name, 10).rate = 5
			w := f.groups[name]
			var start func()
			start = func() {
				w.join(1000, second, 0)
				w.after(3*second, func() { w.members = nil })
				w.after(minute, start)
			}
			w.after(time.Duration(20+30*i)*second, start)
		}
		f.expect(&groupsRequest{Groups: []string{"billing", "mailer"}, Wait: durationpb.New(130 * second)}, yes)
	})
}
