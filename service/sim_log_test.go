package service_test

import (
	"math"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// log is one partition: what is written to it, and where the group is on it.
type log struct {
	// pinned is a record that a share group never acknowledges.
	pinned lag.Maybe[int64]
	topic  string
	id     int32
	leader int32
	rate   float64
	// batchEvery, when set, delivers what has accrued only that often.
	batchEvery time.Duration
	// backdate is subtracted from the timestamps of new records.
	backdate time.Duration
	stamps   stamping
	// poisson makes records arrive independently of each other.
	poisson bool
	// delay is how long consumers hold each record on purpose.
	delay time.Duration
	// cost is how many times as long as usual a poll loop takes over a record. Zero is once.
	cost float64

	accrued, wobble float64
	start, end      int64
	// openAt is the first offset of an open transaction.
	openAt lag.Maybe[int64]
	// openedAt, when set, is what the transaction's coordinator says of its start.
	openedAt time.Time
	// markers is how many offsets at the end of the log hold no record.
	markers int64
	// marked are the offsets of earlier markers.
	marked      []int64
	arrivals    []arrival
	fault       lag.Fault
	onceEndedAt lag.Maybe[int64]

	position  float64
	fetched   int64
	committed lag.Maybe[int64]
	commits   []lag.LoggedCommit
	hung      bool
	// owner is as of the last rebalance.
	owner lag.LoggedOwner
	// ceiling, when set, limits how fast the log can be read.
	ceiling float64
}

// stamping is what a producer writes as a record's timestamp.
type stamping int

const (
	stampedRightly stamping = iota
	stampedInSeconds
	unstamped
)

// arrival is a run of records that ends before an offset. Its times are Unix nanoseconds, as a long past holds many.
type arrival struct {
	before int64
	// newest is the greatest stamp so far, which is what Kafka's time index keeps.
	written, stamp, newest int64
}

func (a arrival) timestamp() time.Time {
	if a.stamp == 0 {
		return time.Time{}
	}
	return time.Unix(0, a.stamp)
}

func (l *log) accrue(mean float64, random *rand.Rand) {
	switch {
	case !l.poisson:
		l.accrued += mean
	case mean > 20:
		l.accrued += max(0, math.Round(mean+math.Sqrt(mean)*random.NormFloat64()))
	default:
		for mean -= random.ExpFloat64(); mean > 0; mean -= random.ExpFloat64() {
			l.accrued++
		}
	}
}

func (l *log) append(records int64, now time.Time) {
	if records <= 0 {
		return
	}
	l.end += records
	a := arrival{before: l.end, written: now.UnixNano()}
	switch l.stamps {
	case stampedRightly:
		a.stamp = a.written - int64(l.backdate)
	case stampedInSeconds:
		a.stamp = now.Unix() * int64(time.Millisecond)
	}
	if a.newest = a.stamp; len(l.arrivals) > 0 {
		a.newest = max(a.stamp, l.arrivals[len(l.arrivals)-1].newest)
	}
	l.arrivals = append(l.arrivals, a)
}

// arrivalOf finds the run that holds an offset, unless that is yet to be written.
func (l *log) arrivalOf(offset int64) (arrival, bool) {
	if i := sort.Search(len(l.arrivals), func(i int) bool { return l.arrivals[i].before > offset }); i < len(l.arrivals) {
		return l.arrivals[i], true
	}
	return arrival{}, false
}

// endAt is where the log really ended at a time, whatever its timestamps say.
func (l *log) endAt(when time.Time) int64 {
	nanos := when.UnixNano()
	if i := sort.Search(len(l.arrivals), func(i int) bool { return l.arrivals[i].written > nanos }); i > 0 {
		return l.arrivals[i-1].before
	}
	return 0
}

// readable is how far a consumer can and will read.
func (l *log) readable(now time.Time) int64 {
	if l.delay > 0 {
		return min(l.stable(), l.endAt(now.Add(-l.delay)))
	}
	return l.stable() - l.markers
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
