package main

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const variantsOfEachHealthyGroup = 4

// healthyGroups keep up, or are on their way to, in manners that can be mistaken for trouble.
func healthyGroups() (all []scenario) {
	for _, h := range []struct {
		name  string
		stage func(*run)
	}{
		{"commits-60s", func(r *run) { commitsEvery(r, 60) }},
		{"no-members", manualAssignment},
		{"commits-30s", func(r *run) { commitsEvery(r, 30) }},
		{"streams", healthyStreams},
		{"transactions", longTransactions},
		{"sparse", sparseTraffic},
		{"bursty", burstyTraffic},
		{"sticky", stickyPartitioner},
		{"draining", drainingOneFetchAtATime},
		{"steady", func(r *run) { commitsEvery(r, inTurn(r, 5, 1, perBatch, 10)) }},
		{"idle", idle},
	} {
		all = slices.Concat(all, variants(healthy, "healthy-"+h.name, variantsOfEachHealthyGroup, func(r *run) {
			h.stage(r)
			r.askWhy()
		}))
	}
	return all
}

// runAWhile ends at any phase of the commits, after the first.
func (r *run) runAWhile(t traffic, c consumer) {
	r.launch(t, c)
	r.wait(45+c.CommitEvery/2, 60+1.5*c.CommitEvery)
}

func commitsEvery(r *run, interval float64) {
	t, c := r.usualGroup(4, oneOf(r, 1, 2))
	c.CommitEvery, c.Batch = interval, defaultBatch
	r.runAWhile(t, c)
}

// manualAssignment commits without joining, as Flink does at its checkpoints.
func manualAssignment(r *run) {
	t, c := r.usualGroupOf(javaClassic, 3, 1)
	c.CommitEvery, c.Java = inTurn(r, 60.0, 60, 30, 5), []string{"manual=true"}
	r.runAWhile(t, c)
}

func healthyStreams(r *run) {
	t, c := r.usualGroupOf(inTurn(r, streams, streamsEOS), 3, 1)
	c.CommitEvery = inTurn(r, 30, 0.1) // the defaults
	r.runAWhile(t, c)
}

// longTransactions releases 30 s of records at a time to a read_committed consumer.
func longTransactions(r *run) {
	t, c := r.usualGroup(3, 1)
	c.ReadCommitted, c.Capacity = true, 4*c.Capacity
	r.createTopic(3)
	r.note("transactions of 30 s, with %d records a second on each partition", int(t.Rates[0]))
	writer := r.transactor()
	r.background.Go(func() {
		for r.ctx.Err() == nil {
			writer.begin()
			for started := time.Now(); time.Since(started) < 30*time.Second && sleep(r.ctx, time.Second); {
				writer.write(3, int(t.Rates[0]))
			}
			writer.end(kgo.TryCommit)
		}
	})
	r.consume(c)
	r.wait(35, 65)
}

// sparseTraffic brings a record to a partition every 5 to 30 s, at random.
func sparseTraffic(r *run) {
	t, c := r.usualGroup(4, 2)
	t.Rates, t.Jitter = even(4, 1/r.between(5, 30)).Rates, 0
	random, chance := r.fork(), t.Rates[0]*produceTick.Seconds()
	t.shape = func(float64, int) float64 {
		if random.Float64() < chance {
			return 1 / chance
		}
		return 0
	}
	r.runAWhile(t, c)
}

// spurts scales traffic by a height for the first seconds of each period, and silences the rest.
func spurts(period, length, height float64) func(float64, int) float64 {
	return func(elapsed float64, _ int) float64 {
		if math.Mod(elapsed, period) < length {
			return height
		}
		return 0
	}
}

// burstyTraffic arrives faster than it is consumed, and is cleared before the next spurt.
func burstyTraffic(r *run) {
	t, c := r.usualGroup(4, 2)
	period, length := r.between(10, 25), r.between(1, 3)
	r.note("each %.1f s of traffic comes within %.1f s", period, length)
	t.shape = spurts(period, length, period/length)
	r.runAWhile(t, c)
}

// stickyPartitioner sends everything to one partition until 16 KiB have gone there.
func stickyPartitioner(r *run) {
	const partitions, recordOverhead = 6, 16
	t, c := r.usualGroup(partitions, oneOf(r, 2, 3))
	t.Bytes = inTurn(r, tiny, 100)
	c.Capacity = sum(t.Rates) * r.between(1.2, 2)
	stay, random := 16<<10/float64(t.Bytes+recordOverhead)/sum(t.Rates), r.fork()
	r.note("the producer stays on a partition for %.1f s", stay)
	current, moveAt := 0, 0.0
	t.shape = func(elapsed float64, partition int) float64 {
		if elapsed >= moveAt {
			current, moveAt = random.IntN(partitions), elapsed+stay
		}
		if partition == current {
			return partitions
		}
		return 0
	}
	r.runAWhile(t, c)
}

// drainingOneFetchAtATime leaves five commits standing while the Java client works through the sixth
// partition's fetch.
func drainingOneFetchAtATime(r *run) {
	t, c := r.usualGroupOf(inTurn(r, javaClassic, javaKIP848), 6, 1)
	t.Bytes, c.Batch = inTurn(r, tiny, tiny, oneKiB, 200), defaultBatch
	r.resumeAfter(r.surplusOfEach(t, c)/t.Rates[0]*r.between(120, 180), t, c)
	r.wait(30, 70)
}

// idle has had no traffic for hours. In one variant it has no members either.
func idle(r *run) {
	t, c := r.usualGroup(3, 2)
	r.createTopic(3)
	r.commit(r.Name, r.writeBacklog(t, 30, 3*time.Hour.Seconds()))
	if r.variant < 3 {
		r.start(c)
	}
	r.wait(25, 40)
}
