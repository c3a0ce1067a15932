package service_test

import (
	"fmt"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

// These groups have many partitions, each with a few records a minute, so that one partition's own past says little.

// thin runs three healthy members for a while. The producers' clock is slow by late.
func (r *run) thin(rate float64, late time.Duration, change func()) {
	r.topic(each(48, rate)...)
	hands := make([][]int, 3)
	for i, l := range r.logs {
		l.poisson, l.backdate, hands[i%3] = true, late, append(hands[i%3], i)
	}
	for _, hand := range hands {
		r.join(50, 5*second, hand...).oldestFirst = true
	}
	r.skip(6*minute, change)
}

func TestTheLuckiestOfManyThinPartitionsIsNotHot(t *testing.T) {
	for seed := range uint64(8) {
		simulate(t, seed, service.Config{}, func(r *run) {
			r.commitLog = true
			r.thin(0.05, 0, func() {
				for _, c := range r.members {
					c.capacity = 0.5
				}
			})
			r.skip(3 * minute)
			r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
		})
	}
}

func TestOneBusyPartitionAmongThinOnesIsHot(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.thin(0.05, 0, func() { r.members[0].capacity, r.logs[0].rate = 1.2, 1.5 })
		r.watch(4 * minute)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_HOT_PARTITION)
	})
}

func TestAFewStuckRecordsOfUnknownAgeAreNotCalledHealthy(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.thin(0.02, -time.Hour, func() {
			r.hang(7)
			r.logs[7].append(1, r.now)
		})
		r.skip(minute)
		if answer := r.explain(); answer.Health == healthy {
			r.Error(answer.Summary)
		}
	})
}

func TestARecordThatHasJustComeWithAnOldTimestampIsNoStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.thin(0.02, 3*time.Hour, func() { r.logs[7].rate = 0 })
		r.skip(3*minute, func() { r.logs[7].append(1, r.now) })
		r.forbidAlarm(r.explain())
	})
}

func TestAGroupWithNoMembersIsToldWithAllThatWaits(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.thin(0.05, 0, func() { r.members, r.protocol = nil, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL })
		r.skip(5*minute, func() {
			for _, l := range r.logs {
				l.rate = 0
			}
			r.addTopic("refunds", 0)
			r.logs[48].append(5, r.now)
		})
		var waiting int64
		for _, l := range r.logs {
			waiting += l.end - l.committed.Value
		}
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS).Summary, fmt.Sprintf("with %d records waiting", waiting))
	})
}
