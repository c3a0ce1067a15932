package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/wiretap"
	"github.com/lagquery/lagquery/server"
	"github.com/lagquery/lagquery/service"
)

// heapSlack allows for bounded caches, the fake cluster and the runtime's own growth.
const heapSlack = 1 << 20

// primeGoroutines has the runtime make its records of goroutines beforehand, as it never frees them.
var primeGoroutines = sync.OnceFunc(func() {
	release := make(chan struct{})
	var running sync.WaitGroup
	for range 6000 {
		running.Go(func() { <-release })
	}
	close(release)
	running.Wait()
})

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only demotes what sync.Pools hold
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func wantHeapBack(t *testing.T, before int64) {
	t.Helper()
	grown := liveHeap() - before
	if t.Logf("the heap grew by %d KiB", grown>>10); grown > heapSlack {
		t.Error("that is too much")
	}
}

// leavesNoTrace checks that, some minutes after the load, the running service holds nothing for it.
func (r *fakeRig) leavesNoTrace(load func()) {
	r.t.Helper()
	primeGoroutines()
	synctest.Wait()
	goroutines, heap := goleak.IgnoreCurrent(), liveHeap()
	load()
	r.answers = nil
	time.Sleep(4 * time.Minute)
	requests := r.network.TotalRequests()
	time.Sleep(4 * time.Minute)
	if more := r.network.TotalRequests() - requests; more > 0 {
		r.t.Errorf("%d requests were sent with nobody asking", more)
	}
	goleak.VerifyNone(r.t, goroutines)
	wantHeapBack(r.t, heap)
	r.awaitRecovery()
}

func TestCallersWhoCancelHarmNobodyElse(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		r.stageAroundFaulty()
		r.network.SetDelay(20 * time.Millisecond)
		r.leavesNoTrace(func() {
			stop := r.repeat(50, 2, func(i int, random *rand.Rand) { r.askAndCancel(r.groups[i%len(r.groups)], random) })
			r.endure(func() {})
			r.wantNo("fell short", fellShort)
			r.network.Broker(faulty).SetFault(wiretap.Silent)
			time.Sleep(3 * time.Second)
			stop()
			mend(r.network.Broker(faulty))
		})
	})
}

// askAndCancel gives up at some point of a call, which must then return at once.
func (r *fakeRig) askAndCancel(g *group, random *rand.Rand) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	after, began := time.Duration(random.Int64N(int64(100*time.Millisecond))), time.Now()
	time.AfterFunc(after, cancel)
	if random.IntN(5) == 0 {
		_, _ = r.api.EstimateCatchUp(ctx, &lagv1.EstimateCatchUpRequest{Group: g.name}) // only its return matters
	} else {
		questions[random.IntN(len(questions))](ctx, r.api, g)
	}
	if took := time.Since(began); took > after {
		r.t.Errorf("a call that was cancelled after %v took %v", after, took)
	}
}

func TestAThousandWaitingGatesShareTheirRequests(t *testing.T) {
	const gates, measured = 1000, 2 * time.Second
	simulate(t, func(r *fakeRig) {
		for i := range 50 {
			g := r.addGroup(fmt.Sprint("deploy-", i), 3, false)
			must(r.t, g.write(r.t.Context(), i%3, 1))
		}
		r.leavesNoTrace(func() {
			var waiting sync.WaitGroup
			for i := range gates {
				waiting.Go(func() {
					if a := r.ask(r.groups[i%len(r.groups)], askGate(time.Minute)); !strings.Contains(a.why, "is caught up on") {
						r.t.Error(a)
					}
				})
			}
			time.Sleep(1100 * time.Millisecond)
			before := r.network.TotalRequests()
			time.Sleep(measured)
			rate := float64(r.network.TotalRequests()-before) / measured.Seconds()
			if r.t.Logf("%d gates cause %.0f requests a second", gates, rate); rate == 0 || rate > gates/2 {
				r.t.Error("want some, and far fewer than the gates")
			}
			for _, g := range r.groups {
				must(r.t, g.consume(r.t.Context()))
			}
			waiting.Wait()
		})
	})
}

func TestUnknownGroupNamesAreNotRemembered(t *testing.T) { askUnknownNames(t, 4_000) }

// askUnknownNames uses names so long that remembering even 4,000 would show.
func askUnknownNames(t *testing.T, names int) {
	const callers = 100
	simulate(t, func(r *fakeRig) {
		r.addGroup("orders", 1, false)
		r.network.SetDelay(0) // callers await suggestions on a mutex, which would stop the clock
		r.leavesNoTrace(func() {
			var asking sync.WaitGroup
			for caller := range callers {
				asking.Go(func() {
					for i := caller; i < names; i += callers {
						_, err := r.api.GetGroupLag(r.t.Context(), &lagv1.GetGroupLagRequest{Group: fmt.Sprintf("%01000d", i)})
						if status.Code(err) != codes.NotFound {
							r.t.Errorf("name %d: got %v, want NotFound", i, err)
							return
						}
					}
				})
			}
			asking.Wait()
			r.t.Logf("%d names took %d requests", names, r.network.TotalRequests())
		})
	})
}

func TestWatchingTooManyGroupsIsRefusedAtOnce(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		r.serve(r.kafka, service.Config{MaxWatchedGroups: 2})
		for i := range 3 {
			r.addGroup(fmt.Sprint("watched-", i), 1, true)
		}
		estimate := func(g *group) error {
			_, err := r.api.EstimateCatchUp(r.t.Context(), &lagv1.EstimateCatchUpRequest{Group: g.name, Window: durationpb.New(2 * time.Second)})
			return err
		}
		r.leavesNoTrace(func() {
			results := make(chan error)
			for _, g := range r.groups[:2] {
				go func() { results <- estimate(g) }()
			}
			synctest.Wait()
			began := time.Now()
			if err := estimate(r.groups[2]); status.Code(err) != codes.ResourceExhausted || time.Since(began) > 0 {
				r.t.Errorf("got %v after %v, want ResourceExhausted at once", err, time.Since(began))
			}
			if a := r.ask(r.groups[2], askLag(false)); a.grade != right {
				r.t.Error(a)
			}
			must(r.t, errors.Join(<-results, <-results, estimate(r.groups[2])))
		})
	})
}

// pooled are the goroutines at both ends of a connection to Kafka, which outlives the call that opened it.
var pooled = []goleak.Option{
	goleak.IgnoreAnyFunction("github.com/IBM/sarama.(*Broker).responseReceiver"),
	goleak.IgnoreAnyFunction("github.com/twmb/franz-go/pkg/kfake.(*clientConn).read"),
	goleak.IgnoreAnyFunction("github.com/twmb/franz-go/pkg/kfake.(*clientConn).read.func1"),
	goleak.IgnoreAnyFunction("github.com/twmb/franz-go/pkg/kfake.(*clientConn).write"),
}

func TestCallersWhoDoNotReadHoldUpNobodyElse(t *testing.T) {
	const readers = 2
	r := onLoopback(t)
	r.kafka.Timeout = patience
	r.serve(r.kafka, service.Config{})
	r.addGroup("orders", 3, true)
	must(t, r.stage.CreateTopic(t.Context(), "wide", 1000))
	must(t, r.stage.Commit(t.Context(), "wide", "wide", stage.Offsets{0: 0}))
	address := r.listen().HTTPAddr()
	wantHTTP(t, address, "/v1/groups/wide/lag", `"totalLag":"0"`)
	goroutines, heap := goleak.IgnoreCurrent(), liveHeap()

	var sockets []net.Conn
	for range readers {
		socket, err := net.Dial("tcp", address)
		must(t, err)
		defer socket.Close()
		// More answers than the kernel will hold.
		_, err = socket.Write([]byte(strings.Repeat("GET /v1/groups/wide/lag HTTP/1.1\r\nHost: "+address+"\r\n\r\n", 100)))
		must(t, err)
		sockets = append(sockets, socket)
	}
	r.await("the server's writes to block", func() bool { return blockedWrites() >= readers })
	wantHTTP(t, address, "/v1/groups/wide/lag", `"totalLag":"0"`)
	r.awaitRecovery()

	for _, socket := range sockets {
		must(t, socket.Close())
	}
	r.await("the server's goroutines to end", func() bool { return goleak.Find(append(pooled, goroutines)...) == nil })
	wantHeapBack(t, heap)
}

func blockedWrites() int {
	var stacks bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a buffer takes everything
	return bytes.Count(stacks.Bytes(), []byte(".waitWrite("))
}

// listen serves the API on loopback until the test ends.
func (r *rig) listen() *server.Server {
	s, err := server.Listen(server.Config{HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}, r.api)
	must(r.t, err)
	served := make(chan error)
	go func() { served <- s.Serve(r.t.Context()) }()
	r.t.Cleanup(func() { must(r.t, <-served) })
	return s
}
