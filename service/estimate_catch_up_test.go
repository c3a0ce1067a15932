package service_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	caughtUp   = lagv1.Outcome_OUTCOME_CAUGHT_UP
	catchingUp = lagv1.Outcome_OUTCOME_CATCHING_UP
	unknown    = lagv1.Outcome_OUTCOME_UNKNOWN
	never      = lagv1.Outcome_OUTCOME_NEVER
	stalled    = lagv1.Outcome_OUTCOME_STALLED
)

// expectTrueEstimate asks, and then lets the world show how long it really takes.
func (r *run) expectTrueEstimate(tolerance float64) *lagv1.EstimateCatchUpResponse {
	r.Helper()
	answer := r.expectOutcome(catchingUp)
	truth := r.untilDrained(time.Hour)
	r.expectNear("eta", answer.EtaSeconds, truth.Value, tolerance)
	if truth.Value < answer.GetEtaLowSeconds() || answer.EtaHighSeconds != nil && truth.Value > answer.GetEtaHighSeconds() {
		r.Errorf("it took %.0f s, outside the range of: %s", truth.Value, answer.Summary)
	}
	return answer
}

func TestEstimateIsBacklogOverSurplus(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(800)
		r.backlog(144_000, 3*minute)
		r.join(1200, 5*second, 0)
		r.pass(minute)
		answer := r.expectTrueEstimate(0.06)
		r.expectNear("eta", answer.EtaSeconds, 300, 0.1)
		r.expectNear("margin", answer.Margin, 0.5, 0.08)
		r.expectNear("commit interval", answer.CommitIntervalSeconds, 5, 0.05)
		if n := len(answer.History); n < 2 || n > 120 || answer.History[0].Lag <= answer.History[n-1].Lag-4000 {
			r.Errorf("history should show lag falling in at most 120 points: %v", answer.History)
		}
	})
}

func TestNoSurplusIsNever(t *testing.T) {
	for name, in := range map[string]float64{"large deficit": 1600, "small deficit": 1400, "equal rates": 1200} {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				r.topic(in)
				r.backlog(50_000, minute)
				r.join(1200, 5*second, 0)
				r.pass(minute)
				if answer := r.expectOutcome(never); answer.EtaSeconds != nil {
					r.Errorf("there is an estimate: %s", answer.Summary)
				}
			})
		})
	}
}

func TestSmallLagThatGrowsIsNever(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(194)
		r.backlog(350, 2*second)
		r.join(97, second/2, 0)
		answer := r.expectOutcome(never)
		r.expectNear("produce rate", answer.ProduceRate, 194, 0.05)
		r.expectNear("consume rate", answer.ConsumeRate, 97, 0.05)
	})
}

func TestSpareCapacityElsewhereDoesNotHelpTheBottleneck(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(50, 900, 50)
		r.backlog(60_000, minute)
		r.joinEach(500, 5*second)
		r.pass(30 * second)
		answer := r.expectOutcome(never)
		if answer.Bottleneck.GetPartition() != 1 || answer.GetConsumeRate() <= answer.GetProduceRate() {
			r.Errorf("want partition 1 as the bottleneck while the total shrinks: %v", answer)
		}
	})
}

func TestThinSurplusHasAWideRangeAndAWarning(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(1000)
		r.backlog(30_000, 30*second)
		r.join(1050, second, 0)
		r.pass(minute)
		answer := r.expectTrueEstimate(0.3)
		if wide := answer.EtaHighSeconds == nil || answer.GetEtaHighSeconds() > 2*answer.GetEtaLowSeconds(); !wide || !hasWarning(answer.Warnings, "THIN_MARGIN") {
			r.Errorf("want a wide range and a warning: %s %v", answer.Summary, answer.Warnings)
		}
	})
}

func TestSawtoothLagIsCaughtUp(t *testing.T) {
	for _, every := range []time.Duration{second, 5 * second} {
		atEveryPhase(t, func(r *run) {
			r.topic(100)
			r.join(1000, every, 0)
			r.pass(minute)
			if answer := r.expectOutcome(caughtUp); answer.EtaSeconds == nil || answer.GetEtaSeconds() != 0 {
				r.Errorf("want an estimate of 0: %v", answer)
			}
		})
	}
}

func TestBothKindsOfConsumerAreEstimatedUnderSkew(t *testing.T) {
	for name, shape := range map[string]func(*consumer){
		"Java poll loop":        func(c *consumer) { c.client, c.fetch = "consumer-g-1", 8000 },
		"unnamed poll loop":     func(c *consumer) { c.fetch = 8000 },
		"worker per partition":  func(c *consumer) { c.client, c.perPartition, c.capacity = "sarama", true, 300 },
		"unnamed workers":       func(c *consumer) { c.perPartition, c.capacity = true, 300 },
		"workers outside group": func(c *consumer) { c.perPartition, c.capacity, c.hidden = true, 300, true },
	} {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				r.topic(200, 100, 100, 100)
				r.backlog(40_000, 4*minute)
				if shape(r.join(1200, 2*second, 0, 1, 2, 3)); r.members[0].hidden {
					r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
				}
				r.pass(40 * second)
				r.expectTrueEstimate(0.15)
			})
		})
	}
}

func TestBulkLoadIsNotTakenForTraffic(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(800)
		r.backlog(120_000, 0)
		r.join(1200, second, 0)
		r.pass(2 * second)
		r.expectNear("produce rate", r.expectTrueEstimate(0.1).ProduceRate, 800, 0.03)
	})
}

func TestRatesFollowAChangeOfSpeed(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(800)
		r.backlog(100_000, 2*minute)
		c := r.join(700, 2*second, 0)
		r.pass(90*second, func() { c.capacity = 1400 })
		r.pass(20 * second)
		r.expectTrueEstimate(0.1)
	})
}

func TestMoreConsumersThanPartitionsGainNothing(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(3, 200)...)
		r.backlog(40_000, 3*minute)
		r.joinEach(400, second)
		r.pass(30 * second)
		answer := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(6)), Target: durationpb.New(minute)})
		r.expectNear("eta with six", answer.WhatIf.EtaSeconds, answer.GetEtaSeconds(), 0.001)
		if w := answer.WhatIf; w.GetIdleConsumers() != 3 || w.ConsumersNeeded != nil {
			r.Errorf("want three idle, and no number that meets the target: %v", w)
		}
	})
}

func TestWhatIfScalesWithConsumers(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(6, 100)...)
		r.backlog(10_000, 100*second)
		r.join(320, second, 0, 1, 2).client = "consumer-g-1"
		r.join(320, second, 3, 4, 5).client = "consumer-g-2"
		r.pass(30 * second)
		w := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(6)), Target: durationpb.New(4 * minute)}).WhatIf
		r.expectNear("eta with six", w.EtaSeconds, 9800/220, 0.15)
		r.expectNear("required rate", w.RequiredConsumeRate, 600+60_000/240, 0.05)
		if w.GetConsumersNeeded() != 3 {
			r.Errorf("three consumers clear 20,000 each at 120/s within the target: %v", w)
		}
	})
}

func TestJumpOverExpiredRecordsIsNotConsumption(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(500)
		r.backlog(200_000, 400*second)
		r.join(300, second, 0)
		r.pass(30 * second)
		time.AfterFunc(second, func() { r.change(func() { r.logs[0].start = 100_000 }) })
		r.expectOutcome(never)
		r.pass(3 * second)
		// Samples between the calls were a second apart. Counting the jump would give thousands a second.
		r.expectNear("consume rate", r.expectOutcome(never).ConsumeRate, 300, 0.1)
	})
}

func TestBackdatedRecordsGiveTheRealArrivalRate(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(800)
		r.logs[0].backdate = 365 * 24 * time.Hour
		r.backlog(100_000, 2*minute)
		r.join(1200, 2*second, 0)
		r.pass(minute)
		r.expectNear("produce rate", r.expectTrueEstimate(0.1).ProduceRate, 800, 0.03)
	})
}

func TestSlowCommitterIsUnknownAndLaterKnown(t *testing.T) {
	for _, every := range []time.Duration{30 * second, minute} {
		atEveryPhase(t, func(r *run) {
			r.commitLog = false
			r.topic(100)
			c := r.join(1000, every, 0)
			r.pass(3 * minute)
			r.pass(time.Until(c.nextCommit) + 5*second)
			if answer := r.expectOutcome(unknown); answer.GetSuggestedWindowSeconds() < every.Seconds() {
				r.Errorf("want a window that holds a commit: %v", answer)
			}
			r.pass(every)
			r.expectOutcome(caughtUp)
		})
	}
}

func TestCommitLogAnswersWithoutWaiting(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.commitLog = true
		r.topic(800)
		r.backlog(300_000, 5*minute)
		r.join(1200, 30*second, 0)
		r.pass(3 * minute)
		began := time.Now()
		answer := r.expectTrueEstimate(0.05)
		if waited := time.Since(began); waited > second/2 || answer.Basis != lagv1.Basis_BASIS_COMMIT_LOG {
			r.Errorf("answered from %v after %v", answer.Basis, waited)
		}
	})
}

func TestTimeUntilRetentionOvertakes(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.retention = time.Hour
		r.topic(100)
		r.backlog(180_000, 30*minute)
		r.join(50, second, 0)
		r.pass(20 * second)
		// The oldest record is half an hour old, and ages at half speed.
		r.expectNear("seconds until loss", r.expectOutcome(never).SecondsUntilLoss, 3600, 0.05)
	})
}

func TestUnreadablePartitionMakesTheOutcomeUnknown(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100, 100)
		r.joinEach(1000, second)
		r.pass(minute, func() { r.logs[1].fault = lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE} })
		if answer := r.expectOutcome(unknown); answer.EtaSeconds != nil || answer.TotalPending != nil || answer.ProduceRate != nil {
			r.Errorf("totals should be absent: %v", answer)
		}
	})
}

func TestShortWindowOnAFreshTopicMeasuresOnlyLiveTraffic(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(140)
		r.backlog(5000, 0)
		r.join(120, second/2, 0)
		r.pass(300 * time.Millisecond)
		answer := r.estimate(&lagv1.EstimateCatchUpRequest{Window: durationpb.New(2600 * time.Millisecond)})
		if r.expectNear("produce rate", answer.ProduceRate, 140, 0.05); answer.Outcome != never {
			r.Error(answer.Summary)
		}
	})
}

func TestDeficitShowsBeforeLagIsLarge(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(1400)
		r.join(1200, second/2, 0)
		r.pass(second / 2)
		r.expectNear("consume rate", r.expectOutcome(never).ConsumeRate, 1200, 0.05)
	})
}

func TestWorkersThatWaitForTheNextFetchAreNotStalled(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(80, 30, 35)
		r.pass(4 * minute)
		c := r.join(180, second, 0, 1, 2)
		c.client, c.perPartition, c.lockstep = "sarama", true, true
		r.pass(minute)
		r.expectNear("eta", r.expectOutcome(catchingUp).EtaSeconds, r.untilDrained(time.Hour).Value, 0.15)
	})
}

func TestThePartitionsOfALoopThatCommitsOftenAddUpToItsRate(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100, 100)
		r.backlog(100_000, 15*minute)
		r.join(300, second/10, 0, 1).client = "consumer-g-1"
		r.pass(15 * minute)
		for _, p := range r.expectOutcome(catchingUp).Partitions {
			r.expectNear("a partition's consume rate", p.ConsumeRate, 150, 0.1)
		}
	})
}
