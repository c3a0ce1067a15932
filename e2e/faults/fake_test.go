package faults

import (
	"context"
	"fmt"
	"net"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/wiretap"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
)

// roundTrip lets changes land in the middle of calls, on a clock where work takes no time.
const roundTrip = 2 * time.Millisecond

// fakeRig is a rig on kfake. The service's connections are tapped; staging has a way in of its own.
type fakeRig struct {
	*rig
	cluster   *kfake.Cluster
	network   *wiretap.Network
	backstage *kfake.VirtualNetwork
	kafka     kafkaclient.Config
}

// onLoopback returns a rig on real sockets and the real clock.
func onLoopback(t *testing.T) *fakeRig {
	r := newFakeRig(t, &wiretap.Network{})
	r.serve(r.kafka, service.Config{})
	return r
}

// simulate runs a test in memory, on a fake clock. It fails if any goroutine outlives the service.
func simulate(t *testing.T, test func(*fakeRig), options ...kfake.Opt) {
	synctest.Test(t, func(t *testing.T) {
		memory := new(kfake.VirtualNetwork)
		r := newFakeRig(t, &wiretap.Network{Inner: memory.Listen, PromptHandshakes: true}, append(options, kfake.Ports(9091, 9092, 9093))...)
		r.network.SetDelay(roundTrip)
		r.kafka.Dial = r.dialer(memory)
		r.serve(r.kafka, service.Config{})
		test(r)
	})
}

func newFakeRig(t *testing.T, network *wiretap.Network, options ...kfake.Opt) *fakeRig {
	backstage := new(kfake.VirtualNetwork)
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(brokers), kfake.ListenFn(listenOnBoth(network, backstage)))...)
	must(t, err)
	t.Cleanup(cluster.Close)
	r := &fakeRig{
		rig:     &rig{t: t, pace: 300 * time.Millisecond},
		cluster: cluster, network: network, backstage: backstage, kafka: kafkaclient.Config{Brokers: cluster.ListenAddrs()},
	}
	r.stage = r.newStage()
	return r
}

// dialer fails as TCP would: at once on a closed port, and not at all on a silent host.
func (r *fakeRig) dialer(memory *kfake.VirtualNetwork) kafkaclient.DialFunc {
	addresses := r.cluster.ListenAddrs()
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		node := int32(slices.Index(addresses, address))
		for node >= 0 && r.network.Broker(node).Fault() == wiretap.Silent {
			if !pause(ctx, time.Second) { // a lost SYN is sent again
				return nil, ctx.Err()
			}
		}
		if node < 0 || r.network.Broker(node).Fault() == wiretap.Refuse {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return memory.DialContext(ctx, network, address)
	}
}

// placeGroup stages a group on that coordinator, with partition i on leaders[i].
func (r *fakeRig) placeGroup(prefix string, stuck bool, coordinator int32, leaders ...int32) *group {
	name := prefix
	for i := 0; r.cluster.CoordinatorFor(name) != coordinator; i++ {
		name = fmt.Sprintf("%s-%d", prefix, i)
	}
	g := r.addGroup(name, len(leaders), stuck)
	for partition, leader := range leaders {
		must(r.t, r.cluster.MoveTopicPartition(g.topic, int32(partition), leader))
	}
	return g
}

// evacuate moves the groups' leaders and coordinators off a broker, as Kafka does when it misses one.
func (r *fakeRig) evacuate(node int32) {
	for slices.ContainsFunc(r.groups, func(g *group) bool { return r.cluster.CoordinatorFor(g.name) == node }) {
		r.cluster.RehashCoordinators()
	}
	for _, g := range r.groups {
		for partition := range int32(len(g.now())) {
			if r.cluster.LeaderFor(g.topic, partition) == node {
				must(r.t, r.cluster.MoveTopicPartition(g.topic, partition, (node+1)%brokers))
			}
		}
	}
}

func (r *fakeRig) deleteTopic(g *group) {
	must(r.t, g.become(nil, func() error { return r.cluster.DeleteTopic(g.topic) }))
}

// recreateTopic takes a new client, as the old one will not write to a topic whose id has changed.
func (r *fakeRig) recreateTopic(g *group, partitions int) {
	must(r.t, g.become(emptyPartitions(partitions), func() error { return r.cluster.CreateTopic(g.topic, int32(partitions), nil) }))
	g.stage = r.newStage()
	r.fill(g)
}

func (r *fakeRig) growTopic(g *group) {
	must(r.t, g.become(append(g.now(), emptyPartitions(1)...), func() error {
		grown, err := g.stage.Admin().CreatePartitions(r.t.Context(), 1, g.topic)
		if err != nil {
			return err
		}
		return grown.Error()
	}))
	g.stage = r.newStage()
	must(r.t, g.write(r.t.Context(), len(g.now())-1, 3))
}

func (r *fakeRig) newStage() *stage.Stage {
	staging, err := stage.New(r.cluster.ListenAddrs(), kgo.Dialer(r.backstage.DialContext))
	must(r.t, err)
	r.t.Cleanup(staging.Close)
	return staging
}

// twoDoors is a listener that also accepts from a second one.
type twoDoors struct {
	net.Listener
	back     net.Listener
	accepted chan net.Conn
	open     context.Context
	shut     context.CancelFunc
}

func listenOnBoth(front *wiretap.Network, back *kfake.VirtualNetwork) func(network, address string) (net.Listener, error) {
	return func(network, address string) (_ net.Listener, err error) {
		l := &twoDoors{accepted: make(chan net.Conn)}
		if l.Listener, err = front.Listen(network, address); err != nil {
			return nil, err
		}
		if l.back, err = back.Listen(network, l.Addr().String()); err != nil {
			return nil, err
		}
		l.open, l.shut = context.WithCancel(context.Background())
		go l.admit(l.Listener)
		go l.admit(l.back)
		return l, nil
	}
}

func (l *twoDoors) admit(door net.Listener) {
	for conn, err := door.Accept(); err == nil; conn, err = door.Accept() {
		select {
		case l.accepted <- conn:
		case <-l.open.Done():
			_ = conn.Close()
		}
	}
}

func (l *twoDoors) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *twoDoors) Close() error {
	l.shut()
	_ = l.back.Close()
	return l.Listener.Close()
}
