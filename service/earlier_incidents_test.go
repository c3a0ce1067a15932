package service_test

import (
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These groups have a past, which must neither excuse nor accuse them now.

func TestEarlierHangsDoNotMakeTheNextHealthy(t *testing.T) {
	for earlier := 2; earlier <= 3; earlier++ {
		withLog(t, func(r *run) {
			r.join(1000, 5*second, 0)
			for range earlier {
				r.skip(5*minute, func() { r.hang(0) })
				r.skip(10*minute, func() { r.logs[0].hung = false })
			}
			r.skip(5*minute, func() { r.hang(0) })
			if r.skip(15 * minute); earlier == 3 {
				r.expectText(r.expectHealth(cannotTell).Summary, "a habit or a hang")
				r.skip(6 * minute)
			}
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
		})
	}
}

func TestADeployThatChangesTheCommitIntervalChangesWhatIsAStall(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(10 * minute))
		r.skip(2*time.Hour, r.start(second))
		r.skip(30*minute, func() { r.hang(0) })
		r.skip(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
	withLog(t, func(r *run) {
		r.change(r.start(second))
		r.skip(2*time.Hour, r.start(5*minute))
		for range 3 {
			r.skip(time.Until(r.members[0].nextCommit) + second)
		}
		r.skip(4 * minute)
		r.forbidAlarm(r.expectHealth(healthy))
	})
}

func TestMembersThatJoinDoNotShortenASlowTimersWaits(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(5 * minute))
		c := r.members[0]
		r.skip(time.Until(c.nextCommit) + second)
		for range 6 {
			r.skip(time.Until(c.nextCommit)-minute, func() { r.join(500, 5*minute); r.rebalanced() })
			r.skip(2 * minute)
		}
		r.skip(3 * minute)
		r.expectHealth(healthy)
	})
}

func TestASpeedThatHasHeldForMinutesOutweighsEarlierUpsAndDowns(t *testing.T) {
	withLog(t, func(r *run) {
		r.backlog(30_000, 1500*second)
		c := r.join(14, second, 0)
		for range 3 {
			r.skip(3*minute, func() { c.capacity = 50 })
			r.skip(4*minute, func() { c.capacity = 14 })
		}
		r.skip(100 * second)
		if answer := r.expectOutcome(catchingUp); answer.EtaHighSeconds != nil {
			r.Errorf("it is too slow now, and yet: %s", answer.Summary)
		}
		r.skip(3 * minute)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
}

func TestAnOldLossIsToldWithItsAgeAndIsNoAlarm(t *testing.T) {
	withLog(t, func(r *run) {
		l := r.logs[0]
		r.change(r.start(5 * second))
		r.watch(minute, func() { l.hung = true })
		r.watch(3*minute, func() { l.start = l.end - 1000 })
		r.watch(minute, func() { l.hung = false })
		r.watch(5 * minute)
		r.expectText(r.expectFirst(healthy, lagv1.Cause_CAUSE_RECORDS_EXPIRED).Summary, "needs a look")
		r.watch(time.Hour)
		r.expectText(r.expectNoAlarm().Summary, "the last of them 1h 4m ago")
	})
}

func TestOneJoinDoesNotReviveALoopThatEnded(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(second))
		r.watch(2 * minute)
		for range 6 {
			r.pass(15 * second)
			r.restart(r.members[0], 5*second)
		}
		r.expectFirst(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
		r.watch(8*minute, func() { r.join(500, second); r.rebalanced() })
		r.watch(2 * minute)
		r.expectNoAlarm()
	})
}

func TestEarlierOutagesDoNotExcuseAHang(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		c := r.join(2000, second, 0)
		r.rebalanced()
		for _, down := range []time.Duration{20 * minute, 12 * minute} {
			r.pass(3 * minute)
			r.restart(c, down)
		}
		r.pass(3*minute, func() { r.hang(0) })
		r.pass(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestHangsThatRestartsEndedDoNotExcuseTheNext(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		for _, hung := range []time.Duration{20 * minute, 12 * minute} {
			r.pass(3*minute, func() { r.hang(0) })
			r.pass(hung)
			r.restart(crew[0], 5*second)
			r.change(func() { r.logs[0].hung = false })
		}
		r.pass(25*minute, func() { r.hang(0) })
		r.pass(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)
	})
}

func TestAGrowingDistanceIsNoStaleCheckpoint(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.topic(100)
		r.uneven()
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.backlog(6000, minute)
		c := r.join(98, 5*minute, 0)
		c.hidden = true
		r.skip(70 * minute)
		r.skip(time.Until(c.nextCommit) + 20*second)
		if a := r.explain(); a.Health == healthy {
			r.Errorf("%.0f unread, from 6000: %v: %s | %s", float64(r.logs[0].end)-r.logs[0].position, a.Confidence, a.Summary, r.estimate(&lagv1.EstimateCatchUpRequest{}).Summary)
		}
	})
}

func TestAnEarlierVersionsSlowCommitsDoNotMakeAHangHealthy(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(minute))
		r.skip(10*minute, r.start(second))
		r.skip(80*second, func() { r.hang(0) })
		r.skip(minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestCheckpointsThatTakeLongAreHealthy(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.topic(3, 3, 50, 50)
		r.uneven()
		r.protocol, r.jitter = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL, 0.1
		c := r.join(1000, 2*minute, 0, 1, 2, 3)
		c.hidden, c.style, c.stale = true, atCheckpoint, 40*second
		r.watch(40 * minute)
		for range 60 {
			r.skip(40*second, func() { c.stale = lag.Seconds(35 + 10*r.random.Float64()) })
			if answer := r.glance(); answer.Health != healthy {
				r.Fatal(answer.Summary)
			}
		}
	})
}
