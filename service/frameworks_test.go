package service_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These copy how Flink, MirrorMaker 2 and Confluent's parallel consumer were seen to commit.

func TestAColdServerFindsASecondWriterThatCommitsOnceAMinute(t *testing.T) {
	for _, every := range [][2]float64{{10, 57}, {60, 57}, {10, 68}, {60, 71}, {68, 52}, {55, 90}} {
		for _, frozen := range []bool{false, true} {
			for phase := time.Duration(0); phase < 4*minute; phase += 23 * second {
				for _, gate := range []bool{true, false} {
					once(t, func(r *run) {
						r.commitLog = true
						r.topic(10)
						r.backlog(50_000, 15*minute)
						r.commitEvery(lag.Seconds(every[0]), func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
						r.skip(25 * second)
						r.commitEvery(lag.Seconds(every[1]), func() lag.Maybe[int64] {
							if frozen {
								return lag.Some[int64](1000)
							}
							return lag.Some(r.logs[0].end - 40_000)
						})
						if r.skip(7*minute + phase); !gate {
							r.expectCause(lagv1.Cause_CAUSE_CONFLICTING_COMMITS)
						} else if answer := r.gate(&lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(2 * minute)}); answer.GetCaughtUp() {
							r.Errorf("every %v s, frozen: %t, at %v: %s", every, frozen, phase, answer.Summary)
						}
					})
				}
			}
		}
	}
}

// mirror copies the commits of a group that keeps up. One timer translates them to the last of every 101 offsets, and
// another, a little faster, writes the latest translation. So now and then it finds nothing new, and trails by a round more.
func (r *run) mirror(rate float64, every time.Duration) {
	r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
	r.topic(each(3, rate)...)
	r.uneven()
	translated := map[*log]int64{}
	r.repeat(every+every/50, func() {
		for _, l := range r.logs {
			translated[l] = min(l.end, l.endAt(r.now.Truncate(5*second))/101*101+1)
		}
	})
	r.skip(every / 5)
	r.repeat(every, func() {
		for _, l := range r.logs {
			if translated[l] > l.committed.Or(0) {
				l.commit(translated[l], r.now)
			}
		}
	})
}

func TestASecondWriterIsFoundThoughItTrailsByLessThanItsCommitInterval(t *testing.T) {
	for _, leaderEvery := range []time.Duration{5 * second, 90 * second} {
		for phase := time.Duration(0); phase < 90*second; phase += 19 * second {
			once(t, func(r *run) {
				r.commitLog = true
				r.topic(10)
				r.commitEvery(leaderEvery, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
				r.skip(4*minute + 34*second)
				r.commitEvery(90*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].endAt(r.now.Add(-minute))) })
				r.skip(8*minute + phase)
				if answer := r.gate(waiting(25 * second)); answer.GetCaughtUp() {
					r.Errorf("every %v, at %v: %s", leaderEvery, phase, answer.Summary)
				}
			})
		}
	}
}

func TestAnOverlapThatIsOneBatchBehindDoesNotShutTheGate(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(0)
		l := r.logs[0]
		r.repeat(15*second, func() { l.append(1500, r.now) })
		r.join(50_000, second, 0).hidden = true
		r.skip(2*minute + 1300*time.Millisecond)
		r.commitEvery(5*second, func() lag.Maybe[int64] { return lag.Some(l.endAt(r.now.Add(-2 * second))) })
		r.skip(40 * second)
		if len(lag.Rewinds(l.commits)) < 2 {
			r.Fatal("the overlap made too few rewinds")
		}
		r.expectVerdict(waiting(25*second), yes)
	})
}

func TestASlowSecondWriterIsNoSeriesOfRestores(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10)
		r.backlog(50_000, 15*minute)
		r.commitEvery(5*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
		r.skip(2 * second)
		var slow int64
		r.commitEvery(4*minute, func() lag.Maybe[int64] { slow += 120; return lag.Some(slow) })
		r.skip(16*minute + 30*second)
		r.expectCause(lagv1.Cause_CAUSE_CONFLICTING_COMMITS)
	})
}

func TestAMirrorWhoseTimersDriftIsNotFallingBehind(t *testing.T) {
	for _, every := range []time.Duration{5 * second, minute} {
		for _, rate := range []float64{2, 10, 40} {
			once(t, func(r *run) {
				r.mirror(rate, every)
				r.skip(4 * minute)
				for range 30 {
					r.skip(29 * second)
					r.forbidAlarm(r.glance())
				}
			})
		}
	}
}

func TestAMirrorThatSkipsItsSecondRoundIsNotFallingBehind(t *testing.T) {
	for ask := 125 * second; ask < 5*minute; ask += 30 * second {
		once(t, func(r *run) {
			r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
			r.topic(4)
			r.commitLog = true
			r.skip(10*minute, r.withoutCommits)
			began, l := r.now, r.logs[0]
			l.commit(l.endAt(r.now.Add(-15*second)), r.now)
			r.commitEvery(minute, func() lag.Maybe[int64] {
				return lag.Maybe[int64]{Value: l.endAt(r.now.Add(-70 * second)), Known: r.now.Sub(began) > 90*second}
			})
			r.skip(ask)
			r.forbidAlarm(r.explain())
		})
	}
}

func TestAJobThatLosesAtEveryCheckpointIsFallingBehind(t *testing.T) {
	for _, movedEarlier := range []time.Duration{0, minute, -30 * second} {
		fewSeeds(t, func(r *run) {
			r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
			r.topic(30)
			r.uneven()
			c := r.poller(100, minute, 0)
			c.hidden, c.style, c.stale = true, atCheckpoint, 2*second
			r.skip(8*minute, func() { c.nextCommit = c.nextCommit.Add(movedEarlier) })
			r.watch(4*minute, func() { c.capacity = 20 })
			r.skip(3*minute + 10*second)
			r.expectHealth(lagv1.Health_HEALTH_FALLING_BEHIND)
		})
	}
}

func TestTwoRestoresFromOneSavepointAreNoSecondWriter(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(100)
		r.join(50_000, second, 0).hidden = true
		r.skip(10 * minute)
		savepoint := r.logs[0].end - 30_000
		r.skip(0, func() { r.logs[0].seek(savepoint+900, r.now) })
		r.skip(65*second, func() { r.logs[0].seek(savepoint+905, r.now) })
		r.skip(15 * second)
		r.forbidAlarm(r.explain())
		r.expectVerdict(waiting(8*second), yes)
	})
}

func TestRestoresMinutesApartAreNoSureSecondWriter(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(100)
		r.join(50_000, second, 0).hidden = true
		r.skip(10 * minute)
		savepoint := r.logs[0].end - 30_000
		restore := func() {
			savepoint += 100
			r.skip(90*second, func() { r.logs[0].seek(savepoint, r.now) })
			r.skip(30 * second)
		}
		for range 3 {
			restore()
			r.expectVerdict(waiting(8*second), yes)
		}
		restore()
		first := r.expectCause(lagv1.Cause_CAUSE_CONFLICTING_COMMITS).Findings[0]
		if r.expectText(first.Advice, "savepoint"); first.Confidence != lagv1.Confidence_CONFIDENCE_LIKELY {
			r.Errorf("four restores are %v", first.Confidence)
		}
	})
}

func TestResetsBetweenRestartsAreNoConflict(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10)
		start := func() { r.join(2000, 5*second, 0); r.rebalanced() }
		r.skip(0, start)
		r.skip(10 * minute)
		for range 3 {
			r.skip(85*second, r.stop)
			r.skip(5*second, func() { r.logs[0].seek(r.logs[0].end-3000, r.now) })
			r.skip(10*second, start)
		}
		r.skip(30 * second)
		if answer := r.explain(); slices.Contains(causes(answer), lagv1.Cause_CAUSE_CONFLICTING_COMMITS) {
			r.Errorf("%v: %s", causes(answer), answer.Summary)
		}
	})
}

func TestTrafficThatADelayHasYetToMeetConfirmsNoDeficit(t *testing.T) {
	for ask := 10 * second; ask < 4*minute; ask += 25 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(2, 0)
			r.logs[0].delay, r.logs[1].delay = 150*second, 150*second
			r.poller(1000, 5*second, 0, 1)
			r.skip(30*minute, func() { r.logs[1].rate = 2 })
			r.skip(ask)
			if answer := r.explain(); answer.Health == fallingBehind && answer.Confidence == lagv1.Confidence_CONFIDENCE_CONFIRMED {
				r.Errorf("after %v: %s", ask, answer.Summary)
			}
		})
	}
}

func TestAPartitionAwaitsItsTurnWhileTwoOthersOverlap(t *testing.T) {
	for _, commitLog := range []bool{true, false} {
		for ask := 130 * second; ask < 4*minute; ask += 20 * second {
			once(t, func(r *run) {
				r.commitLog = commitLog
				r.topic(10, 10, 10)
				r.backlog(9000, 15*minute)
				r.withoutCommits()
				r.skip(second, func() { r.join(0, time.Hour, 0, 1, 2); r.rebalanced() })
				began := time.Now()
				// Each fetch is of 7,500 records, and work on the next begins 30 s before it is done.
				r.repeat(5*second, func() {
					for i, l := range r.logs {
						done := int64(50 * (r.now.Sub(began) - time.Duration(i)*2*minute).Seconds())
						if done = min(done, 7500); done > l.committed.Or(0) {
							l.commit(done, r.now)
						}
					}
				})
				if !commitLog {
					r.watch(ask.Truncate(minute))
				}
				r.skip(ask - time.Since(began))
				r.forbidAlarm(r.explain())
			})
		}
	}
}

func TestOldRecordsThatAJobSkippedAtItsStartAreNoStall(t *testing.T) {
	for _, hidden := range []bool{true, false} {
		for _, commitLog := range []bool{true, false} {
			once(t, func(r *run) {
				r.topic(10, 10, 0)
				r.logs[2].append(653, r.now)
				r.uneven()
				r.skip(10*minute, r.withoutCommits)
				r.commitLog = commitLog
				if r.join(300, 5*second, 0, 1, 2).hidden = hidden; hidden {
					r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
				}
				r.hang(2)
				r.rebalanced()
				for range 3 {
					r.skip(5 * minute)
					r.forbidAlarm(r.expectCause(lagv1.Cause_CAUSE_NO_COMMIT))
				}
				r.expectText(r.explain().Summary, "orders/2", "auto.offset.reset=latest")
				r.skip(0, func() { r.logs[2].rate = 1 })
				r.skip(3 * minute)
				r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_COMMIT)
			})
		}
	}
}

func TestOldRecordsAreNoConfirmedStallBeforeAJobsSecondCheckpoint(t *testing.T) {
	once(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(10, 0)
		r.uneven()
		r.logs[1].append(40, r.now)
		r.skip(10*minute, r.withoutCommits)
		r.logs[0].commit(r.logs[0].end, r.now)
		r.commitEvery(minute, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
		for range 5 {
			r.skip(25 * second)
			r.forbidAlarm(r.explain())
		}
	})
}

func TestANewRecordAfterSkippedOnesMayAwaitTheNextCommit(t *testing.T) {
	for _, hidden := range []bool{true, false} {
		once(t, func(r *run) {
			r.topic(10, 0)
			r.commitLog = true
			r.logs[1].append(40, r.now)
			r.skip(10*minute, r.withoutCommits)
			if r.join(300, minute, 0, 1).hidden = hidden; hidden {
				r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
			}
			r.hang(1)
			r.rebalanced()
			r.skip(6*minute, func() { r.logs[1].rate = 2 })
			r.skip(35 * second)
			r.forbidAlarm(r.explain())
			r.skip(5 * minute)
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_COMMIT)
		})
	}
}

func TestAJobThatWasJustRestoredHasNotStopped(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(10)
		c := r.join(300, minute, 0)
		c.hidden = true
		r.skip(10*minute, func() { r.logs[0].seek(r.logs[0].end-4000, r.now); c.nextCommit = r.now.Add(minute) })
		r.skip(10 * second)
		r.forbidAlarm(r.explain())
		r.skip(0, r.stop)
		r.skip(4 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestAColdServerSeesThatAMemberKeepsSeekingBack(t *testing.T) {
	for phase := 15 * second; phase < 90*second; phase += 20 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(10)
			r.join(15, 5*second, 0)
			r.skip(2 * minute)
			r.repeat(90*second, func() { r.logs[0].seek(100, r.now) })
			r.skip(15*minute + phase)
			r.expectCause(lagv1.Cause_CAUSE_CONFLICTING_COMMITS)
		})
	}
}

func (r *run) withoutCommits() {
	for _, l := range r.logs {
		l.committed, l.commits = lag.Maybe[int64]{}, nil
	}
}
