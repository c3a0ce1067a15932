package service_test

import (
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// commitsTheRecordInHand stages a consumer that commits every 50th record, and so one partition at a time.
func (r *run) commitsTheRecordInHand(partitions int) {
	r.topic(each(partitions, 10/float64(partitions))...)
	c := r.join(1000, 24*time.Hour)
	c.logs, c.nextCommit = r.logs, r.now.Add(24*time.Hour)
	r.rebalanced()
	r.every(5*second, func() {
		if l := r.logs[r.random.IntN(partitions)]; !l.hung {
			l.commit(int64(l.position), r.now)
		}
	})
}

func TestAPartitionThatChancePassesOverIsNotStuck(t *testing.T) {
	for _, partitions := range []int{6, 12} {
		atEveryPhase(t, func(r *run) {
			r.commitsTheRecordInHand(partitions)
			r.watch(5 * minute)
			for range 15 {
				r.skip(minute)
				r.forbidAlarm(r.glance())
			}
		})
	}
}

func TestAPartitionThatChanceWouldHaveCommittedIsStuck(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.commitsTheRecordInHand(6)
		r.watch(5*minute, func() { r.hang(2) })
		r.watch(6 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestAHangOfTheWholeConsumerIsNotChance(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.commitsTheRecordInHand(6)
		r.watch(10*minute, func() { r.hang(0, 1, 2, 3, 4, 5) })
		r.watch(150 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

// commitEachOnItsOwn stages one member whose partitions each commit when due says so, given the records read since and the time.
func (r *run) commitEachOnItsOwn(due func(read int64, since time.Duration) bool, rates ...float64) {
	r.topic(rates...)
	c := r.join(5000, 24*time.Hour)
	c.logs, c.nextCommit = r.logs, r.now.Add(24*time.Hour)
	r.rebalanced()
	for i, l := range r.logs {
		last := r.now.Add(-time.Duration(i) * 3 * second)
		l.poisson = true
		r.every(second, func() {
			if read := int64(l.position) - l.committed.Value; read > 0 && due(read, r.now.Sub(last)) {
				l.commit(int64(l.position), r.now)
				last = r.now
			}
		})
	}
}

func TestAQuietPartitionOnItsOwnTimerIsNotLeftToChance(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.commitEachOnItsOwn(func(_ int64, since time.Duration) bool { return since >= 20*second }, 50, 50, 2, 50, 50, 50)
		r.watch(10*minute, func() { r.hang(2) })
		r.watch(90 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestAQuietPartitionsLongWaitsDoNotExcuseABusyOne(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.commitEachOnItsOwn(func(read int64, _ time.Duration) bool { return read >= 500 }, 50, 50, 2, 50, 50, 50)
		r.watch(20*minute, func() { r.hang(0) })
		r.watch(90 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestPartitionsThatCommitTogetherLeaveNothingToChance(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20, 20, 20)
		r.poller(2000, 5*second, 0, 1, 2)
		for range 3 {
			r.watch(5*minute, func() { r.hang(0) })
			r.watch(5*minute, func() { r.logs[0].hung = false })
		}
		r.watch(5*minute, func() { r.hang(1) })
		r.watch(45 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}
