// Package wiretap sits between a fake Kafka cluster and its clients. It counts requests, adds
// latency, and breaks connections in the ways that networks and brokers do.
//
//	var network wiretap.Network
//	cluster := kfake.MustCluster(kfake.ListenFn(network.Listen))
//	network.SetDelay(5 * time.Millisecond)
//	network.Broker(1).SetFault(wiretap.Silent)
//
// It reads Kafka's framing, so it cannot sit under TLS.
package wiretap

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// apiKeys is above every key that Kafka has assigned.
const apiKeys = 256

// Network taps every listener of one cluster. Its zero value listens on real sockets.
type Network struct {
	// Inner opens the listeners to tap. Nil means net.Listen.
	Inner func(network, address string) (net.Listener, error)
	// PromptHandshakes exempts a connection's opening ApiVersions from delay and silence. Under
	// testing/synctest, sarama awaits the response on a mutex, which stops the clock for good.
	PromptHandshakes bool

	requests [apiKeys]atomic.Int64

	mu      sync.Mutex
	brokers []*Broker
}

// Listen is for kfake.ListenFn.
func (n *Network) Listen(network, address string) (net.Listener, error) {
	listen := n.Inner
	if listen == nil {
		listen = net.Listen
	}
	listener, err := listen(network, address)
	if err != nil {
		return nil, err
	}
	b := newBroker(n, listener)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.brokers = append(n.brokers, b)
	return b, nil
}

// Brokers returns the taps in the order that they were opened, which is that of kfake's node ids.
func (n *Network) Brokers() []*Broker {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.brokers)
}

// Broker returns the tap on one node.
func (n *Network) Broker(node int32) *Broker { return n.Brokers()[node] }

// SetDelay adds d to every round trip with the brokers that are listening by now.
func (n *Network) SetDelay(d time.Duration) {
	for _, b := range n.Brokers() {
		b.SetDelay(d)
	}
}

// Requests returns how many requests have arrived so far, by API key.
func (n *Network) Requests() map[int16]int64 {
	counts := map[int16]int64{}
	for key := range int16(apiKeys) {
		if count := n.requests[key].Load(); count > 0 {
			counts[key] = count
		}
	}
	return counts
}

// TotalRequests returns how many requests have arrived so far.
func (n *Network) TotalRequests() (total int64) {
	for key := range n.requests {
		total += n.requests[key].Load()
	}
	return total
}
