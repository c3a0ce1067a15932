package main

import (
	"fmt"
	"slices"
	"time"
)

type client string

const (
	javaClassic    client = "java-classic"
	javaKIP848     client = "java-kip848"
	saramaGroup    client = "sarama"
	streams        client = "streams"
	streamsEOS     client = "streams-eos"
	confluentKafka client = "confluent-kafka"
	kafkaPython    client = "kafka-python"
	kafkaJS        client = "kafkajs"
	spring         client = "spring"
	connectSink    client = "connect"
	perBatch              = 0.0
	defaultBatch          = 500
)

// otherClients run with their own defaults, from tools/clients.
var otherClients = []client{connectSink, kafkaJS, spring, kafkaPython, confluentKafka}

// consumer describes the members of a group.
type consumer struct {
	Client  client `json:"client"`
	Members int    `json:"members"`
	// Capacity is in records a second: for a member's poll loop, or each of sarama's workers.
	Capacity float64 `json:"capacity"`
	Jitter   float64 `json:"jitter,omitempty"`
	// CommitEvery is in seconds, or perBatch.
	CommitEvery   float64 `json:"commit_every"`
	Batch         int     `json:"batch"`
	CustomID      bool    `json:"custom_client_id,omitempty"`
	ReadCommitted bool    `json:"read_committed,omitempty"`
	OffByOne      bool    `json:"off_by_one,omitempty"`
	// Delay is how old a record must be before it is handled, in seconds.
	Delay float64 `json:"delay,omitempty"`
	// CommitCount is for a Connect sink that commits whole files, and RetryAfter, in seconds, for Spring.
	CommitCount int     `json:"commit_count,omitempty"`
	RetryAfter  float64 `json:"retry_after,omitempty"`
	// FetchBytes is for sarama, and Java holds KEY=VALUE words for Workloads.java.
	FetchBytes int32    `json:"fetch_bytes,omitempty"`
	Java       []string `json:"java,omitempty"`
}

// member is a running consumer.
type member interface {
	setCapacity(float64)
	// hang blocks the handler, while heartbeats go on.
	hang()
	// stick stops work on one partition.
	stick(partition int)
	// stop returns once the member has left its group.
	stop()
}

// consumerFor sizes members so that the busiest worker's capacity is a multiple of its load.
// Partitions are shared out in ranges, but by kafkajs in turn.
func (r *run) consumerFor(t traffic, c client, members int, multiple float64) consumer {
	perWorker := (len(t.Rates) + members - 1) / members
	if c == saramaGroup {
		perWorker = 1
	}
	loads := make([]float64, len(t.Rates))
	for partition, rate := range t.Rates {
		if c == kafkaJS {
			loads[partition%members] += rate
		} else {
			loads[partition/perWorker] += rate
		}
	}
	capacity := slices.Max(loads) * multiple
	if c.host() != javaClassic {
		return r.withDefaults(consumer{Client: c, Members: members, Capacity: capacity, Jitter: t.Jitter, CustomID: true})
	}
	return consumer{
		Client: c, Members: members, Capacity: capacity, Jitter: t.Jitter, CustomID: oneOf(r, false, true),
		// Java commits only between polls, so a long batch would stretch the commit interval.
		CommitEvery: oneOf(r, perBatch, 1, 5, 5), Batch: batchOf(capacity * r.between(0.2, 0.6)),
	}
}

// withDefaults records how one of the other clients commits. Only Connect is told: it flushes at its
// default, or sooner, or commits by count.
func (r *run) withDefaults(c consumer) consumer {
	switch c.Client {
	case confluentKafka, kafkaPython:
		c.CommitEvery = 5
	case spring:
		c.RetryAfter = inTurn(r, 30.0, 60, 90)
	case connectSink:
		c.CommitEvery, c.CommitCount = inTurn(r, 60.0, 10, 60), inTurn(r, 0, 0, 100)
	}
	return c
}

// commitGap is roughly how long a member with a backlog goes without any commit, in seconds.
func (c consumer) commitGap(t traffic) float64 {
	const fetchBytes = 1 << 20
	switch {
	case c.Client == kafkaJS:
		return min(60, fetchBytes/float64(t.Bytes)/c.Capacity)
	case c.Client == spring || c.Client == kafkaPython || c.CommitCount > 0:
		return defaultBatch / c.Capacity
	}
	return c.CommitEvery
}

func batchOf(records float64) int { return min(defaultBatch, max(1, int(records))) }

func sum[T int64 | float64](values []T) (total T) {
	for _, value := range values {
		total += value
	}
	return total
}

// start does not wait for the members to join.
func (r *run) start(c consumer) []member {
	r.Consumers = append(r.Consumers, c)
	if c.Client == streams || c.Client == streamsEOS {
		r.createUncommittedTopic(r.Name+"-out", 1)
	}
	if c.Client == spring && len(r.Consumers) == 1 {
		r.createUncommittedTopic(r.Name+"-retry", 1)
		r.createUncommittedTopic(r.Name+"-dlt", 1)
	}
	members := make([]member, c.Members)
	for i := range members {
		members[i] = r.startMember(c, fmt.Sprintf("%s.%d.%d", r.Name, len(r.Consumers), i), r.random.Int64())
		r.cleanups = append(r.cleanups, members[i].stop)
	}
	return members
}

func (r *run) startMember(c consumer, id string, seed int64) member {
	if c.Client == saramaGroup {
		return r.startSarama(c, id, seed)
	}
	return r.lab.hosts[c.Client.host()].start(r, c, id, seed)
}

// consume starts the members, and returns once records are being handled.
func (r *run) consume(c consumer) []member {
	before := r.handledSoFar()
	members := r.start(c)
	r.await("the consumers to start", joinTimeout, func() bool { return r.handledSoFar() != before })
	r.note("consumers are at work")
	return members
}

func (r *run) handledSoFar() (total int64) {
	for _, p := range r.ledger.at(time.Now()) {
		total += p.Handled
	}
	return total
}

func stopAll(members []member) {
	for _, m := range members {
		m.stop()
	}
}
