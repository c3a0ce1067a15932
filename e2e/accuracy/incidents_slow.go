package main

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/testkafka"
)

func hotPartition(r *run) {
	t, c := r.usualGroup(4, 4)
	r.settle(t, c)
	t.Rates, t.HotKey = []float64{c.Capacity*r.between(1.5, 2.2) - t.Rates[0]}, 0.95
	r.produce(t)
	r.wait(45, 65)
}

// slowDown leaves members with a fraction of what their load needs.
func (r *run) slowDown(t traffic, c consumer, members []member, fraction float64) {
	capacity := r.consumerFor(t, c.Client, c.Members, fraction).Capacity
	r.note("%d members slow to %.1f a second", len(members), capacity)
	for _, m := range members {
		m.setCapacity(capacity)
	}
	// A trend shows only in several commits.
	r.wait(max(45, 2*c.CommitEvery), max(65, 2.5*c.CommitEvery))
}

func slowMember(r *run) {
	t, c := r.usualGroup(6, 3)
	r.slowDown(t, c, r.settle(t, c)[:1], r.between(0.3, 0.6))
}

func underCapacity(r *run) {
	t, c := r.usualGroup(6, 2)
	r.slowDown(t, c, r.settle(t, c), r.between(0.5, 0.8))
}

// steadyDelay holds each record for a while on purpose, or in one variant has a backlog and exactly
// enough capacity.
func steadyDelay(r *run) {
	t, c := r.usualGroup(2, 2)
	distance := r.between(40, 90)
	if c.Client == javaKIP848 {
		c = r.consumerFor(t, c.Client, c.Members, 1)
	} else {
		c.Delay, c.Batch = distance, batchOf(t.Rates[0]/2)
	}
	r.mustNotPass = true
	r.resumeAfter(distance, t, c)
	r.wait(70, 90)
}

// unevenAssignment gives one of several equal poll loops two partitions, and the others one.
func unevenAssignment(r *run) {
	members := inTurn(r, 3, 2, 4)
	t, c := r.usualGroupOf(inTurn(r, javaClassic, javaKIP848), members+1, members)
	c.Capacity = t.Rates[0] * r.between(1.25, 1.5)
	c.Batch = batchOf(c.Capacity / 2)
	r.launch(t, c)
	r.wait(60, 80)
}

func slowBroker(r *run) {
	t := even(6, r.between(30, 45))
	t.Bytes = oneKiB
	c := r.consumerFor(t, saramaGroup, inTurn(r, 2, 3, 2), 3)
	c.FetchBytes = 32 << 10
	delay := seconds(r.between(1.5, 2))
	r.withFaultyBroker(t, c, func(request kmsg.Request) (handled bool, _ error) {
		if request.Key() == kmsg.Fetch.Int16() {
			r.kafka.Fake.SleepControl(func() { sleep(r.ctx, delay) })
		}
		return false, nil
	})
	r.wait(45, 65)
}

// partitionUnavailable has a broker that hangs up, or in one variant says nothing.
func partitionUnavailable(r *run) {
	t, c := r.usualGroupOf(saramaGroup, 6, 2)
	failure := inTurn(r, errors.New("broker is down"), nil)
	r.withFaultyBroker(t, c, func(kmsg.Request) (bool, error) { return true, failure })
	r.wait(10, 25)
}

// withFaultyBroker moves the run to three kfake brokers, since these faults need more than one.
// Once the group has settled, a broker that is not its coordinator passes requests to the fault.
func (r *run) withFaultyBroker(t traffic, c consumer, fault func(kmsg.Request) (handled bool, _ error)) {
	const brokers = 3
	started, err := testkafka.StartFake()
	if !r.ok(err) {
		return
	}
	own, err := connect(started)
	if !r.ok(err) {
		return
	}
	r.OnFake, r.cleanups = true, append(r.cleanups, own.close)
	if !r.use(own) {
		return
	}
	r.createTopic(len(t.Rates))
	for partition := range int32(len(t.Rates)) {
		r.ok(own.Fake.MoveTopicPartition(r.Name, partition, partition%brokers))
	}
	r.produce(t)
	r.consume(c)
	r.wait(18, 25)

	faulty := (own.Fake.CoordinatorFor(r.Name) + 1) % brokers
	r.note("broker %d fails", faulty)
	r.brokerBroken.Store(true)
	// Members that wait on a silent broker stop sooner once it has gone.
	r.cleanups = append(r.cleanups, own.Fake.Close)
	own.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		own.Fake.KeepControl()
		if own.Fake.CurrentNode() != faulty {
			return nil, nil, false
		}
		handled, err := fault(request)
		return nil, err, handled
	})
}
