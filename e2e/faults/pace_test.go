package faults

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// wantReadings counts, over ten seconds, the request that every reading of a group begins with.
func (r *fakeRig) wantReadings(who string, perSecond int64) {
	r.t.Helper()
	time.Sleep(time.Second)
	before := r.network.Requests()[kmsg.OffsetFetch.Int16()]
	time.Sleep(10 * time.Second)
	if got := r.network.Requests()[kmsg.OffsetFetch.Int16()] - before; got < 9*perSecond || got > 10*perSecond+1 {
		r.t.Errorf("%s took %d readings in 10 s, want %d a second", who, got, perSecond)
	}
}

func TestCallersWhoWaitReadAtTheStatedPace(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		g := r.addGroup("orders", 3, true)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { r.ask(g, askGate(12*time.Second)) })
		}
		r.wantReadings("waiting gates", 4)
		callers.Wait()
		for range 20 {
			callers.Go(func() {
				if _, err := r.api.ExplainStall(r.t.Context(), &lagv1.ExplainStallRequest{Group: g.name, Window: durationpb.New(12 * time.Second)}); err != nil {
					r.t.Error(err)
				}
			})
		}
		r.wantReadings("diagnoses", 8)
		callers.Wait()
		r.wantReadings("a lingering group", 1)
	})
}

func TestASlowBrokerGetsSixteenConnectionsAndLosesThemOnceIdle(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		for i := range 30 {
			r.placeGroup(fmt.Sprint("group-", i), true, 0, 0)
		}
		broker := r.network.Broker(0)
		broker.SetDelay(400 * time.Millisecond)
		stop, most := r.keepAsking(4, 1), 0
		for range 100 {
			time.Sleep(100 * time.Millisecond)
			most = max(most, broker.Connections())
		}
		stop()
		if time.Sleep(3*time.Minute + 5*time.Second); most != 16 || broker.Connections() > 0 {
			r.t.Errorf("it had %d connections at most, and has %d left", most, broker.Connections())
		}
	})
}
