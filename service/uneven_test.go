package service_test

import (
	"fmt"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These are groups whose last few seconds are unlike the rest.

func TestAHiccupDoesNotHideADeficit(t *testing.T) {
	for name, hiccup := range map[string]func(r *run, c *consumer, lasts time.Duration){
		"producer": func(r *run, _ *consumer, lasts time.Duration) {
			r.logs[0].rate = 0
			r.after(lasts, func() { r.logs[0].rate = 194; r.logs[0].append(int64(194*lasts.Seconds()), r.now) })
		},
		"consumer": func(r *run, c *consumer, lasts time.Duration) { c.pausedUntil = r.now.Add(lasts) },
	} {
		for at := 3 * second; at < 12*second; at += 2 * second {
			t.Run(fmt.Sprint(name, " at ", at), func(t *testing.T) {
				atEveryPhase(t, func(r *run) {
					r.topic(0)
					r.pass(time.Hour, func() {
						r.logs[0].rate = 194
						r.bulkLoad(350)
						c := r.join(97, 2*second, 0)
						r.after(2*second+at, func() { hiccup(r, c, second) })
					})
					r.pass(2 * second)
					r.expectOutcome(never)
				})
			})
		}
	}
}

func TestALullBetweenBurstsIsNoRecovery(t *testing.T) {
	for _, period := range []time.Duration{23 * second, 37 * second, 59 * second} {
		t.Run(period.String(), func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				r.topic(30)
				r.join(80, second, 0)
				r.repeat(period, func() { r.bulkLoad(int64(70 * period.Seconds())) })
				r.pass(21*period - 3*second)
				r.expectFirst(lagv1.Health_HEALTH_FALLING_BEHIND, lagv1.Cause_CAUSE_UNDER_CAPACITY)
			})
		})
	}
}

func TestABriefSilenceOfTheProducerIsNoCatchUp(t *testing.T) {
	for at := 9 * second; at < 12*second; at += second / 2 {
		atEveryPhase(t, func(r *run) {
			r.topic(900)
			r.bulkLoad(20_000)
			r.join(500, 2*second, 0)
			r.pass(2*second, func() {
				r.after(at, func() { r.logs[0].rate = 0 })
				r.after(at+2*second, func() { r.logs[0].rate = 900 })
			})
			if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.Outcome != never && answer.Outcome != unknown {
				r.Errorf("silent from %v: %s", at, answer.Summary)
			}
		})
	}
}

func TestAProducersPauseIsNoRecovery(t *testing.T) {
	for silentFor := second; silentFor < 14*second; silentFor += 4 * second {
		once(t, func(r *run) {
			r.topic(30)
			r.join(18, 5*second, 0)
			r.pass(5*minute, func() { r.logs[0].rate = 0 })
			r.pass(silentFor)
			if answer := r.explain(); answer.Health != fallingBehind && answer.Health != cannotTell {
				r.Errorf("after %v: %s", silentFor, answer.Summary)
			}
			r.pass(20 * second)
			r.expectOutcome(catchingUp)
		})
	}
}

func TestAnOutageThatHasEndedIsNoLackOfCapacity(t *testing.T) {
	for since := 5 * second; since < 90*second; since += 20 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(5, 5)
			r.batches(second)
			c := r.poller(15, 3*second, 0, 1)
			c.style = betweenPolls
			r.backlog(150, 30*second)
			r.pass(45*second, func() { c.pausedUntil = r.now.Add(90 * second) })
			r.pass(90*second + since)
			r.forbidAlarm(r.explain())
		})
	}
}

func TestASlowProducerClockMakesNoSilenceOfThePast(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(2, 2)
		r.batches(second)
		r.logs[0].backdate, r.logs[1].backdate = 10*minute, 10*minute
		r.backlog(1000, 500*second)
		r.join(8, second, 0, 1)
		r.pass(3*minute + second/10)
		r.expectNear("produce rate", r.expectOutcome(catchingUp).ProduceRate, 4, 0.15)
	})
}

func TestTheLongestOfAHabitOfPausesIsNoOutage(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(15)
		c := r.poller(20, second, 0)
		c.style, c.pollLimit = betweenPolls, 10
		r.backlog(1500, 100*second)
		for _, pause := range []time.Duration{25 * second, 27 * second, 24 * second, 26 * second, 25 * second, 33 * second} {
			r.pass(40*second, func() { c.pausedUntil = r.now.Add(pause) })
			r.pass(pause)
		}
		r.pass(15 * second)
		r.expectOutcome(never)
	})
}

func TestASuddenSlowdownIsNoOutage(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		c := r.join(15, minute, 0)
		r.pass(8*minute, func() { c.capacity = 2 })
		for range 3 {
			r.pass(35 * second)
			r.expectOutcome(never)
		}
	})
}
