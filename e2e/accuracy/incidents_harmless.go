package main

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

func idleMembers(r *run) {
	partitions := oneOf(r, 1, 2, 3)
	r.launch(r.usualGroup(partitions, partitions+oneOf(r, 1, 2)))
	r.wait(30, 45)
}

// periodicJob joins, drains and leaves three times, and is asked about before its fourth run is due.
func periodicJob(r *run) {
	t, c := r.usualGroup(3, 1)
	c.Capacity *= r.between(5, 8)
	period := r.between(40, 60)
	r.note("a job runs every %.0f s", period)
	r.createTopic(3)
	backlog := r.writePast(t, period, 0)
	r.produce(t)
	r.awaitWritten(backlog)
	due := time.Now()
	for range 3 {
		sleep(r.ctx, time.Until(due))
		due = due.Add(seconds(period))
		members := r.consume(c)
		finish := finishLine{&r.ledger, time.Now(), map[string]bool{}}
		r.await("the job to drain its backlog", joinTimeout, finish.crossed)
		stopAll(members)
		r.note("the job has left")
	}
	sleep(r.ctx, seconds(time.Until(due).Seconds()*r.between(0.2, 0.7)))
}

// burst writes a spike that takes a minute or two to drain. In one variant nothing follows it.
func burst(r *run) {
	t, c := r.usualGroup(2, oneOf(r, 1, 2))
	r.createTopic(2)
	stop := r.produce(t)
	r.consume(c)
	r.wait(30, 40)
	if r.variant == 1 {
		stop()
	}
	spike := even(2, r.surplusOfEach(t, c)*r.between(90, 130))
	spike.Bytes = t.Bytes
	r.writePast(spike, 1, 0)
	r.wait(15, 30)
}

// surplusOfEach is the spare capacity for each partition of an evenly loaded group.
func (r *run) surplusOfEach(t traffic, c consumer) float64 {
	return t.Rates[0] * (c.Capacity/r.consumerFor(t, c.Client, c.Members, 1).Capacity - 1)
}

// replay stops the group, resets it to the start of the log, and starts it again.
func replay(r *run) {
	t, c := r.usualGroup(2, oneOf(r, 1, 2))
	r.createTopic(2)
	history := r.writePast(t, r.between(300, 400), 0)
	r.produce(t)
	r.awaitWritten(history)
	r.commit(r.Name, history)
	members := r.consume(c)
	r.wait(18, 25)
	stopAll(members)
	r.commit(r.Name, []int64{0, 0})
	r.consume(c)
	r.wait(15, 30)
}

func commitInterval(r *run) {
	t, c := r.usualGroup(3, oneOf(r, 1, 3))
	c.CommitEvery = inTurn(r, 5.0, 10, 5)
	r.launch(t, c)
	r.wait(45, 60)
}

// phantomLag ends each log with a marker, or with aborted records too, which a commit of the last
// record's offset plus one never passes.
func phantomLag(r *run) {
	_, c := r.usualGroup(3, 1)
	if c.ReadCommitted = true; c.Client != saramaGroup {
		c.CommitEvery = perBatch
	}
	r.createTopic(3)
	writer := r.transactor()
	writer.begin()
	writer.write(3, int(r.between(20, 100)))
	writer.end(kgo.TryCommit)
	r.consume(c)
	if r.variant > 0 {
		writer.begin()
		writer.write(3, int(r.between(5, 200)))
		writer.end(kgo.TryAbort)
	}
	r.wait(20, 35)
}

// commitOffByOne commits the last record's own offset. Traffic comes in spurts, or has ended.
func commitOffByOne(r *run) {
	t, c := r.usualGroup(3, 1)
	if c.OffByOne, c.CommitEvery = true, 1; c.Client != saramaGroup {
		c.CommitEvery = perBatch
	}
	period, until := r.between(4, 8), inTurn(r, runTimeout.Seconds(), 25, runTimeout.Seconds())
	r.note("a second of traffic in every %.1f, until %.0f s", period, until)
	spurt := spurts(period, 1, 1)
	t.shape = func(elapsed float64, partition int) float64 {
		if elapsed > until {
			return 0
		}
		return spurt(elapsed, partition)
	}
	r.launch(t, c)
	r.wait(40, 55)
}

// appendOld writes records from an hour ago to a topic other than the run's own.
func (r *run) appendOld(topic string, partitions int32) {
	for partition := range partitions {
		batch := stage.Batch{Topic: topic, Partition: partition, Count: int(r.between(500, 3000)), Timestamp: time.Now().Add(-time.Hour)}
		r.ok(r.kafka.stage.Append(r.ctx, batch))
	}
}
