package service_test

import (
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// application is a Kafka Streams one with two stages: the first reads orders and writes to a repartition topic, which the second reads.
type application struct {
	partitions, threads int
	// traffic is on all of orders, and backlog on each partition of it.
	traffic float64
	backlog int64
	// fromLatest skips that backlog, as auto.offset.reset=latest does.
	fromLatest bool
	// first and second are the seconds that a stage takes over a record, and yield the records that the first writes for each.
	first, second, yield float64
	commitEvery          time.Duration
	// fetchLimit is for each partition, and pollLimit for all.
	fetchLimit, pollLimit float64
}

// load is the share of its threads' time that the traffic takes.
func (a application) load() float64 {
	return a.traffic * (a.first + a.yield*a.second) / float64(a.threads)
}

// streamsThread works as Kafka 4's does. It fetches all its partitions at once, takes a poll's worth of that in the order fetched,
// and shares its time among the tasks that have any.
type streamsThread struct {
	logs            []*log
	fetched, polled map[*log]float64
}

func (s *streamsThread) poll(a application) {
	room := a.pollLimit
	for _, l := range s.logs {
		s.polled[l] = min(room, s.fetched[l])
		room, s.fetched[l] = room-s.polled[l], s.fetched[l]-s.polled[l]
	}
	if !slices.ContainsFunc(s.logs, func(l *log) bool { return s.fetched[l] > 0 }) {
		for _, l := range s.logs {
			s.fetched[l] = min(a.fetchLimit, math.Round(float64(l.end)-l.position-s.polled[l]))
		}
	}
}

// work spends some seconds, and passes each record of the first stage on.
func (s *streamsThread) work(a application, seconds float64, passOn func(from *log, records float64)) {
	cost := func(l *log) float64 { return map[bool]float64{true: a.first, false: a.second}[l.topic == "orders"] }
	for idle := 0; seconds > crumb && idle < 2; {
		round, records := 0.0, math.Inf(1)
		for _, l := range s.logs {
			if s.polled[l] > crumb {
				round, records = round+cost(l), min(records, s.polled[l])
			}
		}
		if round == 0 {
			s.poll(a)
			idle++
			continue
		}
		records, idle = min(records, seconds/round), 0
		for _, l := range s.logs {
			if s.polled[l] > crumb {
				if s.polled[l] -= records; l.topic == "orders" {
					passOn(l, records)
				}
				l.advance(records)
			}
		}
		seconds -= records * round
	}
}

// start adds the topics and the threads. A record keeps its timestamp on the repartition topic, which is purged behind its commits.
func (a application) start(w *world) {
	w.topic(each(a.partitions, a.traffic/float64(a.partitions))...)
	w.backlog(a.backlog, time.Duration(float64(a.backlog)/w.logs[0].rate*float64(second)))
	w.addTopic("g-by-key-repartition", each(a.partitions, 0)...)
	hops := w.logs[a.partitions:]
	for _, l := range w.logs[:a.partitions] {
		if a.fromLatest {
			l.position, l.committed = float64(l.end), lag.Maybe[int64]{}
		}
	}
	passOn := func(from *log, records float64) {
		read, _ := from.arrivalOf(int64(from.position))
		for _, l := range hops {
			l.accrued, l.backdate = l.accrued+records*a.yield/float64(len(hops)), w.now.Sub(read.timestamp())
			whole := math.Floor(l.accrued)
			l.append(int64(whole), w.now)
			l.accrued -= whole
		}
	}
	for i := range a.threads {
		c := w.join(0, a.commitEvery)
		for task := i; task < len(w.logs); task += a.threads {
			c.logs = append(c.logs, w.logs[task])
		}
		c.client = "g-StreamThread-1-consumer"
		thread := &streamsThread{c.logs, map[*log]float64{}, map[*log]float64{}}
		w.every(100*time.Millisecond, func() {
			if slices.Contains(w.members, c) {
				thread.work(a, 0.1*max(0, 1+c.wobble), passOn)
			}
		})
	}
	w.rebalanced()
	w.every(30*second, func() {
		for _, l := range hops {
			l.start = l.committed.Value
		}
	})
}

// untilDone is for how many seconds a backlog's work keeps the threads busy, if they share it evenly.
func (a application) untilDone(w *world) (seconds float64) {
	for _, l := range w.logs {
		cost := a.second
		if l.topic == "orders" {
			cost = a.first + a.yield*a.second
		}
		seconds += cost * (float64(l.end) - l.position)
	}
	return seconds / float64(a.threads) / (1 - a.load())
}
