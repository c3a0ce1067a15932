package cluster

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A broker's metadata is checked against others' this often, while it is being asked for.
	opinionInterval = 3 * time.Second
	// opinionPatience is how long its metadata is held back for an answer. With two asked, one that is down holds up nobody.
	opinionPatience, opinionsAsked = 2 * HedgeDelay, 2
	// quickRetries come sooner than opinionInterval, as no gate passes until someone answers.
	quickRetries = 3
)

// fencing tells whether a broker has lost the controller. Its successors then take its partitions and groups, while it
// goes on answering without an error, as their leader, with offsets that have stopped. Only another broker can say so.
type fencing struct {
	mu sync.Mutex
	// listed are the brokers in its last metadata, and opinions those in others', by their address.
	listed   map[int32]string
	opinions map[string]map[int32]string
	// pending ends with the first opinion since askedAt, or when none will come.
	pending          context.Context
	askedAt, heardAt time.Time
	// due is when to ask again, and failures counts the times in a row that nobody answered.
	due      time.Time
	failures int
}

// knowsMore reports whether a broker that is taken for alive knows of the loss of one that is still listed.
func (f *fencing) knowsMore(peer string) bool {
	var alive, lost bool
	for id, address := range f.listed {
		_, kept := f.opinions[peer][id]
		alive, lost = alive || address == peer, lost || !kept
	}
	return alive && lost && len(f.opinions[peer]) > 0
}

func (f *fencing) betterInformed() (address string, found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for peer := range f.opinions {
		if f.knowsMore(peer) {
			return peer, true
		}
	}
	return "", false
}

// Outdated reports whether the broker is known to have missed a change of the cluster.
func (n *Node) Outdated() bool {
	_, found := n.fencing.betterInformed()
	return found
}

// noteListed forgets the opinions from before a broker joined, to which it would seem lost.
func (f *fencing) noteListed(brokers map[int32]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range brokers {
		if _, known := f.listed[id]; !known {
			f.opinions, f.due = map[string]map[int32]string{}, time.Time{}
		}
	}
	f.listed = brokers
}

// seekOpinions asks other brokers in the background, if that is due. One that knew more is asked again, as another may be cut off too.
func (c *Cluster) seekOpinions(ctx context.Context, n *Node) {
	f := &n.fencing
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.listed) < 2 || time.Now().Before(f.due) {
		return
	}
	maps.DeleteFunc(f.opinions, func(peer string, _ map[int32]string) bool { return !f.knowsMore(peer) })
	others := lag.Filter(slices.Collect(maps.Values(f.listed)), func(address string) bool { return address != n.address && f.opinions[address] == nil })
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	pending, stopWaiting := context.WithCancel(c.life)
	f.askedAt, f.due, f.pending = time.Now(), time.Now().Add(opinionInterval), pending
	go c.gatherOpinions(tracing.Carry(c.life, ctx), f, append(slices.Collect(maps.Keys(f.opinions)), others...), stopWaiting)
}

func (c *Cluster) gatherOpinions(ctx context.Context, f *fencing, addresses []string, stopWaiting func()) {
	defer stopWaiting()
	ctx, cancel := context.WithTimeout(ctx, opinionInterval)
	defer cancel()
	byDoubt := lag.GroupBy(lag.Map(addresses, c.Node), func(peer *Node) bool { return peer.Pool.Doubted() })
	f.mu.Lock()
	for _, peer := range byDoubt[true] { // callers must not be sent to it
		delete(f.opinions, peer.address)
	}
	f.mu.Unlock()
	peers := slices.Concat(byDoubt[false], byDoubt[true])
	parallel.Do(lag.Map(peers[:min(len(peers), opinionsAsked)], func(peer *Node) func() {
		return func() {
			response, err := peer.sendMetadata(ctx, nil)
			f.mu.Lock()
			defer f.mu.Unlock()
			if delete(f.opinions, peer.address); err == nil {
				f.opinions[peer.address], f.heardAt, f.failures = addressesOf(response.Brokers), time.Now(), 0
				stopWaiting()
			}
		}
	})...)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.heardAt.Before(f.askedAt) {
		f.due = time.Now().Add(time.Duration(f.failures) * opinionInterval / quickRetries)
		f.failures = min(f.failures+1, quickRetries)
	}
}

// awaitOpinion waits until so long after the others were asked, and reports whether one has answered, or there is none to ask.
func (f *fencing) awaitOpinion(ctx context.Context, patience time.Duration) bool {
	f.mu.Lock()
	pending, askedAt := f.pending, f.askedAt
	f.mu.Unlock()
	if pending != nil && pending.Err() == nil {
		select {
		case <-pending.Done():
		case <-time.After(time.Until(askedAt.Add(patience))):
		case <-ctx.Done():
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.listed) < 2 || pending != nil && !f.heardAt.Before(askedAt)
}

// Confirm reports whether Outdated rests on another broker's recent word. It waits for that longer than
// the broker's metadata did, as on a distant cluster, but for no more than half of ctx's time.
func (n *Node) Confirm(ctx context.Context) bool {
	patience := opinionInterval
	if deadline, ok := ctx.Deadline(); ok {
		patience = time.Until(deadline) / 2
	}
	return n.fencing.awaitOpinion(ctx, patience)
}
