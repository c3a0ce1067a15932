package service_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// drawApplication gives one whose traffic takes a share of its threads' time, split between the stages at random.
func drawApplication(random *rand.Rand, load float64) application {
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	a := application{
		partitions: int(pick(2, 4)), threads: int(pick(1, 1, 2)), traffic: pick(10, 40), yield: pick(1, 1, 0.3, 3),
		commitEvery: time.Duration(pick(2, 5, 30)) * second, fetchLimit: 1000, pollLimit: pick(100, 1000),
	}
	seconds, share := load*float64(a.threads)/a.traffic, pick(0.01, 0.5, 0.99)
	a.first, a.second = seconds*share, seconds*(1-share)/a.yield
	return a
}

func withApplications(t *testing.T, load float64, scenario func(*run, application)) {
	t.Helper()
	for seed := range uint64(12) {
		a := drawApplication(rand.New(rand.NewPCG(seed, 2)), load)
		t.Run(fmt.Sprintf("%+v", a), func(t *testing.T) {
			simulate(t, seed, service.Config{}, func(r *run) {
				r.commitLog, r.jitter = true, 0.05
				scenario(r, a)
			})
		})
	}
}

func TestAnApplicationThatIsTooSlowForBothStagesFallsBehindAtEveryTurn(t *testing.T) {
	withApplications(t, 1.5, func(r *run, a application) {
		r.change(func() { a.start(r.world) })
		r.skip(4 * minute)
		for range 4 {
			r.skip(47 * second)
			r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
		}
	})
}

func TestRecordsThatANewApplicationSkippedAreNoSignOfAFilter(t *testing.T) {
	withApplications(t, 1.5, func(r *run, a application) {
		a.backlog, a.fromLatest = 200_000, true
		r.change(func() { a.start(r.world) })
		r.skip(5 * minute)
		r.expectOutcome(never)
	})
}

func TestAnApplicationsTimeCountsTheWorkOfBothStages(t *testing.T) {
	withApplications(t, 0.5, func(r *run, a application) {
		a.backlog = int64(a.traffic) * 1500 / int64(a.partitions)
		r.change(func() { a.start(r.world) })
		r.skip(15 * minute)
		r.forbidAlarm(r.explain())
		answer := r.expectOutcome(catchingUp)
		r.change(func() { r.expectNear("eta", answer.EtaSeconds, a.untilDone(r.world), 0.15) })
	})
}

func TestAWhatIfCountsTheRecordsThatAnInputsBacklogWillYield(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		a := application{partitions: 2, threads: 1, traffic: 10, backlog: 30_000, first: 0.01, second: 0.01, yield: 1, commitEvery: 5 * second, fetchLimit: 1000, pollLimit: 1000}
		r.change(func() { a.start(r.world) })
		r.skip(5 * minute)
		// It clears 100 records a second, so that rate should take the time that it does take.
		answer := r.estimate(&lagv1.EstimateCatchUpRequest{ConsumeRate: new(100.0)})
		r.expectNear("eta", answer.WhatIf.EtaSeconds, answer.GetEtaSeconds(), 0.1)
		target := durationpb.New(lag.Seconds(answer.GetEtaSeconds()))
		r.expectNear("rate", r.estimate(&lagv1.EstimateCatchUpRequest{Target: target}).WhatIf.RequiredConsumeRate, 100, 0.1)
	})
}

func TestAnApplicationThatKeepsUpIsHealthy(t *testing.T) {
	withApplications(t, 0.7, func(r *run, a application) {
		r.change(func() { a.start(r.world) })
		r.skip(5 * minute)
		r.expectOutcome(caughtUp)
		r.forbidAlarm(r.explain())
	})
}

func TestAnApplicationIsSizedForItsSlowStage(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.commitLog = true
		a := application{partitions: 6, threads: 1, traffic: 40, first: 0.0003, second: 0.045, yield: 1, commitEvery: 5 * second, fetchLimit: 1000, pollLimit: 1000}
		r.change(func() { a.start(r.world) })
		r.skip(5 * minute)
		// The traffic needs 1.8 threads, and 2.6 at the default utilization.
		if answer := r.size(&sizeRequest{}); answer.Consumers != 3 {
			r.Error(answer.Summary)
		}
	})
}

func TestAStageThatWasNeverSeenAtWorkMayTakeAnyTime(t *testing.T) {
	for traffic, want := range map[float64]lagv1.Outcome{20: catchingUp, 30: unknown} {
		fewSeeds(t, func(r *run) {
			r.commitLog = true
			a := application{partitions: 2, threads: 1, traffic: traffic, backlog: 9000, first: 0.02, second: 0.0001, yield: 1, commitEvery: 5 * second, fetchLimit: 10_000, pollLimit: 1000}
			r.change(func() { a.start(r.world) })
			r.skip(3 * minute)
			answer := r.expectOutcome(want)
			r.expectText(answer.Summary, "hardly been seen at work on g-by-key-repartition")
			r.change(func() {
				if truth := a.untilDone(r.world); answer.EtaHighSeconds != nil || answer.GetEtaLowSeconds() > truth {
					r.Errorf("it takes %.0f s: %s", truth, answer.Summary)
				}
			})
		})
	}
}

// Its first commit is at the end of the input, and is all that shows of the first stage.
func TestANewApplicationsQuickFirstStageShowsInItsFirstCommit(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.commitLog = true
		a := application{partitions: 2, threads: 1, traffic: 10, backlog: 3000, first: 0.002, second: 0.065, yield: 1, commitEvery: 30 * second, fetchLimit: 10_000, pollLimit: 1000}
		r.change(func() { a.start(r.world) })
		r.skip(150 * second)
		answer := r.expectOutcome(catchingUp)
		r.change(func() { r.expectNear("eta", answer.EtaSeconds, a.untilDone(r.world), 0.15) })
		if answer.EtaHighSeconds == nil {
			r.Error(answer.Summary)
		}
	})
}

func TestAnApplicationWhoseOldCommitsWereCompactedIsNoNewOne(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.commitLog = true
		a := application{partitions: 2, threads: 1, traffic: 10, first: 0.02, second: 0.02, yield: 3, commitEvery: 30 * second, fetchLimit: 1000, pollLimit: 1000}
		r.change(func() { a.start(r.world) })
		r.skip(40*minute, func() {
			for _, l := range r.logs {
				l.commits = l.commits[len(l.commits)-1:]
			}
			for _, l := range r.logs[:2] {
				l.start = l.committed.Value / 2
				l.append(8000, r.now)
			}
		})
		r.skip(6 * minute)
		r.forbidAlarm(r.explain())
	})
}

func TestATaskThatIsStuckIsFoundWhileItsThreadDrainsABacklog(t *testing.T) {
	for _, stuck := range []int{1, 5} {
		once(t, func(r *run) {
			a := application{partitions: 4, threads: 1, traffic: 40, backlog: 60_000, first: 0.005, second: 0.005, yield: 1, commitEvery: 30 * second, fetchLimit: 1000, pollLimit: 1000}
			r.change(func() { a.start(r.world) })
			r.skip(5*minute, func() {
				l, at := r.logs[stuck], r.logs[stuck].position
				r.every(100*time.Millisecond, func() { l.position = at })
			})
			r.watch(5 * minute)
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
		})
	}
}

func TestTwoStagesThatBothFallBehindDoNotExcuseEachOther(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(10)
		r.join(500, 5*second, 0)
		for i, topic := range []string{"g-a-repartition", "g-b-repartition"} {
			r.addTopic(topic, 0)
			r.join(30, 5*second, i+1)
			r.pipe(r.logs[0], r.logs[i+1], 5)
		}
		r.skip(5 * minute)
		r.expectOutcome(never)
	})
}

func TestAYieldThatMayBeFarAboveOneGetsNoTime(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.addTopic("g-a-repartition", 0)
		r.join(150, 5*second, 0)
		r.join(300, 5*second, 1)
		r.pipe(r.logs[0], r.logs[1], 5)
		r.skip(20*minute, func() { r.logs[0].start = 1000; r.logs[0].append(60_000, r.now) })
		r.skip(3 * minute)
		if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.EtaSeconds != nil {
			r.Error(answer.Summary)
		}
	})
}

func TestASpeedIsNotKeptForAnotherMixOfTopics(t *testing.T) {
	once(t, func(r *run) {
		r.topic(1, 1)
		r.backlog(6000, 10*minute)
		r.addTopic("clicks", 100, 100)
		for i := range 2 {
			r.logs[i].cost = 50
			c := r.join(1500, 5*second, i, i+2)
			c.fetchLimit, c.pollLimit = 500, 100
		}
		r.watch(3 * minute)
		if answer := r.size(&sizeRequest{}); answer.ConsumerRate == nil {
			r.Fatal(answer.Summary)
		}
		r.skip(5*minute, func() { r.logs[0].rate, r.logs[1].rate = 20, 20 })
		r.skip(40 * minute)
		if answer := r.size(&sizeRequest{}); answer.Consumers < 2 {
			r.Errorf("each is 73%% busy: %s", answer.Summary)
		}
	})
}

// No turn outlasts two commits, so neither topic is seen alone for long.
func TestUnlikeCostsShowInCommitsThatMixTopics(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.commitLog = true
		r.topic(20, 20)
		r.addTopic("clicks", 100, 100)
		r.logs[0].cost, r.logs[1].cost = 50, 50
		r.skip(15*minute, func() {
			c := r.join(4600, 30*second, 0, 1, 2, 3)
			c.fetchLimit, c.pollLimit = 2000, 500
			r.rebalanced()
		})
		r.skip(7 * minute)
		r.forbidAlarm(r.explain())
		r.expectTrueEstimate(0.2)
	})
}
