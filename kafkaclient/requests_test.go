package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

func nameOf(request kmsg.Request, broker int32) string {
	name := kmsg.NameForKey(request.Key())
	if list, ok := request.(*kmsg.ListOffsetsRequest); ok {
		name += fmt.Sprintf("(%d, isolation %d)", list.Topics[0].Partitions[0].Timestamp, list.IsolationLevel)
	}
	return fmt.Sprintf("%s to %d", name, broker)
}

// wantRoundTrips has the brokers answer nothing until a whole round has arrived. So call ends only
// if no request waits for another of its round, and it fails on any request that is not listed.
func (r *rig) wantRoundTrips(call func(), rounds ...[]string) {
	r.t.Helper()
	var mu sync.Mutex
	missing, complete := map[string]bool{}, make(chan struct{})
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		if request.Key() == kmsg.ApiVersions.Int16() { // the pool grows whenever requests first overlap
			return nil
		}
		if metadata, ok := request.(*kmsg.MetadataRequest); ok && len(metadata.Topics) == 0 { // a second opinion is due by the clock
			return nil
		}
		mu.Lock()
		if len(missing) == 0 && len(rounds) > 0 {
			for _, name := range rounds[0] {
				missing[name] = true
			}
			rounds, complete = rounds[1:], make(chan struct{})
		}
		name, wait := nameOf(request, r.fake.CurrentNode()), complete
		expected := missing[name]
		if delete(missing, name); !expected {
			r.t.Errorf("unexpected %s", name)
		} else if len(missing) == 0 {
			close(complete)
		}
		mu.Unlock()
		r.fake.SleepControl(func() {
			select {
			case <-wait:
			case <-r.ctx.Done():
			}
		})
		return nil
	})
	call()
	mu.Lock()
	defer mu.Unlock()
	if len(missing) > 0 || len(rounds) > 0 {
		r.t.Errorf("never sent: %v, and then %v", slices.Sorted(maps.Keys(missing)), rounds)
	}
}

func to(brokers []int32, requests ...string) (names []string) {
	for _, broker := range brokers {
		for _, request := range requests {
			names = append(names, fmt.Sprintf("%s to %d", request, broker))
		}
	}
	return names
}

func (r *rig) snapshotRounds() [][]string {
	return [][]string{
		to([]int32{r.fake.CoordinatorFor(testGroup)}, "OffsetFetch", "DescribeGroups", "Metadata"),
		to(span(0, 2), "ListOffsets(-1, isolation 0)", "ListOffsets(-1, isolation 1)", "ListOffsets(-2, isolation 0)"),
	}
}

func TestAWarmSnapshotTakesTwoRoundTrips(t *testing.T) {
	r := newRig(t, 12, 3)
	r.fill(0, 11, 100, nil, 40)
	r.stage.Close()
	r.snapshot()
	r.wantRoundTrips(func() {
		if got := r.snapshot().Total((*lag.Partition).Lag); got != lag.Some[int64](12*60) {
			t.Errorf("total lag is %v", got)
		}
	}, r.snapshotRounds()...)
}

func TestAWarmInspectionOfTwelvePartitionsTakesOneMoreRoundTrip(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"small batches": 10, "batches of 20 kB and a small gap": 20_000, "batches of 900 kB": 900_000} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 12, 3)
			r.fill(0, 11, 1, incompressible(size), 0)
			r.fill(0, 11, 1, incompressible(size), 0)
			r.inspect()
			r.fill(0, 11, 1, nil, 1) // the commits have moved, so memory cannot answer
			r.stage.Close()
			r.wantRoundTrips(func() {
				if got := read(r.inspect()); len(got) != 12 {
					t.Errorf("only partitions %v were read", got)
				}
			}, append(r.snapshotRounds(), to(span(0, 2), "Fetch"))...)
		})
	}
}

func TestNoRequestCanCreateATopic(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 1, nil, 0)
	_, err := r.client.Snapshot(r.ctx, lag.Query{Group: testGroup, Topics: []string{"named"}})
	if failure, ok := errors.AsType[*lag.Error](err); !ok || failure.Reason != lag.TopicNotFound {
		t.Errorf("got %v, want a topic that is not found", err)
	}
	_, err = r.client.Snapshot(r.ctx, lag.Query{Group: testGroup, Also: []string{"remembered"}})
	r.must(err)
	r.must(r.fake.DeleteTopic(testTopic))
	_, _ = r.client.Snapshot(r.ctx, lag.Query{Group: testGroup}) // the group may have gone with its only commits
	for _, topic := range []string{"named", "remembered", testTopic} {
		if r.fake.TopicInfo(topic) != nil {
			t.Errorf("topic %s was created", topic)
		}
	}
}

func TestCancellingClosesTheSocketOfAnUnansweredRequest(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.OffsetFetch, kmsg.Fetch} {
		t.Run(key.Name(), func(t *testing.T) {
			r := newRig(t, 1, 1)
			r.fill(0, 0, 10, nil, 0)
			r.inspect()
			_, closedBefore := r.tap.counts()
			ctx, cancel := context.WithCancel(r.ctx)
			defer cancel()
			r.fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				cancel()
				return nil, nil, true // never answered
			})
			if s, err := r.client.Snapshot(ctx, lag.Query{Group: testGroup}); err == nil {
				if got := read(r.client.Inspect(ctx, s, everything)); len(got) > 0 {
					t.Errorf("partitions %v were read without an answer", got)
				}
			}
			r.await("a connection to close", func() bool {
				_, closed := r.tap.counts()
				return closed > closedBefore
			})
			if got := read(r.inspect()); len(got) != 1 {
				t.Error("the next call could not read the partition")
			}
		})
	}
}

func TestAskingAgainForAMissingGroupLooksNoCoordinatorUp(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 1, nil, 0)
	r.stage.Close()
	const missing = "not-yet"
	ask := func() {
		_, err := r.client.Snapshot(r.ctx, lag.Query{Group: missing})
		if failure, ok := errors.AsType[*lag.Error](err); !ok || failure.Reason != lag.GroupNotFound {
			t.Errorf("got %v, want a group that is not found", err)
		}
	}
	ask()
	coordinator := []int32{r.fake.CoordinatorFor(missing)}
	r.wantRoundTrips(ask, to(coordinator, "OffsetFetch", "DescribeGroups", "ConsumerGroupDescribe"), to(coordinator, "ListGroups"))
}
