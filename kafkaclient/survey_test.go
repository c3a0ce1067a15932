package kafkaclient

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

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
