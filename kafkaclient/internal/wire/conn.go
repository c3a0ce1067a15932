package wire

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/IBM/sarama"
)

// conn is one connection to a broker. It carries one request at a time, as sarama does not pipeline.
type conn struct {
	broker *sarama.Broker
	socket net.Conn
	once   sync.Once
	// muted is set when the broker will not read from it again until a throttle ends.
	muted bool
}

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
	c := &conn{broker: sarama.NewBroker(address), socket: socket}
	if err := c.broker.Open(&own); err != nil {
		c.close()
		return nil, err
	}
	err = c.use(ctx, func(c *conn) error {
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

// use runs one exchange, and cuts the connection if ctx ends first.
func (c *conn) use(ctx context.Context, exchange func(*conn) error) error {
	keep := context.AfterFunc(ctx, c.close)
	err := exchange(c)
	if !keep() {
		return ctx.Err()
	}
	return err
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
