package service_test

import (
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// misleading is a young workload that can pass for another, at the first question or at a later one.
type misleading struct {
	stage func(*run)
	// truth lists the outcomes that are right. UNKNOWN is never wrong.
	truth []lagv1.Outcome
	// cause, if any, is the only right first finding.
	cause lagv1.Cause
}

func outcomes(list ...lagv1.Outcome) []lagv1.Outcome { return list }

func (r *run) batches(every time.Duration) {
	for _, l := range r.logs {
		l.batchEvery = every
	}
}

func (r *run) bulkLoad(records ...int64) {
	for i, count := range records {
		r.logs[i].append(count, r.now)
	}
}

var misleadingWorkloads = map[string]misleading{
	"a small deficit": {truth: outcomes(never), stage: func(r *run) {
		r.topic(140)
		r.join(120, second, 0)
		r.pass(2 * second)
	}},
	"a thin surplus": {truth: outcomes(catchingUp), stage: func(r *run) {
		r.topic(200)
		r.batches(second / 4)
		r.backlog(5000, 25*second)
		r.join(210, second, 0)
	}},
	"a steady distance from the end": {truth: outcomes(caughtUp), stage: func(r *run) {
		r.topic(200)
		r.bulkLoad(600)
		r.join(200, second, 0)
		r.pass(5 * second)
	}},
	"a hot partition fed in batches": {truth: outcomes(never), cause: lagv1.Cause_CAUSE_HOT_PARTITION, stage: func(r *run) {
		r.topic(180, 20, 20)
		r.batches(2 * second)
		r.bulkLoad(1000, 5000, 5000)
		r.joinEach(100, second)
	}},
	"a bulk load and then a deficit": {truth: outcomes(never), stage: func(r *run) {
		r.topic(160)
		r.batches(second)
		r.bulkLoad(12_000)
		r.join(120, second, 0)
	}},
	"workers that wait for the largest share of a bulk load": {truth: outcomes(catchingUp), stage: func(r *run) {
		r.topic(60, 60, 60)
		r.bulkLoad(6000, 2000, 1000)
		c := r.join(100, second, 0, 1, 2)
		c.client, c.perPartition, c.lockstep = "sarama", true, true
		r.pass(12 * second)
	}},
	"poll loops that take all of one partition at a time": {truth: outcomes(never), cause: lagv1.Cause_CAUSE_UNDER_CAPACITY, stage: func(r *run) {
		r.topic(each(6, 50)...)
		r.join(40, second, 0, 1, 2).lockstep = true
		r.join(40, second, 3, 4, 5).lockstep = true
		r.pass(3 * second)
	}},
	"a poll loop that drains a small backlog": {truth: outcomes(caughtUp, catchingUp), stage: func(r *run) {
		r.topic(each(6, 50)...)
		r.bulkLoad(400, 400, 400, 400, 400, 400)
		r.join(360, second, 0, 1, 2, 3, 4, 5).lockstep = true
	}},
	"one member that commits seldom": {truth: outcomes(caughtUp), stage: func(r *run) {
		r.topic(50, 50)
		r.join(500, second, 0)
		r.join(500, 11*second, 1).nextCommit = r.now.Add(7 * second)
	}},
	"backdated batches and a slow committer": {truth: outcomes(caughtUp), stage: func(r *run) {
		r.topic(50)
		r.batches(second)
		r.logs[0].backdate = 24 * time.Hour
		r.join(5000, 30*second, 0)
		r.pass(minute)
	}},
	"one stuck partition": {truth: outcomes(stalled), cause: lagv1.Cause_CAUSE_PARTITION_STUCK, stage: func(r *run) {
		r.topic(30, 30, 30)
		r.batches(second / 2)
		r.join(500, second, 0, 1, 2).perPartition = true
		r.pass(5*second, func() { r.hang(1) })
		r.pass(11 * second)
	}},
}

// wrongAnswers asks several times, and returns the summaries of what was wrong.
func (m misleading) wrongAnswers(r *run) (wrong []string, unknowns int) {
	r.pass(time.Duration(r.random.Float64() * float64(2*second)))
	m.stage(r)
	r.pass(time.Duration(r.random.Float64() * float64(2*second)))
	for range 4 {
		switch estimate := r.estimate(&lagv1.EstimateCatchUpRequest{}); {
		case estimate.Outcome == unknown:
			unknowns++
		case !slices.Contains(m.truth, estimate.Outcome):
			wrong = append(wrong, estimate.Summary)
		case m.cause != 0:
			if why := r.explain(); len(why.Findings) == 0 || why.Findings[0].Cause != m.cause {
				wrong = append(wrong, why.Summary)
			}
		}
		r.pass(3 * second)
	}
	return wrong, unknowns
}

func TestMisleadingWorkloadsGetNoWrongAnswer(t *testing.T) {
	for name, workload := range misleadingWorkloads {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				if wrong, unknowns := workload.wrongAnswers(r); len(wrong) > 0 || unknowns > 2 {
					r.Errorf("%d answers were UNKNOWN, and these wrong: %q", unknowns, wrong)
				}
			})
		})
	}
}
