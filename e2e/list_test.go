package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// kin keeps these names too far from other tests' to be suggested in their place.
const kin = "-sibling-"

// sibling is a group whose name extends the scenario's.
func (s *scenario) sibling(suffix string) *scenario { return s.withGroup(s.group + kin + suffix) }

// siblings asks for all of those, active or not.
func (s *scenario) siblings() *lagv1.ListGroupsRequest {
	return &lagv1.ListGroupsRequest{Names: []string{s.group + kin + "*"}, IncludeInactive: true, IncludePartitions: true}
}

func (s *scenario) list(request *lagv1.ListGroupsRequest) *lagv1.ListGroupsResponse {
	s.t.Helper()
	answer, err := s.api.ListGroups(s.ctx(), request)
	must(s.t, err)
	return answer
}

func (s *scenario) suffixes(answer *lagv1.ListGroupsResponse) (suffixes []string) {
	for _, g := range answer.GetGroups() {
		suffixes = append(suffixes, strings.TrimPrefix(g.GetGroup(), s.group+kin))
	}
	return suffixes
}

// wantListedAsAlone expects exactly these siblings, each as GetGroupLag gives it.
func (s *scenario) wantListedAsAlone(suffixes ...string) {
	s.t.Helper()
	got := s.list(s.siblings())
	wantEqual(s.t, "groups", s.suffixes(got), suffixes)
	for _, g := range got.GetGroups() {
		wantEqual(s.t, g.GetGroup(), g, s.withGroup(g.GetGroup()).lag(), protocmp.IgnoreFields(g, "observed_at"))
	}
}

func TestEveryKindOfConsumerGroupIsListedAsItIsAnsweredAlone(t *testing.T) {
	s := newUndisturbedScenario(t, 3)
	s.write(100, 100, 100)
	must(t, s.stage.DeleteRecords(s.ctx(), s.topic, stage.Offsets{0: 50}))
	s.sibling("manual").commit(stage.Offsets{0: 10, 1: 500})
	for name, kip848 := range map[string]bool{"classic": false, "kip848": true} {
		consumer := stage.Consumer{Capacity: 1, KIP848: kip848}
		live, left := s.sibling(name), s.sibling(name+"-left")
		live.commit(stage.Offsets{0: 99, 1: 90, 2: 0})
		live.join(2, consumer)
		left.commit(stage.Offsets{0: 60, 1: 70, 2: 80})
		left.join(1, consumer)()
		s.await("the member to leave", func() bool { return left.membership(kip848).state == "Empty" })
	}
	_, err := s.sibling("connect").joinByHand(s.ctx(), s.newClient(), "connect", []byte("worker"))
	must(t, err)
	s.sibling("share").shareFrom(stage.Offsets{0: 60, 1: 70, 2: 80})

	s.wantListedAsAlone("classic", "classic-left", "kip848", "kip848-left", "manual", "share")
	wantFields(t, s.list(&lagv1.ListGroupsRequest{Names: []string{s.group + kin + "*", s.group + kin + "connect", s.group + kin + "share", s.group + kin + "absent"}}), `
		warnings: [], groups: [
			{protocol: GROUP_PROTOCOL_CLASSIC, member_count: 2, total_lag: 111, min_lag: 1, max_lag: 100, partitions: []},
			{protocol: GROUP_PROTOCOL_CONSUMER, member_count: 2, total_lag: 111}]`)
}

func TestAListIsNarrowedByNameAndTopicAndPagedWithoutGapsOrRepeats(t *testing.T) {
	s := newScenario(t, 1)
	other := s.withNewTopic("other", 1)
	for i, suffix := range []string{"a,1", "a/2", "b 1", "b[2]", "c", "d", "é"} {
		[]*scenario{s, other}[i%2].sibling(suffix).commit(stage.Offsets{0: 0})
	}
	for _, tc := range []struct {
		topic       string
		names, want []string
	}{
		{"", []string{"*"}, []string{"a,1", "a/2", "b 1", "b[2]", "c", "d", "é"}},
		{"", []string{"a*", "*1", "b[2]", "absent"}, []string{"a,1", "a/2", "b 1", "b[2]"}},
		{other.topic, []string{"*"}, []string{"a/2", "b[2]", "d"}},
		{"nobody-reads-this", []string{"*"}, nil},
	} {
		for _, size := range []int32{0, 1, 2, 7} {
			request := &lagv1.ListGroupsRequest{Topic: tc.topic, IncludeInactive: true, PageSize: size}
			for _, name := range tc.names {
				request.Names = append(request.Names, s.group+kin+name)
			}
			wantEqual(t, fmt.Sprint(request), s.pageThrough(request), tc.want)
		}
	}
	for field, value := range map[string]string{"page_token": "garbage1", "page_size": "-1", "topic": "a+b", "names": "", "max_age": "-1s"} {
		wantError(t, s.api.getError(t, "/v1/groups?"+field+"="+value, http.StatusBadRequest), codes.InvalidArgument, "", field)
	}
}

func (s *scenario) pageThrough(request *lagv1.ListGroupsRequest) (suffixes []string) {
	s.t.Helper()
	for range 10 {
		page := s.list(request)
		suffixes, request.PageToken = append(suffixes, s.suffixes(page)...), page.GetNextPageToken()
		if request.GetPageToken() == "" {
			break
		}
		wantEqual(s.t, "size of a page before the last", len(page.GetGroups()), int(request.GetPageSize()))
	}
	return suffixes
}

func TestARecentListIsReusedOnlyOnRequestAndWithinOneScope(t *testing.T) {
	s := newGuardedScenario(t)
	s.withGroup(s.group + "-a-of-the-team").commit(stage.Offsets{0: 1})
	s.withGroup(s.group + "-b-of-others").commit(stage.Offsets{0: 2})
	listAs := func(token string, maxAge time.Duration) *lagv1.ListGroupsResponse {
		request := &lagv1.ListGroupsRequest{Names: []string{s.group + "-*"}, IncludeInactive: true, MaxAge: durationpb.New(maxAge)}
		answer, err := s.api.ListGroups(s.as(token), request)
		must(t, err)
		return answer
	}
	wantFields(t, listAs("insider", time.Hour), `groups: [{total_lag: 4}, {total_lag: 3}]`)
	s.write(10)
	wantFields(t, listAs("team", time.Hour), `groups: [{total_lag: 14}]`)
	wantFields(t, listAs("other-group", time.Hour), `groups: []`)
	wantFields(t, listAs("insider", time.Hour), `groups: [{total_lag: 4}, {total_lag: 3}]`)
	wantFields(t, listAs("insider", 0), `groups: [{total_lag: 14}, {total_lag: 13}]`)
}

func TestAnInspectedListCountsAndDatesEachGroupsRecords(t *testing.T) {
	s := newScenario(t, 1)
	older, newer := ago(time.Hour), ago(time.Minute)
	s.writeAt(older, 10)
	s.transactor("writer").writeAt(newer, 5).end(kgo.TryCommit)
	for suffix, offset := range map[string]int64{"a": 0, "b": 12, "c": 15} {
		s.sibling(suffix).commit(stage.Offsets{0: offset})
	}
	request := s.siblings()
	wantFields(t, s.list(request), `groups: [{total_pending: 16, max_time_lag_seconds: null}, {total_pending: 4}, {total_pending: 1}]`)
	request.Inspect = true
	got := s.list(request)
	wantFields(t, got, `groups: [{total_pending: 15}, {total_pending: 3}, {total_lag: 1, total_pending: 0, max_time_lag_seconds: 0}]`)
	s.wantOldest(got.GetGroups()[0], 0, older)
	s.wantOldest(got.GetGroups()[1], 0, newer)
}

func TestACrowdOfGroupsAtDifferentCommitsAreAllDated(t *testing.T) {
	const groups = 40
	s := newScenario(t, 1)
	written := ago(time.Hour)
	for range groups / 4 {
		s.writeAt(written, 10)
	}
	for i := range int64(groups) {
		s.sibling(fmt.Sprintf("%02d", i)).commit(stage.Offsets{0: 2 * i})
	}
	request := s.siblings()
	request.Inspect = true
	listed := s.list(request).GetGroups()
	wantEqual(t, "groups", len(listed), groups)
	for i, group := range listed {
		s.wantOldest(group, 0, written)
		wantFields(t, group, `warnings: [], partitions: [{pending: %d, pending_exact: true}]`, 100-2*i)
	}
}

func TestGroupsAtOneCommitDoNotCrowdOutAStalledOne(t *testing.T) {
	s := newScenario(t, 1)
	written := ago(time.Hour)
	s.writeAt(written, 10)
	s.transactor("writer").write(1).end(kgo.TryCommit)
	s.sibling("a").commit(stage.Offsets{0: 0})
	for suffix := 'b'; suffix <= 'z'; suffix++ {
		s.sibling(string(suffix)).commit(stage.Offsets{0: 11})
	}
	request := s.siblings()
	request.Inspect = true
	groups := s.list(request).GetGroups()
	s.wantOldest(groups[0], 0, written)
	wantFields(t, groups[10], `total_lag: 1, total_pending: 0`)
}
