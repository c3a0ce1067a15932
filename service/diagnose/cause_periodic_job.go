package diagnose

import (
	"fmt"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

const undecidedJob = "members come and go on a rhythm, but no partition is in scope to show whether they get their work done"

// Between its runs a job has no members and its lag grows, just as if it had stopped.
var periodicJob = rule{
	cause: lagv1.Cause_CAUSE_PERIODIC_JOB,
	check: func(g group) outcome {
		job, now := g.Job.Value, g.Window.Now()
		if !g.Job.Known && g.Abandoned && g.Window.Reach != lag.WholeLog {
			return notChecked("earlier runs would show only in __consumer_offsets, which was not read that far back")
		}
		if g.Job.Known && len(g.Partitions) == 0 {
			return notChecked(undecidedJob)
		}
		if !g.Job.Known || job.Missed(now) || g.Standing >= forecast.Unknown && !g.Abandoned || g.Standing == forecast.Frozen {
			return ruledOut()
		}
		next := "is due in " + span(job.Due().Sub(now))
		if job.Due() < now {
			next = "was due " + span(now.Sub(job.Due())) + " ago"
		}
		period := job.Period.Round(5 * time.Second) // a sample sees a join a second or two late
		return found(finding{
			severity: info, confirmed: job.Runs > 2, partitions: g.With(forecast.BetweenRuns),
			summary: fmt.Sprintf("Members join, drain and leave about every %s, so lag builds up in between. The next run %s.", span(period), next),
			advice:  "Set time lag alerts above that period, and let a gate wait for a whole one. It counts as stalled once it misses two runs.",
			evidence: evidence(number("period", job.Period.Seconds(), "s"), number("run_length", job.Length.Seconds(), "s"),
				number("next_run_in", max(0, job.Due().Sub(now).Seconds()), "s")),
			scaling: doesNotHelp("records wait for the next run, so run it more often"),
		})
	},
}
