package service_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

const tick = 10 * time.Millisecond

// world is a model of some topics and one group, which runs on whatever clock the test has.
type world struct {
	// Lists of groups are tested against brokers, and not modelled.
	service.Kafka

	mu       sync.Mutex
	random   *rand.Rand
	now      time.Time
	logs     []*log
	members  []*consumer
	protocol lagv1.GroupProtocol
	state    lagv1.GroupState
	// jitter is the standard deviation of every rate from second to second, as a fraction.
	jitter float64
	// fail, when set, is the result of every snapshot.
	fail error

	commitLog, describeOnly bool
	retention               time.Duration
	rebalances              []lag.LoggedRebalance
	snapshots, inspections  int
}

type log struct {
	topic  string
	id     int32
	leader int32
	rate   float64
	// batchEvery, when set, delivers what has accrued only that often.
	batchEvery time.Duration
	// backdate is subtracted from the timestamps of new records.
	backdate time.Duration

	accrued, wobble float64
	start, end      int64
	// openAt is the first offset of an open transaction.
	openAt lag.Maybe[int64]
	// markers is how many offsets at the end of the log hold no record.
	markers  int64
	arrivals []arrival
	fault    lag.Fault

	position  float64
	fetched   int64
	committed lag.Maybe[int64]
	commits   []lag.LoggedCommit
	hung      bool
	// ceiling, when set, limits how fast the log can be read.
	ceiling float64
}

// arrival is a run of records that ends before an offset.
type arrival struct {
	before int64
	stamp  time.Time
}

type consumer struct {
	id, client string
	logs       []*log
	capacity   float64
	// perPartition gives each partition the capacity. Otherwise one loop takes fetch records of each in turn.
	perPartition bool
	fetch        float64
	every        time.Duration
	nextCommit   time.Time
	// lockstep fetches all that there is, and no more until all of that is done, as sarama and franz-go do.
	lockstep bool
	// short is subtracted from every commit.
	short int64
	// hidden consumers assign their own partitions, and are no members.
	hidden bool

	turn         int
	left, wobble float64
}

func newWorld(seed uint64) *world {
	return &world{random: rand.New(rand.NewPCG(seed, 1)), now: time.Now(), protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC}
}

// topic adds the usual topic, with one partition for each arrival rate.
func (w *world) topic(rates ...float64) { w.addTopic("orders", rates...) }

func (w *world) addTopic(topic string, rates ...float64) {
	for id, rate := range rates {
		w.logs = append(w.logs, &log{topic: topic, id: int32(id), leader: int32(id % 3), rate: rate, committed: lag.Some[int64](0)})
	}
}

func each(partitions int, rate float64) []float64 { return slices.Repeat([]float64{rate}, partitions) }

// join adds a member with one poll loop, whose first commit falls at a random phase.
func (w *world) join(capacity float64, every time.Duration, partitions ...int) *consumer {
	c := &consumer{id: fmt.Sprintf("m%d", len(w.members)), client: "app", capacity: capacity, fetch: 500, every: every}
	c.nextCommit = w.now.Add(time.Duration(w.random.Float64() * float64(every)))
	for _, i := range partitions {
		c.logs = append(c.logs, w.logs[i])
	}
	w.members = append(w.members, c)
	return c
}

func (w *world) joinEach(capacity float64, every time.Duration) {
	for i := range w.logs {
		w.join(capacity, every, i)
	}
}

// backlog gives every log unread records that arrived evenly over the time before now.
func (w *world) backlog(records int64, over time.Duration) {
	for _, l := range w.logs {
		const runs = 200
		for i := range int64(runs) {
			l.append(records*(i+1)/runs-records*i/runs, w.now.Add(-over+over*time.Duration(i)/runs))
		}
	}
}

func (l *log) append(records int64, stamp time.Time) {
	if records > 0 {
		l.end += records
		l.arrivals = append(l.arrivals, arrival{l.end, stamp.Add(-l.backdate)})
	}
}

func (l *log) stable() int64 { return l.openAt.Or(l.end) }

func (l *log) commit(offset int64, now time.Time) {
	l.committed = lag.Some(offset)
	l.commits = append(l.commits, lag.LoggedCommit{Time: now, Offset: l.committed})
}

// seek moves the group on a log, as a reset does.
func (l *log) seek(offset int64, now time.Time) {
	l.position = float64(offset)
	l.commit(offset, now)
}

// change brings the world up to the present, and then alters it.
func (w *world) change(alter func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for present := time.Now(); !w.now.Add(tick).After(present); {
		w.step()
	}
	alter()
}

func (w *world) rebalanced() {
	w.rebalances = append(w.rebalances, lag.LoggedRebalance{Time: w.now, Members: len(w.members)})
}

func (w *world) step() {
	w.now = w.now.Add(tick)
	crossed := func(period time.Duration) bool { return w.now.UnixNano()%int64(period) < int64(tick) }
	for _, l := range w.logs {
		if crossed(time.Second) {
			l.wobble = w.random.NormFloat64() * w.jitter
		}
		l.accrued += l.rate * max(0, 1+l.wobble) * tick.Seconds()
		if l.batchEvery == 0 || crossed(l.batchEvery) {
			whole := int64(l.accrued + 1e-9)
			l.append(whole, w.now)
			l.accrued -= float64(whole)
		}
	}
	if w.state == lagv1.GroupState_GROUP_STATE_REBALANCING {
		return
	}
	for _, c := range w.members {
		if crossed(time.Second) {
			c.wobble = w.random.NormFloat64() * w.jitter
		}
		c.work(c.capacity * max(0, 1+c.wobble) * tick.Seconds())
		if !w.now.Before(c.nextCommit) {
			c.nextCommit = c.nextCommit.Add(c.every)
			for _, l := range c.logs {
				if offset := int64(l.position) - c.short; offset > l.committed.Or(0) {
					l.commit(offset, w.now)
				}
			}
		}
	}
}

func (l *log) consume(most float64) float64 {
	if l.hung {
		return 0
	}
	if l.ceiling > 0 {
		most = min(most, l.ceiling*tick.Seconds())
	}
	l.position = max(l.position, float64(l.start))
	done := max(0, min(most, float64(l.stable()-l.markers)-l.position))
	l.position += done
	return done
}

func (c *consumer) work(records float64) {
	if c.perPartition || c.lockstep {
		done := !slices.ContainsFunc(c.logs, func(l *log) bool { return l.position+1e-6 < float64(l.fetched) })
		for _, l := range c.logs {
			if done || !c.lockstep {
				l.fetched = l.end
			}
			if spent := l.consume(min(records, float64(l.fetched)-l.position)); !c.perPartition {
				records -= spent
			}
		}
		return
	}
	for tries := 0; records > 1e-9 && tries <= len(c.logs) && len(c.logs) > 0; tries++ {
		wanted := min(records, c.left)
		done := c.logs[c.turn%len(c.logs)].consume(wanted)
		records, c.left = records-done, c.left-done
		if done < wanted || c.left <= 1e-9 {
			c.turn, c.left = c.turn+1, c.fetch
		}
	}
}

// untilDrained runs the world on, off the test's clock, until every log has been read to its end once.
func (w *world) untilDrained(limit time.Duration) lag.Maybe[float64] {
	var took lag.Maybe[float64]
	w.change(func() {
		began, behind := w.now, slices.Clone(w.logs)
		for len(behind) > 0 && w.now.Sub(began) < limit {
			w.step()
			behind = slices.DeleteFunc(behind, func(l *log) bool { return float64(l.end)-l.position <= 1+l.rate*0.1 })
		}
		took = lag.Maybe[float64]{Value: w.now.Sub(began).Seconds(), Known: len(behind) == 0}
	})
	return took
}

func (w *world) Snapshot(_ context.Context, q lag.Query) (s *lag.Snapshot, err error) {
	w.change(func() {
		if w.snapshots++; w.fail != nil {
			err = w.fail
			return
		}
		s = &lag.Snapshot{Group: q.Group, At: time.Now(), CommitsAt: time.Now(), Membership: w.membership()}
		var own []string
		for _, m := range s.Members {
			own = append(own, m.Subscribed...)
		}
		for _, l := range w.logs {
			if l.committed.Known {
				own = append(own, l.topic)
			}
		}
		scope := q.Scope(own)
		for _, l := range w.logs {
			if slices.Contains(scope, l.topic) {
				s.Partitions = append(s.Partitions, l.partition(s))
			}
		}
		slices.SortFunc(s.Partitions, func(a, b lag.Partition) int { return a.Compare(b.TopicPartition) })
	})
	return s, err
}

func (w *world) membership() lag.Membership {
	m := lag.Membership{Protocol: w.protocol, State: lagv1.GroupState_GROUP_STATE_EMPTY, MembersKnown: true}
	m.AssignmentsKnown = w.state != lagv1.GroupState_GROUP_STATE_REBALANCING
	for _, c := range w.members {
		if c.hidden {
			continue
		}
		member := lag.Member{ID: c.id, ClientID: c.client, Host: "127.0.0.1", Assigned: map[string][]int32{}}
		for _, l := range c.logs {
			if m.AssignmentsKnown {
				member.Subscribed, member.Assigned[l.topic] = append(member.Subscribed, l.topic), append(member.Assigned[l.topic], l.id)
			}
		}
		m.Members, m.State = append(m.Members, member), max(w.state, lagv1.GroupState_GROUP_STATE_STABLE)
	}
	return m
}

func (l *log) name() lag.TopicPartition { return lag.TopicPartition{Topic: l.topic, ID: l.id} }

func (l *log) partition(s *lag.Snapshot) lag.Partition {
	p := lag.Partition{TopicPartition: l.name(), Leader: lag.Some(l.leader), Committed: l.committed, Fault: l.fault}
	if l.fault == (lag.Fault{}) {
		p.Log = lag.Some(lag.Bounds{Start: l.start, Stable: l.stable(), End: l.end, At: s.At})
	}
	for _, m := range s.Members {
		if slices.Contains(m.Assigned[l.topic], l.id) {
			p.Owner = m.ID
		}
	}
	return p
}

func (w *world) find(tp lag.TopicPartition) *log {
	return w.logs[slices.IndexFunc(w.logs, func(l *log) bool { return l.name() == tp })]
}

func (w *world) Inspect(_ context.Context, snapshot *lag.Snapshot, need lag.Need) *lag.Snapshot {
	s := snapshot.Clone()
	w.change(func() {
		for _, p := range s.Existing() {
			if p.Pending().Or(0) > 0 && (need.Only == nil || need.Only(p)) {
				w.inspections++
				w.find(p.TopicPartition).inspect(p, w.describeOnly)
			}
		}
	})
	return s
}

func (l *log) inspect(p *lag.Partition, describeOnly bool) {
	from, stable := p.Resume().Value, p.Log.Value.Stable
	if p.ReadDenied = describeOnly; !describeOnly && from < stable {
		scan := lag.Scan{To: stable, Records: max(0, stable-l.markers-from), First: from}
		if scan.Records == 0 {
			scan.First = stable
		}
		p.Scan = lag.Some(scan)
	}
	if i := sort.Search(len(l.arrivals), func(i int) bool { return l.arrivals[i].before > p.FirstUnread() }); p.Pending().Value > 0 && i < len(l.arrivals) {
		p.Oldest = lag.Some(lag.Stamp{Time: l.arrivals[i].stamp, Exact: !describeOnly})
	}
}

func (w *world) History(_ context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	h := lag.History{Arrivals: map[lag.TopicPartition][]lag.Arrival{}}
	w.change(func() {
		if w.commitLog {
			h.Log = lag.Some(lag.CommitLog{Since: q.Since, Complete: true, Commits: map[lag.TopicPartition][]lag.LoggedCommit{}})
			h.Log.Value.Rebalances = lag.Filter(w.rebalances, func(r lag.LoggedRebalance) bool { return r.Time.After(q.Since) })
		}
		for _, p := range s.Existing() {
			l := w.find(p.TopicPartition)
			if w.commitLog {
				h.Log.Value.Commits[l.name()] = lag.Filter(l.commits, func(c lag.LoggedCommit) bool { return c.Time.After(q.Since) })
			}
			for _, at := range q.Probes {
				h.Arrivals[l.name()] = append(h.Arrivals[l.name()], l.probe(at))
			}
		}
	})
	return h
}

func (l *log) probe(at time.Time) lag.Arrival {
	var first int64
	for _, a := range l.arrivals {
		if a.before > l.start && !a.stamp.Before(at) {
			return lag.Arrival{Probe: at, Offset: lag.Some(max(first, l.start)), Stamp: a.stamp}
		}
		first = a.before
	}
	return lag.Arrival{Probe: at}
}

func (w *world) Facts(_ context.Context, q lag.FactsQuery) lag.Facts {
	facts := lag.Facts{Retention: map[string]time.Duration{}}
	for _, topic := range q.Retention {
		if !w.describeOnly {
			facts.Retention[topic] = w.retention
		}
	}
	return facts
}

func (w *world) GroupNames(context.Context) []string {
	return []string{"billing", "connect-warehouse", "orders-service"}
}
