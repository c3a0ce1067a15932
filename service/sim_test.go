package service_test

import (
	"cmp"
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

const (
	tick        = 10 * time.Millisecond
	recordBytes = 1000
)

// world is a model of some topics and one group, which runs on whatever clock the test has.
type world struct {
	// Resets are tested against brokers, and not modelled.
	service.Kafka

	mu       sync.Mutex
	random   *rand.Rand
	now      time.Time
	logs     []*log
	members  []*consumer
	protocol lagv1.GroupProtocol
	state    lagv1.GroupState
	assignor string
	// jitter is the standard deviation of every rate from second to second, as a fraction.
	jitter float64
	// fail, when set, is the result of every snapshot.
	fail        error
	brokersDown []int32

	commitLog, describeOnly  bool
	logOverBudget, logDenied bool
	retention                time.Duration
	// room is only shown, for every topic.
	room *lag.Maybe[lag.Room]
	// quotas are only shown. A scenario that is held back by one gives its consumers that capacity.
	quotas        []lag.Quota
	subtopologies map[string]string
	rebalances    []lag.LoggedRebalance
	rosters       []lag.MemberChange
	// replacing has every member, with the time at which it joined if that was soon after lastLeft.
	replacing              map[string]time.Time
	lastLeft               time.Time
	snapshots, inspections int
	events                 []event
}

type event struct {
	when  time.Time
	alter func()
}

func newWorld(seed uint64) *world {
	// A fake clock starts in 2000, and no timestamp from before 2001 is believed.
	time.Sleep(time.Until(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)))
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

// transact has one producer write to some logs in one transaction after another, as an exactly-once sink does.
func (w *world) transact(each time.Duration, logs []*log) {
	for _, l := range logs {
		l.openAt, l.openedAt = lag.Some(l.end), w.now
	}
	w.at(endOfTransaction(w.now, each), func() { w.transact(each, logs) })
}

func endOfTransaction(during time.Time, each time.Duration) time.Time {
	return during.Truncate(each).Add(each)
}

// change brings the world up to the present, and then alters it.
func (w *world) change(alter func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for present := time.Now(); !w.now.Add(tick).After(present); {
		w.step(tick)
	}
	alter()
}

func (w *world) rebalanced() {
	logged, replacing := lag.LoggedRebalance{Time: w.now, Members: len(w.members)}, map[string]time.Time{}
	for id, since := range w.replacing {
		if slices.ContainsFunc(w.members, func(c *consumer) bool { return c.id == id }) {
			replacing[id] = since
		} else if w.lastLeft = w.now; w.now.Sub(since) < lag.ShortStay {
			logged.ShortLived, logged.ShortestStay = logged.ShortLived+1, min(cmp.Or(logged.ShortestStay, lag.ShortStay), w.now.Sub(since))
		}
	}
	for _, c := range w.members {
		if _, stays := replacing[c.id]; stays {
			continue
		}
		if replacing[c.id] = (time.Time{}); w.now.Sub(w.lastLeft) < lag.ShortStay {
			replacing[c.id] = w.now
		}
	}
	w.noteOwners()
	w.rosters = append(w.rosters, lag.MemberChange{Time: w.now, Members: lag.Map(w.members, func(c *consumer) string { return c.id })})
	w.rebalances, w.replacing = append(w.rebalances, logged), replacing
}

// noteOwners dates each partition's owner by the last change of its assignment.
func (w *world) noteOwners() {
	owners, changed := map[*log]string{}, map[string]bool{}
	for _, c := range w.members {
		for _, l := range c.logs {
			owners[l] = c.id
		}
	}
	for _, l := range w.logs {
		if l.owner.Member != owners[l] {
			changed[l.owner.Member], changed[owners[l]] = true, true
		}
	}
	for _, l := range w.logs {
		if changed[l.owner.Member] {
			l.owner = lag.LoggedOwner{Member: owners[l], Since: w.now}
		}
	}
}

// at schedules a change, which may schedule others.
func (w *world) at(when time.Time, alter func()) {
	i := sort.Search(len(w.events), func(i int) bool { return w.events[i].when.After(when) })
	w.events = slices.Insert(w.events, i, event{when, alter})
}

func (w *world) after(d time.Duration, alter func()) { w.at(w.now.Add(d), alter) }

// every makes a change now, and again after each period.
func (w *world) every(period time.Duration, alter func()) {
	alter()
	w.after(period, func() { w.every(period, alter) })
}

// runUntil goes on, off the test's clock, in steps of at most stride. Events and commit timers keep their exact times.
func (w *world) runUntil(end time.Time, stride time.Duration) {
	for w.now.Before(end) {
		d := min(stride, end.Sub(w.now))
		if len(w.events) > 0 {
			d = min(d, w.events[0].when.Sub(w.now))
		}
		for _, c := range w.members {
			if c.nextCommit.After(w.now) {
				d = min(d, c.nextCommit.Sub(w.now))
			}
		}
		w.step(max(d, time.Millisecond))
	}
}

func (w *world) step(d time.Duration) {
	w.now = w.now.Add(d)
	nanos, seconds := w.now.UnixNano(), d.Seconds()
	crossed := func(period time.Duration) bool { return nanos%int64(period) < int64(d) }
	newSecond := crossed(time.Second)
	for _, l := range w.logs {
		if newSecond {
			l.wobble = w.random.NormFloat64() * w.jitter
		}
		l.accrue(l.rate*max(0, 1+l.wobble)*seconds, w.random)
		if l.batchEvery == 0 || crossed(l.batchEvery) {
			whole := int64(l.accrued + 1e-9)
			l.append(whole, w.now)
			l.accrued -= float64(whole)
		}
	}
	if w.state != lagv1.GroupState_GROUP_STATE_REBALANCING {
		for _, c := range w.members {
			if newSecond {
				c.wobble = w.random.NormFloat64() * w.jitter
			}
			c.run(w, c.capacity*max(0, 1+c.wobble)*seconds)
		}
	}
	for len(w.events) > 0 && !w.events[0].when.After(w.now) {
		due := w.events[0]
		w.events = slices.Delete(w.events, 0, 1)
		due.alter()
	}
}

// untilDrained runs the world on, off the test's clock, until every log has been read to its end once.
func (w *world) untilDrained(limit time.Duration) lag.Maybe[float64] {
	var took lag.Maybe[float64]
	w.change(func() {
		began, behind := w.now, slices.Clone(w.logs)
		for len(behind) > 0 && w.now.Sub(began) < limit {
			w.step(tick)
			behind = slices.DeleteFunc(behind, func(l *log) bool { return float64(l.end)-l.position <= 1+l.rate*0.1 })
		}
		took = lag.Maybe[float64]{Value: w.now.Sub(began).Seconds(), Known: len(behind) == 0}
	})
	return took
}
