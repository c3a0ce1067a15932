package security

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// issuer takes a second to number a token that lasts 100, and hangs while it is down.
type issuer struct {
	fetches atomic.Int32
	down    atomic.Bool
}

func (i *issuer) fetch(ctx context.Context, _ string) (token, error) {
	number, expires := i.fetches.Add(1), time.Now().Add(100*time.Second)
	if i.down.Load() {
		<-ctx.Done()
		return token{}, ctx.Err()
	}
	time.Sleep(time.Second)
	return token{value: strconv.Itoa(int(number)), expires: expires}, nil
}

func wantToken(t *testing.T, cache *tokenCache, want string, wait time.Duration) {
	t.Helper()
	began := time.Now()
	if got, err := cache.get(t.Context(), ""); got != want || time.Since(began) != wait {
		t.Errorf("got %q, %v after %v; want %q after %v", got, err, time.Since(began), want, wait)
	}
}

func TestOneTokenIsSharedAndRenewedWithoutAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := &tokenCache{fetch: new(issuer).fetch}
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { wantToken(t, cache, "1", time.Second) })
		}
		callers.Wait()
		time.Sleep(50 * time.Second)
		wantToken(t, cache, "1", 0)
		time.Sleep(2 * time.Second)
		wantToken(t, cache, "2", 0)
	})
}

func TestASilentTokenServerCostsBoundedTimeAndFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(issuer)
		cache := &tokenCache{fetch: server.fetch}
		wantToken(t, cache, "1", time.Second)
		server.down.Store(true)
		time.Sleep(100 * time.Second)

		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := cache.get(hurried, ""); err == nil {
			t.Error("an expired token was given")
		}
		wantToken(t, cache, "", tokenTimeout-time.Second)
		if _, err := cache.get(t.Context(), ""); !errors.Is(err, context.DeadlineExceeded) || server.fetches.Load() != 2 {
			t.Errorf("got %v after %d fetches", err, server.fetches.Load())
		}
		server.down.Store(false)
		time.Sleep(holdOff)
		wantToken(t, cache, "3", time.Second)
	})
}
