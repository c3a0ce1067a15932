// Package wire holds the connections to one broker, and carries requests over them.
//
// sarama.Broker opens and secures a connection, and encodes the requests that it knows. kmsg encodes the rest.
package wire

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/kafkaclient/security"
)

const (
	MaxConnections = 16
	// Shorter than the 240 s after which Event Hubs drops an idle connection without a word.
	maxIdleTime = 2 * time.Minute
)

// Pool holds the connections to one broker.
type Pool struct {
	security  *security.Connector
	address   string
	open      DialFunc
	config    *sarama.Config
	life      context.Context
	slots     chan struct{}
	onRequest func(request string, failed bool)
	doubted   atomic.Bool
	offer     atomic.Pointer[offer]

	mu      sync.Mutex
	idle    []idleConn // oldest first
	sweeper *time.Timer
}

type idleConn struct {
	*conn
	since time.Time
}

// Options are what the pools of one cluster have in common.
type Options struct {
	Sarama *sarama.Config
	// Dial is nil for plain TCP, and Security for neither TLS nor SASL.
	Dial     DialFunc
	Security *security.Connector
	// OnRequest, if set, is told of every request by its name in Kafka's protocol.
	OnRequest func(request string, failed bool)
}

// NewPool does not connect. Its requests end with life.
func NewPool(life context.Context, address string, o Options) *Pool {
	return &Pool{
		address: address, life: life, slots: make(chan struct{}, MaxConnections),
		config: o.Sarama, open: o.Dial, security: cmp.Or(o.Security, security.Plaintext()), onRequest: o.OnRequest,
	}
}

// Doubted reports whether the broker has failed an exchange, and completed none since.
func (p *Pool) Doubted() bool { return p.doubted.Load() }

// Close closes the idle connections. The others close when life ends.
func (p *Pool) Close() { p.closeIdle(0) }

// Call sends one request, which must be safe to repeat, with a method of sarama.Broker.
func Call[Request, Response any](
	ctx context.Context, p *Pool, method func(*sarama.Broker, Request) (Response, error), request Request,
) (Response, error) {
	name := strings.TrimSuffix(reflect.TypeFor[Request]().Elem().Name(), "Request")
	if name == "Offset" {
		name = "ListOffsets"
	}
	var response Response
	traced := tracing.Begin(ctx, "kafka", name, p.address)
	err := p.do(ctx, func(c *conn) (err error) {
		response, err = method(c.broker, request)
		return err
	})
	p.report(name, traced, response, err)
	return response, err
}

// report tells the metrics and the traces of a request.
func (p *Pool) report(request string, traced *tracing.Request, response any, err error) {
	if traced != nil {
		traced.End(outcomeOf(response, err))
	}
	if p.onRequest != nil && !neverSent(err) {
		p.onRequest(request, err != nil)
	}
}

func (p *Pool) do(ctx context.Context, exchange func(*conn) error) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return p.Blame(ctx.Err())
	}
	began := time.Now()
	err := p.try(ctx, exchange)
	switch waited := time.Since(began); {
	case err == nil:
		p.doubted.Store(false)
	case notTheBrokersFault(err), ctx.Err() != nil && waited < overdueFlight:
	default:
		p.doubted.Store(true)
		// If a firewall has forgotten them too, each would use up the whole time of another call.
		p.closeIdle(waited)
	}
	return p.Blame(err)
}

// try uses an idle connection, and failing that a new one.
func (p *Pool) try(ctx context.Context, exchange func(*conn) error) error {
	if c := p.take(); c != nil {
		err := p.run(ctx, c, exchange)
		if err == nil || notTheBrokersFault(err) || ctx.Err() != nil || TimedOut(err) {
			return err
		}
		// The broker closed it while it lay idle, or restarted: its neighbours are no better.
		p.closeIdle(0)
	}
	c, err := p.connect(ctx)
	if err != nil {
		return err
	}
	return p.run(ctx, c, exchange)
}

func notTheBrokersFault(err error) bool {
	_, hungUp := errors.AsType[declined](err)
	return hungUp || neverSent(err)
}

// run discards the connection after any transport error, as sarama's Broker does not recover.
func (p *Pool) run(ctx context.Context, c *conn, exchange func(*conn) error) error {
	err := c.use(ctx, exchange)
	if err == nil || neverSent(err) {
		p.put(c)
	} else {
		c.close()
	}
	return err
}

func (p *Pool) Blame(err error) error {
	if err == nil {
		return nil
	}
	return &brokerError{address: p.address, cause: err}
}

func (p *Pool) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last].conn
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

func (p *Pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil || c.muted {
		c.close()
		return
	}
	p.idle = append(p.idle, idleConn{c, time.Now()})
	p.scheduleSweep()
}

// closeIdle closes the connections that have lain idle for at least age.
func (p *Pool) closeIdle(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c idleConn) bool {
		stale := time.Since(c.since) >= age
		if stale {
			c.close()
		}
		return stale
	})
	if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
	p.scheduleSweep()
}

func (p *Pool) scheduleSweep() {
	if p.sweeper == nil && len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(maxIdleTime/2, func() { p.closeIdle(maxIdleTime) })
	}
}
