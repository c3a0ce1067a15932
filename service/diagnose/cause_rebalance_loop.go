package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// loopMemory holds four rounds of a member that is expelled after max.poll.interval.ms.
const loopMemory = 21 * time.Minute

// leastProbingCalm is the least probing.rebalance.interval.ms, a minute, less the time that a rebalance takes.
const leastProbingCalm = 50 * time.Second

var rebalanceLoop = rule{
	cause: lagv1.Cause_CAUSE_REBALANCE_LOOP,
	check: func(g group) outcome {
		all, now, visit := g.recentRebalances(), g.Window.Now(), g.Window.LastVisit
		switch {
		case g.Job.Known && len(g.Partitions) == 0:
			return notChecked(undecidedJob)
		case g.Job.Known, g.Job.Value.ScalesToZero:
			return ruledOut()
		case g.looping():
		case !g.tooSoonToTellALoop():
			return ruledOut()
		case visit.Known && (len(g.snapshot().Members) > 0 || g.Standing > forecast.Unknown):
			return g.shortLivedMember(visit.Value)
		default:
			return notChecked("a rebalance was seen, but too little history to tell whether they keep coming")
		}
		last, over := all[len(all)-1], max(routineRebalance, 2*lag.LongestCalm(all))
		if now.Sub(last.To) > over {
			return ruledOut()
		}
		confirmed := len(all) > 4 && !g.Job.Value.Plausible && !g.Refused
		// The deploy before a long calm is no part of the loop, and its time would point to the wrong cause.
		for i := len(all) - 1; i > 0; i-- {
			if all[i].From.Sub(all[i-1].To) > max(over, time.Minute) && len(all[i:]) > 2 {
				all = all[i:]
				break
			}
		}
		first := all[0]
		result := g.loopFinding(finding{
			confirmed: confirmed,
			summary:   fmt.Sprintf("The group has rebalanced %d times in %s.", len(all), span(now.Sub(first.From))),
			lasted:    lag.Some(now.Sub(first.From)),
			evidence:  evidence(number("rebalances", len(all), ""), number("every", last.From.Sub(first.From).Seconds()/float64(len(all)-1), "s")),
		})
		if job := g.Job.Value; job.Plausible && len(job.Left) > 0 {
			result.finding.summary += fmt.Sprintf(" If it is a job that runs every %s, its last run left records unread on %s.", span(job.Period), lag.List(job.Left))
			result.finding.advice = "If it is a job, look there for a record that fails, or for a run that is too short. " + result.finding.advice
		}
		if g.membersStayed(all) && g.Standing < forecast.Growing && result.finding.command == "" {
			stayed := "No member was seen to come or go. New topics that match a pattern, new partitions and changed subscriptions each count as a rebalance. "
			probing := g.snapshot().Streams() && !g.snapshot().Epoch.Known && lag.LongestCalm(all) > leastProbingCalm
			if probing {
				stayed += "Kafka Streams also starts one every probing.rebalance.interval.ms, until a new instance has warmed up. "
			}
			if result.finding.advice = stayed + result.finding.advice; g.snapshot().Epoch.Known || probing { // such a rebalance hardly pauses anything
				result.finding.severity, result.finding.advice = info, stayed+g.rebalanceAdvice()
			}
		}
		return result
	},
}

// recentRebalances leaves out those up to the end of an outage of Kafka, in which members retry their joins.
func (g group) recentRebalances() []lag.Rebalance {
	since := g.Window.Now().Add(-loopMemory)
	if len(g.snapshot().BrokersDown) == 0 {
		since = max(since, g.Window.BrokersLastDown.Add(routineRebalance))
	}
	return lag.AfterEndedLoops(lag.Later(g.Window.Rebalances, since))
}

// looping takes two rounds for two deploys, unless the group suffers and has not committed since: people restart a sick consumer.
func (g group) looping() bool {
	all := g.recentRebalances()
	return lag.Looping(all) || g.Standing >= forecast.Growing && !g.Abandoned && lag.Churning(all) &&
		!slices.ContainsFunc(g.Partitions, func(p *partition) bool { return p.CommittedWithin(g.Window.Now().Sub(all[len(all)-1].To)) })
}

// membersStayed holds where the last few rebalances kept them.
func (g group) membersStayed(all []lag.Rebalance) bool {
	last := all[max(0, len(all)-lag.TwoRestarts):]
	return g.Window.LastLeft < last[0].From && !slices.ContainsFunc(last, func(r lag.Rebalance) bool {
		return r.Members != len(g.snapshot().Members) || r.ShortLived > 0
	})
}

func (g group) tooSoonToTellALoop() bool {
	return len(g.Window.Rebalances) > 0 && g.Observed() < forecast.LoopShowsIn
}

// shortLivedMember is one turn of a crash loop: a deploy's new members stay.
func (g group) shortLivedMember(v lag.Visit) outcome {
	return g.loopFinding(finding{
		summary: fmt.Sprintf("Member %s on %s joined and was gone %s later, as in a crash loop.",
			lag.Name(v.Member.ClientID), lag.Name(v.Member.Host), span(v.To.Sub(v.From))),
		members:  []string{v.Member.ID},
		lasted:   lag.Some(g.Window.Now().Sub(v.From)),
		evidence: evidence(number("rebalances", len(g.Window.Rebalances), ""), number("member_lifetime", v.To.Sub(v.From).Seconds(), "s")),
	})
}

func (g group) loopFinding(f finding) outcome {
	// A member that keeps its partitions, and stands still while others commit, has a fault of its own.
	stuck := func(p *partition) bool { return p.Kept && isStalled(p) }
	if f.explains = g.open; slices.ContainsFunc(g.open, stuck) && g.movedSince(g.where(stuck), g.Partitions) {
		f.explains = slices.DeleteFunc(slices.Clone(g.open), stuck)
	}
	f.severity, f.scaling = severityOfPause(f.explains), doesNotHelp("each one that joins starts another rebalance")
	f.advice = "Unless a deploy is rolling, an autoscaler keeps changing the count or Kafka has just had an outage, members are crashing or being expelled: look in their logs for restarts, " +
		"and for polls further apart than max.poll.interval.ms. " + g.rebalanceAdvice()
	if g.Abandoned {
		f.summary += " It has no members now."
		f.scaling = scaling{advice: "No consumer is running. Find out why they exit before you add more."}
	}
	if repeated := g.readAgainAndAgain(); len(repeated) > 0 {
		f.summary += " Each new owner starts again on " + atOffsets(repeated) + "."
		f.advice = "No owner gets far enough to commit there. Unless an autoscaler removes them, look in their logs for why they exit or are expelled. " +
			"A record at or soon after that offset may crash them, or its batch may outlast max.poll.interval.ms. To see the first record:"
		f.partitions, f.command = repeated, g.showRecord(repeated[0])
		f.evidence = append(f.evidence, number("committed_offset", repeated[0].StoredOffset(), "offset"))
	}
	return found(f)
}

// readAgainAndAgain are the partitions whose records have waited, with no commit, through two restarts or a whole stall. The longest wait is first.
func (g group) readAgainAndAgain() []*partition {
	all := g.recentRebalances()
	if len(all) < lag.TwoRestarts || g.snapshot().Shares() {
		return nil
	}
	lasted := min(g.Options.StallAfter, g.Window.Now().Sub(all[len(all)-lag.TwoRestarts].From))
	repeated := g.where(func(p *partition) bool {
		changesHands := g.snapshot().Subscribed(p.Topic).Or(p.Committing()) && !p.Kept
		return changesHands && p.Idle() && p.Committed.Known && !p.Held && p.Waited >= lasted && !p.CommittedWithin(lasted)
	})
	slices.SortStableFunc(repeated, func(a, b *partition) int { return cmp.Compare(b.Waited, a.Waited) })
	return repeated
}
