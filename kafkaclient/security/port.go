package security

import (
	"net"
	"sync/atomic"
	"time"
)

// helloPatience is longer than a round trip, so that a caller who was short of time casts no doubt on a port.
const helloPatience = 500 * time.Millisecond

// PlaintextAdvice is for a port that does not answer a TLS handshake.
const PlaintextAdvice = "if that port is plaintext, turn TLS off or use the TLS port"

// Port remembers how one broker's port has met TLS handshakes. A plaintext listener may take a handshake
// for the start of a long request and wait for the rest, so that callers give up before the attempt fails.
type Port struct{ ignored, answered atomic.Bool }

// IgnoresTLS reports whether it takes connections, and has never sent a byte in reply to a handshake.
func (p *Port) IgnoresTLS() bool { return p.ignored.Load() && !p.answered.Load() }

// Unreachable notes that it took no connection.
func (p *Port) Unreachable() { p.ignored.Store(false) }

// heeded is a socket that tells its port of any answer.
type heeded struct {
	net.Conn
	port *Port
}

func (h heeded) Read(data []byte) (int, error) {
	n, err := h.Conn.Read(data)
	if n > 0 && !h.port.answered.Load() {
		h.port.answered.Store(true)
	}
	return n, err
}
