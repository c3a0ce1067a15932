package security

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

const tokenTimeout = 10 * time.Second

type token struct {
	value           string
	issued, expires time.Time
}

// within reports whether less than this share of the token's life has gone.
func (t token) within(share float64) bool {
	return t.value != "" && time.Since(t.issued).Seconds() < share*t.expires.Sub(t.issued).Seconds()
}

// tokenCache shares one token among connections. It fetches only when a connection is wanted.
type tokenCache struct {
	fetch func(ctx context.Context, host string) (token, error)

	mu       sync.Mutex
	current  token
	fetching chan struct{} // nil unless a fetch is under way
	err      error
	failed   time.Time
}

// get renews in the background from half of a token's life, and waits only once it is nearly over.
func (c *tokenCache) get(ctx context.Context, host string) (string, error) {
	c.mu.Lock()
	if !c.current.within(0.5) && c.fetching == nil && time.Since(c.failed) >= holdOff {
		c.fetching = make(chan struct{})
		go c.renew(context.WithoutCancel(ctx), host) // a slow server's token still serves the next caller
	}
	current, fetching := c.current, c.fetching
	c.mu.Unlock()
	if current.within(0.9) {
		return current.value, nil
	}
	if fetching != nil {
		select {
		case <-fetching:
		case <-ctx.Done():
			return "", unavailable("no token came in time from the identity provider")
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil && !c.current.within(1) {
		return "", c.err
	}
	return c.current.value, nil
}

func (c *tokenCache) renew(ctx context.Context, host string) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	issued := time.Now()
	fresh, err := c.fetch(ctx, host)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = err; err == nil {
		c.current, c.current.issued = fresh, issued
	} else {
		c.failed = time.Now()
	}
	close(c.fetching)
	c.fetching = nil
}

func (c *tokenCache) login(extensions map[string]string) login {
	return func(ctx context.Context, host string, wire *sarama.Config) error {
		value, err := c.get(ctx, host)
		wire.Net.SASL.Mechanism = sarama.SASLTypeOAuth
		wire.Net.SASL.TokenProvider = &singleUse{token: sarama.AccessToken{Token: value, Extensions: extensions}}
		return err
	}
}

// singleUse fails sarama's re-authentication, in which a fetch could not be cancelled. The pool then
// replaces the connection.
type singleUse struct {
	token sarama.AccessToken
	used  atomic.Bool
}

func (s *singleUse) Token() (*sarama.AccessToken, error) {
	if s.used.Swap(true) {
		return nil, errors.New("the SASL session has expired")
	}
	return &s.token, nil
}
