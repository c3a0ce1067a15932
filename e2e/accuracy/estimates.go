package main

import (
	"errors"
	"slices"
	"time"
)

func estimates() []scenario {
	return slices.Concat(
		variants(catchesUp, "catch-up-streams", 4, streamsCatchesUp),
		variants(catchesUp, "catch-up", 48, groupCatchesUp),
		variants(neverCatchesUp, "never-slower", 4, func(r *run) { neverCatchUp(r, r.between(0.7, 0.9)) }),
		variants(neverCatchesUp, "never-equal", 6, func(r *run) { neverCatchUp(r, 1) }),
		variants(neverCatchesUp, "never-hot-member", 4, oneMemberNeverCatchesUp),
	)
}

// drawTraffic is skewed in a third of runs, jitters in half, and has large records in a third.
func (r *run) drawTraffic(partitions int) traffic {
	t := traffic{Bytes: oneOf(r, tiny, tiny, oneKiB), Jitter: oneOf(r, 0, 0.1)}
	total, skew := r.between(60, 300), oneOf(r, 1.0, 1, 4)
	if t.Bytes == oneKiB {
		total /= 2
	}
	weights := make([]float64, partitions)
	for i := range weights {
		weights[i] = r.between(1, skew)
	}
	for _, weight := range weights {
		t.Rates = append(t.Rates, total*weight/sum(weights))
	}
	return t
}

// drawGroup crosses three clients with four ways to commit in every twelve variants.
func (r *run) drawGroup(multiple float64) (traffic, consumer) {
	members := oneOf(r, 1, 1, 2, 3)
	t := r.drawTraffic(members * oneOf(r, 1, 2, 3))
	c := r.consumerFor(t, inTurn(r, javaClassic, javaKIP848, saramaGroup), members, multiple)
	if c.CommitEvery = inTurn(r, 5, 1, 30, perBatch); c.CommitEvery == perBatch {
		c.Batch = batchOf(c.Capacity * r.between(0.5, 4))
	}
	return t, c
}

func groupCatchesUp(r *run) {
	r.Surplus = r.between(0.2, oneOf(r, 0.5, 1.5))
	r.catchUp(r.drawGroup(1 + r.Surplus))
}

func streamsCatchesUp(r *run) {
	r.Surplus = r.between(0.2, 1)
	t := r.drawTraffic(oneOf(r, 2, 3, 4))
	c := r.consumerFor(t, streamsEOS, 1, 1+r.Surplus)
	c.CommitEvery = inTurn(r, 0.1, 1, 1, 5) // the first is the default with exactly-once
	r.catchUp(t, c)
}

// warmUp is how long a group works before the question: time for two commits at least.
func (r *run) warmUp(t traffic, c consumer) float64 {
	return r.between(40, 60) + c.commitGap(t)*r.between(1, 1.5)
}

// catchUp stages a restart after an outage, and lets it run to its end.
func (r *run) catchUp(t traffic, c consumer) {
	// Joining lengthens the outage. KIP-848 hands partitions over at its 5 s heartbeats.
	usualJoin := 3.0
	if c.Client == javaKIP848 && c.Members > 1 {
		usualJoin = 6
	}
	warmUp, remaining := r.warmUp(t, c), r.between(65, 130)
	r.note("planned to catch up %.0f s after the question", remaining)
	r.resumeAfter(r.Surplus*(warmUp+remaining)-usualJoin, t, c)
	sleep(r.ctx, seconds(warmUp))
	r.askWhen()
	r.awaitCaughtUp()
}

func (r *run) awaitCaughtUp() {
	// Who works on a partition is known only once it has had its turn, so the second pass is the one that counts.
	var finish finishLine
	for range 2 {
		finish = finishLine{&r.ledger, r.AskedAt, map[string]bool{}}
		// Sarama's workers share one fetch, so they can starve each other and take far longer than planned.
		r.await("the consumers to catch up", 8*time.Minute, finish.crossed)
	}
	if r.ctx.Err() != nil {
		return
	}
	if r.CaughtUpAt = finish.cursor; r.CaughtUpAt.Sub(r.AskedAt) < 2*baselineGap {
		r.fail(errors.New("the consumers caught up too soon for an estimate to be judged"))
	}
}

func (r *run) resumeAfter(outage float64, t traffic, c consumer) []member {
	r.createTopic(len(t.Rates))
	// Traffic starts at once, so that the arrival rate has no gap in it.
	backlog := r.writePast(t, outage, 0)
	r.produce(t)
	r.awaitWritten(backlog)
	return r.consume(c)
}

func neverCatchUp(r *run, multiple float64) {
	r.Surplus = multiple - 1
	t, c := r.drawGroup(multiple)
	r.stayBehind(r.between(40, 90), t, c)
}

// oneMemberNeverCatchesUp has a total lag that shrinks, since the other members have room to spare.
func oneMemberNeverCatchesUp(r *run) {
	t := even(4, r.between(20, 40))
	t.Rates[0] *= 3
	t.Jitter = oneOf(r, 0, 0.1)
	r.Surplus = r.between(-0.25, -0.1)
	c := r.consumerFor(t, inTurn(r, javaClassic, javaKIP848, saramaGroup), 4, 1+r.Surplus)
	r.stayBehind(r.between(150, 200), t, c)
}

func (r *run) stayBehind(outage float64, t traffic, c consumer) {
	r.resumeAfter(outage, t, c)
	sleep(r.ctx, seconds(r.warmUp(t, c)))
	r.askWhen()
	if finish := (finishLine{&r.ledger, r.AskedAt, map[string]bool{}}); finish.crossed() {
		r.fail(errors.New("a group that should never catch up did"))
	}
}
