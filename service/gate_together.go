package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// gateCalls are one caller's waits for several groups of a cluster. They are read together, so
// that they cost Kafka little more than one.
type gateCalls []*gateCall

// read is gateCall.read for each.
func (calls gateCalls) read(patience context.Context, t turn) {
	if len(calls) == 1 {
		calls[0].read(patience, t)
		return
	}
	if !t.await(patience) || len(calls) == 0 {
		return
	}
	kafka := calls[0].gates.kafka
	survey, err := kafka.Survey(patience, lag.SurveyQuery{Exactly: lag.Map(calls, func(c *gateCall) lag.Query { return c.gate.Query() })})
	if patience.Err() != nil {
		return
	}
	readings, needs := make([]gateReading, len(calls)), make([]lag.Need, len(calls))
	for i, c := range calls {
		if readings[i].err = err; err == nil {
			readings[i] = c.takeIn(survey.Readings[i])
		}
		if readings[i].err == nil {
			needs[i] = c.gate.See(readings[i].snapshot, readings[i].ends)
		}
	}
	if inspected := inspectTogether(patience, kafka, readings, needs); patience.Err() == nil {
		for i, c := range calls {
			c.judge(readings[i], inspected[i])
		}
	}
}

// await reports false if the context ends before the turn comes.
func (t turn) await(ctx context.Context) bool {
	select {
	case <-time.After(time.Until(t.tick)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (c *gateCall) takeIn(reading lag.Reading) gateReading {
	if reading.Err == nil {
		c.gates.kafka.see(reading.Snapshot)
	}
	return newGateReading(reading, c.past)
}

// inspectTogether returns the readings' snapshots, with what the records show wherever a gate needs that.
func inspectTogether(ctx context.Context, kafka Kafka, readings []gateReading, needs []lag.Need) []*lag.Snapshot {
	resume := func(p *lag.Partition) lag.Record {
		return lag.Record{TopicPartition: p.TopicPartition, Offset: p.Resume().Value}
	}
	wanted := map[lag.Record]bool{}
	all := lag.Need{Polling: true, Brief: true, Only: func(p *lag.Partition) bool { return wanted[resume(p)] }}
	snapshots := make([]*lag.Snapshot, len(readings))
	var needy []int
	for i, need := range needs {
		if snapshots[i] = readings[i].snapshot; snapshots[i] == nil {
			continue
		}
		own := lag.Filter(snapshots[i].Existing(), func(p *lag.Partition) bool { return p.Pending().Or(0) > 0 && need.Only(p) })
		for _, p := range own {
			wanted[resume(p)] = true
		}
		if len(own) > 0 {
			needy = append(needy, i)
			all.Count, all.Age, all.CountIfSparserThan = all.Count || need.Count, all.Age || need.Age, max(all.CountIfSparserThan, need.CountIfSparserThan)
		}
	}
	if len(needy) > 0 {
		for j, s := range kafka.InspectAll(ctx, lag.Map(needy, func(i int) *lag.Snapshot { return snapshots[i] }), all) {
			snapshots[needy[j]] = s
		}
	}
	return snapshots
}

func (calls gateCalls) doubleCheck(ctx context.Context) {
	if calls = lag.Filter(calls, (*gateCall).wantsGlance); len(calls) == 0 {
		return
	}
	var checks sync.WaitGroup
	for _, c := range calls {
		checks.Go(func() { c.checkClocks(ctx) })
	}
	checks.Wait()
	all := lag.Map(calls, func(c *gateCall) *lag.Snapshot { return c.offsets })
	ctx, cancel := halfOfTheTimeLeft(ctx, timeToGlanceAt(ctx, all...))
	defer cancel()
	for i, seen := range calls[0].gates.conflictsOfAll(ctx, all) {
		calls[i].allowFor(seen)
	}
}

func (calls gateCalls) all(holds func(*gateCall) bool) bool {
	return !slices.ContainsFunc(calls, func(c *gateCall) bool { return !holds(c) })
}

// hopeless reports whether no wait can end in a yes.
func (calls gateCalls) hopeless() bool {
	return calls.fatalError() != nil || slices.ContainsFunc(calls, func(c *gateCall) bool { return c.ruling.Lost })
}

func (calls gateCalls) fatalError() error {
	return cmp.Or(lag.Map(calls, (*gateCall).fatalError)...)
}
