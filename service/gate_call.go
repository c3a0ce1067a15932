package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var errUnread = errors.New("it was found only as the wait ended")

// gateCall is one caller's wait for one group. Its last look left either err or a ruling on snapshot.
type gateCall struct {
	target
	terms lag.Terms
	gate  *lag.Gate
	past  *gatePast
	// snapshot is offsets with what the records at the commits show.
	offsets, snapshot *lag.Snapshot
	ruling            lag.Ruling
	// glanced is set if the ruling allows for conflicting commits, which are on contested.
	glanced   bool
	contested []*lag.Partition
	// blindSince is when the budget, or its slowness, began to keep the commit log from this call.
	blindSince time.Time
	// allowedAt is the last look that was not held up by a topic that may not be described, or else the first.
	allowedAt time.Time
	// tooSoon holds a yes back while the call has time to watch for a second writer.
	tooSoon bool
	err     error
}

func newGateCall(t target, terms lag.Terms) *gateCall {
	return &gateCall{target: t, terms: terms, gate: lag.NewGate(t.query, terms)}
}

func (c *gateCall) look(ctx, patience context.Context, t turn) {
	// The end of the wait does not cut the double check short: it is brief, and all that a yes still needs.
	if c.read(patience, t); c.passes() {
		c.doubleCheck(ctx)
	}
}

// read leaves the last result standing if patience ends first.
func (c *gateCall) read(patience context.Context, t turn) {
	reading := c.gates.read(patience, c.gate.Query(), t, c.past)
	var snapshot *lag.Snapshot
	if reading.err == nil {
		snapshot = c.gates.inspect(patience, reading.snapshot, c.gate.See(reading.snapshot, reading.ends), t)
	}
	if patience.Err() == nil {
		c.judge(reading, snapshot)
	}
}

func (c *gateCall) judge(reading gateReading, snapshot *lag.Snapshot) {
	if c.err = reading.err; c.err != nil {
		return
	}
	c.past, c.offsets, c.snapshot = reading.past, reading.snapshot, snapshot
	c.ruling, c.contested, c.glanced = c.gate.Judge(snapshot), nil, false
	if c.allowedAt.IsZero() || !snapshot.Denied() || c.ruling.Verdict != lagv1.Verdict_VERDICT_UNKNOWN {
		c.allowedAt = c.offsets.At
	}
}

// pause spares the brokers' logs a refusal at every tick. It is a tenth of the time spent waiting for an ACL.
func (c *gateCall) pause() time.Duration {
	if c.offsets == nil {
		return 0
	}
	return min(c.offsets.At.Sub(c.allowedAt)/10, longestPause)
}

// passes is a yes only after doubleCheck.
func (c *gateCall) passes() bool {
	return c.err == nil && c.ruling.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP
}

func (c *gateCall) settled() bool {
	return c.passes() && c.glanced && !c.tooSoon && time.Since(c.blindSince) >= blindWait
}

// doubleCheck looks for what one snapshot cannot show: a producer's clock that is ahead, and a second writer.
func (c *gateCall) doubleCheck(ctx context.Context) {
	if c.wantsGlance() {
		c.checkClocks(ctx)
		c.allowFor(c.gates.conflicts(ctx, c.offsets))
	}
}

// checkClocks withdraws a yes that rests on the timestamps of a producer whose clock is ahead.
func (c *gateCall) checkClocks(ctx context.Context) {
	if waiting, query := c.gate.ClockQuery(c.snapshot); c.passes() && len(waiting.Partitions) > 0 {
		ctx, cancel := halfOfTheTimeLeft(ctx, glanceTime)
		defer cancel()
		warnings := c.gate.SeeClocks(waiting, c.gates.kafka.History(ctx, waiting, query))
		c.ruling = c.gate.Judge(c.snapshot)
		c.ruling.Warnings = append(c.ruling.Warnings, warnings...)
	}
}

func (c *gateCall) wantsGlance() bool { return c.err == nil && c.snapshot != nil && !c.glanced }

func (c *gateCall) allowFor(seen glance) {
	// Under a limit a yes may last only a moment, and one for a fixed offset is wanted at once.
	c.glanced, c.tooSoon = true, seen.tooSoon && c.terms.DefaultRule()
	if c.contested = lag.Filter(c.snapshot.Existing(), func(p *lag.Partition) bool { return seen.contested[p.TopicPartition] != nil && c.gate.Judges(p) }); len(c.contested) > 0 {
		c.ruling = c.gate.Judge(c.snapshot, c.contested...)
	} else if jumped := lag.Filter(seen.jumped, c.gate.Judges); len(jumped) > 0 && c.passes() {
		c.ruling = c.ruling.AfterAJump(jumped, "lately")
	} else if c.tooSoon && c.passes() {
		c.ruling = c.gate.UnlessJumped(c.snapshot, c.ruling)
	}
	c.ruling = c.gate.UnlessMissed(seen.outside, c.ruling)
	if seen.crowdedOut {
		c.ruling.Warnings = append(c.ruling.Warnings, lag.Warnf(lag.WarnRecordsNotRead, "the commit log is too busy for enough of it to be read to rule out a second writer"))
	}
	if c.ruling.Warnings = append(c.ruling.Warnings, seen.warnings...); len(seen.warnings) == 0 {
		c.blindSince = time.Time{}
	} else if c.blindSince.IsZero() {
		c.blindSince = time.Now()
	}
}

func (c *gateCall) worthWaiting() bool {
	return c.fatalError() == nil && !c.ruling.Lost && !c.settled()
}

// fatalError leaves out what a deploy may yet mend: a group that has not started, or a cluster in trouble.
func (c *gateCall) fatalError() error {
	rotating := hasReason(c.err, lag.KafkaAuthFailed) && c.snapshot != nil // a password that has just worked may be being replaced
	if hasReason(c.err, lag.GroupNotFound) || hasReason(c.err, lag.KafkaUnavailable) || rotating {
		return nil
	}
	return c.err
}

func (c *gateCall) answer(ctx context.Context) *lagv1.CheckCaughtUpResponse {
	name := lag.Name(c.query.Group)
	out := &lagv1.CheckCaughtUpResponse{Cluster: c.name, Group: c.query.Group}
	if c.err != nil || c.snapshot == nil {
		out.ObservedAt, out.Verdict = timestamppb.Now(), lagv1.Verdict_VERDICT_UNKNOWN
		out.Summary = sentence(name + " cannot be shown to be caught up: " + c.explain(ctx, cmp.Or(c.err, errUnread)).Error())
		return out
	}
	snapshot := c.snapshot
	out.ObservedAt, out.Verdict, out.Topics = timestamppb.New(snapshot.At), c.ruling.Verdict, c.ruling.Topics
	out.CaughtUp = out.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP
	out.Summary, out.Warnings = sentence(name+" "+c.ruling.Reason), snapshot.AllWarnings(c.ruling.Warnings...)
	out.TotalPending, out.EtaSeconds = c.ruling.Pending.Ptr(), lag.Rounded(c.eta())
	for _, p := range lag.Worst(c.ruling.Blocking(), maxBlocking) {
		out.Blocking = append(out.Blocking, p.Report(snapshot.At))
	}
	return out
}

func (c *gateCall) eta() lag.Maybe[float64] {
	if c.ruling.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP {
		return lag.Some(0.0)
	}
	// The estimate is for the end of the log, which says little of a fixed offset.
	if len(c.contested) > 0 || c.ruling.Lost || c.terms.FixedEnd || len(c.terms.Records) > 0 {
		return lag.Maybe[float64]{}
	}
	return c.past.estimate()
}

func sentence(words string) string {
	if words[len(words)-1] == '?' {
		return words
	}
	return words + "."
}
