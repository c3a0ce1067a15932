package service_test

import (
	"fmt"
	"slices"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These are rebalances under group.protocol=consumer, in which the other members work on.

func (r *run) steadyUnderTheNewProtocol(change func()) {
	r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER
	r.steady(change)
}

func TestARebalanceNamesTheMemberThatItWaitsFor(t *testing.T) {
	once(t, func(r *run) {
		r.steadyUnderTheNewProtocol(func() { r.hang(0, 1) })
		r.watch(20 * second)
		r.change(func() {
			r.join(1000, second)
			r.rebalanced()
			r.members[0].unreconciled = true
		})
		r.watch(3 * minute)
		answer := r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCING)
		if r.expectText(answer.Summary, "has yet to hand over"); !slices.Equal(answer.Findings[0].MemberIds, []string{"m0"}) {
			r.Errorf("it names %v", answer.Findings[0].MemberIds)
		}
	})
}

func TestAMemberThatCommitsWhileItHandsOverIsNotToBeRestarted(t *testing.T) {
	once(t, func(r *run) {
		r.steadyUnderTheNewProtocol(func() {
			r.rebalanced()
			r.members[0].unreconciled = true
		})
		r.watch(minute)
		r.expectCause(lagv1.Cause_CAUSE_REBALANCING, "has yet to hand over")
		r.expectText(r.explain().Findings[0].Advice, "let it finish")
	})
}

func TestTheCommitLogDatesARebalanceThatIsFoundUnderWay(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.steadyUnderTheNewProtocol(func() {
			r.hang(0, 1)
			r.rebalanced()
			r.members[0].unreconciled = true
		})
		r.pass(3 * minute)
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_REBALANCING).Summary, "under way for at least 3m", "has yet to hand over")
	})
}

func TestARebalanceThatAFastClockLogsInTheFutureIsNotDatedByTheOneBefore(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.steadyUnderTheNewProtocol(r.rebalanced)
		r.pass(3 * minute)
		r.change(func() {
			r.rebalanced()
			r.rebalances[len(r.rebalances)-1].Time = r.now.Add(minute)
			r.members[0].unreconciled = true
		})
		r.expectText(r.explain().Summary, "under way for at least 12s")
	})
}

func TestAStaticMemberThatIsAwayIsNoRebalance(t *testing.T) {
	once(t, func(r *run) {
		r.steadyUnderTheNewProtocol(func() {
			r.hang(0, 1)
			r.members[0].instance, r.members[0].away, r.members[0].unreconciled = "pod-0", true, true
		})
		r.watch(3 * minute)
		r.expectText(r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK).Findings[0].Advice, "Static member pod-0 has left")
	})
}

func TestNewTopicsThatMatchAPatternRaiseNoAlarm(t *testing.T) {
	for _, commitLog := range []bool{true, false} {
		once(t, func(r *run) {
			r.commitLog = commitLog
			r.steadyUnderTheNewProtocol(func() {})
			r.repeat(45*second, r.rebalanced)
			r.watch(5 * minute)
			r.expectText(r.expectNoAlarm().Findings[0].Advice, "New topics that match a pattern")
		})
	}
}

func TestMembersThatKeepLeavingAreALoopUnderTheNewProtocolToo(t *testing.T) {
	once(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER
		r.topic(each(6, 20)...)
		r.joinEach(1000, second)
		r.repeat(70*second, func() {
			r.members[len(r.rebalances)%6].id = fmt.Sprint("pod", len(r.rebalances))
			r.rebalanced()
		})
		r.watch(13 * minute)
		if f := r.explain().Findings[0]; f.Cause != lagv1.Cause_CAUSE_REBALANCE_LOOP || f.Severity != lagv1.Severity_SEVERITY_WARNING {
			r.Errorf("got %v", f)
		}
	})
}
