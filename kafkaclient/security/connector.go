package security

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"
)

// holdOff is how long a refusal is repeated to callers before the broker or token server is asked
// again. Failed logins are costly to brokers, and can lock an account.
const holdOff = 5 * time.Second

// crowdedHoldOff, and as much again at random, is how long a broker with too many new connections gets none from us.
// MSK counts them by the second, and a reading has time for one more try after that.
const crowdedHoldOff = 500 * time.Millisecond

// Connector secures the connections to one cluster. It is safe for concurrent use.
type Connector struct {
	load func() (Config, error)

	mu      sync.Mutex
	current *profile
	// complaint is the last one logged, so that a broken file is reported once.
	complaint string
}

// profile is one version of the settings, parsed.
type profile struct {
	config Config
	tls    *clientTLS // nil for plaintext
	login  login      // nil without SASL
	// refusals holds a heldRefusal by address. New settings thus get a try at once.
	refusals sync.Map
}

type heldRefusal struct {
	err   error
	until time.Time
}

// New checks the settings and the files that they name, and does not connect. Both are read again for
// each new connection, so that rotated secrets take effect.
func New(load func() (Config, error)) (*Connector, error) {
	c := &Connector{load: load}
	return c, c.reload()
}

// Plaintext returns a Connector that uses neither TLS nor SASL.
func Plaintext() *Connector {
	return &Connector{load: func() (Config, error) { return nil, nil }, current: &profile{}}
}

// String describes the protection, such as "TLS, SASL PLAIN".
func (c *Connector) String() string {
	p, words := c.newest(), "plaintext"
	if p.tls != nil {
		if words = "TLS"; p.tls.identity != nil {
			words = "mutual TLS"
		}
	}
	if p.login != nil {
		words += ", SASL " + p.config.mechanism()
	}
	return words
}

// Protects reports whether it uses TLS or SASL. A nil Connector does not.
func (c *Connector) Protects() bool {
	if c == nil {
		return false
	}
	p := c.newest()
	return p.tls != nil || p.login != nil
}

func (c *Connector) newest() *profile {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reload(); err == nil {
		c.complaint = ""
	} else if err.Error() != c.complaint {
		c.complaint = err.Error()
		slog.Warn("keeping the last good Kafka credentials", "error", c.complaint)
	}
	return c.current
}

func (c *Connector) reload() error {
	config, err := c.load()
	if err == nil {
		config, err = config.withFilesRead()
	}
	if err != nil {
		return err
	}
	if c.current != nil {
		if maps.Equal(config, c.current.config) {
			return nil
		}
		if err := nothingLost(c.current.config, config); err != nil {
			return err
		}
	}
	fresh, err := newProfile(config)
	if err == nil {
		c.current = fresh
	}
	return err
}

// nothingLost keeps a half-written properties file from turning TLS off, or dropping a certificate.
func nothingLost(before, after Config) error {
	for _, key := range before.keys() {
		if !after.Has(key) {
			return before.errorAt(key, "it is no longer set: restart to do without it")
		}
	}
	return nil
}

func newProfile(config Config) (p *profile, err error) {
	p = &profile{config: config}
	if config.Has(TLS) {
		if p.tls, err = newClientTLS(config); err != nil {
			return nil, err
		}
	}
	if config.Has(Mechanism) {
		p.login, err = newLogin(config)
	}
	return p, err
}

// failure is a failure to connect, in words that hold no secret.
type failure struct {
	message string
	// refused is about credentials, and crowded about the rate of new connections.
	refused, crowded bool
}

func (f *failure) Error() string { return f.message }

func refusal(format string, args ...any) error {
	return &failure{message: fmt.Sprintf(format, args...), refused: true}
}

func unavailable(format string, args ...any) error {
	return &failure{message: fmt.Sprintf(format, args...)}
}

// Refused reports whether either side rejected the other's credentials, which a retry cannot mend.
func Refused(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.refused
}
