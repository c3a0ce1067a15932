package service_test

import (
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// inTransactions has a producer commit some records in each period. Its consumer commits its last record's offset plus one,
// as librdkafka and kafkajs do, which is the marker's.
func (r *run) inTransactions(period time.Duration, records int64) {
	r.crew(2, 1, 0, 300, 5*second)
	var send func()
	send = func() {
		for _, l := range r.logs {
			l.append(records+r.random.Int64N(records)+1, r.now)
			l.markers, l.marked = 1, append(l.marked, l.end-1)
		}
		r.after(period+time.Duration(r.random.Int64N(int64(4*second))), send)
	}
	r.change(send)
}

func TestSilencesBetweenTransactionsAreNoHabitOfWaiting(t *testing.T) {
	once(t, func(r *run) {
		r.inTransactions(10*minute, 10)
		r.watch(39*minute, func() { r.hang(0, 1) })
		r.watch(4 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestCommitsThatRestOnMarkersAreNotOneShort(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.inTransactions(4*second, 80)
		r.watch(2 * minute)
		for range 80 {
			r.skip(21 * second)
			if answer := r.glance(); slices.Contains(causes(answer), lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE) {
				r.Fatal(answer.Summary)
			}
		}
	})
}

func TestMarkersThatCannotBeReadRaiseNoAlarm(t *testing.T) {
	once(t, func(r *run) {
		r.describeOnly = true
		r.inTransactions(5*minute, 10)
		r.watch(17 * minute)
		r.forbidAlarm(r.expectCause(lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE, "transaction marker"))
	})
}
