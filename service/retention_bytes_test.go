package service_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// limitedBySize is a group that has kept up on a topic that keeps a week, or five minutes of its busier partition's traffic.
func (r *run) limitedBySize() *consumer {
	r.commitLog, r.retention, r.room = true, 7*day, new(lag.Some(lag.Room{Kept: 6000}))
	r.topic(20, 5)
	c := r.join(100, second, 0, 1)
	r.rebalanced()
	r.skip(5 * minute)
	return c
}

func (r *run) pauseFor(pause time.Duration) *lagv1.WhatIf {
	return r.estimate(&lagv1.EstimateCatchUpRequest{Pause: durationpb.New(pause), ConsumeRate: new(100.0)}).WhatIf
}

func TestAPauseLosesWhatRetentionBytesDoesNotKeep(t *testing.T) {
	once(t, func(r *run) {
		r.limitedBySize()
		if short := r.pauseFor(3 * minute); short.LosesRecords == nil || short.GetLosesRecords() {
			r.Errorf("three minutes fit: %v", short)
		}
		r.expectNear("seconds until loss", r.pauseFor(10*minute).SecondsUntilLoss, 300, 0.05)
	})
}

func TestAStoppedGroupIsWarnedOfRetentionBytes(t *testing.T) {
	once(t, func(r *run) {
		r.limitedBySize()
		r.change(r.stop)
		r.skip(minute)
		if risk := r.expectHealth(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS, lagv1.Cause_CAUSE_RETENTION_RISK).Findings[1]; strings.Contains(risk.String(), "retention.ms=") {
			r.Errorf("a longer time would not help: %v", risk)
		}
		r.expectNear("seconds until loss", r.estimate(&lagv1.EstimateCatchUpRequest{}).SecondsUntilLoss, 240, 0.1)
	})
}

func TestABacklogThatDrainsWithinRetentionBytesIsNoRisk(t *testing.T) {
	once(t, func(r *run) {
		c := r.limitedBySize()
		r.change(func() { c.capacity, c.fetch, c.pausedUntil = 40, 5, r.now.Add(4*minute) })
		r.skip(6 * minute)
		r.forbidAlarm(r.explain())
	})
}

func TestRetentionBytesOnRecordsOfUnknownSizeReassuresNobody(t *testing.T) {
	once(t, func(r *run) {
		r.limitedBySize()
		r.room = &lag.Maybe[lag.Room]{}
		if whatIf := r.pauseFor(10 * minute); whatIf.LosesRecords != nil {
			r.Error(whatIf)
		}
		r.change(r.stop)
		r.skip(minute)
		if why := unchecked(r.explain(), lagv1.Cause_CAUSE_RETENTION_RISK); !strings.Contains(why, "retention.bytes") {
			r.Errorf("the reason is %q", why)
		}
	})
}

func TestOnePartitionsBacklogDoesNotFillAnothersRoom(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog, r.retention, r.room = true, 7*day, new(lag.Some(lag.Room{Kept: 6000}))
		r.topic(0, 20)
		r.logs[0].append(8600, r.now)
		r.join(50, second, 0, 1).fetch = 5
		r.skip(2 * minute)
		if whatIf := r.pauseFor(2 * minute); whatIf.GetLosesRecords() {
			r.Error(whatIf)
		}
	})
}

func TestASilentTopicMayYetOutgrowRetentionBytesInAPause(t *testing.T) {
	once(t, func(r *run) {
		r.limitedBySize()
		r.change(r.stopTraffic)
		r.skip(20 * minute)
		if whatIf := r.pauseFor(2 * day); whatIf.LosesRecords != nil {
			r.Error(whatIf)
		}
	})
}

func TestASteadyDelayWithinRetentionBytesIsNoRisk(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.limitedBySize()
		r.change(func() { r.uneven(); r.logs[0].delay = 3 * minute })
		r.skip(20 * minute)
		for range 10 {
			r.skip(47 * second)
			r.forbidAlarm(r.glance())
		}
	})
}

func TestABacklogThatDrainsIsAtRiskOnlyIfItOutgrowsASegmentToo(t *testing.T) {
	for segment, atRisk := range map[float64]bool{3000: true, 1e6: false} {
		once(t, func(r *run) {
			r.limitedBySize()
			r.change(func() { r.room.Value.Segment = segment; r.logs[0].append(15_000, r.now) })
			r.skip(minute)
			if answer := r.explain(); slices.Contains(causes(answer), lagv1.Cause_CAUSE_RETENTION_RISK) != atRisk {
				r.Errorf("with %v in a segment: %s", segment, answer.Summary)
			}
		})
	}
}

func TestUnknownTrafficDoesNotRuleOutALossBySize(t *testing.T) {
	once(t, func(r *run) {
		r.limitedBySize()
		r.through(slowHistory{r.world, minute, &atomic.Int32{}})
		r.change(r.stop)
		r.skip(3 * minute)
		defer r.pass(2 * minute)
		if answer := r.glance(); unchecked(answer, lagv1.Cause_CAUSE_RETENTION_RISK) == "" && !slices.Contains(causes(answer), lagv1.Cause_CAUSE_RETENTION_RISK) {
			r.Errorf("it is ruled out: %v", answer)
		}
	})
}
