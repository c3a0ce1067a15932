package service_test

import (
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestOnePauseShowsAnOffByOneOnSeveralPartitions(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20, 20, 20)
		r.join(1000, second, 0, 1, 2).short = 1
		r.pass(minute)
		r.change(func() { r.after(second, r.stopTraffic) })
		r.explain()
		r.pass(3 * second)
		if answer := r.expectFirst(healthy, lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE); answer.Findings[0].Confidence != confirmed {
			r.Errorf("the habit was watched, and is only %v", answer.Findings[0].Confidence)
		}
	})
}

func TestSpurtsShowAnOffByOneThatCommitsAfterEveryPoll(t *testing.T) {
	for phase := second / 4; phase < 8*second; phase += 3 * second / 2 {
		atEveryPhase(t, func(r *run) {
			r.topic(10, 10, 10)
			r.join(1000, second/10, 0, 1, 2).short = 1
			r.repeat(8*second, func() {
				r.logs[0].rate, r.logs[1].rate, r.logs[2].rate = 10, 10, 10
				r.after(second, r.stopTraffic)
			})
			r.pass(48*second + phase)
			r.expectFirst(healthy, lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE)
		})
	}
}

func TestTheCommitLogShowsAnOffByOneSoonAfterTrafficEnds(t *testing.T) {
	for _, every := range []time.Duration{second / 10, second, 5 * second} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(10, 10, 10)
			r.join(1000, every, 0, 1, 2).short = 1
			r.pass(minute, r.stopTraffic)
			r.pass(20 * second)
			r.expectFirst(healthy, lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE)
		})
	}
}

func (w *world) stopTraffic() {
	for _, l := range w.logs {
		l.rate = 0
	}
}

func TestAnOffByOneShowsBetweenBatches(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20)
		r.batches(second)
		r.join(5000, second/5, 0).short = 1
		r.pass(minute + second/2)
		r.expectFirst(healthy, lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE)
	})
}

func TestAnOffByOneOnAQuietTopicIsNoStall(t *testing.T) {
	for _, short := range []int64{0, 1} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(0, 0, 0, 0)
			r.join(1000, second/10, 0, 1, 2, 3).short = short
			for _, i := range []int{3, 0, 1, 2, 0, 1, 2, 0, 1} {
				r.pass(40*second, func() { r.logs[i].append(1, r.now) })
			}
			if r.pass(30 * second); short == 0 {
				r.expectNoAlarm()
			} else {
				r.expectFirst(healthy, lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE)
			}
		})
	}
}

func TestAnOffByOneHidesNoStuckPartition(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20, 20, 20)
		r.batches(3 * second)
		r.join(5000, second/5, 0, 1, 2).short = 1
		r.pass(minute, func() { r.hang(1) })
		r.pass(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestAHangOnAQuietTopicIsNoOffByOne(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(0, 0, 0)
		r.join(1000, second/10, 0, 1, 2)
		for _, i := range []int{0, 1, 2, 0, 1, 2} {
			r.pass(40*second, func() { r.logs[i].append(1, r.now) })
		}
		r.pass(40*second, func() { r.hang(0, 1, 2); r.bulkLoad(1, 1, 2) })
		r.pass(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestAHangOnTheLastRecordsOfABatchIsNoOffByOne(t *testing.T) {
	for lasted, health := range map[time.Duration]lagv1.Health{12 * second: cannotTell, 10 * minute: isStalled} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(0, 0)
			r.join(1000, second/10, 0, 1)
			for range 4 {
				r.pass(40*second, func() { r.bulkLoad(2, 2) })
			}
			r.pass(40*second, func() { r.hang(0, 1); r.bulkLoad(2, 2) })
			r.pass(second/5, func() { r.logs[0].position++; r.logs[1].position++ })
			r.pass(lasted)
			if answer := r.explain(); answer.Health != health {
				r.Errorf("after %v: %s", lasted, answer.Summary)
			}
		})
	}
}

func TestAnOffByOneIsNoStallLongAfterASlowProducerStops(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(1, 1, 1)
		r.join(1000, 5*second, 0, 1, 2).short = 1
		r.pass(3*minute, r.stopTraffic)
		r.pass(5 * minute)
		r.expectFirst(healthy, lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE)
	})
}
