package service_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// share starts members of a share group that all read every partition.
func (r *run) share(members int, capacity float64) {
	r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE
	for range members {
		r.join(capacity, second/2).logs = r.logs
	}
}

// streams starts threads that share the tasks of two sub-topologies, on two partitions. The first joins two topics.
func (r *run) streams(threads int) {
	r.protocol, r.subtopologies = lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS, map[string]string{"orders": "0", "refunds": "0", "repartition": "1"}
	for _, topic := range []string{"orders", "repartition", "refunds"} {
		r.addTopic(topic, 20, 20)
	}
	hands := make([][]int, threads)
	for i, task := range [][]int{{0, 4}, {1, 5}, {2}, {3}} {
		hands[i%threads] = append(hands[i%threads], task...)
	}
	for _, hand := range hands {
		r.join(1000, second, hand...)
	}
}

func named(name string) lag.QuotaMatch { return lag.QuotaMatch{Set: true, Name: name} }

var anyName = lag.QuotaMatch{Set: true, Default: true}

// underQuota has two members clear 100 records a second of the 160 that arrive on one broker.
func (r *run) underQuota(quotas ...lag.Quota) {
	r.topic(each(8, 20)...)
	for _, l := range r.logs {
		l.leader = 1
	}
	r.quotas = quotas
	r.join(50, second, 0, 1, 2, 3).fetch = 10
	r.join(50, second, 4, 5, 6, 7).fetch = 10
	r.pass(2 * minute)
}

func (r *run) expectCause(cause lagv1.Cause, mentions ...string) *lagv1.ExplainStallResponse {
	r.Helper()
	answer := r.explain()
	if len(answer.Findings) == 0 || answer.Findings[0].Cause != cause {
		r.Fatalf("found %v, want %v first: %s", causes(answer), cause, answer.Summary)
	}
	for _, mention := range mentions {
		if words := answer.Summary + answer.Findings[0].Advice + answer.ScalingAdvice; !strings.Contains(words, mention) {
			r.Errorf("%q does not mention %q", words, mention)
		}
	}
	return answer
}

func TestAShareGroupDrainsOnItsPooledCapacity(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(200)
		r.backlog(60_000, 5*minute)
		r.share(3, 150)
		r.pass(20 * second)
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(0), MinMembers: 3}, behind)
		whatIf := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(6)), Target: durationpb.New(82 * second)})
		r.expectNear("the time with six", whatIf.WhatIf.EtaSeconds, float64(whatIf.GetTotalPending())/700, 0.1)
		if whatIf.WhatIf.GetIdleConsumers() != 0 || whatIf.WhatIf.GetConsumersNeeded() != 6 || whatIf.Bottleneck.MemberId != "" {
			r.Errorf("got %v, with %v", whatIf.WhatIf, whatIf.Bottleneck)
		}
		r.expectTrueEstimate(0.06)
	})
}

func TestShareConsumersThatFallBehindOnOnePartitionNeedMore(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(400)
		r.share(3, 100)
		r.pass(minute)
		answer := r.expectCause(lagv1.Cause_CAUSE_UNDER_CAPACITY, "beyond one for each partition")
		if !answer.GetMoreConsumersHelp() || len(answer.Findings) > 1 || len(answer.Findings[0].MemberIds) != 3 {
			r.Errorf("got %v", answer)
		}
	})
}

func TestAShareGroupThatKeepsUpPassesAndIsNotAccused(t *testing.T) {
	for _, rate := range []float64{0.01, 1, 500} {
		atEveryPhase(t, func(r *run) {
			r.topic(rate, rate)
			r.share(3, 1000)
			r.pass(10 * minute)
			r.expectVerdict(&lagv1.CheckCaughtUpRequest{MinMembers: 3}, yes)
			r.expectVerdict(&lagv1.CheckCaughtUpRequest{MinMembers: 4}, behind, "3 members")
			if answer := r.explain(); answer.Health != healthy || slices.Contains(causes(answer), lagv1.Cause_CAUSE_PARTITION_STUCK) {
				r.Errorf("got %v", answer)
			}
		})
	}
}

func TestAPinnedStartOffsetIsNamedAndItsLagStaysSmall(t *testing.T) {
	for name, later := range map[string]float64{"while more arrives": 50, "on a quiet topic": 0} {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				r.topic(50)
				r.logs[0].pinned = lag.Some[int64](7)
				r.share(2, 1000)
				r.pass(10*second, func() { r.logs[0].rate = later })
				r.pass(15 * second)
				answer, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"})
				if err != nil || answer.GetTotalLag() > 30 || answer.GetTotalLag() < 1 || !strings.Contains(answer.Summary, "rests at 7") {
					r.Errorf("got %v, %v", answer, err)
				}
				r.expectCause(lagv1.Cause_CAUSE_PARTITION_STUCK, "pinned at 7", "--offset 7")
				r.expectVerdict(waiting(8*second), behind)
			})
		})
	}
}

func TestATrailingMarkerDoesNotHideAPinnedRecord(t *testing.T) {
	once(t, func(r *run) {
		r.topic(50)
		r.logs[0].pinned = lag.Some[int64](7)
		r.share(2, 1000)
		r.pass(10*second, func() { r.logs[0].rate, r.logs[0].markers = 0, 1 })
		r.pass(minute)
		r.expectCause(lagv1.Cause_CAUSE_PARTITION_STUCK, "pinned at 7")
	})
}

func TestARecordInAnOpenTransactionDoesNotPinAStartOffset(t *testing.T) {
	once(t, func(r *run) {
		r.topic(50)
		r.share(1, 1000)
		r.pass(10*second, func() { r.logs[0].rate = 0 })
		r.pass(minute, func() { r.logs[0].openAt = lag.Some(r.logs[0].end); r.backlog(1, 0) })
		r.pass(20 * second)
		if answer := r.explain(); answer.Health != healthy || slices.Contains(causes(answer), lagv1.Cause_CAUSE_PARTITION_STUCK) {
			r.Errorf("got %v", answer)
		}
	})
}

func TestRetentionPastAPinnedRecordShutsTheGate(t *testing.T) {
	once(t, func(r *run) {
		r.topic(50)
		r.logs[0].pinned = lag.Some[int64](7)
		r.share(2, 1000)
		r.pass(10*second, func() { r.logs[0].rate = 0 })
		r.pass(minute, func() { r.logs[0].start = 100 })
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{MaxPending: new(int64(10))}, lagv1.Verdict_VERDICT_UNKNOWN, "retention has passed")
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{MaxPending: new(int64(10)), AllowExpired: true}, yes)
	})
}

func TestAllowUncommittedForgivesOnlyAQuietSharePartition(t *testing.T) {
	for rate, verdict := range map[float64]lagv1.Verdict{0: yes, 5: behind} {
		atEveryPhase(t, func(r *run) {
			r.topic(20, 5)
			r.share(1, 1000)
			r.members[0].logs, r.logs[1].committed = r.logs[:1], lag.Maybe[int64]{}
			r.pass(minute, func() { r.logs[1].rate = rate })
			r.expectVerdict(&lagv1.CheckCaughtUpRequest{AllowUncommitted: true}, verdict, "orders/1")
		})
	}
}

func TestArrivalsDoNotPassForAHungShareGroupsProgress(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(500)
		r.share(3, 1000)
		r.pass(minute, func() { r.hang(0) })
		r.pass(3 * minute)
		if answer := r.expectCause(lagv1.Cause_CAUSE_COMMITS_STOPPED); answer.Health != isStalled {
			r.Error(answer.Summary)
		}
	})
}

func TestRecordsThatAShareGroupFinishedDoNotExpireUnread(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.share(1, 1000)
		r.pass(minute, func() { r.logs[0].rate = 0 })
		r.pass(minute, func() { r.logs[0].start = r.logs[0].end })
		r.expectVerdict(waiting(0), yes)
		if answer := r.explain(); answer.Health != healthy || len(answer.Findings) > 0 {
			r.Errorf("got %v", answer)
		}
	})
}

func TestAShareGroupIsNotAccusedOfRecordsFromBeforeItBegan(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(1000, time.Hour)
		r.logs[0].committed, r.logs[0].hung = lag.Maybe[int64]{}, true
		r.share(1, 1000)
		r.members[0].every = 24 * time.Hour
		r.members[0].nextCommit = r.now.Add(time.Hour)
		if answer := r.explainWith(&lagv1.ExplainStallRequest{Window: durationpb.New(4 * minute)}); answer.Health != cannotTell || strings.Contains(answer.Summary, "ask again") {
			r.Errorf("got %v", answer)
		}
		r.expectVerdict(waiting(0), behind, "no commit")
	})
}

func TestAStalledStreamsTaskIsSuspectedOfRestoringBeforeAnyRestart(t *testing.T) {
	once(t, func(r *run) {
		r.streams(4)
		r.pass(minute, func() { r.hang(2) })
		r.pass(3 * minute)
		answer := r.expectCause(lagv1.Cause_CAUSE_MEMBER_STUCK, "restart")
		advice := answer.Findings[0].Advice
		if at := strings.Index(advice, "restoring"); at < 0 || at > strings.Index(advice, "restart") || unchecked(answer, lagv1.Cause_CAUSE_RESTORING_STATE) == "" {
			r.Errorf("got %v", answer)
		}
		r.change(func() { r.members[2].unrestored = map[lag.Task]int64{{Subtopology: "1"}: 9000} })
		if answer = r.expectCause(lagv1.Cause_CAUSE_RESTORING_STATE, "9,000 offsets"); strings.Contains(answer.String(), "restart") || len(answer.Findings) > 1 {
			r.Errorf("got %v", answer)
		}
	})
}

func TestRestoringIsNamedBeforeACommitIsOverdue(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.streams(2)
		for _, c := range r.members {
			c.every, c.nextCommit = 30*second, r.now
		}
		r.skip(5*minute+2*second, func() {
			r.members[0].unrestored = map[lag.Task]int64{{Subtopology: "1"}: 70_000}
			r.hang(2)
			r.rebalanced()
		})
		r.skip(5 * second)
		if answer := r.explain(); !slices.Contains(causes(answer), lagv1.Cause_CAUSE_RESTORING_STATE) {
			r.Errorf("%v: %s", causes(answer), answer.Summary)
		}
	})
}

func TestUsefulStreamsThreadsFollowFromTasks(t *testing.T) {
	once(t, func(r *run) {
		r.streams(5)
		r.members[4].standbys = 2
		for _, c := range r.members {
			c.capacity, c.fetch = 10, 5
		}
		r.pass(2 * minute)
		answer := r.expectCause(lagv1.Cause_CAUSE_UNDER_CAPACITY, "5 members for 4 tasks")
		if last := answer.Findings[len(answer.Findings)-1]; last.Cause != lagv1.Cause_CAUSE_IDLE_MEMBERS || !strings.Contains(last.Advice, "2 standby tasks. Keep") {
			r.Errorf("got %v", last)
		}
		if whatIf := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(6))}).WhatIf; whatIf.GetIdleConsumers() != 2 {
			r.Errorf("got %v", whatIf)
		}
	})
}

func TestAWhatIfAcrossSubtopologiesMayBeNever(t *testing.T) {
	once(t, func(r *run) {
		r.streams(2)
		for _, c := range r.members {
			c.capacity, c.fetch = 50, 5
		}
		r.commitLog = true
		r.pass(2 * minute)
		if whatIf := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(4))}).WhatIf; whatIf.EtaSeconds == nil || whatIf.EtaHighSeconds != nil {
			r.Errorf("got %v", whatIf)
		}
	})
}

func TestOnlyAQuotaThatCanApplyIsBlamed(t *testing.T) {
	const reached, half, ample = 100 * recordBytes, 50 * recordBytes, 1000 * recordBytes
	for name, c := range map[string]struct {
		quotas     []lag.Quota
		ownIDs     bool
		confidence lagv1.Confidence // unset if it is not blamed
		helps      lag.Maybe[bool]
	}{
		"their client id's":          {[]lag.Quota{{Client: named("app"), BytesPerSecond: reached}}, false, confirmed, lag.Some(false)},
		"every user's":               {[]lag.Quota{{User: anyName, BytesPerSecond: reached}}, true, confirmed, lag.Some(false)},
		"a default, with one id":     {[]lag.Quota{{Client: anyName, BytesPerSecond: reached}}, false, confirmed, lag.Some(false)},
		"a default, with ids apart":  {[]lag.Quota{{Client: anyName, BytesPerSecond: half}}, true, confirmed, lag.Some(true)},
		"a named user's":             {[]lag.Quota{{User: named("billing"), BytesPerSecond: reached}}, false, likely, lag.Maybe[bool]{}},
		"a default, beside a user's": {[]lag.Quota{{Client: anyName, BytesPerSecond: reached}, {User: named("billing"), BytesPerSecond: ample}}, false, likely, lag.Maybe[bool]{}},
		"another client id's":        {[]lag.Quota{{Client: named("other"), BytesPerSecond: reached}}, false, 0, lag.Some(true)},
		"one that they exceed":       {[]lag.Quota{{Client: anyName, BytesPerSecond: half}}, false, 0, lag.Some(true)},
		"an overridden default":      {[]lag.Quota{{Client: anyName, BytesPerSecond: reached}, {Client: named("app"), BytesPerSecond: ample}}, false, 0, lag.Some(true)},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.commitLog = true
				if r.underQuota(c.quotas...); c.ownIDs {
					r.change(func() { r.members[1].client = "app-2" })
				}
				answer := r.expectCause(either(c.confidence != 0, lagv1.Cause_CAUSE_QUOTA_LIMIT, lagv1.Cause_CAUSE_UNDER_CAPACITY))
				helps := lag.Maybe[bool]{Value: answer.GetMoreConsumersHelp(), Known: answer.MoreConsumersHelp != nil}
				if c.confidence != 0 && answer.Findings[0].Confidence != c.confidence || helps != c.helps {
					r.Errorf("got %v", answer)
				}
			})
		})
	}
}

func TestAWhatIfGoesNoFurtherThanTheQuota(t *testing.T) {
	for limit, surplus := range map[float64]float64{100: 0, 200: 40, 1000: 240} {
		once(t, func(r *run) {
			r.commitLog = true
			r.underQuota(lag.Quota{Client: named("app"), BytesPerSecond: limit * recordBytes})
			answer := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(8)), Target: durationpb.New(minute)})
			whatIf := answer.WhatIf
			if (whatIf.ConsumersNeeded != nil) != (surplus > 200) || (whatIf.EtaSeconds != nil) != (surplus > 0) || !strings.Contains(whatIf.Summary, "consumer_byte_rate") {
				r.Errorf("under %v a second, got %v", limit, whatIf)
			}
			if surplus > 0 {
				r.expectNear("the time with eight", whatIf.EtaSeconds, float64(answer.GetTotalPending())/surplus, 0.15)
			}
		})
	}
}

func TestAnUnevenDealStillSharesOneQuota(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.underQuota(lag.Quota{Client: named("app"), BytesPerSecond: 200 * recordBytes})
		answer := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(6))})
		r.expectNear("the time with six", answer.WhatIf.EtaSeconds, float64(answer.GetTotalPending())/40, 0.15)
	})
}

func TestAQuotaDoesNotHideAPartitionThatIsStuck(t *testing.T) {
	once(t, func(r *run) {
		r.topic(each(8, 20)...)
		for _, l := range r.logs {
			l.leader = 1
		}
		r.commitLog, r.quotas = true, []lag.Quota{{Client: named("app"), BytesPerSecond: 160 * recordBytes}}
		r.join(1000, second, 0, 1, 2, 3, 4, 5, 6, 7)
		r.pass(minute, func() { r.logs[7].hung = true })
		r.pass(3 * minute)
		r.expectCause(lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestATopicThatKeepsUpDrawsOnTheQuotaToo(t *testing.T) {
	once(t, func(r *run) {
		r.topic(60)
		r.addTopic("refunds", 70)
		r.logs[1].leader = r.logs[0].leader
		r.commitLog, r.quotas = true, []lag.Quota{{Client: named("app"), BytesPerSecond: 100 * recordBytes}}
		r.join(30, second, 0).fetch = 10
		r.join(1000, second, 1)
		r.pass(2 * minute)
		r.expectCause(lagv1.Cause_CAUSE_QUOTA_LIMIT)
	})
}

func TestQuotasThatCannotBeReadAreNotChecked(t *testing.T) {
	once(t, func(r *run) {
		r.describeOnly = true
		r.underQuota(lag.Quota{Client: named("app"), BytesPerSecond: 100 * recordBytes})
		if why := unchecked(r.expectCause(lagv1.Cause_CAUSE_UNDER_CAPACITY), lagv1.Cause_CAUSE_QUOTA_LIMIT); !strings.Contains(why, "DescribeConfigs on the cluster") {
			r.Errorf("the reason is %q", why)
		}
		if whatIf := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(8))}).WhatIf; !strings.Contains(whatIf.Summary, "allows for no quota") {
			r.Errorf("got %v", whatIf)
		}
	})
}

// Apache Kafka gives a consumer with a backlog ten seconds' worth of its quota, and then nothing for twenty.
func TestBurstsOfHalfAQuotaAreBlamedOnItAndAnEvenHalfIsNot(t *testing.T) {
	for every, cause := range map[time.Duration]lagv1.Cause{
		20 * second: lagv1.Cause_CAUSE_QUOTA_LIMIT, second: lagv1.Cause_CAUSE_UNDER_CAPACITY, 30 * second: lagv1.Cause_CAUSE_UNDER_CAPACITY,
	} {
		for _, quota := range []lag.Quota{{Client: named("app")}, {User: named("billing")}} {
			once(t, func(r *run) {
				r.commitLog, quota.BytesPerSecond = true, 20*recordBytes
				r.quotas = []lag.Quota{quota}
				r.topic(30)
				r.join(9.5, every, 0)
				r.pass(3 * minute)
				r.expectCause(cause)
			})
		}
	}
}

func TestACommitTimerIsNoQuotasBursts(t *testing.T) {
	for _, every := range []time.Duration{10 * second, 15 * second} {
		once(t, func(r *run) {
			r.commitLog, r.quotas = true, []lag.Quota{{Client: named("app"), BytesPerSecond: 50 * recordBytes}}
			r.topic(14, 14)
			r.logs[1].leader = r.logs[0].leader
			r.join(20, every, 0, 1).fetch = 1
			r.pass(3 * minute)
			answer := r.expectCause(lagv1.Cause_CAUSE_UNDER_CAPACITY)
			if r.expectHelp(answer, true); !strings.Contains(unchecked(answer, lagv1.Cause_CAUSE_QUOTA_LIMIT), "40%") {
				r.Errorf("such commits would hide bursts: %v", answer.NotChecked)
			}
		})
	}
}

// That is all that Apache Kafka gives a throttled consumer with small fetches.
func TestTwoThirdsOfAQuotaAreLikelyItsLimit(t *testing.T) {
	for limit, cause := range map[float64]lagv1.Cause{145: lagv1.Cause_CAUSE_QUOTA_LIMIT, 200: lagv1.Cause_CAUSE_UNDER_CAPACITY} {
		once(t, func(r *run) {
			r.commitLog = true
			r.underQuota(lag.Quota{Client: named("app"), BytesPerSecond: limit * recordBytes})
			if answer, near := r.expectCause(cause), limit == 145; (answer.Findings[0].Confidence == likely) != near || (answer.MoreConsumersHelp == nil) != near {
				r.Errorf("at 100 of %v: %v", limit, answer)
			}
		})
	}
}

// A member whose every fetch overruns a shared quota gets nothing.
func TestMembersThatAQuotaMayStarveAreNotConfirmedStuck(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog, r.quotas = true, []lag.Quota{{Client: named("app"), BytesPerSecond: 45 * recordBytes}}
		r.topic(30, 30, 30)
		r.logs[1].leader, r.logs[2].leader = r.logs[0].leader, r.logs[0].leader
		r.joinEach(1000, second)
		r.skip(minute, func() { r.hang(1, 2) })
		r.skip(4 * minute)
		found := r.expectCause(lagv1.Cause_CAUSE_MEMBER_STUCK, "2 members named app").Findings[0]
		if found.Confidence != likely || !strings.HasPrefix(found.Advice, "These clients are under") {
			r.Error(found)
		}
	})
}

func TestMembersWithAQuotaEachAreToldToScale(t *testing.T) {
	for _, clients := range [][]lag.QuotaMatch{{anyName}, {named("app"), named("app-2")}} {
		once(t, func(r *run) {
			r.commitLog = true
			r.underQuota(lag.Map(clients, func(c lag.QuotaMatch) lag.Quota { return lag.Quota{Client: c, BytesPerSecond: 50 * recordBytes} })...)
			r.change(func() { r.members[1].client = "app-2" })
			r.expectHelp(r.expectCause(lagv1.Cause_CAUSE_QUOTA_LIMIT), true)
			if answer := r.size(&sizeRequest{}); answer.Consumers <= 2 {
				r.Error(answer.Summary)
			}
		})
	}
}

func TestOneCanaryDoesNotMakeASharedQuotaEachMembersOwn(t *testing.T) {
	for _, client := range []lag.QuotaMatch{anyName, named("app")} {
		once(t, func(r *run) {
			r.commitLog = true
			r.addTopic("canary", 1)
			r.underQuota(lag.Quota{Client: client, BytesPerSecond: 100 * recordBytes})
			r.change(func() {
				r.members[0].logs[0] = r.logs[8]
				r.join(50, second, 0).client = "canary"
			})
			r.pass(2 * minute)
			if answer := r.size(&sizeRequest{}); answer.Consumers != 3 || !strings.Contains(answer.Summary, "consumer_byte_rate") {
				r.Error(answer.Summary)
			}
		})
	}
}
