package server

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
)

const (
	// freeMistakes are refused at once. Each further one waits twice as long as the last, up to longestHold.
	freeMistakes = 10
	firstHold    = 125 * time.Millisecond
	longestHold  = 2 * time.Second
	// forgetMistakesAfter is the quiet that clears an address.
	forgetMistakesAfter = time.Minute

	maxRememberedAddresses = 4096
	maxHeldRefusals        = 1000
)

// wrongTokens holds back the refusals of an address that keeps sending wrong tokens. A right token never
// comes here, so it is neither slowed nor locked out, even from the same proxy; nor does it clear the count.
type wrongTokens struct {
	mu        sync.Mutex
	byAddress *simplelru.LRU[netip.Addr, mistakes]
	held      chan struct{}
}

type mistakes struct {
	count int
	last  time.Time
}

func newWrongTokens() *wrongTokens {
	byAddress, _ := simplelru.NewLRU[netip.Addr, mistakes](maxRememberedAddresses, nil) // fails only for a size below 1
	return &wrongTokens{byAddress: byAddress, held: make(chan struct{}, maxHeldRefusals)}
}

// hold returns the refusal when it is due, or at once if the caller leaves or the server stops.
func (w *wrongTokens) hold(ctx context.Context, stopping <-chan struct{}, refusal error) error {
	delay := w.count(addressOf(ctx))
	if delay == 0 {
		return refusal
	}
	select {
	case w.held <- struct{}{}:
		defer func() { <-w.held }()
	default:
		return &failure{
			code: codes.ResourceExhausted, reason: "TOO_MANY_WRONG_TOKENS", retryAfter: longestHold,
			message: "too many wrong tokens are arriving, and this is one: " + refusal.Error(),
		}
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	case <-stopping:
	}
	return refusal
}

func (w *wrongTokens) count(from netip.Addr) (delay time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	made, _ := w.byAddress.Get(from)
	if time.Since(made.last) > forgetMistakesAfter {
		made.count = 0
	}
	w.byAddress.Add(from, mistakes{count: made.count + 1, last: time.Now()})
	if made.count < freeMistakes {
		return 0
	}
	return min(firstHold<<min(made.count-freeMistakes, 16), longestHold)
}

// addressOf takes an IPv6 /64 for one address, as one host may have all of it. It trusts no X-Forwarded-For.
func addressOf(ctx context.Context) netip.Addr {
	from, found := peer.FromContext(ctx)
	if !found {
		return netip.Addr{}
	}
	hostPort, _ := netip.ParseAddrPort(from.Addr.String()) // all that are not IP share the zero address
	address := hostPort.Addr().Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}
