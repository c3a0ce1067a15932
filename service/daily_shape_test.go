package service_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// today is a midnight with more than a week behind it.
const today = 8 * day

// daily has a mean of 100 a second: 20 at 03:00, and 180 at 15:00.
func daily(t time.Duration) float64 { return 100 + 80*math.Cos(2*math.Pi*(t.Hours()-15)/24) }

func always(rate float64) func(time.Duration) float64 {
	return func(time.Duration) float64 { return rate }
}

// pastWeek gives every log a week of records, all read.
func (r *run) pastWeek(rate func(ago time.Duration) float64) {
	for _, l := range r.logs {
		for ago := week + hour; ago > 0; ago -= minute {
			l.append(int64(rate(ago)*60), r.now.Add(-ago))
		}
		l.seek(l.end, r.now)
	}
}

// expectCatchUp holds an answer against the truth.
func (r *run) expectCatchUp(k *fluid, at time.Duration, tolerance float64) *lagv1.EstimateCatchUpResponse {
	r.Helper()
	answer, truth := r.expectOutcome(catchingUp), k.drained(at, week).Value
	r.expectNear("eta", answer.EtaSeconds, truth, tolerance)
	if answer.Traffic != dailyShape || truth < answer.GetEtaLowSeconds() || truth > answer.GetEtaHighSeconds() {
		r.Errorf("it took %s, by %v: %s", lag.Span(truth), answer.Traffic, answer.Summary)
	}
	return answer
}

func (r *run) expectDiagnosis(health lagv1.Health, cause lagv1.Cause) *lagv1.ExplainStallResponse {
	r.Helper()
	answer := r.explain()
	if answer.Health != health || len(answer.Findings) == 0 || answer.Findings[0].Cause != cause {
		r.Fatalf("got %v and %v, want %v and %v: %s", answer.Health, causes(answer), health, cause, answer.Summary)
	}
	r.Log(answer.Summary)
	return answer
}

func TestPeakHourIsCaughtUpThatEvening(t *testing.T) {
	const now = today + 15*hour + 20*minute
	k := spread(3, flowAt(daily), today-2*day, always(130))
	k.ask(t, now, func(r *run) {
		answer := r.expectCatchUp(k, now, 0.03)
		if r.Log(answer.Summary); answer.EtaAtPresentRateSeconds != nil || answer.Bottleneck.GetOutcome() != catchingUp || len(answer.Warnings) > 0 {
			r.Errorf("want never at the present rate alone: %v", answer)
		}
		r.expectNear("capacity", answer.Capacity, 390, 0.01)
		r.expectNear("margin", answer.Margin, 0.3, 0.05)
		for _, p := range answer.Projection {
			at := p.Time.AsTime().Sub(fluidStart)
			truth := 3 * (k.streams[0].by(at) - k.streams[0].position(at))
			if (at-now).Seconds() <= answer.GetEtaSeconds() && math.Abs(float64(p.Lag)-truth) > 0.05*float64(answer.GetTotalPending()) || p.GetLow() > p.Lag || p.GetHigh() < p.Lag {
				r.Errorf("the lag will be %.0f, and the projection has %v", truth, p)
			}
		}
		if n := len(answer.Projection); n < 20 || answer.Projection[0].Lag != answer.GetTotalPending() || answer.Projection[n-1].Lag != 0 {
			r.Errorf("the projection should lead from the present lag to none: %v", answer.Projection)
		}
		diagnosis := r.expectDiagnosis(fallingBehind, lagv1.Cause_CAUSE_DAILY_PEAK)
		if len(diagnosis.Findings) > 1 || !strings.Contains(diagnosis.Summary, lag.Span(answer.GetEtaSeconds())) {
			r.Errorf("want the estimate's time, and no other finding: %v", diagnosis)
		}
	})
}

func TestTopOfTheBacklogIsNoSteadyDelay(t *testing.T) {
	const now = today + 19*hour + 32*minute // traffic has just come down to the capacity
	k := spread(1, flowAt(daily), today, always(130))
	k.ask(t, now, func(r *run) {
		r.expectCatchUp(k, now, 0.03)
		r.expectDiagnosis(isBehind, lagv1.Cause_CAUSE_DAILY_PEAK)
	})
}

func TestDeliberateDelayIsPromisedNoEndByTheDailyShape(t *testing.T) {
	for _, delay := range []time.Duration{45 * second, 15 * minute} {
		for _, at := range []time.Duration{3 * hour, 15 * hour, 16 * hour} {
			k := &fluid{streams: []*stream{{flow: flowAt(daily), delay: delay}}}
			k.ask(t, today+at, func(r *run) {
				r.expectOutcome(never)
				r.expectDiagnosis(isBehind, lagv1.Cause_CAUSE_STEADY_DELAY)
			})
		}
	}
}

func TestNightBacklogThatMeetsTheMorningEndsAfterThePeak(t *testing.T) {
	const now = today + 4*hour
	k := spread(2, flowAt(daily), today-9*hour, stopped(today-9*hour, now-3*minute, 130))
	k.ask(t, now, func(r *run) {
		answer := r.expectCatchUp(k, now, 0.03)
		if answer.GetEtaSeconds() < (15*hour).Seconds() || answer.GetEtaAtPresentRateSeconds() > (12*hour).Seconds() || hasWarning(answer.Warnings, "FAR_ESTIMATE") {
			r.Errorf("want a time after the peak, and one before it at the present rate: %v", answer)
		}
		if diagnosis := r.explain(); diagnosis.Health != recovering || !strings.Contains(diagnosis.Summary, lag.Span(answer.GetEtaSeconds())) {
			r.Errorf("%q does not agree with %q", diagnosis.Summary, answer.Summary)
		}
	})
}

func TestGainsAtNightAreNoRecoveryIfADayBringsMore(t *testing.T) {
	k := spread(2, flowAt(daily), today-day, always(80))
	k.ask(t, today+3*hour, func(r *run) {
		if answer := r.expectOutcome(never); answer.Traffic != dailyShape || answer.EtaAtPresentRateSeconds == nil || len(answer.Projection) == 0 {
			r.Errorf("want never by the shape alone: %v", answer)
		}
		if found := causes(r.expectDiagnosis(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)); slices.Contains(found, lagv1.Cause_CAUSE_BURST) {
			r.Errorf("found %v, though the backlog will not clear", found)
		}
	})
}

func TestAWeekdayBatchDoesNotOverturnAShortTimeAtTheWeekend(t *testing.T) {
	const now = 12*day + hour + 50*minute
	weekdays := func(t time.Duration) float64 {
		return either(t/day%7 < 5 && t%day >= 2*hour && t%day < 3*hour, 1000.0, 50)
	}
	k := spread(2, flowAt(weekdays), now-hour, stopped(now-hour, now-3*minute, 200))
	k.ask(t, now, func(r *run) {
		r.expectNear("eta", r.estimate(&lagv1.EstimateCatchUpRequest{Target: durationpb.New(3 * hour)}).EtaSeconds, k.drained(now, day).Value, 0.1)
	})
}

func TestABatchThatLastWeekLackedWidensTheRange(t *testing.T) {
	const now = today + hour + 50*minute
	nightly := func(t time.Duration) float64 {
		return either(t > 2*day && t%day >= 2*hour && t%day < 3*hour, 1000.0, 50)
	}
	k := spread(2, flowAt(nightly), now-hour, stopped(now-hour, now-3*minute, 200))
	k.ask(t, now, func(r *run) {
		answer := r.estimate(&lagv1.EstimateCatchUpRequest{Target: durationpb.New(3 * hour)})
		if truth := k.drained(now, day).Value; answer.GetEtaHighSeconds() < truth {
			r.Errorf("it takes %.0fs: %s", truth, answer.Summary)
		}
	})
}

func TestADailyBatchOverturnsAShortTimeOncePastDaysAreRead(t *testing.T) {
	const now = today + hour + 50*minute
	nightly := func(t time.Duration) float64 { return either(t%day >= 2*hour && t%day < 3*hour, 1000.0, 50) }
	k := spread(2, flowAt(nightly), now-hour, stopped(now-hour, now-3*minute, 200))
	k.ask(t, now, func(r *run) {
		answer := r.estimate(&lagv1.EstimateCatchUpRequest{Target: durationpb.New(3 * hour)})
		r.expectNear("eta", answer.EtaSeconds, k.drained(now, day).Value, 0.3)
		if answer.GetEtaAtPresentRateSeconds() > 1800 || answer.WhatIf.GetRequiredConsumeRate() <= 400 || answer.WhatIf.ConsumersNeeded != nil {
			r.Errorf("no consumers of this speed make it: %s %s", answer.Summary, answer.WhatIf.Summary)
		}
	})
}

func TestSpareCapacityElsewhereDoesNotHelpThroughTheDay(t *testing.T) {
	k := spread(2, flowAt(daily), today, always(170))
	k.streams[1].capacity = always(90)
	k.ask(t, today+15*hour, func(r *run) {
		if answer := r.expectOutcome(never); answer.Bottleneck.GetPartition() != 1 || answer.Partitions[0].Outcome != catchingUp {
			r.Errorf("want only partition 1 never to catch up: %v", answer)
		}
	})
}

func TestASurgeIsNotConfirmedWithoutTheSameDayOfLastWeek(t *testing.T) {
	const now = today + 15*hour
	k := spread(2, flowAt(func(t time.Duration) float64 { return daily(t) * either(t > now-90*minute, 3.0, 1) }), today, always(130))
	k.retention = 3 * day
	k.ask(t, now, func(r *run) {
		if found := r.expectDiagnosis(fallingBehind, lagv1.Cause_CAUSE_TRAFFIC_SURGE).Findings[0]; found.Confidence != likely {
			r.Error(found)
		}
	})
}

func TestThreeTimesTheUsualTrafficIsASurge(t *testing.T) {
	for _, at := range []time.Duration{8 * hour, 15 * hour} {
		for lasted, confidence := range map[time.Duration]lagv1.Confidence{10 * minute: likely, 90 * minute: confirmed} {
			now := today + at + 25*minute
			in := flowAt(func(t time.Duration) float64 { return daily(t) * either(t > now-lasted, 3.0, 1) })
			spread(2, in, today, always(130)).ask(t, now, func(r *run) {
				answer := r.expectDiagnosis(fallingBehind, lagv1.Cause_CAUSE_TRAFFIC_SURGE)
				if len(answer.Findings) > 1 || answer.Findings[0].Confidence != confidence {
					r.Errorf("after %v, want it alone and %v: %v", lasted, confidence, answer.Findings)
				}
				if estimate := r.estimate(&lagv1.EstimateCatchUpRequest{}); estimate.EtaHighSeconds != nil {
					r.Errorf("a surge may last: %s", estimate.Summary)
				}
			})
		}
	}
}

func TestHabitsAndSlowConsumersAreNoSurge(t *testing.T) {
	const now = today + 2*hour + 8*minute
	for name, k := range map[string]*fluid{
		"a nightly batch": spread(1, flowAt(func(t time.Duration) float64 {
			return either(t%day > 2*hour && t%day < 2*hour+10*minute, 2000.0, 100)
		}), today, always(300)),
		"a weekly busy day": spread(1, flowAt(func(t time.Duration) float64 {
			return daily(t+12*hour) * either((t+12*hour)%week/day == 1, 3.0, 1)
		}), today, always(200)),
		"consumers too slow for any day": spread(1, flowAt(func(t time.Duration) float64 { return either(t > today, 300.0, 100) }), today, always(50)),
	} {
		k.ask(t, now, func(r *run) {
			if answer := r.explain(); answer.Health != fallingBehind || slices.Contains(causes(answer), lagv1.Cause_CAUSE_TRAFFIC_SURGE) {
				r.Errorf("%s: %s", name, answer.Summary)
			}
		})
	}
}

func TestPastThatCannotBeReadLeavesThePresentRate(t *testing.T) {
	for name, hide := range map[string]func(*fluid){
		"one day of retention": func(k *fluid) { k.retention = day },
		"a young topic": func(k *fluid) {
			k.streams[0].flow = flowAt(func(t time.Duration) float64 { return either(t > today-20*hour, daily(t), 0) })
		},
		"backdated records": func(k *fluid) { k.backdate = 12 * hour },
		"refused look-ups":  func(k *fluid) { k.refusesOld = true },
	} {
		t.Run(name, func(t *testing.T) {
			k := spread(1, flowAt(daily), today, always(130))
			hide(k)
			k.ask(t, today+15*hour, func(r *run) {
				if answer := r.expectOutcome(never); answer.Traffic != presentRate || !hasWarning(answer.Warnings, "PAST_TRAFFIC_UNKNOWN") {
					r.Errorf("want the present rate, and a warning: %v %v", answer.Traffic, answer.Warnings)
				}
				if answer := r.expectDiagnosis(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY); unchecked(answer, lagv1.Cause_CAUSE_DAILY_PEAK) == "" {
					r.Error("a daily peak was ruled out")
				}
			})
		})
	}
}

func TestAFewDaysShowAShape(t *testing.T) {
	const now = today + 15*hour
	young := spread(1, flowAt(func(t time.Duration) float64 { return either(t > now-3*day, daily(t), 0) }), today, always(130))
	short := spread(1, flowAt(daily), today, always(130))
	short.retention = 3 * day
	for _, k := range []*fluid{young, short} {
		k.ask(t, now, func(r *run) { r.expectCatchUp(k, now, 0.05) })
	}
}

func TestAnswerMinutesAwayLooksUpNoPastDay(t *testing.T) {
	const now = today + 4*hour
	k := spread(2, flowAt(daily), now-30*minute, stopped(now-30*minute, now-2*minute, 130))
	k.ask(t, now, func(r *run) {
		answer := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(2)), Pause: durationpb.New(minute), Target: durationpb.New(10 * minute)})
		r.expectNear("eta", answer.EtaSeconds, k.drained(now, hour).Value, 0.05)
		r.explain()
		if answer.Traffic != presentRate || answer.GetEtaAtPresentRateSeconds() != answer.GetEtaSeconds() || len(answer.Projection) == 0 {
			r.Errorf("want the present rate, and its projection: %v", answer)
		}
		if old, long := k.oldLookUps.Load(), k.longReads.Load(); old > 0 || long > 0 {
			r.Errorf("it made %d look-ups of past days, and %d long reads", old, long)
		}
	})
}

func TestWideTopicTakesItsShapeFromASample(t *testing.T) {
	const now = today + 15*hour + 10*minute
	k := spread(60, flowAt(daily), now-hour, always(130))
	k.streams[59].flow = flowAt(func(t time.Duration) float64 { return daily(t) / 2 })
	k.streams[59].capacity = always(55)
	k.ask(t, now, func(r *run) {
		if answer := r.expectCatchUp(k, now, 0.03); answer.Bottleneck.GetPartition() != 59 {
			r.Errorf("the small partition with the slow owner decides: %v", answer.Bottleneck)
		}
		first := k.oldLookUps.Load()
		if r.expectOutcome(catchingUp); first > 5600 || k.oldLookUps.Load() > first {
			r.Errorf("it took %d look-ups, and %d more when asked again", first, k.oldLookUps.Load()-first)
		}
	})
}

// overtaken is when the first stream's position first falls behind the start of its log.
func (k *fluid) overtaken(from time.Duration) float64 {
	t := from
	for t < from+3*day && k.streams[0].position(t) >= float64(k.start(k.streams[0], t)) {
		t += fluidStep
	}
	return (t - from).Seconds()
}

func TestTimeUntilLossFollowsTheShape(t *testing.T) {
	const now, stop = today + 4*hour, today - 68*hour + 3*hour
	k := spread(1, flowAt(daily), stop, stopped(stop, now-3*minute, 105))
	k.retention = 3 * day
	k.ask(t, now, func(r *run) {
		r.expectNear("seconds until loss", r.estimate(&lagv1.EstimateCatchUpRequest{}).SecondsUntilLoss, k.overtaken(now), 0.05)
	})
}

// afterYesterdaysOutage is a group that keeps up, until a pause from a time.
func afterYesterdaysOutage(now, pause time.Duration) *fluid {
	const outage = today - 14*hour
	return spread(2, flowAt(daily), outage, func(t time.Duration) float64 {
		return min(stopped(outage, outage+hour, 200)(t), stopped(now, now+pause, 200)(t))
	})
}

func TestPauseOfAHealthyGroupGoesByYesterdaysCapacity(t *testing.T) {
	const now = today + 9*hour
	for pause, bites := range map[time.Duration]bool{4 * hour: false, 80 * hour: true} {
		k, real := afterYesterdaysOutage(now, 0), afterYesterdaysOutage(now, pause)
		k.retention = 3 * day
		k.ask(t, now, func(r *run) {
			if plain := r.expectOutcome(caughtUp); plain.Capacity != nil || k.oldLookUps.Load()+k.longReads.Load() > 0 {
				r.Errorf("a plain question read the past: %v", plain)
			}
			answer := r.estimate(&lagv1.EstimateCatchUpRequest{Pause: durationpb.New(pause)})
			w := answer.WhatIf
			r.Log(w.Summary)
			r.expectNear("capacity", answer.Capacity, 400, 0.02)
			if answer.Outcome != caughtUp || answer.Traffic != dailyShape || w.LosesRecords == nil || w.GetLosesRecords() != bites || len(w.Projection) == 0 {
				r.Errorf("got %v", answer)
			}
			if bites {
				r.expectNear("seconds until loss", w.SecondsUntilLoss, k.retention.Seconds(), 0.01)
			} else {
				r.expectNear("eta", w.EtaSeconds, real.drained(now+minute, week).Value, 0.03)
			}
		})
	}
}

func TestPauseWithoutACapacityStillSaysWhetherRetentionBites(t *testing.T) {
	k := spread(1, flowAt(daily), 2*week, always(200))
	k.retention = 6 * hour
	k.ask(t, today, func(r *run) {
		long := r.estimate(&lagv1.EstimateCatchUpRequest{Pause: durationpb.New(8 * hour)}).WhatIf
		brief := r.estimate(&lagv1.EstimateCatchUpRequest{Pause: durationpb.New(hour)}).WhatIf
		r.expectNear("seconds until loss", long.SecondsUntilLoss, k.retention.Seconds(), 0.01)
		if long.EtaSeconds != nil || brief.EtaSeconds != nil || !long.GetLosesRecords() || brief.LosesRecords != nil {
			r.Errorf("want no times, and a loss only where any speed has one: %v; %v", long, brief)
		}
	})
}

func TestWhatIfsCombine(t *testing.T) {
	const now = today + 9*hour
	outage := stopped(now-2*hour, now-2*minute, 130)
	then := func(pause time.Duration, capacity float64) float64 {
		return spread(4, flowAt(daily), now-2*hour, func(t time.Duration) float64 {
			return either(t < now, outage(t), stopped(now, now+pause, capacity)(t))
		}).drained(now, week).Value
	}
	spread(4, flowAt(daily), now-2*hour, outage).ask(t, now, func(r *run) {
		ask := func(request *lagv1.EstimateCatchUpRequest) *lagv1.WhatIf {
			w := r.estimate(request).WhatIf
			r.Log(w.Summary)
			return w
		}
		rate, pause := new(800.0), durationpb.New(hour)
		r.expectNear("a rate", ask(&lagv1.EstimateCatchUpRequest{ConsumeRate: rate}).EtaSeconds, then(0, 200), 0.03)
		r.expectNear("a pause", ask(&lagv1.EstimateCatchUpRequest{Pause: pause}).EtaSeconds, then(hour, 130), 0.03)
		r.expectNear("both", ask(&lagv1.EstimateCatchUpRequest{ConsumeRate: rate, Pause: pause}).EtaSeconds, then(hour, 200), 0.03)
		// Of three consumers, one has two partitions.
		r.expectNear("a rate that three share", ask(&lagv1.EstimateCatchUpRequest{ConsumeRate: rate, Consumers: new(int32(3))}).EtaSeconds, then(0, 800.0/6), 0.03)
		w := ask(&lagv1.EstimateCatchUpRequest{ConsumeRate: new(1600.0), Pause: pause, Target: durationpb.New(day / 2)})
		if r.expectNear("the time at the required rate", new(then(hour, w.GetRequiredConsumeRate()/4)), (day / 2).Seconds(), 0.03); w.GetConsumersNeeded() != 2 {
			r.Errorf("two consumers at 400/s each meet the target: %v", w)
		}
		if w := ask(&lagv1.EstimateCatchUpRequest{ConsumeRate: new(300.0)}); w.EtaSeconds != nil {
			r.Errorf("that is less than a day brings: %v", w)
		}
	})
}

func TestBadWhatIfsAreRefusedByName(t *testing.T) {
	spread(1, flowAt(daily), today, always(200)).ask(t, today, func(r *run) {
		for field, requests := range map[string][]*lagv1.EstimateCatchUpRequest{
			"consume_rate": {{ConsumeRate: new(0.0)}, {ConsumeRate: new(-1.0)}, {ConsumeRate: new(math.NaN())}, {ConsumeRate: new(math.Inf(1))}},
			"pause":        {{Pause: durationpb.New(-second)}, {Pause: durationpb.New(31 * day)}},
			"target":       {{Pause: durationpb.New(hour), Target: durationpb.New(hour)}},
		} {
			for _, request := range requests {
				request.Group = "g"
				if _, err := r.api.EstimateCatchUp(r.Context(), request); status.Code(err) != codes.InvalidArgument || !strings.HasPrefix(status.Convert(err).Message(), field) {
					r.Errorf("%v: got %v", request, err)
				}
			}
		}
	})
}

func TestAPauseThatOutlastsRetentionIsNotSafeJustBecauseTheTopicIsSilentNow(t *testing.T) {
	for _, rate := range []*float64{nil, new(100.0)} {
		withLog(t, func(r *run) {
			r.logs[0].rate, r.retention = 0, hour
			r.change(r.start(second))
			r.repeat(20*minute, func() { r.logs[0].append(200, r.now) })
			r.skip(55 * minute)
			w := r.estimate(&lagv1.EstimateCatchUpRequest{Pause: durationpb.New(4 * hour), ConsumeRate: rate}).GetWhatIf()
			if w.LosesRecords != nil && !w.GetLosesRecords() {
				r.Errorf("got %v", w)
			}
			r.expectText(w.GetSummary(), "in the first 3h of the pause may be lost")
		})
	}
}
