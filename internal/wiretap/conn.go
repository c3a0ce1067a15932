package wiretap

import (
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A request begins with its size, and then its kind: the API key and version.
	sizeBytes, kindBytes = 4, 4
	// maxHeld is how many responses may be on their way before the broker has to wait.
	maxHeld = 128
)

// conn is the broker's end of a connection. Each Write must be one whole response, as kfake's are.
type conn struct {
	net.Conn
	broker   *Broker
	stranded atomic.Bool
	closed   chan struct{}
	closing  sync.Once

	// head is the start of the request being read, and skip what remains of the one before.
	head []byte
	skip int
	// lastKind is that of the newest request.
	lastKind atomic.Uint32

	greeted bool
	// held is nil until a response has to wait, so a plain connection costs no copy and no goroutine.
	held chan response
}

type response struct {
	bytes []byte
	due   time.Time
}

func newConn(b *Broker, socket net.Conn) *conn {
	return &conn{Conn: socket, broker: b, closed: make(chan struct{})}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.count(p[:n])
	return n, err
}

func (c *conn) count(p []byte) {
	for len(p) > 0 {
		skipped := min(c.skip, len(p))
		c.skip, p = c.skip-skipped, p[skipped:]
		taken := min(sizeBytes+kindBytes-len(c.head), len(p))
		c.head, p = append(c.head, p[:taken]...), p[taken:]
		if len(c.head) < sizeBytes+kindBytes {
			return
		}
		if key := binary.BigEndian.Uint16(c.head[sizeBytes:]); key < apiKeys {
			c.broker.network.requests[key].Add(1)
		}
		c.lastKind.Store(binary.BigEndian.Uint32(c.head[sizeBytes:]))
		c.skip, c.head = max(int(binary.BigEndian.Uint32(c.head))-kindBytes, 0), c.head[:0]
	}
}

func (c *conn) Write(p []byte) (int, error) {
	delay := time.Duration(c.broker.delay.Load())
	c.greeted = c.greeted || int16(c.lastKind.Load()>>16) != kmsg.ApiVersions.Int16()
	prompt := !c.greeted && c.broker.network.PromptHandshakes
	if throttle := time.Duration(c.broker.throttle.Load()); throttle > 0 {
		p = throttled(p, c.lastKind.Load(), throttle)
	}
	if prompt || c.held == nil && delay == 0 && c.broker.Fault() != Silent && !c.stranded.Load() {
		return c.send(p)
	}
	if c.held == nil {
		c.held = make(chan response, maxHeld)
		go c.deliver()
	}
	select {
	case c.held <- response{slices.Clone(p), time.Now().Add(delay)}:
		return len(p), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

// deliver sends the held responses in order, each when it is due.
func (c *conn) deliver() {
	for {
		select {
		case r := <-c.held:
			if !c.waitUntil(r.due) || !c.waitOutSilence() || c.stranded.Load() {
				continue
			}
			if _, err := c.send(r.bytes); err != nil {
				_ = c.Close()
			}
		case <-c.closed:
			return
		}
	}
}

func (c *conn) waitUntil(due time.Time) (open bool) {
	select {
	case <-time.After(time.Until(due)):
		return true
	case <-c.closed:
		return false
	}
}

func (c *conn) waitOutSilence() (open bool) {
	for state := c.broker.state.Load(); state.fault == Silent; state = c.broker.state.Load() {
		select {
		case <-state.over:
		case <-c.closed:
			return false
		}
	}
	return true
}

func (c *conn) send(p []byte) (n int, err error) {
	switch c.broker.Fault() {
	case None, Silent:
		return c.Conn.Write(p)
	case Truncate:
		n, _ = c.Conn.Write(p[:len(p)/2])
	case HangUp, Refuse:
	}
	_ = c.Close()
	return n, net.ErrClosed
}

func (c *conn) Close() error {
	c.closing.Do(func() {
		close(c.closed)
		c.broker.forget(c)
	})
	return c.Conn.Close()
}
