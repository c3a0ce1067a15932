package service_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// incident stages a cause when real is set, and otherwise the nearest state that is not it.
type incident struct {
	health lagv1.Health
	// beside are the other findings that the real incident may have.
	beside []lagv1.Cause
	// needsLog is set where only the commit log can rule the cause out.
	needsLog bool
	// onlyInLog is set where sampling cannot see it either.
	onlyInLog bool
	stage     func(r *run, real bool)
}

const (
	healthy       = lagv1.Health_HEALTH_HEALTHY
	recovering    = lagv1.Health_HEALTH_RECOVERING
	fallingBehind = lagv1.Health_HEALTH_FALLING_BEHIND
	isStalled     = lagv1.Health_HEALTH_STALLED
	cannotTell    = lagv1.Health_HEALTH_UNKNOWN
	isBehind      = lagv1.Health_HEALTH_BEHIND

	likely    = lagv1.Confidence_CONFIDENCE_LIKELY
	confirmed = lagv1.Confidence_CONFIDENCE_CONFIRMED
)

func either[T any](real bool, incident, nearMiss T) T {
	if real {
		return incident
	}
	return nearMiss
}

// steady runs two members on four busy partitions for a minute, and then makes a change.
func (r *run) steady(change func()) {
	r.topic(each(4, 100)...)
	r.join(1000, second, 0, 1)
	r.join(1000, second, 2, 3)
	r.pass(minute, change)
}

// poller joins a member that finishes each fetch before the next, and so can hold records back.
func (r *run) poller(capacity float64, every time.Duration, partitions ...int) *consumer {
	c := r.join(capacity, every, partitions...)
	c.fetchLimit, c.pollLimit = 500, 500
	return c
}

// runEvery starts a job that reads the first partition for a while in each period. It returns what unschedules it.
func (r *run) runEvery(period, length time.Duration) (cancel func()) {
	var runs int
	var cancelled bool
	var start func()
	start = func() {
		if runs++; !cancelled {
			r.join(2000, second, 0).id = fmt.Sprint("run", runs)
			r.rebalanced()
			r.after(length, func() { r.members = nil; r.rebalanced() })
			r.after(period, start)
		}
	}
	r.change(start)
	return func() { cancelled = true }
}

func (r *run) hang(partitions ...int) {
	for _, i := range partitions {
		r.logs[i].hung = true
	}
}

var incidents = map[lagv1.Cause]incident{
	lagv1.Cause_CAUSE_NO_MEMBERS: {health: isStalled, stage: func(r *run, real bool) {
		r.topic(100, 100)
		c := r.join(1000, minute, 0, 1)
		if c.hidden = !real; c.hidden {
			r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		}
		r.pass(3*minute, func() { r.members = either(real, nil, r.members); r.rebalanced() })
		r.pass(20 * second)
	}},
	lagv1.Cause_CAUSE_REBALANCING: {health: cannotTell, stage: func(r *run, real bool) {
		r.steady(func() { r.state = lagv1.GroupState_GROUP_STATE_REBALANCING })
		r.pass(second, func() { r.state = either(real, r.state, 0) })
	}},
	lagv1.Cause_CAUSE_REBALANCE_LOOP: {health: healthy, stage: func(r *run, real bool) {
		r.steady(func() {})
		r.explain()
		for i := range 6 {
			r.pass(3*second, func() {
				if real && i%2 == 1 {
					r.members = r.members[:2]
				} else {
					r.join(1000, second).id = fmt.Sprint("new", i)
				}
				r.rebalanced()
			})
		}
	}},
	lagv1.Cause_CAUSE_COMMITS_STOPPED: {health: isStalled, stage: func(r *run, real bool) {
		r.steady(func() { r.hang(0, 1, 2, 3) })
		r.pass(either(real, 3*minute, 0), func() {
			for _, l := range r.logs {
				l.rate = either(real, l.rate, 0)
				l.seek(either(real, l.committed.Value, l.end), r.now)
			}
		})
	}},
	lagv1.Cause_CAUSE_MEMBER_STUCK: {health: isStalled, stage: func(r *run, real bool) {
		r.steady(func() { r.hang(either(real, []int{0, 1}, []int{0, 2})...) })
		r.pass(2 * minute)
	}},
	lagv1.Cause_CAUSE_PARTITION_STUCK: {health: isStalled, stage: func(r *run, real bool) {
		r.steady(func() { r.hang(1); r.logs[1].rate = either(real, 100.0, 0) })
		r.pass(20 * second)
	}},
	lagv1.Cause_CAUSE_OPEN_TRANSACTION: {health: isStalled, stage: func(r *run, real bool) {
		r.steady(func() { r.logs[0].openAt = lag.Some(r.logs[0].end) })
		r.pass(100*second, func() { r.logs[0].openAt.Known = real })
		r.pass(80 * second)
	}},
	lagv1.Cause_CAUSE_HOT_PARTITION: {health: fallingBehind, stage: func(r *run, real bool) {
		r.topic(100, 900, 100)
		r.joinEach(either(real, 500.0, 1000), 5*second)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_SLOW_MEMBER: {health: fallingBehind, stage: func(r *run, real bool) {
		r.steady(func() { r.members[0].capacity = either(real, 120.0, 250) })
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT: {health: fallingBehind, stage: func(r *run, real bool) {
		r.topic(each(4, 100)...)
		r.join(either(real, 220.0, 400), second, 0, 1, 2)
		r.join(220, second, 3)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_UNDER_CAPACITY: {health: fallingBehind, stage: func(r *run, real bool) {
		r.topic(each(6, 100)...)
		r.backlog(5000, 50*second)
		r.join(either(real, 200.0, 400), 5*second, 0, 1, 2)
		r.join(either(real, 200.0, 400), 5*second, 3, 4, 5)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_SLOW_BROKER: {health: fallingBehind, stage: func(r *run, real bool) {
		r.topic(each(6, 100)...)
		r.join(500, second, 0, 1, 2).perPartition = true
		r.join(500, second, 3, 4, 5).perPartition = true
		r.logs[0].ceiling, r.logs[either(real, 3, 4)].ceiling = 40, 40
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_RECORDS_EXPIRED: {health: recovering, stage: func(r *run, real bool) {
		r.topic(100)
		r.backlog(50_000, 500*second)
		r.join(400, second, 0)
		r.pass(20 * second)
		r.explain()
		r.pass(second, func() { r.logs[0].start = either(real, 20_000, r.logs[0].committed.Value) })
		r.pass(5 * second)
	}},
	lagv1.Cause_CAUSE_RETENTION_RISK: {health: fallingBehind, beside: []lagv1.Cause{lagv1.Cause_CAUSE_UNDER_CAPACITY}, stage: func(r *run, real bool) {
		r.retention = either(real, 12*minute, 7*24*time.Hour)
		r.topic(100)
		r.backlog(60_000, 10*minute)
		r.join(50, second, 0)
		r.pass(30 * second)
	}},
	lagv1.Cause_CAUSE_NO_COMMIT: {health: isStalled, stage: func(r *run, real bool) {
		r.topic(100, 0)
		r.logs[1].append(either[int64](real, 3083, 0), r.now)
		r.logs[1].committed, r.logs[1].hung = lag.Maybe[int64]{}, true
		r.join(1000, second, 0, 1)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_OFFSET_BEYOND_END: {health: cannotTell, stage: func(r *run, real bool) {
		r.topic(0)
		r.backlog(1611, minute)
		r.logs[0].seek(either[int64](real, 2020, 1611), r.now)
	}},
	lagv1.Cause_CAUSE_PARTITION_UNAVAILABLE: {health: cannotTell, stage: func(r *run, real bool) {
		status := either(real, lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, lagv1.PartitionStatus_PARTITION_STATUS_DELETED)
		r.steady(func() { r.logs[3].fault = lag.Fault{Status: status, Detail: "no leader"} })
	}},
	lagv1.Cause_CAUSE_UNASSIGNED_PARTITION: {health: isStalled, stage: func(r *run, real bool) {
		r.topic(100, 100, 100)
		r.join(1000, second, either(real, []int{0, 1}, []int{0, 1, 2})...)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_UNSUBSCRIBED_TOPIC: {health: isStalled, stage: func(r *run, real bool) {
		r.topic(100)
		r.addTopic("retired", 10)
		r.join(1000, second, either(real, []int{0}, []int{0, 1})...)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_IDLE_MEMBERS: {health: healthy, stage: func(r *run, real bool) {
		r.topic(100, 0)
		r.join(1000, second, either(real, []int{0, 1}, []int{0})...)
		r.join(1000, second, either(real, nil, []int{1})...)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_BURST: {health: recovering, stage: func(r *run, real bool) {
		r.topic(either(real, 0.0, 10))
		r.backlog(1200, either(real, 0, 2*minute))
		r.join(20, second, 0)
		r.pass(5 * second)
	}},
	lagv1.Cause_CAUSE_REPLAY: {health: recovering, needsLog: true, stage: func(r *run, real bool) {
		r.topic(100)
		r.backlog(100_000, 1000*second)
		r.logs[0].seek(either[int64](real, 100_000, 0), r.now)
		r.join(400, second, 0)
		r.pass(minute)
		r.explain()
		r.pass(second, func() { r.logs[0].seek(either(real, 0, r.logs[0].committed.Value), r.now) })
		r.pass(5 * second)
	}},
	lagv1.Cause_CAUSE_STEADY_DELAY: {health: isBehind, stage: func(r *run, real bool) {
		r.topic(100)
		r.logs[0].delay = either(real, 45*second, 0)
		r.poller(1000, second, 0)
		r.pass(3 * minute)
	}},
	lagv1.Cause_CAUSE_PERIODIC_JOB: {health: healthy, stage: func(r *run, real bool) {
		r.topic(100)
		r.runEvery(minute, either(real, 15*second, 57*second))
		r.explain()
		r.pass(140 * second)
	}},
	lagv1.Cause_CAUSE_CONFLICTING_COMMITS: {health: cannotTell, stage: func(r *run, real bool) {
		r.steady(func() {})
		r.explain()
		for range either(real, 8, 1) {
			r.pass(2300*time.Millisecond, func() { r.logs[0].commit(r.logs[0].end-5000, r.now) })
		}
	}},
	lagv1.Cause_CAUSE_COMMIT_INTERVAL: {health: healthy, stage: func(r *run, real bool) {
		r.topic(100)
		r.backlog(either[int64](real, 0, 700), 7*second)
		r.join(either(real, 1000.0, 100), either(real, 5*second, second), 0)
		r.pass(minute)
	}},
	lagv1.Cause_CAUSE_RESTORING_STATE: {health: isStalled, stage: func(r *run, real bool) {
		r.streams(2)
		r.pass(minute, func() {
			r.members[0].unrestored = map[lag.Task]int64{{Subtopology: "1"}: 70_000} // in the near miss, an old report
			r.logs[2].hung = real
		})
		r.pass(3 * minute)
	}},
	lagv1.Cause_CAUSE_QUOTA_LIMIT: {health: fallingBehind, stage: func(r *run, real bool) {
		r.underQuota(lag.Quota{Client: named("app"), BytesPerSecond: either[float64](real, 100, 400) * recordBytes})
	}},
	lagv1.Cause_CAUSE_SLOWER_SINCE_ROLLOUT: {health: fallingBehind, needsLog: true, onlyInLog: true, stage: func(r *run, real bool) {
		r.beforeRollout()
		r.rollOut(2, either[float64](real, 100, 300))
		r.pass(5*minute, func() { r.setCapacity(100) })
		r.pass(5 * minute)
	}},
	lagv1.Cause_CAUSE_DAILY_PEAK: {health: fallingBehind, stage: func(r *run, real bool) {
		r.topic(180, 180)
		r.pastWeek(func(ago time.Duration) float64 { return either(real, daily(15*hour-ago), 180) })
		r.joinEach(130, second)
		r.pass(3 * minute)
	}},
	lagv1.Cause_CAUSE_TRAFFIC_SURGE: {health: fallingBehind, stage: func(r *run, real bool) {
		r.topic(300, 300)
		r.pastWeek(func(time.Duration) float64 { return either[float64](real, 100, 250) })
		r.joinEach(200, second)
		r.pass(3 * minute)
	}},
	lagv1.Cause_CAUSE_PHANTOM_LAG: {health: healthy, stage: func(r *run, real bool) {
		r.topic(0)
		r.backlog(2, time.Hour)
		r.logs[0].markers, r.logs[0].hung = either[int64](real, 1, 0), true
		r.logs[0].seek(1, r.now)
		r.join(1000, second, 0)
	}},
	lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE: {health: healthy, stage: func(r *run, real bool) {
		r.topic(2)
		r.logs[0].batchEvery = 3 * second
		r.join(1000, second, 0).short = either[int64](real, 1, 0)
		r.pass(minute)
	}},
}

func causes(answer *lagv1.ExplainStallResponse) []lagv1.Cause {
	var found []lagv1.Cause
	for _, f := range answer.Findings {
		found = append(found, f.Cause)
	}
	return found
}

// unchecked is the reason why a cause was left open, if it was.
func unchecked(answer *lagv1.ExplainStallResponse, cause lagv1.Cause) string {
	for _, n := range answer.NotChecked {
		if n.Cause == cause {
			return n.Reason
		}
	}
	return ""
}

func TestEachCauseComesFirstInItsIncident(t *testing.T) {
	for cause, incident := range incidents {
		t.Run(cause.String(), func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				incident.stage(r, true)
				answer := r.explain()
				if incident.onlyInLog && !r.commitLog {
					if unchecked(answer, cause) == "" {
						r.Errorf("it is not left open: %s", answer.Summary)
					}
					return
				}
				if len(answer.Findings) == 0 || answer.Findings[0].Cause != cause || answer.Findings[0].Advice == "" {
					r.Fatalf("found %v: %s", causes(answer), answer.Summary)
				}
				// A rebalance that outlasts known commit intervals is a stall, which only history shows.
				if answer.Health != incident.health && (cause != lagv1.Cause_CAUSE_REBALANCING || answer.Health != isStalled) {
					r.Errorf("health is %v, want %v: %s", answer.Health, incident.health, answer.Summary)
				}
				for _, f := range answer.Findings[1:] {
					if f.Severity != lagv1.Severity_SEVERITY_INFO && !slices.Contains(incident.beside, f.Cause) {
						r.Errorf("unexpected %v: %s", f.Cause, f.Summary)
					}
				}
			})
		})
	}
}

func TestEachCauseIsRuledOutInItsNearMiss(t *testing.T) {
	for cause, incident := range incidents {
		t.Run(cause.String(), func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				incident.stage(r, false)
				open := func(a *lagv1.ExplainStallResponse) bool { return unchecked(a, cause) != "" }
				answer := r.explainPatiently(open, func(a *lagv1.ExplainStallResponse) {
					if slices.Contains(causes(a), cause) {
						r.Fatalf("found %v: %s", causes(a), a.Summary)
					}
				})
				if why := unchecked(answer, cause); (why != "") != (incident.needsLog && !r.commitLog) {
					r.Errorf("the reason for not checking is %q: %s", why, answer.Summary)
				}
			})
		})
	}
}

// An incident holds both a firing scenario and a near miss, and fires only if the cause has a rule.
func TestEveryCauseHasAnIncidentAndADocsEntry(t *testing.T) {
	docs, err := os.ReadFile("../docs/causes.md")
	if err != nil {
		t.Fatal(err)
	}
	for number, name := range lagv1.Cause_name {
		if number == 0 {
			continue
		}
		if _, staged := incidents[lagv1.Cause(number)]; !staged {
			t.Errorf("%s has no incident", name)
		}
		if !strings.Contains(string(docs), "\n| `"+strings.TrimPrefix(name, "CAUSE_")+"` |") {
			t.Errorf("%s has no row in docs/causes.md", name)
		}
	}
}
