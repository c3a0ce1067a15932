package kafkaclient

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

// remotePool is what a broker with tiered storage would hand to its remote readers.
type remotePool struct {
	localStart int64
	// hang keeps its tasks from ever ending.
	hang                 atomic.Bool
	mu                   sync.Mutex
	tasks, most, fetches int
}

// tier has every partition keep only the offsets from localStart on its broker.
func (r *rig) tier(localStart int64) *remotePool {
	pool := &remotePool{localStart: localStart}
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		if list, ok := request.(*kmsg.ListOffsetsRequest); ok && list.Topics[0].Partitions[0].Timestamp <= -4 {
			response := list.ResponseKind().(*kmsg.ListOffsetsResponse)
			response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: testTopic}}
			for _, p := range list.Topics[0].Partitions {
				response.Topics[0].Partitions = append(response.Topics[0].Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: localStart})
			}
			return response
		}
		return nil
	})
	r.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{}).DialContext(ctx, network, address)
		return pooledConn{socket, pool}, err
	}
	r.limit(BudgetLimits{}, patience)
	return pool
}

// pooledConn holds a request up while the pool works on it. kfake cannot do that: its SleepControl races when calls follow closely.
type pooledConn struct {
	net.Conn
	pool *remotePool
}

func (c pooledConn) Write(frame []byte) (int, error) {
	r := kbin.Reader{Src: frame[4:]}
	request := kmsg.RequestForKey(r.Int16())
	request.SetVersion(r.Int16())
	r.Int32()
	if r.NullableString(); request.IsFlexible() {
		r.Uvarint()
	}
	if err := request.ReadFrom(r.Src); err != nil {
		return 0, err
	}
	fetches := 0
	if fetch, ok := request.(*kmsg.FetchRequest); ok {
		fetches = len(lag.Filter(fetch.Topics[0].Partitions, func(p kmsg.FetchRequestTopicPartition) bool { return p.FetchOffset < c.pool.localStart }))
	}
	if tasks := fetches + lookUpsIn(request); tasks > 0 {
		if c.pool.add(tasks, fetches); c.pool.hang.Load() {
			return len(frame), nil
		}
		time.Sleep(time.Millisecond) // so that requests which overlap are seen to
		c.pool.add(-tasks, 0)
	}
	return c.Conn.Write(frame)
}

func (p *remotePool) add(tasks, fetches int) (most, allFetches int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks, p.fetches = p.tasks+tasks, p.fetches+fetches
	p.most = max(p.most, p.tasks)
	return p.most, p.fetches
}

func TestTieredStorageGetsFourTasksAtOnceFromAnyNumberOfCalls(t *testing.T) {
	r := newRig(t, 120, 1)
	r.fill(0, 119, 20, nil, 2)
	pool, s := r.tier(10), r.snapshot()
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() { r.client.Inspect(r.ctx, s, everything) })
		calls.Go(func() {
			if arrivals := r.client.History(r.ctx, s, probes(3)).Arrivals; len(arrivals) != 120 {
				t.Errorf("%d partitions have arrivals", len(arrivals))
			}
		})
		calls.Go(func() {
			if offsets, err := r.client.OffsetsAt(r.ctx, s.Existing(), written); len(offsets) != 120 || err != nil {
				t.Errorf("%d partitions have offsets: %v", len(offsets), err)
			}
		})
	}
	calls.Wait()
	if most, fetches := pool.add(0, 0); most != 4 || fetches > 3*16 {
		t.Errorf("the pool held %d tasks at once, and served %d fetches", most, fetches)
	}
}

func TestEachCallReadsSixteenMorePartitionsFromTieredStorage(t *testing.T) {
	t.Parallel()
	for name, denied := range map[string]bool{"by fetching": false, "by look-ups": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 50, 1)
			r.fill(0, 39, 20, nil, 2)
			r.fill(40, 49, 20, nil, 15) // these are local
			pool := r.tier(10)
			if denied {
				r.client.cluster.NoteRefusal(cluster.ReadACL(testTopic))
			}
			for _, want := range []int{26, 42, 50, 50} {
				s := r.inspect()
				aged := lag.Filter(s.Existing(), func(p *lag.Partition) bool { return p.Oldest.Known })
				if len(aged) != want || want < 50 && !strings.Contains(s.Warnings[len(s.Warnings)-1].Message, "tiered storage") {
					t.Errorf("%d partitions have an age, want %d; the warnings are %v", len(aged), want, s.Warnings)
				}
			}
			if _, fetches := pool.add(0, 0); fetches > 40 {
				t.Errorf("%d fetches went to tiered storage", fetches)
			}
		})
	}
}

func TestCallersWhoGiveUpOnTieredStorageLeaveNoQueueBehind(t *testing.T) {
	r := newRig(t, 8, 1)
	r.fill(0, 7, 20, nil, 2)
	pool, s := r.tier(10), r.snapshot()
	r.client.History(r.ctx, s, probes(1))
	pool.hang.Store(true)
	r.limit(BudgetLimits{}, 500*time.Millisecond) // its sockets give up after a second
	r.await("a snapshot", func() bool { _, err := r.client.Snapshot(r.ctx, lag.Query{Group: testGroup}); return err == nil })
	for range 25 {
		brief, cancel := context.WithTimeout(r.ctx, 100*time.Millisecond)
		r.client.History(brief, s, probes(1))
		cancel()
	}
	if most, _ := pool.add(0, 0); most != 4 {
		t.Errorf("the pool held %d tasks at once", most)
	}
}

func TestTieredStorageThatAnswersWithNothingIsLeftAlone(t *testing.T) {
	r := newRig(t, 8, 1)
	r.fill(0, 7, 20, nil, 2)
	var fetches atomic.Int32
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		fetches.Add(1)
		return request.ResponseKind(), nil, true
	})
	r.tier(10)
	for range 3 {
		r.wantRead(r.inspect(), nil, "tiered storage")
	}
	if fetches.Load() != 1 {
		t.Errorf("%d fetches were sent", fetches.Load())
	}
}
