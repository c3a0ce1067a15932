package wiretap

import (
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Fault is a way for a broker to misbehave until it is told otherwise.
type Fault int

const (
	// None is a sound broker.
	None Fault = iota
	// Silent takes connections and requests, and holds back its responses until the fault ends.
	Silent
	// HangUp closes the connection in place of each response.
	HangUp
	// Truncate sends the first half of each response, and closes the connection.
	Truncate
	// Refuse closes every connection, and new ones as they arrive. It keeps its port, so that
	// nothing else can take it.
	Refuse
)

func (f Fault) String() string {
	return [...]string{"sound", "silent", "hanging up", "truncating", "refusing"}[f]
}

// Broker is the tap on one listener.
type Broker struct {
	net.Listener
	network  *Network
	state    atomic.Pointer[faultState]
	delay    atomic.Int64
	throttle atomic.Int64

	mu    sync.Mutex
	conns map[*conn]struct{}
}

type faultState struct {
	fault Fault
	over  chan struct{}
}

func newBroker(network *Network, listener net.Listener) *Broker {
	b := &Broker{Listener: listener, network: network, conns: map[*conn]struct{}{}}
	b.state.Store(&faultState{over: make(chan struct{})})
	return b
}

// Accept returns the next connection that is not refused.
func (b *Broker) Accept() (net.Conn, error) {
	for {
		socket, err := b.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := newConn(b, socket)
		b.mu.Lock()
		b.conns[c] = struct{}{}
		b.mu.Unlock()
		if b.Fault() != Refuse {
			return c, nil
		}
		_ = c.Close()
	}
}

// Fault returns the fault in force.
func (b *Broker) Fault() Fault { return b.state.Load().fault }

// SetFault replaces the fault in force.
func (b *Broker) SetFault(fault Fault) {
	close(b.state.Swap(&faultState{fault, make(chan struct{})}).over)
	if fault == Refuse {
		b.CloseConnections()
	}
}

// SetDelay adds d to each round trip. Pipelined requests wait side by side, as on a long cable.
func (b *Broker) SetDelay(d time.Duration) { b.delay.Store(int64(d)) }

// SetThrottle has each response tell the client to pause for d, as a broker does over a quota.
// It suits only clients that do not pipeline.
func (b *Broker) SetThrottle(d time.Duration) { b.throttle.Store(int64(d)) }

// CloseConnections closes the connections that are open, as a broker does with idle ones.
func (b *Broker) CloseConnections() {
	for _, c := range b.open() {
		_ = c.Close()
	}
}

// StrandConnections leaves the connections that are open without a response for ever, as when a
// firewall forgets them. New ones work.
func (b *Broker) StrandConnections() {
	for _, c := range b.open() {
		c.stranded.Store(true)
	}
}

// Connections returns how many are open.
func (b *Broker) Connections() int { return len(b.open()) }

func (b *Broker) open() []*conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.conns))
}

func (b *Broker) forget(c *conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.conns, c)
}
