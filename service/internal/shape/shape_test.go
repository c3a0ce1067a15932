package shape

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lagquery/lagquery/service/lag"
)

func pastOf(days int, rate func(h int) float64) *Past {
	p := &Past{Present: rate(Hours)}
	for h := Hours - days*hoursInDay; h < Hours; h++ {
		p.Hours[h] = lag.Some(rate(h))
	}
	return p
}

func wave(h int) float64 { return 100 + 60*math.Sin(2*math.Pi*float64(h)/hoursInDay) }

func TestOnlyDaysThatResembleEachOtherHaveAShape(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		past *Past
		want bool
	}{
		"a wave":            {pastOf(7, wave), true},
		"two days of it":    {pastOf(2, wave), true},
		"a wave that grows": {pastOf(7, func(h int) float64 { return wave(h) * (1 + float64(h)/100) }), true},
		"a nightly batch":   {pastOf(7, func(h int) float64 { return 100 + 10*random.Float64() + 900*float64(h%24/23) }), true},
		"one day":           {pastOf(1, wave), false},
		"a constant":        {pastOf(7, func(int) float64 { return 100 }), false},
		"silence":           {pastOf(7, func(int) float64 { return 0 }), false},
		"noise":             {pastOf(7, func(int) float64 { return 100 * random.ExpFloat64() }), false},
		"nothing known":     {&Past{}, false},
	} {
		if c.past.Shaped() != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestAnUnknownPartIsNeverZeroTraffic(t *testing.T) {
	known := pastOf(7, func(int) float64 { return 100 })
	if small := Sum([]*Past{known, {Present: 5}}); small.Mean() != 105 {
		t.Errorf("a small part should count at its present rate, and the mean is %v", small.Mean())
	}
	if large := Sum([]*Past{known, {Present: 50}}); large.Days() != 0 {
		t.Errorf("with a third unknown, %d days are known", large.Days())
	}
}

// The naive model keeps each minute's records, and reads the oldest first.
func TestQueueAgreesWithANaiveModel(t *testing.T) {
	const minute, limit = 60.0, 6 * 24 * hour
	random := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		phase, age := random.IntN(24), float64(1+random.IntN(20))*hour
		rate := func(h int) float64 { return wave(h + phase) }
		q := Queue{Traffic: pastOf(7, rate).Expected(), Capacity: 60 + 140*random.Float64(), Pause: float64(random.IntN(8)) * hour}
		retention := age + float64(1+random.IntN(10))*hour
		var unread []float64
		for at := -age; at < 0; at += minute {
			unread = append(unread, minute*rate(int(math.Floor(at/hour))))
			q.Backlog += unread[len(unread)-1]
		}
		var drained, loss lag.Maybe[float64]
		var oldest float64
		for now := 0.0; now < limit && !drained.Known; now += minute {
			unread = append(unread, q.Traffic.By(now+minute)-q.Traffic.By(now))
			for work := q.consumed(now+minute) - q.consumed(now); work > 0 && len(unread) > 0; {
				done := min(work, unread[0])
				if work, unread[0] = work-done, unread[0]-done; unread[0] == 0 {
					unread = unread[1:]
				}
			}
			oldest = max(oldest, float64(len(unread))*minute)
			drained, loss = lag.Finite(now, len(unread) == 0), lag.Least(loss, lag.Finite(now, oldest > retention))
		}
		if got := q.Drained(); math.Abs(min(limit, got.Or(limit))-drained.Or(limit)) > step {
			t.Errorf("drained at %v, want %v", got, drained)
		}
		if got := q.Loss(age, retention); math.Abs(oldest-retention) > step && math.Abs(min(limit, got.Or(limit))-loss.Or(limit)) > hour {
			t.Errorf("the loss comes at %v, want %v", got, loss)
		}
	}
}
