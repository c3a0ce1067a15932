package service_test

import (
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These stage commits that keep jumping back, though there is only one writer.

// lateWorker has a member that keeps up also commit, now and then, a record that took long.
func (r *run) lateWorker(takes time.Duration) {
	r.commitLog = true
	r.topic(6)
	r.poller(100, second, 0)
	r.skip(10 * minute)
	r.commitEvery(6*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].endAt(r.now.Add(-takes))) })
	r.pass(minute)
}

func TestAMemberThatCommitsOutOfOrderIsNotTakenForTwoApplications(t *testing.T) {
	once(t, func(r *run) {
		r.lateWorker(15 * second)
		answer := r.expectHealth(cannotTell, lagv1.Cause_CAUSE_CONFLICTING_COMMITS)
		r.forbidAlarm(answer)
		r.expectText(answer.Findings[0].Advice, "out of order", "lowest unfinished offset")
		if gate := r.expectVerdict(waiting(8*second), undecided, "out of order"); strings.Contains(gate.Summary, "group.id") {
			r.Error(gate.Summary)
		}
	})
}

func TestAWorkerThatTrailsByMoreThanStallAfterIsCritical(t *testing.T) {
	once(t, func(r *run) {
		r.lateWorker(5 * minute)
		if first := r.expectHealth(cannotTell, lagv1.Cause_CAUSE_CONFLICTING_COMMITS).Findings[0]; first.Severity != lagv1.Severity_SEVERITY_CRITICAL {
			r.Error(first)
		}
	})
}

func TestCommitsThatKeepReturningToOneOffsetPointToALoop(t *testing.T) {
	for hidden, advice := range map[bool]string{true: "restarting from one savepoint", false: "seek() after each failure"} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(10)
			r.poller(14, 5*second, 0).hidden = hidden
			r.skip(5 * minute)
			savepoint := r.logs[0].committed.Value
			for range 4 {
				r.skip(30*second, func() { r.logs[0].seek(savepoint, r.now); r.logs[0].fetched = savepoint })
			}
			first := r.expectHealth(cannotTell, lagv1.Cause_CAUSE_CONFLICTING_COMMITS).Findings[0]
			if r.expectText(first.Advice, advice); first.Severity != lagv1.Severity_SEVERITY_CRITICAL {
				r.Error(first)
			}
		})
	}
}

func TestReplaysThatCommitOnlyAsTheyCloseAreNoSecondWriter(t *testing.T) {
	withLog(t, func(r *run) {
		l := r.logs[0]
		r.change(r.start(second))
		r.skip(5*minute, r.stop)
		for range 2 {
			r.skip(10*second, func() { l.seek(1000, r.now) })
			r.skip(5*second, func() { r.start(hour)(); r.members[0].nextCommit = r.now.Add(hour) })
			r.skip(10*second, func() { l.commit(int64(l.position), r.now) })
			r.skip(200*time.Millisecond, r.stop)
		}
		r.skip(10*second, r.start(second))
		r.skip(15 * second)
		r.expectHealth(healthy)
	})
}
