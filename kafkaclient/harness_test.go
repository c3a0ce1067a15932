package kafkaclient

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	testGroup, testTopic = "billing", "orders"
	// patience makes a hang a failure. It is no measure of speed.
	patience = time.Minute
)

// rig is a Client on a cluster of its own, with a tap on the brokers' sockets.
type rig struct {
	t      *testing.T
	ctx    context.Context
	fake   *kfake.Cluster
	stage  *stage.Stage
	client *Client
	tap    *tap
	// dial is for the next Client.
	dial DialFunc
}

// newRig spreads a topic's partitions over that many brokers.
func newRig(t *testing.T, partitions, leaders int32) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, tap: &tap{}}
	cluster, err := testkafka.StartFake(kfake.ListenFn(r.tap.listen))
	r.must(err)
	t.Cleanup(cluster.Close)
	r.fake = cluster.Fake
	r.must(r.fake.CreateTopic(testTopic, partitions, map[string]string{"max.message.bytes": "67108864"}))
	for partition := range partitions {
		r.must(r.fake.MoveTopicPartition(testTopic, partition, partition%leaders))
	}
	r.stage, err = stage.New(cluster.Brokers)
	r.must(err)
	t.Cleanup(r.stage.Close)
	r.client, err = New(Config{Brokers: cluster.Brokers, ClientID: tappedClient, Timeout: patience})
	r.must(err)
	t.Cleanup(r.client.Close)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

var (
	written    = time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	everything = lag.Need{Count: true, Age: true}
)

// records are stamped a millisecond apart, from written.
func records(partition int32, count int, value []byte) []*kgo.Record {
	out := make([]*kgo.Record, count)
	for i := range out {
		out[i] = &kgo.Record{Topic: testTopic, Partition: partition, Value: value, Timestamp: written.Add(time.Duration(i) * time.Millisecond)}
	}
	return out
}

// fill appends a batch to each of the partitions from first to last, and commits them at that offset.
func (r *rig) fill(first, last int32, count int, value []byte, commit int64) {
	r.t.Helper()
	var all []*kgo.Record
	commits := stage.Offsets{}
	for partition := first; partition <= last; partition++ {
		all, commits[partition] = append(all, records(partition, count, value)...), commit
	}
	r.must(r.stage.AppendWhole(r.ctx, kgo.ZstdCompression(), all...))
	r.must(r.stage.Commit(r.ctx, testGroup, testTopic, commits))
}

func incompressible(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data) // it never fails
	return data
}

func (r *rig) snapshot() *lag.Snapshot {
	r.t.Helper()
	s, err := r.client.Snapshot(r.ctx, lag.Query{Group: testGroup})
	r.must(err)
	return s
}

func (r *rig) inspect() *lag.Snapshot {
	r.t.Helper()
	return r.client.Inspect(r.ctx, r.snapshot(), everything)
}

// read lists the partitions whose oldest unread record was itself read.
func read(s *lag.Snapshot) (ids []int32) {
	for _, p := range s.Partitions {
		if p.Oldest.Value.Exact {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

func span(first, last int32) (ids []int32) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

const tappedClient = "tapped"

// tap sees the Client's connections from the brokers' side.
type tap struct {
	mu     sync.Mutex
	sent   int
	closed int
}

func (t *tap) counts() (bytesSent, connectionsClosed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sent, t.closed
}

func (t *tap) listen(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	return tappedListener{listener, t}, err
}

type tappedListener struct {
	net.Listener
	tap *tap
}

func (l tappedListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	return &tappedConn{Conn: socket, tap: l.tap}, err
}

type tappedConn struct {
	net.Conn
	tap  *tap
	head []byte
}

// ours tells the Client's connections by the client id in their first request.
func (c *tappedConn) ours() bool {
	const idAt = 12
	id := append(binary.BigEndian.AppendUint16(nil, uint16(len(tappedClient))), tappedClient...)
	return len(c.head) >= idAt+len(id) && slices.Equal(c.head[idAt:idAt+len(id)], id)
}

func (c *tappedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	c.head = append(c.head, p[:min(n, 32-len(c.head))]...)
	if err != nil && c.ours() {
		c.tap.closed++
	}
	return n, err
}

func (c *tappedConn) Write(p []byte) (int, error) {
	c.tap.mu.Lock()
	if c.ours() {
		c.tap.sent += len(p)
	}
	c.tap.mu.Unlock()
	return c.Conn.Write(p)
}

// onRequest gives visit the requests of every client, on the cluster's goroutine. It may answer one.
func (r *rig) onRequest(visit func(kmsg.Request) kmsg.Response) {
	r.fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := visit(request)
		return response, nil, response != nil
	})
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for ticks := time.Tick(5 * time.Millisecond); !holds(); <-ticks {
		if r.ctx.Err() != nil {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
