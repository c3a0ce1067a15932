package service_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// stick gives the traffic to one log at a time, as Java's producer does with records that have no key. The first log also gets keyed ones.
func (r *run) stick(partitions int, rate, batch, keyed float64) {
	r.topic(each(partitions, 0)...)
	r.batches(second)
	var turn func()
	turn = func() {
		for _, l := range r.logs {
			l.rate = 0
		}
		r.logs[r.random.IntN(partitions)].rate = rate
		r.logs[0].rate += keyed
		r.after(lag.Seconds(batch/rate), turn)
	}
	turn()
}

// joinInOrder shares the logs among members that each work through one queue.
func (r *run) joinInOrder(members int, capacity float64) {
	for own := range slices.Chunk(r.logs, len(r.logs)/members) {
		c := r.join(capacity, 5*second)
		c.logs, c.oldestFirst = own, true
	}
}

func TestAStickyPartitionerMisleadsNoDiagnosis(t *testing.T) {
	for name, c := range map[string]struct {
		stage  func(*run)
		health lagv1.Health
		// cause is unspecified for a group that no warning may accuse.
		cause lagv1.Cause
	}{
		"one turn outpaces a member": {func(r *run) { r.stick(6, 24, 343, 0); r.joinInOrder(6, 8) }, recovering, 0},
		"turns wait in one queue": {func(r *run) {
			r.stick(12, 24, 343, 0)
			r.backlog(1500, minute)
			r.joinInOrder(1, 36)
		}, recovering, 0},
		"too little capacity": {func(r *run) { r.stick(12, 24, 343, 0); r.joinInOrder(2, 8) }, fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY},
		"a hot key beside it": {func(r *run) { r.stick(6, 18, 170, 16); r.joinInOrder(6, 12) }, fallingBehind, lagv1.Cause_CAUSE_HOT_PARTITION},
		"one partition is stuck": {func(r *run) {
			r.stick(6, 24, 170, 0)
			r.joinInOrder(2, 100)
			r.hang(2)
		}, isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.commitLog = true
				c.stage(r)
				r.pass(4 * minute)
				for range 4 {
					r.pass(101 * second)
					if r.through(r.world); c.cause == 0 {
						r.forbidAlarm(r.expectHealth(c.health))
					} else {
						r.expectFirst(c.health, c.cause)
					}
					r.api.Close()
				}
			})
		})
	}
}

func TestAStickyPartitionerMakesNoDeficitOfADelay(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.stick(6, 60, 120, 0)
		for i, l := range r.logs {
			l.delay = 5 * minute
			r.poller(500, second, i)
		}
		r.pass(30 * minute)
		for range 20 {
			r.forbidAlarm(r.explainWith(&lagv1.ExplainStallRequest{StallAfter: durationpb.New(10 * minute)}))
			r.pass(47 * second)
		}
	})
}

func TestAKeyThatMovesToAnotherPartitionIsNoTurn(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20, 1, 1, 0)
		r.joinInOrder(4, 12)
		r.pass(5*minute, func() { r.logs[0].rate, r.logs[3].rate = 0, 20 })
		for range 3 {
			r.pass(minute)
			r.expectOutcome(never)
		}
	})
}

func TestStickyTrafficThatHasStoppedIsNotAwaited(t *testing.T) {
	for silentFor := 40 * second; silentFor < 5*minute; silentFor += 29 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.stick(6, 30, 343, 0)
			r.joinInOrder(2, 5)
			r.pass(10*minute, func() {
				for _, l := range r.logs {
					l.batchEvery = time.Hour
				}
			})
			r.pass(silentFor)
			r.expectOutcome(catchingUp)
		})
	}
}

func TestPartitionsThatNeverGetATurnTakeNoShare(t *testing.T) {
	for _, c := range []struct {
		partitions, busy int
		stay             time.Duration
	}{{12, 2, 15 * second}, {12, 3, 10 * second}, {4, 2, 20 * second}, {12, 2, 3 * second}} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(c.partitions, 0)...)
			r.joinEach(25, 5*second)
			turn := 0
			r.repeat(c.stay, func() {
				r.logs[turn%c.busy].rate, r.logs[(turn+1)%c.busy].rate = 0, 100
				turn++
			})
			r.pass(10 * minute)
			r.expectOutcome(never)
		})
	}
}
