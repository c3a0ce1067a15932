package kafkaclient

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

// risingStamps has bursts, ties and idle stretches, at ages from a moment to years.
func risingStamps(random *rand.Rand, now time.Time) []int64 {
	anyScale := func(most float64) float64 { return math.Pow(most, random.Float64()) }
	var stamps []int64
	for range 1 + random.IntN(4) {
		age, step := anyScale(3e11), anyScale(1e7)-1
		for i := range 1 + random.IntN(300) {
			stamps = append(stamps, now.UnixMilli()-int64(age+float64(i)*step))
		}
	}
	slices.Sort(stamps)
	return stamps
}

// closeBracket answers probes as a broker does.
func closeBracket(stamps []int64, offset int, now time.Time) *bracket {
	b := &bracket{offset: int64(offset), horizon: now.Add(lag.ClockSkew)}
	for {
		at, answer := b.next(now).UnixMilli(), cluster.Offset{Offset: -1, Timestamp: -1}
		if i, _ := slices.BinarySearch(stamps, at); i < len(stamps) {
			answer = cluster.Offset{Offset: int64(i), Timestamp: stamps[i]}
		}
		if b.narrow(now, time.UnixMilli(at), answer) {
			return b
		}
	}
}

func TestABracketNeverUnderstatesAnAgeAndIsWithinFivePercent(t *testing.T) {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	for seed := range uint64(5_000) {
		random := rand.New(rand.NewPCG(seed, 0))
		stamps := risingStamps(random, now)
		offset := random.IntN(len(stamps))
		b := closeBracket(stamps, offset, now)
		got, want := now.Sub(b.earliest), now.Sub(time.UnixMilli(stamps[offset]))
		if got < want || got-want > max(want/20, bracketWidth) || b.probes > maxProbes {
			t.Fatalf("seed %d: got %v after %d probes, want %v", seed, got, b.probes, want)
		}
	}
}
