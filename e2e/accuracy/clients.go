package main

import (
	"errors"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// clientRuns plays each script on each of the other people's clients. The longest come first.
func clientRuns() (all []scenario) {
	for _, s := range []struct {
		name   string
		kind   kind
		count  int
		script func(*run)
		only   client
	}{
		{"catch-up", catchesUp, 6, clientCatchesUp, ""},
		{"what-if", whatIf, 3, clientScales, ""},
		{"all-hung", incident, 2, explained(lagv1.Cause_CAUSE_COMMITS_STOPPED, commitsStopped), ""},
		{"member-hung", incident, 2, explained(lagv1.Cause_CAUSE_MEMBER_STUCK, memberStuck), ""},
		{"stopped", incident, 2, explained(lagv1.Cause_CAUSE_NO_MEMBERS, noMembers), ""},
		{"under-capacity", incident, 2, explained(lagv1.Cause_CAUSE_UNDER_CAPACITY, underCapacity), ""},
		{"healthy-turns", healthy, 2, awaitingTurns, ""},
		{"healthy-between-flushes", healthy, 3, betweenFlushes, connectSink},
		{"healthy-retry", healthy, 3, waitingToRetry, spring},
		{"healthy-steady", healthy, 2, keepingUp, ""},
		{"healthy-scaled", healthy, 2, justScaled, ""},
		{"healthy-new", healthy, 2, newGroup, ""},
	} {
		for _, c := range otherClients {
			if s.only != "" && s.only != c {
				continue
			}
			count := s.count
			if c == connectSink {
				count = max(count, 3) // one for each way in which it commits
			}
			for _, variant := range variants(s.kind, string(c)+"-"+s.name, count, s.script) {
				variant.client = c
				all = append(all, variant)
			}
		}
	}
	return all
}

// usualBytes draws a record's size, which decides how long a partition's turn is.
func (r *run) usualBytes() int { return oneOf(r, 200, 500, oneKiB) }

// drawBacklogged draws even or skewed traffic, and members that clear 50 to 120 records a second.
func (r *run) drawBacklogged(members, partitions int, surplus float64) (traffic, consumer) {
	t := traffic{Bytes: r.usualBytes(), Jitter: oneOf(r, 0, 0.1)}
	skew := oneOf(r, 1.0, 4)
	for range partitions {
		t.Rates = append(t.Rates, r.between(1, skew))
	}
	scale := r.between(50, 120) / r.consumerFor(t, r.Client, members, 1+surplus).Capacity
	t.Rates = mapped(t.Rates, func(weight float64) float64 { return weight * scale })
	r.Surplus = surplus
	return t, r.consumerFor(t, r.Client, members, 1+surplus)
}

func clientCatchesUp(r *run) {
	members := r.variant/2 + 1
	r.catchUp(r.drawBacklogged(members, members*oneOf(r, 2, 3, 4), r.between(0.3, 1.5)))
}

// clientScales asks what more consumers would give, and then starts them.
func clientScales(r *run) {
	from, to, partitions := inTurn(r, 2, 1, 2), inTurn(r, 6, 3, 4), inTurn(r, 6, 6, 8)
	t, c := r.drawBacklogged(from, partitions, r.between(0.2, 0.6))
	warmUp, remaining := r.warmUp(t, c)+baselineGap.Seconds(), r.between(55, 85)
	scaledSurplus := c.Capacity/r.consumerFor(t, r.Client, to, 1).Capacity - 1
	r.resumeAfter(r.Surplus*warmUp+scaledSurplus*remaining, t, c)
	sleep(r.ctx, seconds(warmUp)-baselineGap)
	r.askWhatIf(to)
	r.scale(c, to)
	r.awaitCaughtUp()
}

func (r *run) scale(c consumer, to int) {
	r.ScaledAt = time.Now()
	r.note("scale from %d to %d", c.Members, to)
	c.Members = to - c.Members
	r.start(c)
}

// keepingUp has, with Spring, a record that failed at the start.
func keepingUp(r *run) {
	t, c := r.usualGroup(6, oneOf(r, 1, 2, 3))
	if members := r.launch(t, c); r.Client == spring {
		members[0].(*hostedMember).failNext()
	}
	r.wait(45+c.CommitEvery/2, 60+1.5*c.CommitEvery)
	r.askWhy()
}

// awaitingTurns drains six partitions with one member. The first variant is asked once a partition
// may have waited longer than the default stall_after.
func awaitingTurns(r *run) {
	t, c := r.drawBacklogged(1, 6, r.between(0.5, 1))
	wait := r.between(45, 80)
	if r.variant == 0 {
		t.Bytes, wait = 200, r.between(130, 150)
	}
	r.resumeAfter(r.between(400, 600), t, c)
	sleep(r.ctx, seconds(wait))
	r.askWhy()
}

// newGroup is asked before its first commit, on a backlog that is minutes old.
func newGroup(r *run) {
	members := inTurn(r, 1, 2)
	t, c := r.drawBacklogged(members, 3*members, r.between(0.5, 1.5))
	r.createUncommittedTopic(r.Name, len(t.Rates))
	backlog := r.writePast(t, r.between(180, 400), 0)
	r.produce(t)
	r.awaitWritten(backlog)
	r.consume(c)
	// A timer's first commit comes early, since joining took some of its time.
	r.wait(0, max(0, c.commitGap(t)/2-3))
	r.askWhy()
}

// justScaled is asked during or just after the rebalance, before the new members have committed.
func justScaled(r *run) {
	from := inTurn(r, 2, 1)
	t, c := r.drawBacklogged(from, 6, r.between(0.3, 1))
	r.resumeAfter(r.between(240, 400), t, c)
	r.wait(20, 40)
	r.scale(c, 3*from)
	r.wait(inTurn(r, 5.0, 2), inTurn(r, 9.0, 5))
	r.askWhy()
}

// waitingToRetry is asked while a record waits on the retry topic. In the first variant an earlier
// one has been through, so that the topic has a commit.
func waitingToRetry(r *run) {
	t, c := r.usualGroup(4, oneOf(r, 1, 2))
	first := r.settle(t, c)[0].(*hostedMember)
	retries, failures := r.Name+"-retry", int64(0)
	failOne := func() {
		first.failNext()
		failures++
		r.await("a record on the retry topic", joinTimeout, func() bool {
			ends, err := r.kafka.stage.Ends(r.ctx, retries)
			return r.ok(err) && ends[0] == failures
		})
		r.note("a record waits on %s", retries)
	}
	if r.variant == 0 {
		failOne()
		r.wait(c.RetryAfter+5, c.RetryAfter+10)
	}
	failOne()
	waited := r.between(0.5, 0.9) * c.RetryAfter
	r.mustNotPass = c.RetryAfter-waited > outlastsGate
	sleep(r.ctx, seconds(waited))
	if slices.ContainsFunc(r.lab.commits.of(r.Name), func(l logged) bool { return l.Topic == retries && *l.Offset == failures }) {
		r.fail(errors.New("the record was retried before the question"))
	}
	r.askWhy()
}

// betweenFlushes asks about a sink late in its second minute, late in its first, or while it commits
// by count with one partition that takes 100 s to fill a file.
func betweenFlushes(r *run) {
	t, c := r.usualGroup(4, oneOf(r, 1, 2))
	if c.CommitEvery = 60; c.CommitCount > 0 {
		t.Rates[0] = 1
	}
	r.launch(t, c)
	r.wait(inTurn(r, 95.0, 35, 150), inTurn(r, 112.0, 52, 190))
	r.askWhy()
}
