package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/lagquery/lagquery/internal/wiretap"
	"github.com/lagquery/lagquery/service"
)

// faulty is the broker that tests break. It is the first that the service is told of.
const faulty = 0

// stageAroundFaulty stages groups that need the faulty broker as a leader and as a coordinator,
// and returns one that does not need it.
func (r *fakeRig) stageAroundFaulty() (bystander *group) {
	r.placeGroup("led", true, 1, faulty, 1, 2)
	r.placeGroup("coordinated", false, faulty, 1, 2)
	return r.placeGroup("bystander", false, 2, 1, 2)
}

// endure keeps callers asking through an incident, and checks the limits on calls and on recovery.
func (r *fakeRig) endure(incident func()) {
	r.t.Helper()
	stop := r.keepAsking(2, 1)
	time.Sleep(time.Second)
	incident()
	recovered := time.Now().Add(recoveryLimit)
	time.Sleep(recoveryLimit + 2*time.Second)
	stop()

	r.t.Log(r.tally())
	r.wantNo("took too long", func(a graded) bool { return a.ended.Sub(a.began) > callLimit })
	r.wantNo("fell short after the time to recover", func(a graded) bool { return a.grade != right && a.ended.After(recovered) })
	for _, g := range r.groups {
		if len(r.answersThat(func(a graded) bool { return a.group == g && a.began.After(recovered) })) == 0 {
			r.t.Errorf("nothing was answered about %s after the time to recover", g.name)
		}
	}
}

func fellShort(a graded) bool { return a.grade != right }

func (r *fakeRig) wantHarm() {
	r.t.Helper()
	if len(r.answersThat(fellShort)) == 0 {
		r.t.Error("the fault touched no answer, so it proves nothing")
	}
}

// fillPools has many callers ask of slow brokers, which leaves many idle connections.
func (r *fakeRig) fillPools() {
	r.awaitRecovery()
	r.network.SetDelay(time.Second)
	var callers sync.WaitGroup
	for i := range 24 {
		callers.Go(func() { r.ask(r.groups[i%len(r.groups)], askLag(true)) })
		time.Sleep(70 * time.Millisecond)
	}
	callers.Wait()
	r.network.SetDelay(roundTrip)
	r.answers = nil
}

type brokerFault struct {
	begin func(*wiretap.Broker)
	// harmless faults must leave every answer right.
	harmless bool
}

func failing(fault wiretap.Fault) func(*wiretap.Broker) {
	return func(b *wiretap.Broker) { b.SetFault(fault) }
}

var brokerFaults = map[string]brokerFault{
	"silent":               {begin: failing(wiretap.Silent)},
	"hanging up":           {begin: failing(wiretap.HangUp)},
	"truncating":           {begin: failing(wiretap.Truncate)},
	"killed and restarted": {begin: failing(wiretap.Refuse)},
	"losing connections":   {begin: (*wiretap.Broker).StrandConnections},
	"closing connections":  {begin: (*wiretap.Broker).CloseConnections, harmless: true},
	"a little slow":        {begin: func(b *wiretap.Broker) { b.SetDelay(300 * time.Millisecond) }, harmless: true},
	"too slow":             {begin: func(b *wiretap.Broker) { b.SetDelay(4 * time.Second) }},
	"throttling a little":  {begin: func(b *wiretap.Broker) { b.SetThrottle(200 * time.Millisecond) }, harmless: true},
	"throttling hard":      {begin: func(b *wiretap.Broker) { b.SetThrottle(30 * time.Second) }},
}

func mend(b *wiretap.Broker) {
	b.SetFault(wiretap.None)
	b.SetDelay(roundTrip)
	b.SetThrottle(0)
}

func TestAFaultyBrokerHarmsOnlyItsOwnGroupsAndOnlyWhileItLasts(t *testing.T) {
	for name, fault := range brokerFaults {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *fakeRig) {
				bystander := r.stageAroundFaulty()
				r.keepWorking(1, r.groups...)
				r.endure(func() {
					fault.begin(r.network.Broker(faulty))
					time.Sleep(6 * time.Second)
					mend(r.network.Broker(faulty))
				})
				if fault.harmless {
					r.wantNo("fell short", fellShort)
				} else {
					r.wantHarm()
				}
				r.wantNo("about the bystander fell short", func(a graded) bool { return a.group == bystander && fellShort(a) })
			})
		})
	}
}

func TestASilentBrokerAddsNoTimeToGroupsThatDoNotNeedIt(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		bystander := r.stageAroundFaulty()
		r.ask(bystander, askLag(true))
		r.network.Broker(faulty).SetFault(wiretap.Silent)
		defer r.keepAsking(4, 1)()
		for range 20 {
			time.Sleep(250 * time.Millisecond)
			// Each of its two round trips may wait for another caller's.
			if a := r.ask(bystander, askLag(true)); a.grade != right || a.ended.Sub(a.began) > 4*roundTrip {
				r.t.Error(a)
			}
		}
	})
}

func TestOneCallerGetsPastAPoolOfLostConnections(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		r.placeGroup("lonely", true, 1, faulty)
		r.fillPools()
		if open := r.network.Broker(faulty).Connections(); open < 9 {
			r.t.Fatalf("only %d connections are open", open)
		}
		r.network.Broker(faulty).StrandConnections()
		if took := r.awaitRecovery(); took > recoveryLimit {
			r.t.Errorf("recovery took %v", took)
		}
		r.wantHarm()
	})
}

func TestIdleConnectionsThatBrokersClosedCostNoAnswer(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		r.stageAroundFaulty()
		r.fillPools()
		for _, b := range r.network.Brokers() {
			b.CloseConnections()
		}
		r.endure(func() {})
		r.wantNo("fell short", fellShort)
	})
}

func TestLeadersAndCoordinatorsThatKeepMovingCostNoAnswer(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		r.stageAroundFaulty()
		r.keepWorking(1, r.groups...)
		r.endure(func() {
			for range 20 {
				r.cluster.ShufflePartitionLeaders()
				r.cluster.RehashCoordinators()
				time.Sleep(411 * time.Millisecond)
			}
		})
		r.wantNo("fell short", fellShort)
	})
}

func TestGroupsAreFollowedAwayFromABrokerThatNeverReturns(t *testing.T) {
	for _, fault := range []wiretap.Fault{wiretap.Silent, wiretap.Refuse} {
		t.Run(fault.String(), func(t *testing.T) {
			simulate(t, func(r *fakeRig) {
				r.stageAroundFaulty()
				r.keepWorking(1, r.groups...)
				r.endure(func() {
					r.network.Broker(faulty).SetFault(fault)
					time.Sleep(4 * time.Second)
					r.evacuate(faulty)
				})
				r.wantHarm()
			})
		})
	}
}

// failOverUnnoticed has the service learn of two groups' coordinator, which then falls silent and is replaced.
func (r *fakeRig) failOverUnnoticed() (first, second *group) {
	first, second = r.placeGroup("first", true, faulty, 1), r.placeGroup("second", true, faulty, 1)
	r.awaitRecovery()
	r.network.Broker(faulty).SetFault(wiretap.Silent)
	r.evacuate(faulty)
	time.Sleep(recoveryLimit)
	return first, second
}

func TestASilentFormerCoordinatorIsWaitedForOnceAndNotForEachGroup(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		first, second := r.failOverUnnoticed()
		r.ask(first, askLag(true))
		synctest.Wait()
		if a := r.ask(second, askLag(true)); a.grade != right {
			r.t.Error(a)
		}
	})
}

func TestCallersWhoGiveUpEarlyStillLeaveASilentFormerCoordinator(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		g, _ := r.failOverUnnoticed()
		var why string
		for range recoveryLimit / time.Second {
			ctx, cancel := context.WithCancel(r.t.Context())
			time.AfterFunc(time.Second, cancel)
			var got grade
			if got, why = askLag(true)(ctx, r.api, g)(g.since()()); got == right {
				return
			}
		}
		r.t.Errorf("still no answer: %s", why)
	})
}

func TestABrokerThatKnowsNoCoordinatorIsNotTheOnlyOneAsked(t *testing.T) {
	simulate(t, func(r *fakeRig) {
		g := r.placeGroup("orders", true, 1, 2)
		r.cluster.Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.FindCoordinator}, Nodes: []int32{faulty}, Err: kerr.CoordinatorNotAvailable, Count: -1,
		})
		if a := r.ask(g, askLag(false)); a.grade != right {
			r.t.Error(a)
		}
	})
}

func TestKafkaMayBeDownAtStartUp(t *testing.T) {
	for _, fault := range []wiretap.Fault{wiretap.Silent, wiretap.Refuse} {
		t.Run(fault.String(), func(t *testing.T) {
			simulate(t, func(r *fakeRig) {
				r.stageAroundFaulty()
				for _, b := range r.network.Brokers() {
					b.SetFault(fault)
				}
				r.endure(func() {
					time.Sleep(6 * time.Second)
					for _, b := range r.network.Brokers() {
						mend(b)
					}
				})
				r.wantHarm()
			})
		})
	}
}

func TestABadFirstBootstrapAddressCostsNoAnswer(t *testing.T) {
	for _, fault := range []wiretap.Fault{wiretap.Silent, wiretap.Refuse, wiretap.HangUp} {
		t.Run(fault.String(), func(t *testing.T) {
			simulate(t, func(r *fakeRig) {
				r.placeGroup("orders", true, 1, 1, 2)
				r.network.Broker(faulty).SetFault(fault)
				r.kafka.Brokers = append([]string{"localhost:1"}, r.kafka.Brokers...) // nothing listens there
				r.serve(r.kafka, service.Config{})
				r.endure(func() {})
				r.wantNo("fell short", fellShort)
			})
		})
	}
}

func TestOldBrokersAnswerManyGroupsAtOnce(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"2.8": kversion.V2_8_0(), "3.6": kversion.V3_6_0()} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *fakeRig) {
				for i := range 40 {
					r.addGroup(fmt.Sprint("group-", i), 1+i%3, i%2 == 0)
				}
				for _, q := range questions {
					var callers sync.WaitGroup
					for _, g := range r.groups {
						callers.Go(func() { r.ask(g, q) })
					}
					callers.Wait()
					r.cluster.RehashCoordinators()
				}
				r.wantNo("fell short", fellShort)
			}, kfake.MaxVersions(versions))
		})
	}
}
