package main

import (
	"cmp"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const variantsOfEachCause = 3

// incidents stages every cause as the API describes it. The longest come first.
func incidents() (all []scenario) {
	for _, i := range []struct {
		cause lagv1.Cause
		stage func(*run)
	}{
		{lagv1.Cause_CAUSE_PERIODIC_JOB, periodicJob},
		{lagv1.Cause_CAUSE_NO_COMMIT, noCommit},
		{lagv1.Cause_CAUSE_NO_MEMBERS, noMembers},
		{lagv1.Cause_CAUSE_COMMITS_STOPPED, commitsStopped},
		{lagv1.Cause_CAUSE_MEMBER_STUCK, memberStuck},
		{lagv1.Cause_CAUSE_PARTITION_STUCK, partitionStuck},
		{lagv1.Cause_CAUSE_OPEN_TRANSACTION, openTransaction},
		{lagv1.Cause_CAUSE_REBALANCE_LOOP, rebalanceLoop},
		{lagv1.Cause_CAUSE_HOT_PARTITION, hotPartition},
		{lagv1.Cause_CAUSE_SLOW_MEMBER, slowMember},
		{lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT, unevenAssignment},
		{lagv1.Cause_CAUSE_UNDER_CAPACITY, underCapacity},
		{lagv1.Cause_CAUSE_SLOW_BROKER, slowBroker},
		{lagv1.Cause_CAUSE_STEADY_DELAY, steadyDelay},
		{lagv1.Cause_CAUSE_CONFLICTING_COMMITS, conflictingCommits},
		{lagv1.Cause_CAUSE_BURST, burst},
		{lagv1.Cause_CAUSE_REPLAY, replay},
		{lagv1.Cause_CAUSE_COMMIT_INTERVAL, commitInterval},
		{lagv1.Cause_CAUSE_RETENTION_RISK, retentionRisk},
		{lagv1.Cause_CAUSE_UNASSIGNED_PARTITION, unassignedPartition},
		{lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE, commitOffByOne},
		{lagv1.Cause_CAUSE_RECORDS_EXPIRED, recordsExpired},
		{lagv1.Cause_CAUSE_REBALANCING, rebalancing},
		{lagv1.Cause_CAUSE_UNSUBSCRIBED_TOPIC, unsubscribedTopic},
		{lagv1.Cause_CAUSE_IDLE_MEMBERS, idleMembers},
		{lagv1.Cause_CAUSE_PARTITION_UNAVAILABLE, partitionUnavailable},
		{lagv1.Cause_CAUSE_PHANTOM_LAG, phantomLag},
		{lagv1.Cause_CAUSE_OFFSET_BEYOND_END, offsetBeyondEnd},
	} {
		name := strings.ToLower(strings.ReplaceAll(causeName(i.cause), "_", "-"))
		all = slices.Concat(all, variants(incident, name, variantsOfEachCause, explained(i.cause, i.stage)))
	}
	return all
}

func explained(cause lagv1.Cause, stage func(*run)) func(*run) {
	return func(r *run) {
		r.Cause = causeName(cause)
		stage(r)
		r.askWhy()
	}
}

func causeName(cause lagv1.Cause) string { return strings.TrimPrefix(cause.String(), "CAUSE_") }

// usualGroup draws even traffic, and consumers with room to spare.
func (r *run) usualGroup(partitions, members int) (traffic, consumer) {
	return r.usualGroupOf(cmp.Or(r.Client, inTurn(r, javaClassic, javaKIP848, saramaGroup)), partitions, members)
}

func (r *run) usualGroupOf(c client, partitions, members int) (traffic, consumer) {
	t := even(partitions, r.between(10, 30))
	t.Bytes, t.Jitter = oneOf(r, tiny, tiny, oneKiB), oneOf(r, 0, 0.1)
	if r.Client != "" {
		t.Bytes = r.usualBytes()
	}
	return t, r.consumerFor(t, c, members, r.between(2, 4))
}

func (r *run) launch(t traffic, c consumer) []member {
	r.createTopic(len(t.Rates))
	r.produce(t)
	return r.consume(c)
}

// settle runs a group for long enough to have its assignment and a few commits.
func (r *run) settle(t traffic, c consumer) []member {
	members := r.launch(t, c)
	r.wait(max(18, c.CommitEvery+5), max(25, 1.5*c.CommitEvery))
	r.note("the fault begins")
	return members
}

// outlastStallAfter keeps the default stall_after in one variant of three, and lowers it in the
// others to save time. It allows for a last commit that comes some seconds after the fault.
func (r *run) outlastStallAfter() {
	r.Stalled, r.mustNotPass = true, true
	if r.variant == 0 {
		r.wait(130, 140)
		return
	}
	r.StallAfter = 30
	r.wait(40, 55)
}
