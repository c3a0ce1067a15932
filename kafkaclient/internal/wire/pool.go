// Package wire holds the connections to one broker, and carries requests over them.
//
// sarama.Broker opens and secures a connection. kmsg encodes the requests that every reading makes, and those that sarama lacks.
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
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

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
	slots     *semaphore.Weighted
	onRequest func(request string, failed bool)
	doubted   atomic.Bool
	port      security.Port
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
		address: address, life: life, slots: semaphore.NewWeighted(MaxConnections),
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
	var response Response
	traced := tracing.Begin(ctx, "kafka", name, p.address)
	err := p.do(ctx, 1, func(c conns) (err error) {
		response, err = method(c[0].broker, request)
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

// do runs an exchange on that many connections.
func (p *Pool) do(ctx context.Context, width int, exchange func(conns) error) error {
	if err := p.slots.Acquire(ctx, int64(width)); err != nil {
		return p.Blame(err)
	}
	defer p.slots.Release(int64(width))
	began := time.Now()
	err := p.try(ctx, width, exchange)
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

// try uses idle connections, and failing that new ones.
func (p *Pool) try(ctx context.Context, width int, exchange func(conns) error) error {
	idle := p.take(width)
	all, err := p.fill(ctx, idle, width)
	if err != nil {
		return err
	}
	err = p.run(ctx, all, exchange)
	if err == nil || len(idle) == 0 || notTheBrokersFault(err) || ctx.Err() != nil || TimedOut(err) {
		return err
	}
	// The broker closed one while it lay idle, or restarted: its neighbours are no better, and its versions may differ.
	p.closeIdle(0)
	p.offer.Store(nil)
	if all, err = p.fill(ctx, nil, width); err != nil {
		return err
	}
	return p.run(ctx, all, exchange)
}

// fill opens the connections that are missing, all at once. If one fails, the new ones go to the pool, and
// the old ones are closed: put back, they would look as if they had just been used.
func (p *Pool) fill(ctx context.Context, open conns, width int) (conns, error) {
	if len(open) == width {
		return open, nil
	}
	all := slices.Concat(open, make(conns, width-len(open)))
	var dials errgroup.Group
	for i := len(open); i < width; i++ {
		dials.Go(func() (err error) {
			all[i], err = p.connect(ctx)
			return err
		})
	}
	if err := dials.Wait(); err != nil {
		open.close()
		p.put(slices.DeleteFunc(all[len(open):], func(c *conn) bool { return c == nil }))
		return nil, err
	}
	return all, nil
}

func notTheBrokersFault(err error) bool {
	_, hungUp := errors.AsType[declined](err)
	return hungUp || neverSent(err)
}

// run discards the connections after any transport error, as a response may still be on its way.
func (p *Pool) run(ctx context.Context, all conns, exchange func(conns) error) error {
	err := all.use(ctx, exchange)
	if err == nil || neverSent(err) {
		p.put(all)
	} else {
		all.close()
	}
	return err
}

func (p *Pool) Blame(err error) error {
	if err == nil {
		return nil
	}
	if TimedOut(err) && p.port.IgnoresTLS() {
		err = ignoredHandshake{err}
	}
	return &brokerError{address: p.address, cause: err}
}

// take returns up to that many idle connections. It takes those used last, so that the others can expire.
func (p *Pool) take(most int) conns {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, taken := max(len(p.idle)-most, 0), make(conns, 0, most)
	for _, c := range p.idle[first:] {
		taken = append(taken, c.conn)
	}
	p.idle = slices.Delete(p.idle, first, len(p.idle))
	return taken
}

func (p *Pool) put(all conns) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range all {
		if p.life.Err() != nil || c.muted {
			c.close()
		} else {
			p.idle = append(p.idle, idleConn{c, now})
		}
	}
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
