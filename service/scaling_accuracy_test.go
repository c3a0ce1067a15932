package service_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lagquery/lagquery/service"
)

var scalingHours = flag.Int("scaling.hours", 6, "hours of each trace to scale a group on; a week is 168")

const (
	pollEvery = 15 * second
	// The HPA ignores a wish within hpaTolerance of the count, and shrinks only to the highest wish of hpaWindow.
	hpaTolerance, hpaWindow = 0.1, 5 * minute
)

// autoscale is Kubernetes' HorizontalPodAutoscaler with its defaults. Polls drift against commits, as they do in a cluster.
func (k *scaled) autoscale(until time.Duration, wish func(at time.Duration) float64) {
	var wishes []int
	random := rand.New(rand.NewPCG(1, 1))
	for t := k.now + pollEvery; t < until; t += pollEvery {
		at := t + time.Duration(random.Float64()*float64(fluidStep))
		metric := wish(at)
		k.mu.Lock()
		n := either(math.Abs(metric/float64(k.wanted)-1) <= hpaTolerance, k.wanted, int(math.Ceil(metric)))
		wishes = append(wishes[max(0, len(wishes)-int(hpaWindow/pollEvery)+1):], min(max(n, 1), scaledPartitions))
		if n = wishes[len(wishes)-1]; n <= k.wanted {
			n = min(k.wanted, slices.Max(wishes))
		}
		k.scale(min(n, max(2*k.wanted, k.wanted+4)), max(at, k.now))
		k.mu.Unlock()
	}
}

func (k *scaled) p99() float64 {
	return slices.Sorted(slices.Values(k.timeLags))[len(k.timeLags)*99/100]
}

func (k *scaled) String() string {
	return fmt.Sprintf("p99 time lag %6.1f s, %5d changes, %6.0f consumer-hours", k.p99(), k.changes, k.consumerHours)
}

// It is told nothing of the consumers' speed, and starts with six of them.
func TestScalingAgainstALagThreshold(t *testing.T) {
	paths, err := filepath.Glob(*traceFiles)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no trace matches %s: %v", *traceFiles, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			in, err := readTrace(path)
			if err != nil {
				t.Fatal(err)
			}
			from, until := day+8*hour, day+8*hour+time.Duration(*scalingHours)*hour
			ours := newScaled(in, from)
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(fluidStart.Add(from)))
				api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: ours}}, Linger: 2 * pollEvery})
				if err != nil {
					t.Fatal(err)
				}
				defer api.Close()
				r := &run{T: t, api: api}
				ours.autoscale(until, func(at time.Duration) float64 {
					time.Sleep(time.Until(fluidStart.Add(at)))
					return float64(r.size(&sizeRequest{}).Consumers)
				})
			})
			t.Logf("lagquery:            %v", ours)
			var sweep []*scaled
			for _, threshold := range []float64{100, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000, 10_000, 20_000, 50_000} {
				k := newScaled(in, from)
				k.autoscale(until, func(at time.Duration) float64 { return min(k.lag(at)/threshold, scaledPartitions) })
				t.Logf("lagThreshold %6.0f: %v", threshold, k)
				sweep = append(sweep, k)
			}
			away := func(k *scaled) float64 { return math.Abs(math.Log(k.p99() / ours.p99())) }
			nearest := slices.MinFunc(sweep, func(a, b *scaled) int {
				return cmp.Or(cmp.Compare(away(a), away(b)), cmp.Compare(a.consumerHours, b.consumerHours))
			})
			t.Logf("nearest:             %v", nearest)
			// A few hours hold too few changes to compare, so they only show that it does not flap.
			if *scalingHours < 24 {
				if ours.changes > 2**scalingHours {
					t.Errorf("it made %d changes", ours.changes)
				}
			} else if 2*ours.changes > nearest.changes || ours.consumerHours > nearest.consumerHours {
				t.Error("it makes over half as many changes, or takes more consumer-hours")
			}
		})
	}
}
