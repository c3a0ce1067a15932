package main

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

func noMembers(r *run) {
	stopAll(r.settle(r.usualGroup(4, 2)))
	r.outlastStallAfter()
}

// commitsStopped hangs every handler, or in one variant loses the commits while work goes on.
func commitsStopped(r *run) {
	t, c := r.usualGroup(4, 2)
	if c.Client == javaKIP848 {
		c.CommitEvery = perBatch
	}
	for _, m := range r.settle(t, c) {
		if c.Client == javaKIP848 {
			m.(*hostedMember).mute()
		} else {
			m.hang()
		}
	}
	r.outlastStallAfter()
}

func memberStuck(r *run) {
	oneOf(r, r.settle(r.usualGroup(6, 3))...).hang()
	r.outlastStallAfter()
}

func partitionStuck(r *run) {
	partition := r.random.IntN(6)
	r.note("partition %d will stick", partition)
	for _, m := range r.settle(r.usualGroup(6, 2)) {
		m.stick(partition)
	}
	r.outlastStallAfter()
}

func openTransaction(r *run) {
	t, c := r.usualGroup(4, 2)
	c.ReadCommitted = true
	r.settle(t, c)
	writer := r.transactor()
	writer.begin()
	writer.write(oneOf(r, 1, 2, 4), 1)
	r.outlastStallAfter()
}

// rebalancing has a member join while another is busy with a long batch.
func rebalancing(r *run) {
	t, c := r.usualGroupOf(inTurn(r, javaClassic, javaKIP848), 6, inTurn(r, 2, 1, 1))
	r.settle(t, c)[0].hang()
	r.wait(0.5, 1)
	c.Members = 1
	r.start(c)
	r.wait(4, 8)
}

// rebalanceLoop has batches that outlast max.poll.interval.ms, or a member that keeps restarting.
func rebalanceLoop(r *run) {
	t, c := r.usualGroup(6, 2)
	if c.Client == javaClassic {
		c.CommitEvery, c.Batch, c.Java = perBatch, 100, []string{"max.poll.interval.ms=6000"}
		members := r.settle(t, c)
		for _, m := range members {
			m.setCapacity(10)
		}
		r.wait(60, 75)
		return
	}
	r.settle(t, c)
	up, down := seconds(r.between(6, 9)), seconds(r.between(3, 6))
	r.note("another member is up for %s and down for %s", up, down)
	r.background.Go(func() {
		for life := int64(0); sleep(r.ctx, down); life++ {
			m := r.startMember(c, fmt.Sprintf("%s.restart.%d", r.Name, life), life)
			sleep(r.ctx, up)
			m.stop()
		}
	})
	r.wait(55, 70)
}

// unassignedPartition adds a partition, which classic members notice only minutes later.
func unassignedPartition(r *run) {
	t, c := r.usualGroupOf(inTurn(r, javaClassic, saramaGroup), 4, 2)
	r.settle(t, c)
	added, err := r.kafka.stage.Admin().CreatePartitions(r.ctx, 1, r.Name)
	if !r.ok(err) || !r.ok(added.Error()) {
		return
	}
	r.await("the new partition", joinTimeout, func() bool {
		ends, err := r.kafka.stage.Ends(r.ctx, r.Name)
		return err == nil && len(ends) == 5
	})
	// The run's producer has not noticed either.
	if t.via, err = r.kafka.newProducer(); r.ok(err) {
		r.cleanups = append(r.cleanups, t.via.Close)
		t.Rates = []float64{4: t.Rates[0]}
		r.produce(t)
	}
	r.wait(20, 35)
}

// noCommit has members that never commit, or in one variant never start on one partition.
func noCommit(r *run) {
	t, c := r.usualGroupOf(inTurn(r, javaClassic, javaKIP848), 4, 2)
	c.CommitEvery, c.Java = perBatch, []string{inTurn(r, "mute=true", "mute=true", "stuck=1")}
	r.createUncommittedTopic(r.Name, 4)
	r.produce(t)
	r.consume(c)
	r.outlastStallAfter()
}

// conflictingCommits has two jobs that assign themselves the same partitions under one group id. One
// stays minutes behind, and the other is soon at the end.
func conflictingCommits(r *run) {
	t, c := r.usualGroupOf(javaClassic, oneOf(r, 1, 2, 3), 1)
	t.Bytes, c.Java = tiny, []string{"manual=true"}
	c.Capacity = sum(t.Rates) * r.between(0.8, 1.2)
	c.CommitEvery, c.Batch = inTurn(r, 2.0, 5, 5), batchOf(c.Capacity/2)
	r.mustNotPass = true
	r.resumeAfter(r.between(200, 300), t, c)
	c.Capacity, c.CommitEvery = 100*c.Capacity, inTurn(r, 1, perBatch, 5)
	r.start(c)
	r.wait(40, 60)
}

// offsetBeyondEnd leaves a stopped group as a recreated topic would: a live member would reset itself.
func offsetBeyondEnd(r *run) {
	r.createTopic(3)
	commits := r.writeBacklog(even(3, r.between(5, 20)), 60, 0)
	for partition := range r.variant + 1 {
		commits[partition] += int64(r.between(100, 5000))
	}
	r.commit(r.Name, commits)
	r.wait(5, 15)
}

// recordsExpired deletes records ahead of a consumer that is working through a fetch of them, or
// all that a stopped group had left.
func recordsExpired(r *run) {
	t, c := r.usualGroup(2, 2)
	t.Bytes = tiny
	r.createTopic(2)
	starts := r.writeBacklog(t, r.between(400, 600), 0)
	if c.Client != saramaGroup {
		r.produce(t)
		r.consume(c)
		r.wait(20, 25)
	}
	r.note("delete records below %v", starts)
	r.ok(r.kafka.stage.DeleteRecords(r.ctx, r.Name, byPartition(starts)))
	r.wait(10, 20)
}

// retentionRisk has consumers with a surplus, and an old import that will expire before they finish it.
func retentionRisk(r *run) {
	t, c := r.usualGroup(2, 2)
	t.Bytes = tiny
	r.createTopic(2)
	altered, err := r.kafka.stage.Admin().AlterTopicConfigs(r.ctx, []kadm.AlterConfig{
		{Name: "retention.ms", Value: new("900000")}, {Name: "segment.ms", Value: new("60000")},
	}, r.Name)
	if !r.ok(err) || !r.ok(altered[0].Err) {
		return
	}
	const importSeconds, drainSeconds = 10, 600
	age := r.between(660, 720)
	r.note("retention is 900 s")
	r.writePast(even(2, c.Capacity*drainSeconds/importSeconds), importSeconds, age)
	backlog := r.writePast(t, age, 0)
	r.produce(t)
	r.awaitWritten(backlog)
	r.consume(c)
	r.wait(40, 55)
}

// unsubscribedTopic leaves commits behind on a topic that the members no longer read.
func unsubscribedTopic(r *run) {
	old := r.Name + "-old"
	r.createUncommittedTopic(old, 2)
	r.appendOld(old, 2)
	r.commit(old, slices.Repeat([]int64{100}, 2))
	r.launch(r.usualGroup(4, 2))
	r.wait(30, 45)
}
