package stage

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
)

func fetched(c Consumer, counts ...int64) *workload {
	w := newWorkload(c)
	for partition, count := range counts {
		for offset := range count {
			w.add(&kgo.Record{Topic: "t", Partition: int32(partition), Offset: offset})
		}
	}
	return w
}

func wantProcessed(t *testing.T, w *workload, want Offsets) {
	t.Helper()
	got := Offsets{}
	for partition, at := range w.processed()["t"] {
		got[partition] = at.Offset
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("offsets to commit (-want +got):\n%s", diff)
	}
}

func TestOnePollLoopGivesSpareCapacityToBusyPartitions(t *testing.T) {
	w := fetched(Consumer{Capacity: 100}, 500, 10, 500)
	w.process(time.Second)
	wantProcessed(t, w, Offsets{0: 45, 1: 10, 2: 45})
}

func TestWorkersPerPartitionShareNothing(t *testing.T) {
	w := fetched(Consumer{Capacity: 100, PerPartition: true}, 500, 10)
	w.process(time.Second)
	wantProcessed(t, w, Offsets{0: 100, 1: 10})
}

func TestUnevenTicksDoNotChangeTheRate(t *testing.T) {
	w := fetched(Consumer{Capacity: 4}, 100)
	for _, ms := range []int{125, 125, 1500, 125, 125} {
		w.process(time.Duration(ms) * time.Millisecond)
	}
	wantProcessed(t, w, Offsets{0: 8})
}

func TestIdleTimeIsNotSavedUp(t *testing.T) {
	w := fetched(Consumer{Capacity: 1}, 1)
	w.process(time.Hour)
	for offset := range int64(10) {
		w.add(&kgo.Record{Topic: "t", Offset: 1 + offset})
	}
	w.process(2 * time.Second)
	wantProcessed(t, w, Offsets{0: 3})
}

func TestAHungPartitionStopsFetchingWhileOthersCarryOn(t *testing.T) {
	w := fetched(Consumer{Capacity: 10, Hang: &Position{Topic: "t", Partition: 1, Offset: 7}}, 100, 100)
	w.process(time.Minute)
	wantProcessed(t, w, Offsets{0: 100, 1: 7})
	if diff := cmp.Diff(map[string][]int32{"t": {1}}, w.full()); diff != "" {
		t.Errorf("paused partitions (-want +got):\n%s", diff)
	}
}

func TestARevokedPartitionIsNoLongerCommitted(t *testing.T) {
	w := fetched(Consumer{Capacity: 100}, 5, 5)
	w.process(time.Second)
	w.drop(map[string][]int32{"t": {0}})
	wantProcessed(t, w, Offsets{1: 5})
}
