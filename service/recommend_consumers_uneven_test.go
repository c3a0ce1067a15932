package service_test

import (
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

// dealInTurns is deal for members that commit every 5 s, and take a record of each partition in turn.
func (r *run) dealInTurns(members int, capacity float64) {
	r.deal(members, capacity)
	for _, c := range r.members {
		c.every, c.fetch = 5*second, 1
	}
}

func TestAMemberWhosePartitionJustStuckDoesNotShowTheSpeed(t *testing.T) {
	for _, hang := range []time.Duration{1200 * time.Millisecond, 3200 * time.Millisecond} {
		atEveryPhase(t, func(r *run) {
			r.topic(each(12, 30)...)
			r.dealInTurns(2, 100)
			r.pass(16*second, func() { r.dealInTurns(6, 100) })
			r.pass(hang, func() { r.logs[3].hung = true })
			for range 6 {
				r.pass(3 * second)
				if answer := r.size(&sizeRequest{ConsumerRate: new(100.0)}); answer.Consumers != 6 {
					r.Fatal(answer.Summary)
				}
			}
		})
	}
}

func TestAGroupWhoseOffsetsAToolHasSetStartsFromNone(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.commitLog, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(20)
		r.pass(minute, func() { r.logs[0].seek(r.logs[0].end, r.now) })
		r.pass(4*minute, func() { r.logs[0].seek(0, r.now) })
		r.pass(20 * second)
		if answer := r.size(&sizeRequest{}); answer.Consumers != 1 {
			r.Error(answer.Summary)
		}
	})
}

func TestAHotPartitionKeepsTheCountOnlyIfItHoldsAllTheLag(t *testing.T) {
	for name, c := range map[string]struct {
		hot, others float64
		grows       bool
	}{
		"it alone is too much":       {200, 5, false},
		"the others fall behind too": {125, 25, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.commitLog = true
				r.topic(slices.Concat([]float64{c.hot}, each(11, c.others))...)
				r.dealInTurns(2, 100)
				r.pass(4 * minute)
				if answer := r.size(&sizeRequest{}); answer.Consumers < 2 || answer.Consumers > 2 != c.grows {
					r.Error(answer.Summary)
				}
				if answer := r.explain(); answer.GetMoreConsumersHelp() != c.grows {
					r.Error(answer.ScalingAdvice)
				}
			})
		})
	}
}

func TestMembersWithoutPartitionsAreTooManyDespiteABacklog(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.commitLog = true
		r.topic(each(3, 5)...)
		r.backlog(20_000, 10*minute)
		r.deal(5, 100)
		r.pass(minute)
		if answer := r.size(&sizeRequest{}); answer.Consumers != 3 || answer.Reason != lagv1.SizingReason_SIZING_REASON_OVERSIZED {
			r.Error(answer)
		}
	})
}
