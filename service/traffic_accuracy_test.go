package service_test

import (
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var (
	traceFiles   = flag.String("traffic.csv", "testdata/traffic/*.csv", "traces to stage outages on, as a glob: files of time,count in even steps")
	traceMoments = flag.Int("traffic.moments", 12, "moments on each trace, each with nine outages")
	traceSeed    = flag.Uint64("traffic.seed", 1, "seed that picks the moments")
)

const (
	presentRate = lagv1.TrafficModel_TRAFFIC_MODEL_PRESENT_RATE
	dailyShape  = lagv1.TrafficModel_TRAFFIC_MODEL_DAILY_SHAPE

	// An outage that is not made up within traceHorizon has no true time, and is left out.
	traceHorizon = 4 * day
	// With fewer moments than this, chance decides a comparison with the blend, and a few in a hundred.
	enoughMoments = 100
)

// readTrace scales a file's counts to 1,000 a second, so that whole offsets are fine enough.
func readTrace(path string) (flow, error) {
	file, err := os.Open(path)
	if err != nil {
		return flow{}, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.FieldsPerRecord = 2
	rows, err := reader.ReadAll()
	if err != nil || len(rows) < 3 {
		return flow{}, errors.Join(err, errors.New("want a header, and rows of time,count"))
	}
	var counts []float64
	var total float64
	var last time.Time
	var step time.Duration
	for i, row := range rows[1:] {
		at, timeErr := parseTraceTime(row[0])
		count, countErr := strconv.ParseFloat(row[1], 64)
		if i == 1 {
			step = at.Sub(last)
		}
		if err := errors.Join(timeErr, countErr); err != nil || !(count >= 0) || i > 0 && (step <= 0 || at.Sub(last) != step) {
			return flow{}, errors.Join(err, fmt.Errorf("line %d: want times in even steps, and counts that are not negative", i+2))
		}
		counts, total, last = append(counts, count), total+count, at
	}
	length := time.Duration(len(counts)) * step
	if length < week+traceHorizon+day || total == 0 {
		return flow{}, errors.New("want 12 days of traffic or more")
	}
	return flowOf(step, lag.Map(counts, func(count float64) float64 { return count * 1000 * length.Seconds() / total })), nil
}

func parseTraceTime(text string) (at time.Time, err error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02 15:04"} {
		if at, err = time.Parse(layout, text); err == nil {
			break
		}
	}
	return at, err
}

// blendAt is the simple forecast to beat: half last week's hour and half the median day's, with the last hour's level fading in three.
func blendAt(in flow, now time.Duration) flow {
	var hourly, daily []float64
	for t := now - week; t < now; t += hour {
		hourly = append(hourly, in.rate(t, t+hour))
	}
	for h := range 24 {
		var days []float64
		for i := h; i < len(hourly); i += 24 {
			days = append(days, hourly[i])
		}
		daily = append(daily, lag.Median(days))
	}
	level := either(daily[23] > 0, min(3, hourly[167]/daily[23]), 1)
	return flowAt(func(t time.Duration) float64 {
		h := int(t / hour)
		return (hourly[h%168] + daily[h%24]) / 2 * (1 + (level-1)*math.Exp(-t.Hours()/3))
	})
}

func (f flow) drains(backlog, capacity float64) float64 {
	for t := time.Duration(0); t < traceHorizon; t += f.step {
		surplus := capacity*f.step.Seconds() - (f.by(t+f.step) - f.by(t))
		if surplus >= backlog {
			return t.Seconds() + f.step.Seconds()*backlog/surplus
		}
		backlog -= surplus
	}
	return math.Inf(1)
}

// traceScore has one entry for each outage. No time counts as an infinite error.
type traceScore struct {
	errors, constant, blend, widths    []float64
	never, constantNever, held, shaped float64
	open                               float64
}

func (s *traceScore) share(count float64) float64 { return count / float64(len(s.errors)) }

func (s *traceScore) add(a *lagv1.EstimateCatchUpResponse, truth, blend float64) {
	orNever := func(seconds *float64) float64 {
		if seconds == nil {
			return math.Inf(1)
		}
		return *seconds
	}
	count := func(yes bool) float64 { return either(yes, 1.0, 0) }
	s.errors = append(s.errors, math.Abs(orNever(a.EtaSeconds)/truth-1))
	s.constant = append(s.constant, math.Abs(orNever(a.EtaAtPresentRateSeconds)/truth-1))
	s.blend = append(s.blend, math.Abs(blend/truth-1))
	s.widths = append(s.widths, (orNever(a.EtaHighSeconds)-a.GetEtaLowSeconds())/truth)
	s.never += count(a.Outcome == never)
	s.constantNever += count(a.EtaAtPresentRateSeconds == nil)
	s.held += count(a.EtaSeconds != nil && a.GetEtaLowSeconds() <= truth && truth <= orNever(a.EtaHighSeconds))
	s.open += count(a.EtaSeconds != nil && a.EtaHighSeconds == nil)
	s.shaped += count(a.Traffic == dailyShape)
}

// stage stops a consumer for 1, 4 or 12 hours, restarts it at 1.2, 1.5 or 2 times the week's mean
// traffic, and asks a cold process two minutes later, just before the trace's next step.
func (s *traceScore) stage(t *testing.T, in flow, moments int, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 2))
	for range moments {
		now := (week + hour + time.Duration(random.Int64N(int64(in.length()-week-hour-traceHorizon)))).Truncate(in.step) - 4*fluidStep
		blend, restart := blendAt(in, now), now-2*minute
		for _, outage := range []time.Duration{hour, 4 * hour, 12 * hour} {
			for _, headroom := range []float64{1.2, 1.5, 2} {
				capacity := headroom * in.rate(now-week, now)
				k := spread(1, in, restart-outage, stopped(restart-outage, restart, capacity))
				backlog, truth := in.by(now)-k.streams[0].position(now), k.drained(now, traceHorizon)
				if backlog < 1 || !truth.Known {
					continue
				}
				k.ask(t, now, func(r *run) {
					s.add(r.estimate(&lagv1.EstimateCatchUpRequest{}), truth.Value, blend.drains(backlog, capacity))
				})
			}
		}
	}
}

func (s *traceScore) report(t *testing.T) {
	if len(s.errors) == 0 {
		t.Fatal("no outage was made up within the horizon")
	}
	t.Logf("%d outages, %.0f%% by the daily shape\n"+
		"median error: %.1f%%; the blend %.1f%%; the present rate %.1f%%\n"+
		"wrong never: %.1f%%; the present rate has no time for %.1f%%\n"+
		"the range holds the truth: %.1f%%; its median width is %.0f%% of the truth; %.1f%% have no upper end",
		len(s.errors), 100*s.share(s.shaped), 100*lag.Median(s.errors), 100*lag.Median(s.blend), 100*lag.Median(s.constant),
		100*s.share(s.never), 100*s.share(s.constantNever), 100*s.share(s.held), 100*lag.Median(s.widths), 100*s.share(s.open))
}

func TestForecastsOnRealTraffic(t *testing.T) {
	paths, err := filepath.Glob(*traceFiles)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no trace matches %q: %v", *traceFiles, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			in, err := readTrace(path)
			if err != nil {
				t.Fatal(err)
			}
			s := &traceScore{}
			s.stage(t, in, *traceMoments, *traceSeed)
			s.report(t)
			toBeat, leastHeld := lag.Median(s.blend), 0.9
			if *traceMoments < enoughMoments {
				toBeat, leastHeld = min(1.25*toBeat, lag.Median(s.constant)), 0.8
			}
			if lag.Median(s.errors) > toBeat || s.share(s.never) > 0.01 || s.share(s.held) < leastHeld {
				t.Errorf("want a median error of %.1f%% at most, a wrong never in 1%% at most, and the truth in %.0f%% of ranges", 100*toBeat, 100*leastHeld)
			}
		})
	}
}

// bursts switch on and off at random, and last some hours.
func bursts(seed uint64) flow {
	random, extra := rand.New(rand.NewPCG(seed, 3)), 0.0
	return flowAt(func(time.Duration) float64 {
		if chance := random.Float64(); extra > 0 && chance < 0.03 {
			extra = 0
		} else if chance < 0.007 {
			extra = 200 + 600*random.Float64()
		}
		return 100 + extra
	})
}

// drifting wanders over days, with no cycle.
func drifting(seed uint64) flow {
	random, level := rand.New(rand.NewPCG(seed, 4)), 0.0
	return flowAt(func(time.Duration) float64 {
		level = 0.998*level + 0.02*random.NormFloat64()
		return 100 * math.Exp(level)
	})
}

func TestForecastsInventNoShape(t *testing.T) {
	for name, traffic := range map[string]func(uint64) flow{"bursts": bursts, "drift": drifting} {
		t.Run(name, func(t *testing.T) {
			s := &traceScore{}
			for seed := range uint64(*traceMoments) {
				s.stage(t, traffic(*traceSeed<<32+seed), 1, seed)
			}
			if s.report(t); s.share(s.shaped) > 0.02 || lag.Median(s.errors) > 1.02*lag.Median(s.constant) {
				t.Error("want the present rate, and its error")
			}
		})
	}
}
