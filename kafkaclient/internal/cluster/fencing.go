package cluster

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/tracing"
)

const (
	// A broker's metadata is checked against another's this often, while it is being asked for.
	opinionInterval = 3 * time.Second
	opinionLifetime = time.Minute
	// A caller awaits the other broker for HedgeDelay, and this many times what its own took: that may need a new connection.
	opinionPatience = 4
)

// fencing tells whether a broker has lost the controller. Its successors then take its partitions and groups, while it
// goes on answering without an error, as their leader, with offsets that have stopped. Only another broker can say so.
type fencing struct {
	mu sync.Mutex
	// listed are the brokers in its last metadata.
	listed  map[int32]string
	askedAt time.Time
	opinion opinion
}

// opinion is the brokers that another one listed.
type opinion struct {
	address string
	listed  map[int32]string
	at      time.Time
}

// betterInformed returns the address of a broker that n takes for alive, and that knows of the loss of one which n still lists.
func (n *Node) betterInformed() (address string, found bool) {
	f := &n.fencing
	f.mu.Lock()
	defer f.mu.Unlock()
	var alive, lost bool
	for id, address := range f.listed {
		_, kept := f.opinion.listed[id]
		alive, lost = alive || address == f.opinion.address, lost || !kept
	}
	return f.opinion.address, alive && lost && time.Since(f.opinion.at) < opinionLifetime
}

// Outdated reports whether the broker is known to have missed a change of the cluster.
func (n *Node) Outdated() bool {
	_, found := n.betterInformed()
	return found
}

func (n *Node) noteListed(brokers map[int32]string) {
	n.fencing.mu.Lock()
	defer n.fencing.mu.Unlock()
	n.fencing.listed = brokers
}

// seekOpinion asks another broker in the background, if that is due. It returns nil unless there is an answer to wait for.
func (c *Cluster) seekOpinion(ctx context.Context, n *Node) <-chan struct{} {
	var others []string
	f := &n.fencing
	f.mu.Lock()
	if len(f.listed) > 1 && time.Since(f.askedAt) >= opinionInterval {
		f.askedAt = time.Now()
		for _, address := range f.listed {
			others = append(others, address)
		}
	}
	f.mu.Unlock()

	var peer *Node
	for _, i := range rand.Perm(len(others)) {
		if other := c.Node(others[i]); other != n && (peer == nil || peer.Pool.Doubted()) {
			peer = other
		}
	}
	if peer == nil {
		return nil
	}
	answered, doubted := make(chan struct{}), peer.Pool.Doubted()
	go func() {
		defer close(answered)
		ctx, cancel := context.WithTimeout(tracing.Carry(c.life, ctx), opinionInterval)
		defer cancel()
		if response, err := peer.sendMetadata(ctx, nil); err == nil && len(response.Brokers) > 0 {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.opinion = opinion{peer.address, addressesOf(response.Brokers), time.Now()}
		}
	}()
	if doubted {
		return nil
	}
	return answered
}
