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
