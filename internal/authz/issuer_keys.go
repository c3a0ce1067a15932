package authz

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"
)

const (
	// KeyRefreshInterval is how long a key that its issuer has withdrawn can go on working.
	KeyRefreshInterval = 5 * time.Minute
	// MaxKeyAge is how long keys outlast their issuer, which may be gone for good.
	MaxKeyAge = 12 * time.Hour
	// IssuerRetryInterval is how often callers can make the server ask an issuer, after the first few times.
	IssuerRetryInterval = 5 * time.Second
	issuerBurst         = 3
	// outageRetryInterval is how often an issuer that is down is asked when no caller needs it.
	outageRetryInterval = 30 * time.Second
)

// ErrIssuerUnavailable means that a token may well be right. Its cause is only logged, as the caller is a stranger.
var ErrIssuerUnavailable = errors.New("the token cannot be checked now, because its issuer's keys cannot be read: try again, or see the server's log")

var errBadSignature = errors.New("the identity token is not signed by a key of its issuer")

// issuerKeys stands in for go-oidc's RemoteKeySet, which asks the issuer again for each forged token,
// and never learns by itself that a key was withdrawn.
type issuerKeys struct {
	issuer Issuer
	log    *slog.Logger
	latest atomic.Pointer[keyReading]
	// turn is held while the issuer is asked. Unlike a mutex, it can be given up on.
	turn      chan struct{}
	allowance *rate.Limiter
}

// keyReading keeps the last good keys through a failure.
type keyReading struct {
	keys    []jose.JSONWebKey
	failure error
	// at is the time of the reading, and goodAt that of its keys.
	at, goodAt time.Time
}

func newIssuerKeys(issuer Issuer, log *slog.Logger) *issuerKeys {
	k := &issuerKeys{issuer: issuer, log: log, turn: make(chan struct{}, 1), allowance: rate.NewLimiter(rate.Every(IssuerRetryInterval), issuerBurst)}
	k.latest.Store(&keyReading{})
	return k
}

// verify returns the token's payload.
func (k *issuerKeys) verify(ctx context.Context, token *jose.JSONWebSignature) ([]byte, error) {
	id, reading := token.Signatures[0].Header.KeyID, k.latest.Load()
	payload, err := reading.verify(token)
	// A listed key that does not fit is seldom a rotation, so it leaves the allowance to keys that are new.
	if err == nil || reading.lists(id) && time.Since(reading.at) < IssuerRetryInterval {
		return payload, err
	}
	if reading, err = k.newerThan(ctx, reading, reading.failure == nil && !reading.lists(id)); err != nil {
		return nil, err
	}
	if payload, err = reading.verify(token); err != nil && reading.failure != nil && !reading.lists(id) {
		return nil, ErrIssuerUnavailable
	}
	return payload, err
}

func (r *keyReading) lists(id string) bool {
	return id != "" && slices.ContainsFunc(r.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

func (r *keyReading) verify(token *jose.JSONWebSignature) ([]byte, error) {
	id := token.Signatures[0].Header.KeyID
	for _, key := range r.keys {
		if id == "" || key.KeyID == id {
			if payload, err := token.Verify(key); err == nil {
				return payload, nil
			}
		}
	}
	return nil, errBadSignature
}

// newerThan shares one reading among all who wait for it. Once the allowance is spent it gives the old one back,
// or waits if a key may be new: otherwise other callers' unknown keys could have a right token refused.
func (k *issuerKeys) newerThan(ctx context.Context, old *keyReading, mayBeNew bool) (*keyReading, error) {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("%w (%w)", ErrIssuerUnavailable, ctx.Err())
	}
	if latest := k.latest.Load(); latest != old || !mayBeNew && !k.allowance.Allow() {
		return latest, nil
	}
	if mayBeNew && k.allowance.Wait(ctx) != nil {
		return nil, ErrIssuerUnavailable
	}
	k.read(context.WithoutCancel(ctx)) // others may be waiting for it
	return k.latest.Load(), nil
}

// read logs an outage once, at its start. The turn must be held.
func (k *issuerKeys) read(ctx context.Context) {
	keys, err := k.issuer.fetchKeys(ctx)
	last := k.latest.Load()
	switch {
	case ctx.Err() != nil:
		return
	case err != nil && last.failure == nil:
		k.log.Error("cannot read an issuer's keys", "issuer", k.issuer.URL, "known_keys", len(last.keys), "error", err.Error())
	case err == nil && last.failure != nil:
		k.log.Info("read an issuer's keys again", "issuer", k.issuer.URL)
	}
	next := &keyReading{keys: keys, failure: err, at: time.Now(), goodAt: time.Now()}
	if err != nil && !errors.Is(err, errNoKeys) && time.Since(last.goodAt) < MaxKeyAge {
		next.keys, next.goodAt = last.keys, last.goodAt
	}
	k.latest.Store(next)
}

func (k *issuerKeys) keepFresh(ctx context.Context) {
	for {
		select {
		case k.turn <- struct{}{}:
			k.read(ctx)
			<-k.turn
		case <-ctx.Done():
			return
		}
		pause := KeyRefreshInterval
		if k.latest.Load().failure != nil {
			pause = outageRetryInterval
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
