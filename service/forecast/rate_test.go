package forecast

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// epoch is an arbitrary start, late enough for timestamps to be believed.
var epoch = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func at(seconds float64) lag.Time { return lag.Time(epoch.UnixNano()).Add(lag.Seconds(seconds)) }

// counted has a point each second, and adds what step gives for that second.
func counted(seconds int, step func(second int) float64) []point {
	points := []point{{at: at(0)}}
	for i := range seconds {
		points = append(points, point{at: at(float64(i + 1)), count: points[i].count + step(i)})
	}
	return points
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func expectNear(t *testing.T, name string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("%s is %.4g, want %.4g within %.0f%%", name, got, want, 100*tolerance)
	}
}

func TestPresentRate(t *testing.T) {
	for name, c := range map[string]struct {
		step func(int) float64
		want float64
	}{
		"is the mean of a steady count": {func(int) float64 { return 100 }, 100},
		"forgets an earlier speed":      {func(s int) float64 { return either(s < 90, 40.0, 100) }, 100},
		"averages a pattern of bursts":  {func(s int) float64 { return either(s%30 < 3, 550.0, 50) }, 100},
	} {
		t.Run(name, func(t *testing.T) {
			expectNear(t, "the rate", presentRate(counted(120, c.step)).Value.perSecond, c.want, 0.01)
		})
	}
}

func TestOnePointGivesNoRate(t *testing.T) {
	if r := presentRate(counted(0, nil)); r.Known {
		t.Errorf("got %+v", r)
	}
}

func TestTheDoubtCoversTheTrueRateOfNoisyCounts(t *testing.T) {
	const runs = 500
	random, covered := rand.New(rand.NewPCG(1, 1)), 0
	for range runs {
		truth, noise := 5+500*random.Float64(), 0.2*random.Float64()
		r := presentRate(counted(4+random.IntN(200), func(int) float64 { return truth * (1 + noise*random.NormFloat64()) })).Value
		if math.Abs(r.perSecond-truth) <= sureDeficit*r.doubt {
			covered++
		}
	}
	if covered < runs*9/10 {
		t.Errorf("the doubt covered the truth in %d of %d", covered, runs)
	}
}

func TestACountThatFallsStillHasADoubt(t *testing.T) {
	if r := presentRate(counted(1, func(int) float64 { return -50 })).Value; r.perSecond != -50 || !(r.doubt > 0) {
		t.Errorf("got %+v", r)
	}
}

// readings has the end of a log as a sampler sees it eight times a second.
func readings(seconds int, end func(seconds float64) int64) lag.Series {
	series := lag.Series{{After: at(0), By: at(0), Offset: end(0)}}
	for i := 1; i <= 8*seconds; i++ {
		if now := float64(i) / 8; end(now) != series[len(series)-1].Offset {
			series = append(series, lag.Step{After: at(now - 0.125), By: at(now), Offset: end(now)})
		}
	}
	return series
}

func TestArrivalsInBatchesHaveOneRateAtEveryPhase(t *testing.T) {
	for seconds := 20; seconds < 25; seconds++ {
		in := arrivalsOf([]lag.Series{readings(seconds, func(s float64) int64 { return 500 * int64((s+2)/5) })}, at(float64(seconds)))
		expectNear(t, "the rate", in.rate.Value.perSecond, 100, 0.01)
		expectNear(t, "the pause", in.pause.Seconds(), 5, 0.05)
	}
}

func TestABulkLoadIsNoTraffic(t *testing.T) {
	ends := readings(30, func(s float64) int64 { return int64(80*s) + either[int64](s > 29, 50_000, 0) })
	expectNear(t, "the rate", arrivalsOf([]lag.Series{ends}, at(30)).rate.Value.perSecond, 80, 0.02)
}

func TestASilenceBeyondTheUsualPausesEndsTheTraffic(t *testing.T) {
	ends := readings(30, func(s float64) int64 { return int64(80 * min(s, 20)) })
	if in := arrivalsOf([]lag.Series{ends}, at(30)); !in.rate.Known || in.rate.Value.perSecond != 0 {
		t.Errorf("got %+v", in)
	}
}

func TestLogsThatTakeTurnsAreMeasuredTogether(t *testing.T) {
	inTurn := func(shift float64) lag.Series {
		return readings(30, func(s float64) int64 { return int64(100 * (4*math.Floor((s+shift)/8) + min(4, math.Mod(s+shift, 8)))) })
	}
	in := arrivalsOf([]lag.Series{inTurn(0), inTurn(4)}, at(30)).rate.Value
	if expectNear(t, "the rate", in.perSecond, 100, 0.02); in.unevenness() > 0.02 {
		t.Errorf("the sum is even, and its doubt is %.1f", in.doubt)
	}
}
