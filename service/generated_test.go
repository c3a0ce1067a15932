package service_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

var (
	firstSeed  = flag.Uint64("gen.first", 1, "the first seed that TestGenerated draws")
	seedCount  = flag.Uint64("gen.count", enoughSeeds, "how many seeds it draws")
	listWrong  = flag.Bool("gen.list", false, "print a line for each wrong or unknown answer")
	onlyKind   = flag.String("gen.kind", "", "ask only about draws of this `kind`, as a row of the report names it")
	askWindow  = flag.Duration("gen.window", 0, "the window that each question gives, in place of the default")
	replaySeed = flag.Uint64("gen.replay", 0, "play only this `seed`, and print its draw and its answers in full")
)

// TestGenerated asks about groups drawn at random, and holds the answers against what the simulator knows.
func TestGenerated(t *testing.T) {
	first, count := *firstSeed, *seedCount
	if *replaySeed > 0 {
		first, count = *replaySeed, 1
	}
	var scores scoreboard
	for seed := first; seed < first+count; seed++ {
		synctest.Test(t, func(t *testing.T) {
			for _, h := range playSeed(t, seed) {
				if faults := scores.add(h); *replaySeed > 0 {
					h.printInFull(faults)
				} else if *listWrong && len(faults) > 0 {
					fmt.Printf("seed %d, %s: %s | %v | truth: %s | %s\n", seed, h.source, strings.Join(faults, ", "), h.scene.draw, h.truth(), h.said())
				}
			}
		})
	}
	if *replaySeed == 0 {
		fmt.Printf("Seeds %d to %d\n", first, first+count-1)
		scores.print(os.Stdout)
		scores.checkLimits(t)
	}
}

func TestHealthyGroupsThatLookTroubledAreNotConfirmedToBe(t *testing.T) {
	for name, seeds := range map[string][]uint64{
		"the distance seems to grow while the rates are equal": {101076, 101881, 301868},
		"a delay on uneven traffic":                            {300001},
		"a sticky partitioner dwells on a draining partition":  {300929, 301266},
		"a job without members resumes a partition at a time":  {300668, 1102416},
		"a batch takes longer than stall_after":                {402370, 1202427, 1408035},
		"full batches of one size are taken for a count":       {400695},
		"a mirror shows one loop's turns as slow workers":      {300865},
		"a repeated commit lands just as watching begins":      {601879},
		"a pause is no longer than those before":               {600577},
		"a count leaves one record on two partitions":          {701170, 1406195},
		"two pauses come close together":                       {900640},
		"a sibling's backlog cannot be dated":                  {1601404},
		"backdated records look left behind by a job":          {600348},
		"its last batch took longer than this wait":            {1802035},
		"a transaction hid records from a job's last run":      {2300614},
		"a rebalance flushed part of a count":                  {2300626},
		"a reader without members shares out its time":         {2501945},
		"backdated records hide how far behind a turn ended":   {2701696},
	} {
		for _, seed := range seeds {
			synctest.Test(t, func(t *testing.T) {
				for _, h := range playSeed(t, seed) {
					if _, confirmed := h.alarm(); confirmed {
						t.Errorf("%s (seed %d, %s): %s", name, seed, h.source, h.said())
					}
				}
			})
		}
	}
}

func TestASecondWriterIsNotForgottenJustAfterABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, h := range playSeed(t, 1902708) {
			if h.source.commitLog && (h.gated.GetCaughtUp() || h.firstCause() != lagv1.Cause_CAUSE_CONFLICTING_COMMITS) {
				t.Errorf("%s: %s", h.source, h.said())
			}
		}
	})
}

func TestHealthyGroupsThatLookSlowRaiseNoAlarm(t *testing.T) {
	for name, seeds := range map[string][]uint64{
		"a worker seems as slow as a quieter one": {301868, 302418, 401292, 401810},
		"stale checkpoints trail uneven traffic":  {1502400, 1502625},
	} {
		for _, seed := range seeds {
			synctest.Test(t, func(t *testing.T) {
				for _, h := range playSeed(t, seed) {
					if raised, _ := h.alarm(); raised {
						t.Errorf("%s (seed %d, %s): %s", name, seed, h.source, h.said())
					}
				}
			})
		}
	}
}

func TestADeficitWithinTheDoubtOfTheRatesShowsInTheCommitLog(t *testing.T) {
	for name, seeds := range map[string][]uint64{
		"the backlog piles up":                          {400570, 400571, 402721},
		"commits still land near the log's end":         {400589, 401065, 401646},
		"earlier commits only seem to trail":            {701051, 701218, 702416},
		"a few seconds of arrivals look like a pattern": {1400178, 1402919},
	} {
		for _, seed := range seeds {
			synctest.Test(t, func(t *testing.T) {
				if h := playSeed(t, seed)[0]; h.firstCause() != h.scene.causes[0] {
					t.Errorf("%s (seed %d, %s): %s", name, seed, h.source, h.said())
				}
			})
		}
	}
}

func TestAFaultIsNotTakenForAnother(t *testing.T) {
	for name, seed := range map[string]uint64{
		"a stuck partition's owner still commits its retries":    2902604,
		"a slow member's one partition happens to be busier":     2902888,
		"a loop's rebalances have lately fallen between samples": 2901040,
	} {
		synctest.Test(t, func(t *testing.T) {
			for _, h := range playSeed(t, seed) {
				if h.source.commitLog && h.firstCause() != h.scene.causes[0] {
					t.Errorf("%s (seed %d, %s): %s", name, seed, h.source, h.said())
				}
			}
		})
	}
}

func TestARetryTopicDoesNotHideWhichMemberFallsBehind(t *testing.T) {
	for _, seed := range []uint64{1406486, 1410422, 1414964, 1416950} {
		synctest.Test(t, func(t *testing.T) {
			if h := playSeed(t, seed)[0]; h.firstCause() != h.scene.causes[0] {
				t.Errorf("seed %d, %s: %s", seed, h.source, h.said())
			}
		})
	}
}

// A replay is of use only if it shows the group that failed.
func TestASeedAlwaysDrawsTheSameGroup(t *testing.T) {
	asked := time.Now()
	for seed := range uint64(20) {
		a, b := newSeries(seed).next(asked), newSeries(seed).next(asked)
		if a.describe() != b.describe() {
			t.Errorf("seed %d drew\n%s\nand then\n%s", seed, a.describe(), b.describe())
		}
	}
}

func BenchmarkStagingASeed(b *testing.B) {
	asked := time.Now()
	for seed := uint64(0); b.Loop(); seed++ {
		s := newSeries(seed).next(asked)
		s.w.runUntil(asked.Add(12*second), tick)
		if s.healthy() {
			s.runOn()
		}
	}
}

// series is the draws of one seed, which all have the same plot.
type series struct {
	dice
	plot         kind
	transactions time.Duration
}

func newSeries(seed uint64) series {
	d := dice{rand.New(rand.NewPCG(seed, 2))}
	plot := d.pick(weights.plot)
	return series{d, plot, drawTransactions(seed, plot)}
}

// next stages draws until one is sound at the time of the question.
func (r series) next(asked time.Time) *scene {
	for range 10_000 {
		// Each scene has its own dice, so that how long it is watched does not change the next.
		d := dice{rand.New(rand.NewPCG(r.Uint64(), 3))}
		x := newDraw(d, r.plot)
		if x.transactions = r.transactions; x.possible() {
			if s, staged := stageScene(x, d, asked); staged {
				if _, sound := s.sound(); sound {
					s.watchForIdle()
					return s
				}
			}
		}
	}
	panic("no draw is sound for the plot: " + r.plot)
}

// answerSource is what a process has to go on.
type answerSource struct{ commitLog, warm bool }

func (s answerSource) String() string {
	return map[bool]string{false: "cold", true: "warm"}[s.warm] + map[bool]string{false: " sampled", true: " log"}[s.commitLog]
}

// hearing is one source's answers about a scene, and the truth when they were given.
type hearing struct {
	scene  *scene
	source answerSource

	explained *lagv1.ExplainStallResponse
	// estimated is asked for only where there may be a backlog to drain.
	estimated *lagv1.EstimateCatchUpResponse
	gated     *lagv1.CheckCaughtUpResponse
	took      time.Duration

	// lasted is how long records had waited because of the fault.
	lasted time.Duration
	waits
	uncommitted bool
	drainedAt   time.Time
}

// hiddenLog is a cluster that does not let the service read __consumer_offsets.
type hiddenLog struct{ *world }

func (h hiddenLog) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	q.Since = time.Time{}
	return h.world.History(ctx, s, q)
}

func playSeed(t *testing.T, seed uint64) []*hearing {
	// The fake clock starts in 2000, when no timestamp would be believed.
	time.Sleep(time.Until(time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)))
	draws := newSeries(seed)
	for {
		time.Sleep(time.Until(time.Now().Truncate(24 * time.Hour).Add(24*time.Hour + draws.span(minute, time.Hour))))
		s := draws.next(time.Now())
		if *onlyKind != "" && !kind(*onlyKind).in(s.kinds()...) {
			return nil
		}
		hearings := s.hear(t, seed%5 == 0)
		if !s.healthy() || s.plot == periodicJob {
			return hearings
		}
		if at, drains := s.runOn(); drains {
			for _, h := range hearings {
				h.drainedAt = at
			}
			return hearings
		}
	}
}

// hear puts each question to a process of its own, all at once, and perhaps again to those that have watched since.
func (s *scene) hear(t *testing.T, again bool) (hearings []*hearing) {
	const askAgainAfter = 90 * second
	var asking sync.WaitGroup
	since, _ := s.sound()
	for _, commitLog := range []bool{true, false} {
		var kafka service.Kafka = hiddenLog{s.w}
		if commitLog {
			kafka = s.w
		}
		start := func() *service.Service {
			api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: kafka}}})
			if err != nil {
				t.Fatal(err)
			}
			return api
		}
		explainer, estimator, gatekeeper := start(), start(), start()
		defer explainer.Close()
		defer estimator.Close()
		defer gatekeeper.Close()
		cold := &hearing{scene: s, source: answerSource{commitLog, false}}
		hearings = append(hearings, cold)
		asking.Go(func() { cold.explain(t, explainer, since) })
		asking.Go(func() { cold.estimate(t, estimator) })
		asking.Go(func() { cold.gate(t, gatekeeper) })
		if again {
			warm := &hearing{scene: s, source: answerSource{commitLog, true}}
			hearings = append(hearings, warm)
			asking.Go(func() {
				time.Sleep(askAgainAfter)
				asking.Go(func() { warm.estimate(t, estimator) })
				asking.Go(func() { warm.gate(t, explainer) })
				warm.explain(t, explainer, since)
			})
		}
	}
	asking.Wait()
	return hearings
}

// given leaves out a span of zero.
func given(span time.Duration) *durationpb.Duration {
	if span == 0 {
		return nil
	}
	return durationpb.New(span)
}

func (h *hearing) check(t *testing.T, answer proto.Message, err error) {
	if err == nil {
		err = unsoundFigure(answer)
	}
	if err != nil {
		t.Errorf("%v, %s: %v", h.scene.draw, h.source, err)
	}
}

func (h *hearing) explain(t *testing.T, api *service.Service, since time.Time) {
	s, began := h.scene, time.Now()
	answer, err := api.ExplainStall(t.Context(), &lagv1.ExplainStallRequest{Group: "g", StallAfter: given(s.stallAfter), Window: given(*askWindow)})
	h.check(t, answer, err)
	// The fault's age is taken at the call, so that watching for longer never counts against an answer.
	h.explained, h.took, h.lasted = answer, time.Since(began), began.Sub(since)
	s.w.change(func() { h.waits = s.waits() })
}

func (h *hearing) estimate(t *testing.T, api *service.Service) {
	if h.scene.mayDrain() {
		answer, err := api.EstimateCatchUp(t.Context(), &lagv1.EstimateCatchUpRequest{Group: "g", StallAfter: given(h.scene.stallAfter), Window: given(*askWindow)})
		h.check(t, answer, err)
		h.estimated = answer
	}
}

func (h *hearing) gate(t *testing.T, api *service.Service) {
	began := time.Now()
	answer, err := api.CheckCaughtUp(t.Context(), &lagv1.CheckCaughtUpRequest{Group: "g"})
	h.check(t, answer, err)
	h.gated = answer
	h.scene.w.change(func() { h.uncommitted = h.scene.uncommitted(began) })
}

func (s *scene) describe() string {
	text := fmt.Sprintf("%v\n%s\nutilization %.2f, jitter %.2f, repeats commits: %t, client %q, turn %v before the question\n",
		s.draw, strings.Join(s.notes, "; "), s.utilization, s.jitter, s.repeats, s.crew[0].client, s.asked.Sub(s.turn))
	for _, l := range s.w.logs {
		text += fmt.Sprintf("  %v: end %d at the question; last commits, in seconds before it:", l.name(), l.endAt(s.asked))
		before := lag.Filter(l.commits, func(c lag.LoggedCommit) bool { return !c.Time.After(s.asked) })
		for _, c := range before[max(0, len(before)-6):] {
			text += fmt.Sprintf(" %d@%.1f", c.Offset.Value, s.asked.Sub(c.Time).Seconds())
		}
		text += "\n"
	}
	text += "  last rebalances, as members@seconds before it:"
	for _, r := range s.w.rebalances[max(0, len(s.w.rebalances)-12):] {
		text += fmt.Sprintf(" %d@%.1f", r.Members, s.asked.Sub(r.Time).Seconds())
	}
	return text
}

func (h *hearing) printInFull(faults []string) {
	if h.source == (answerSource{commitLog: true}) {
		fmt.Println(h.scene.describe())
	}
	fmt.Printf("\n=== %s, after %v: %q\ntruth: %s\n%s", h.source, h.took, faults, h.truth(), prototext.Format(h.explained))
	if h.estimated != nil {
		brief := proto.CloneOf(h.estimated)
		brief.History = nil
		fmt.Print("--- estimate\n", prototext.Format(brief))
	}
	fmt.Printf("--- gate, with earlier records uncommitted: %t\n%v: %s\n", h.uncommitted, h.gated.GetVerdict(), h.gated.GetSummary())
}
