package forecast

import (
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// course gives a partition's offsets at each second. Its owner is "m".
type course struct{ end, commit func(seconds float64) int64 }

func rising(from, perSecond float64) func(float64) int64 {
	return func(s float64) int64 { return int64(from + perSecond*s) }
}

// every commits where a consumer is, once in each period.
func every(period float64, position func(float64) int64) func(float64) int64 {
	return func(s float64) int64 { return position(period * float64(int(s/period))) }
}

func until(stop float64, offset func(float64) int64) func(float64) int64 {
	return func(s float64) int64 { return offset(min(s, stop)) }
}

// judged samples some courses four times a second.
func judged(seconds int, options Options, courses ...course) *Forecast {
	var w lag.Window
	for i := range 4*seconds + 1 {
		now := float64(i) / 4
		s := &lag.Snapshot{Group: "g", At: at(now).Wall(), CommitsAt: at(now).Wall(), Membership: lag.Membership{
			State: lagv1.GroupState_GROUP_STATE_STABLE, Members: []lag.Member{{ID: "m", ClientID: "billing"}}, MembersKnown: true, AssignmentsKnown: true,
		}}
		for id, c := range courses {
			s.Partitions = append(s.Partitions, lag.Partition{
				TopicPartition: lag.TopicPartition{Topic: "orders", ID: int32(id)}, Owner: "m",
				Committed: lag.Some(c.commit(now)), Log: lag.Some(lag.Bounds{Stable: c.end(now), End: c.end(now), At: s.At}),
			})
		}
		w = w.Add(s)
	}
	return Of(w, options)
}

var usual = Options{StallAfter: 2 * time.Minute, Window: 12 * time.Second}

func TestStanding(t *testing.T) {
	traffic := rising(10_000, 100)
	for name, c := range map[string]struct {
		commit func(float64) int64
		want   Standing
	}{
		"commits at the end":               {every(5, traffic), AtEnd},
		"commits once a minute":            {every(59, traffic), AtEnd},
		"a backlog that shrinks":           {every(5, rising(0, 150)), Draining},
		"a backlog that holds":             {every(5, rising(0, 100)), Steady},
		"a small lag that grows":           {every(1, rising(10_000, 95)), Growing},
		"a pause of a few commits":         {until(85, every(5, traffic)), Unknown},
		"a pause far outside the rhythm":   {until(60, every(5, traffic)), Frozen},
		"no commit, and no rhythm to miss": {rising(10_000, 0), Unknown},
	} {
		if f := judged(100, usual, course{traffic, c.commit}); f.Standing != c.want {
			t.Errorf("%s: want standing %d, but it %s", name, c.want, f.Verdict())
		}
	}
}

func TestOnlyTheWholeOfStallAfterConfirmsAStall(t *testing.T) {
	traffic := rising(0, 100)
	hung := course{traffic, until(20, every(1, traffic))}
	if f := judged(135, usual, hung); f.Standing != Frozen || f.StallConfirmed() {
		t.Errorf("after 115 s it %s", f.Verdict())
	}
	if f := judged(135, Options{StallAfter: 2 * time.Minute, Floor: true}, hung); f.Standing != Unknown {
		t.Errorf("after 115 s, under a floor, it %s", f.Verdict())
	}
	if f := judged(145, usual, hung); !f.StallConfirmed() {
		t.Errorf("after 125 s it %s", f.Verdict())
	}
}

func TestRhythmOfATimerAndOfACount(t *testing.T) {
	traffic := rising(0, 7.3)
	byCount := func(s float64) int64 { return traffic(s) / 100 * 100 }
	f := judged(100, usual, course{traffic, every(5, traffic)}, course{traffic, byCount})
	timer, count := f.Partitions[0].rhythm, f.Partitions[1].rhythm
	if expectNear(t, "the interval", timer.interval.Value.Seconds(), 5, 0.01); timer.unit != 0 || count.unit != 100 {
		t.Errorf("the units are %d and %d, want 0 and 100", timer.unit, count.unit)
	}
	expectNear(t, "the habit", count.habit.Seconds(), 100/7.3, 0.05)
}

func TestLongWaitsAreAHabitOnlyWhileTheyRecur(t *testing.T) {
	type spell struct {
		waits int
		each  time.Duration
	}
	short, long := spell{20, time.Second}, spell{1, time.Minute}
	for name, c := range map[string]struct {
		spells []spell
		// deploy is the second at which the members last changed.
		deploy float64
		want   time.Duration
	}{
		"one":                        {[]spell{short, long}, -1, time.Second},
		"two, for most of the time":  {[]spell{short, long, long}, -1, time.Minute},
		"two, amid long calm":        {[]spell{long, {200, time.Second}, long, short}, -1, time.Second},
		"three, amid long calm":      {[]spell{long, {100, time.Second}, long, {100, time.Second}, long}, -1, time.Minute},
		"none since a deploy":        {[]spell{{5, time.Minute}, {200, time.Second}}, 301, time.Second},
		"none lately, and no deploy": {[]spell{{5, time.Minute}, {200, time.Second}}, -1, time.Minute},
		"the next is not yet due":    {[]spell{{3, time.Minute}, {300, time.Second}, {3, time.Minute}, {200, time.Second}}, 661, time.Minute},
	} {
		var waits []pastWait
		now := at(0)
		for _, s := range c.spells {
			for range s.waits {
				now = now.Add(s.each)
				waits = append(waits, pastWait{ended: now, length: s.each})
			}
		}
		if got := usualWait(waits, at(c.deploy)); got != c.want {
			t.Errorf("%s: the habit is %v, want %v", name, got, c.want)
		}
	}
}

func TestPoolsFollowFromHowPartitionsMove(t *testing.T) {
	large, small := rising(90_000, 10), rising(30_000, 10)
	inTurn := func(shift int) func(float64) int64 {
		return func(s float64) int64 {
			return int64(200*(10*((int(s)+shift)/20)+min(10, (int(s)+shift)%20)) - 200*shift)
		}
	}
	loop := judged(85, usual, course{large, inTurn(0)}, course{small, inTurn(10)})
	expectNear(t, "a loop's time", loop.Estimate().Value.ETA, (120_000-180*85)/180.0, 0.03)

	workers := judged(85, usual, course{large, every(1, rising(0, 100))}, course{small, every(1, rising(0, 100))})
	e := workers.Estimate().Value
	if expectNear(t, "the slowest worker's time", e.ETA, (90_000-90*85)/90.0, 0.03); e.Low > (120_000-180*85)/180.0 {
		t.Errorf("they may be one loop with small fetches, yet the range begins at %.0f s", e.Low)
	}
}

// stays makes rebalances for members that join and leave at these seconds.
func stays(seconds ...float64) (rebalances []lag.Rebalance) {
	for i, s := range seconds {
		rebalances = append(rebalances, lag.Rebalance{From: at(s), To: at(s), Members: 1 - i%2})
	}
	return rebalances
}

func TestAJobKeepsARhythmAndStaysAway(t *testing.T) {
	for name, c := range map[string]struct {
		rebalances []lag.Rebalance
		want       bool
	}{
		"a run each minute": {stays(0, 10, 60, 70, 120, 130), true},
		"one run":           {stays(0, 10), false},
		"a restart":         {stays(0, 600, 660), false},
		"an outage between a short life and a long one": {stays(0, 60, 10_000, 17_000), false},
		"a crash loop":             {stays(0, 55, 60, 115, 120, 175), false},
		"runs at no regular times": {stays(0, 10, 60, 70, 400, 410), false},
	} {
		if job := jobOf(c.rebalances, nil, c.rebalances[len(c.rebalances)-1].To); job.Known != c.want || job.Known && job.Value.Due() != at(180) {
			t.Errorf("%s: got %+v", name, job)
		}
	}
}

func TestRebalancesThatKeepComingExcuseAWaitOnlyForAWhile(t *testing.T) {
	if owned, _ := ownedSince(stays(0, 500, 520), at(520), 2*time.Minute); owned != at(520) {
		t.Errorf("after a deploy, a wait counts from %v", owned.Sub(at(0)))
	}
	if owned, _ := ownedSince(stays(0, 100, 200), at(200), 2*time.Minute); owned != at(120) {
		t.Errorf("in a slow deploy, a wait counts from %v", owned.Sub(at(0)))
	}
	if owned, _ := ownedSince(stays(0, 50, 100, 150, 200, 250, 300), at(300), 2*time.Minute); owned != at(0) {
		t.Errorf("in a loop, a wait counts from %v", owned.Sub(at(0)))
	}
	crashes := lag.Map(stays(0, 50, 100, 150), func(r lag.Rebalance) lag.Rebalance { r.Members, r.ShortLived = 1, 1; return r })
	if owned, loop := ownedSince(crashes, at(150), 2*time.Minute); owned != at(0) || !loop {
		t.Errorf("where each crash makes one rebalance, a wait counts from %v", owned.Sub(at(0)))
	}
	if owned, _ := ownedSince(stays(0, 50, 100, 150, 200, 250, 300), at(360), 2*time.Minute); owned != at(300) {
		t.Errorf("after a loop, a wait counts from %v", owned.Sub(at(0)))
	}
}
