package wire

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// conn is one connection to a broker. It carries one request at a time, as a broker serves no more.
type conn struct {
	broker *sarama.Broker
	socket net.Conn
	// reader takes a small response in one system call. It is empty between exchanges, so sarama may use the socket.
	reader *bufio.Reader
	once   sync.Once
	// restsUntil is when the broker will read from it again, after a throttle.
	restsUntil time.Time
	// muted is set when that is not worth waiting for.
	muted bool
}

// conns are the connections of one exchange, which has a request on each.
type conns []*conn

// DialFunc opens a connection, as net.Dialer's DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// dial connects and completes sarama's handshake.
func dial(ctx context.Context, open DialFunc, address string, config *sarama.Config) (*conn, error) {
	socket, err := open(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	own := *config
	own.Net.Proxy.Enable = true
	own.Net.Proxy.Dialer = dialled{socket}
	c := &conn{broker: sarama.NewBroker(address), socket: socket, reader: bufio.NewReader(socket)}
	if err := c.broker.Open(&own); err != nil {
		c.close()
		return nil, err
	}
	err = conns{c}.use(ctx, func(conns) error {
		connected, err := c.broker.Connected()
		if err == nil && !connected {
			return sarama.ErrNotConnected
		}
		return err
	})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// dialled hands sarama a socket that we keep hold of, because closing it is the only way to cancel.
type dialled struct{ socket net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.socket, nil }

// use runs one exchange once no throttle holds it, and cuts the connections if ctx ends first.
func (all conns) use(ctx context.Context, exchange func(conns) error) error {
	for _, c := range all {
		if rest := time.Until(c.restsUntil); rest > 0 {
			select {
			case <-time.After(rest):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	keep := context.AfterFunc(ctx, all.close)
	err := exchange(all)
	if !keep() {
		return ctx.Err()
	}
	return err
}

func (all conns) close() {
	for _, c := range all {
		c.close()
	}
}

func (c *conn) close() {
	c.once.Do(func() {
		// The socket goes first: Broker.Close waits for the request in flight.
		_ = c.socket.Close()
		_ = c.broker.Close()
	})
}

// neverSent reports whether sarama refused a request itself, which leaves the connection sound.
func neverSent(err error) bool {
	_, unencodable := errors.AsType[sarama.PacketEncodingError](err)
	return unencodable || errors.Is(err, sarama.ErrUnsupportedVersion)
}
