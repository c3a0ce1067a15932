package kafkaclient

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/service/lag"
)

func TestAListsBudgetGoesToItsGroupsInOrder(t *testing.T) {
	const partitions = 1200
	r := newRig(t, partitions, 1)
	var all []*kgo.Record
	value := incompressible(1500)
	for partition := range int32(partitions) {
		all = append(all, records(partition, 10, value)...)
	}
	r.must(r.stage.AppendWhole(r.ctx, kgo.NoCompression(), all...))
	// The first group lags less than the second, which alone would use up the budget.
	near, far := stage.Offsets{}, stage.Offsets{}
	for partition := range int32(partitions) {
		near[partition], far[partition] = 10, 0
	}
	near[partitions-1] = 5
	var groups []*lag.Snapshot
	for _, commits := range []stage.Offsets{near, far} {
		r.must(r.stage.Commit(r.ctx, testGroup, testTopic, commits))
		s, err := r.client.Snapshot(r.ctx, lag.Query{Group: testGroup})
		r.must(err)
		groups = append(groups, s)
	}
	inspected := r.client.InspectAll(r.ctx, groups, lag.Need{Count: true})
	r.wantRead(inspected[0], []int32{partitions - 1}, "")
	if len(read(inspected[1])) == partitions {
		t.Error("the budget sufficed for all, so the order did not matter")
	}
}

func TestAPageOfAListReadsLittleMoreThanItsOwnGroups(t *testing.T) {
	const groups, limit = 40, 4
	r := newRig(t, 1, 1)
	// These are listed, but gone by the time that they are read.
	gone := []int{1, 2, 3, 4, 5, 6, 39}
	var want []string
	listed := map[int32][]kmsg.ListGroupsResponseGroup{}
	for i := range groups {
		name := fmt.Sprintf("g%02d", i)
		coordinator := r.fake.CoordinatorFor(name)
		listed[coordinator] = append(listed[coordinator], kmsg.ListGroupsResponseGroup{Group: name, GroupState: "Empty", GroupType: "classic"})
		if !slices.Contains(gone, i) {
			want = append(want, name)
			r.must(r.stage.Commit(r.ctx, name, testTopic, stage.Offsets{0: 0}))
		}
	}
	var reads atomic.Int64
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		switch request := request.(type) {
		case *kmsg.OffsetFetchRequest:
			reads.Add(int64(len(request.Groups)))
		case *kmsg.ListGroupsRequest:
			return &kmsg.ListGroupsResponse{Version: request.Version, Groups: listed[r.fake.CurrentNode()]}
		}
		return nil
	})
	var got []string
	for after, more := "", true; more; after = got[len(got)-1] {
		page, err := r.client.Survey(r.ctx, lag.SurveyQuery{Wanted: func(group string) bool { return group > after }, IncludeInactive: true, Limit: limit})
		r.must(err)
		if more = page.More; len(page.Groups) == 0 || more && len(page.Groups) != limit {
			t.Fatalf("the page after %q has %d groups", after, len(page.Groups))
		}
		got = append(got, lag.Map(page.Groups, func(s *lag.Snapshot) string { return s.Group })...)
	}
	if !slices.Equal(got, want) || reads.Load() > 2*groups {
		t.Errorf("%d reads gave %v", reads.Load(), got)
	}
}
