package service_test

import (
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

func TestAHangInTheMiddleOfADrainIsAStallLongBeforeStallAfter(t *testing.T) {
	withLog(t, func(r *run) {
		r.logs[0].rate = 0
		r.backlog(3000, minute)
		r.change(func() { r.join(20, second, 0); r.rebalanced() })
		r.pass(30*second, func() { r.hang(0) })
		r.pass(40 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

// readsAFewAndIdles is a new group's member, which has committed once when the traffic stops.
func (r *run) readsAFewAndIdles(l *log) *consumer {
	l.rate, l.committed = 0, lag.Maybe[int64]{}
	c := r.join(100, 5*second)
	c.logs = []*log{l}
	l.append(3, r.now)
	r.rebalanced()
	return c
}

func TestOnePromptCommitDoesNotVouchForAMinuteWithoutAny(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(func() { r.readsAFewAndIdles(r.logs[0]) })
		r.pass(10*second, func() { r.hang(0) })
		r.explain()
		r.pass(10*second, func() { r.logs[0].rate = 2 })
		r.pass(30 * second)
		r.expectHealth(cannotTell)
	})
}

func TestATopicThatItsLastReaderLeftIsNotCaughtUp(t *testing.T) {
	withLog(t, func(r *run) {
		r.addTopic("refunds", 0)
		r.change(r.start(second))
		r.change(func() { r.readsAFewAndIdles(r.logs[1]) })
		r.pass(10*second, func() { r.members = r.members[:1]; r.rebalanced() })
		r.pass(15*second, func() { r.logs[1].rate = 2 })
		r.pass(30 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_UNSUBSCRIBED_TOPIC)
	})
}

func TestOneEarlierHangDoesNotMakeTheNextHealthy(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(5 * second))
		r.skip(20*second, func() { r.hang(0) })
		r.skip(minute, func() { r.logs[0].hung = false })
		r.skip(minute, func() { r.hang(0) })
		r.skip(45 * second)
		r.expectHealth(cannotTell)
	})
}
