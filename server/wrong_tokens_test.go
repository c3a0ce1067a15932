package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func timeOf(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func TestRepeatedWrongTokensAreSlowedAndRightOnesAreNot(t *testing.T) {
	for way, ask := range map[string]func(h *harness){
		"HTTP": func(h *harness) { h.withToken("wrong").get("/v1/lag").wantError(h.t, 401, "BAD_CREDENTIALS") },
		"hook": func(h *harness) { h.callHook(`"group":"g","token":"wrong"`).wantLine(h.t, 401, "not one of") },
		"gRPC": func(h *harness) { _, _ = h.api.GetGroupLag(h.withToken("wrong").ctx(), &lagv1.GetGroupLagRequest{}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, Config{Auth: twoTokens}, echoCaller)
			var delays []time.Duration
			for range 17 {
				delays = append(delays, timeOf(func() { ask(h) }))
				if took := timeOf(func() { h.withToken(secret).wantCaller(team); h.wantStranger("NO_CREDENTIALS", "required") }); took > 0 {
					t.Errorf("%s: others at that address waited for %v", way, took)
				}
			}
			if got := fmt.Sprint(delays[9:]); got != "[0s 125ms 250ms 500ms 1s 2s 2s 2s]" {
				t.Errorf("%s: from the tenth on, refusals took %s", way, got)
			}
			time.Sleep(forgetMistakesAfter)
			if took := timeOf(func() { ask(h) }); took > 0 {
				t.Errorf("%s: after a quiet minute, a refusal took %v", way, took)
			}
		})
	}
}

func TestAFloodOfWrongTokensHoldsFewCallsAndNoRightOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{Auth: twoTokens}, echoCaller)
		const surplus = 50
		var flood sync.WaitGroup
		answers := make(chan codes.Code, freeMistakes+maxHeldRefusals+surplus)
		for range cap(answers) {
			flood.Go(func() {
				_, err := h.api.GetGroupLag(h.withToken("wrong").ctx(), &lagv1.GetGroupLagRequest{})
				answers <- status.Code(err)
			})
		}
		synctest.Wait()
		atOnce := map[codes.Code]int{}
		for len(answers) > 0 {
			atOnce[<-answers]++
		}
		if len(atOnce) != 2 || atOnce[codes.Unauthenticated] != freeMistakes || atOnce[codes.ResourceExhausted] != surplus {
			t.Errorf("answered at once: %v", atOnce)
		}
		if took := timeOf(func() { h.withToken(secret).wantCaller(team); must(t, h.stop()); flood.Wait() }); took >= firstHold {
			t.Errorf("a right token and the shutdown took %v", took)
		}
	})
}

func TestMistakesAreCountedByAddressInBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWrongTokens()
		slowed := func(address string) bool {
			ctx := peer.NewContext(context.Background(), &peer.Peer{Addr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address))})
			return timeOf(func() { _ = w.hold(ctx, nil, errors.New("wrong")) }) > 0
		}
		for i := range freeMistakes {
			slowed(fmt.Sprintf("192.0.2.1:%d", 1000+i))
			slowed(fmt.Sprintf("[2001:db8::%d]:1", i))
		}
		for address, want := range map[string]bool{
			"192.0.2.1:1": true, "[::ffff:192.0.2.1]:1": true, "192.0.2.2:1": false, "[2001:db8::ffff]:1": true, "[2001:db8:0:1::1]:1": false,
		} {
			if slowed(address) != want {
				t.Errorf("%s: want slowed to be %t", address, want)
			}
		}
		for i := range 2 * maxRememberedAddresses {
			slowed(fmt.Sprintf("[2001:db8:%x::1]:1", i+1))
		}
		if w.byAddress.Len() > maxRememberedAddresses {
			t.Errorf("%d addresses are remembered", w.byAddress.Len())
		}
	})
}
