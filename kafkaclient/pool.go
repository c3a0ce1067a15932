package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/security"
)

const (
	maxConnections = 16
	// Shorter than the 240 s after which Event Hubs drops an idle connection without a word.
	maxIdleTime = 2 * time.Minute
)

// pool holds the connections to one broker.
type pool struct {
	security  *security.Connector
	address   string
	open      DialFunc
	config    *sarama.Config
	life      context.Context
	slots     chan struct{}
	onRequest func(request string, failed bool)
	// doubted holds from an exchange that the broker failed until one that it completes.
	doubted atomic.Bool

	mu      sync.Mutex
	idle    []idleConn // oldest first
	sweeper *time.Timer
}

type idleConn struct {
	*conn
	since time.Time
}

func newPool(life context.Context, address string, config *sarama.Config) *pool {
	return &pool{address: address, security: security.Plaintext(), config: config, life: life, slots: make(chan struct{}, maxConnections)}
}

// call sends one request, which must be safe to repeat, with a method of sarama.Broker.
func call[Request, Response any](
	ctx context.Context, p *pool, method func(*sarama.Broker, Request) (Response, error), request Request,
) (Response, error) {
	var response Response
	err := p.do(ctx, func(c *conn) (err error) {
		response, err = method(c.broker, request)
		return err
	})
	p.count(reflect.TypeFor[Request]().Elem().Name(), err)
	return response, err
}

// count takes the name of a request's type in sarama.
func (p *pool) count(typeName string, err error) {
	if p.onRequest == nil || neverSent(err) {
		return
	}
	name := strings.TrimSuffix(typeName, "Request")
	if name == "Offset" {
		name = "ListOffsets"
	}
	p.onRequest(name, err != nil)
}

func (p *pool) do(ctx context.Context, exchange func(*conn) error) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return p.blame(ctx.Err())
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
	return p.blame(err)
}

// try uses an idle connection, and failing that a new one.
func (p *pool) try(ctx context.Context, exchange func(*conn) error) error {
	if c := p.take(); c != nil {
		err := p.run(ctx, c, exchange)
		if err == nil || notTheBrokersFault(err) || ctx.Err() != nil {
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

func notTheBrokersFault(err error) bool { return neverSent(err) || errors.Is(err, errHugeBatch) }

// run discards the connection after any transport error, as sarama's Broker does not recover.
func (p *pool) run(ctx context.Context, c *conn, exchange func(*conn) error) error {
	err := c.use(ctx, exchange)
	if err == nil || neverSent(err) {
		p.put(c)
	} else {
		c.close()
	}
	return err
}

func (p *pool) blame(err error) error {
	if err == nil {
		return nil
	}
	return &brokerError{address: p.address, cause: err}
}

func (p *pool) take() *conn {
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

func (p *pool) put(c *conn) {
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
func (p *pool) closeIdle(age time.Duration) {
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

func (p *pool) scheduleSweep() {
	if p.sweeper == nil && len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(maxIdleTime/2, func() { p.closeIdle(maxIdleTime) })
	}
}

// brokerError is a failure to exchange a request with a broker.
type brokerError struct {
	address string
	cause   error
}

func (e *brokerError) Error() string {
	return fmt.Sprintf("broker %s: %s", e.address, inWords(e.cause))
}
func (e *brokerError) Unwrap() error { return e.cause }
