//go:build soak

package faults

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the faults, the traffic and the questions")
	duration = flag.Duration("duration", 3*time.Minute, "how long to go on making faults")
)

// soak mixes faults on real sockets. The seed fixes what happens, though not how it interleaves.
type soak struct {
	*fakeRig
	random *rand.Rand
	// changing is the group whose topic is deleted and grown. It has no other traffic.
	changing *group
}

func TestSoak(t *testing.T) {
	goroutines := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, goroutines) })
	s := &soak{fakeRig: onLoopback(t), random: rand.New(rand.NewPCG(*seed, 0))}
	s.pace = 40 * time.Millisecond
	s.network.SetDelay(roundTrip)
	for i := range 8 {
		s.addGroup(fmt.Sprint("group-", i), 1+i%4, i%2 == 0)
	}
	stopWorking := s.keepWorking(*seed, s.groups...)
	stopLargeRecords := s.keepWritingLargeRecords(s.addGroup("large", 3, false), s.addGroup("large-stuck", 3, true))
	s.changing = s.addGroup("changing", 2, true)
	stopAsking, stopPestering := s.keepAsking(4, *seed), s.repeat(4, *seed+1, s.pester)
	stopCrowds := s.repeat(2, *seed+2, s.crowd)

	var rounds int
	var slowestRecovery, slowestCall time.Duration
	for began := time.Now(); time.Since(began) < *duration; rounds++ {
		s.wreakHavoc()
		slowestRecovery = max(slowestRecovery, s.awaitRecovery())
	}
	stopCrowds()
	stopPestering()
	stopAsking()
	stopWorking()
	stopLargeRecords()
	for _, a := range s.answers {
		slowestCall = max(slowestCall, a.ended.Sub(a.began))
	}
	s.wantHarm()
	t.Logf("seed %d, %d rounds: %s", *seed, rounds, s.tally())
	t.Logf("slowest call %v, slowest recovery %v", slowestCall.Round(time.Millisecond), slowestRecovery.Round(time.Millisecond))
}

// wreakHavoc overlaps a few faults, and then mends them all.
func (s *soak) wreakHavoc() {
	names := slices.Sorted(maps.Keys(brokerFaults))
	for range 1 + s.random.IntN(3) {
		name, node := names[s.random.IntN(len(names))], s.random.Int32N(brokers)
		brokerFaults[name].begin(s.network.Broker(node))
		s.t.Logf("broker %d is %s", node, name)
		for range 3 {
			time.Sleep(time.Duration(s.random.Int64N(int64(800 * time.Millisecond))))
			s.changeCluster()
		}
	}
	for _, b := range s.network.Brokers() {
		mend(b)
	}
}

func (s *soak) changeCluster() {
	switch s.random.IntN(8) {
	case 0:
		s.cluster.ShufflePartitionLeaders()
	case 1:
		s.cluster.RehashCoordinators()
	case 2:
		s.deleteTopic(s.changing)
		s.recreateTopic(s.changing, 1+s.random.IntN(3))
	case 3:
		s.growTopic(s.changing)
		must(s.t, s.changing.consume(s.t.Context()))
	}
}

// keepWritingLargeRecords writes records of up to 900 KB, seldom enough for the embedded brokers to hold them all.
func (s *soak) keepWritingLargeRecords(groups ...*group) (stop func()) {
	noise := make([]byte, 900_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	return s.repeat(len(groups), *seed+3, func(i int, random *rand.Rand) {
		groups[i].value = noise[:1+random.IntN(len(noise))]
		s.work(groups[i], random)
		pause(s.t.Context(), max(time.Second/2, *duration/200))
	})
}

// crowd is many gates on one group. They arrive while others' readings are under way, and wait for different times.
func (s *soak) crowd(_ int, random *rand.Rand) {
	g := s.groups[random.IntN(len(s.groups))]
	var gates sync.WaitGroup
	for range 200 {
		wait := time.Duration(random.IntN(4)) * 400 * time.Millisecond
		gates.Go(func() { s.ask(g, askGate(wait)) })
		time.Sleep(time.Duration(random.Int64N(int64(roundTrip))))
	}
	gates.Wait()
}

// pester is a caller who gives up early, or names a group that does not exist.
func (s *soak) pester(_ int, random *rand.Rand) {
	g := s.groups[random.IntN(len(s.groups))]
	if random.IntN(2) == 0 {
		s.ask(&group{name: fmt.Sprint("unknown-", random.Uint64()), history: []state{nil}}, questions[random.IntN(len(questions))])
		return
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	time.AfterFunc(time.Duration(random.Int64N(int64(4*roundTrip))), cancel)
	questions[random.IntN(len(questions))](ctx, s.api, g)
}

func TestSoakOfUnknownGroupNames(t *testing.T) { askUnknownNames(t, 100_000) }
