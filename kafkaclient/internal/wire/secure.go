package wire

import (
	"context"
	"net"

	"github.com/IBM/sarama"
)

// connect opens a connection with the cluster's TLS and SASL. TLS is ours rather than sarama's, since
// Send writes to the socket itself.
//
// Send also skips sarama's re-authentication. A broker closes the connection at the first request
// after its session has expired, and the pool then repeats that request on a new one.
func (p *Pool) connect(ctx context.Context) (*conn, error) {
	attempt, err := p.security.Begin(ctx, p.address, p.config)
	if err != nil {
		return nil, err
	}
	attempt.Port = &p.port
	open := p.open
	if open == nil {
		open = new(net.Dialer).DialContext
	}
	secured := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := open(ctx, network, address)
		if err != nil {
			p.port.Unreachable()
			return nil, err
		}
		return attempt.Wrap(ctx, socket)
	}
	handshake := func() (*conn, error) {
		c, err := dial(ctx, secured, p.address, &attempt.Wire)
		if err = attempt.Conclude(err); err != nil && c != nil {
			c.close()
			return nil, err
		}
		return c, err
	}
	if attempt.Wire.Net.SASL.Mechanism == sarama.SASLTypeGSSAPI {
		return abandonable(ctx, handshake) // closing the socket does not interrupt a talk with the KDC
	}
	return handshake()
}

// abandonable returns when ctx ends, and closes the connection should it open later.
func abandonable(ctx context.Context, open func() (*conn, error)) (*conn, error) {
	var c *conn
	outcome := make(chan error)
	go func() {
		var err error
		c, err = open()
		select {
		case outcome <- err:
		case <-ctx.Done():
			if c != nil {
				c.close()
			}
		}
	}()
	select {
	case err := <-outcome:
		return c, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
