package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// replay adds a member that makes the commits of a Spring Kafka listener, as Kafka logged them. Each is SECOND/PARTITION=OFFSET.
func (r *run) replay(commits string) {
	c := r.join(0, day)
	c.logs, c.nextCommit = r.logs, r.now.Add(day)
	for commit := range strings.FieldsSeq(commits) {
		var at, partition, offset int64
		if _, err := fmt.Sscanf(commit, "%d/%d=%d", &at, &partition, &offset); err != nil {
			r.Fatal(err)
		}
		r.after(time.Duration(at)*second, func() { r.logs[partition].seek(offset, r.now) })
	}
	r.rebalanced()
}

func (r *run) newGroupOn(partitions int, traffic float64, backlog int64) {
	r.topic(each(partitions, traffic)...)
	r.backlog(backlog, second)
	for _, l := range r.logs {
		l.committed.Known = false
	}
}

func (r *run) forbidConfirmedAlarm() {
	r.Helper()
	answer := r.glance()
	if slices.ContainsFunc(answer.Findings, func(f *lagv1.Finding) bool {
		return f.Severity != lagv1.Severity_SEVERITY_INFO && f.Confidence == lagv1.Confidence_CONFIDENCE_CONFIRMED
	}) {
		r.Fatal(answer.Summary)
	}
}

func TestTheTailOfAFetchIsNoSpeed(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.newGroupOn(6, 0.67, 500)
		r.replay("50/0=500 100/0=501 100/1=499 150/1=501 150/2=498 200/2=500 200/3=498 250/3=500 250/4=498 300/4=500 300/5=498")
		for range 20 {
			r.forbidAlarm(r.glance())
			r.skip(15 * second)
		}
	})
}

func TestAPollAsLongAsTheLastIsNoStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.newGroupOn(3, 0.33, 500)
		r.replay("150/0=500 300/0=501 300/1=499 450/1=501 450/2=498 600/0=650 600/1=650 600/2=650")
		for range 21 {
			r.forbidConfirmedAlarm()
			r.skip(15 * second)
		}
		for range 15 {
			r.forbidAlarm(r.glance())
			r.skip(15 * second)
		}
	})
}

func TestASinksFirstFilesAreNoConfirmedStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.newGroupOn(3, 3.3, 0)
		r.join(1000, 3*minute, 0, 1, 2).nextCommit = r.now.Add(3 * minute)
		r.rebalanced()
		for range 30 {
			r.forbidConfirmedAlarm()
			r.skip(15 * second)
		}
	})
}

func TestAConsumerThatNeverCommitsIsConfirmedInTheEnd(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.newGroupOn(3, 1, 500)
		r.replay("")
		r.watch(3 * minute)
		r.expectCause(lagv1.Cause_CAUSE_NO_COMMIT)
		r.watch(3 * minute)
		if answer := r.explain(); answer.Health != isStalled || answer.Confidence != lagv1.Confidence_CONFIDENCE_CONFIRMED {
			r.Error(answer.Summary)
		}
	})
}

// A record that is nacked for ever on partition 0 starves the others too, for minutes or by fits.
func TestAPartitionBehindANackedRecordIsNoSteadyDelay(t *testing.T) {
	for name, c := range map[string]struct {
		resumes []int
		also    string
		stuckBy int
		period  int
	}{
		"they resume at once":  {[]int{190, 190}, "", 300, 10},
		"they go by long fits": {[]int{190, 190}, "", 440, 72},
		"they resume in turn":  {[]int{240, 330}, "160/2=501 315/2=1001 320/2=1050", 445, 10},
		"one is left to fits":  {[]int{190}, "304/2=999 460/2=1499", 480, 10},
	} {
		for at := 1; at <= 600; at++ {
			for partition := range 3 {
				if at <= 150 {
					c.also += fmt.Sprintf(" %d/%d=%d", at, partition, at*10/3-1)
				} else if partition > 0 && partition <= len(c.resumes) && at >= c.resumes[partition-1] && at%c.period == 0 {
					c.also += fmt.Sprintf(" %d/%d=%d", at, partition, (at-c.period/5)*10/3)
				}
			}
		}
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				r.topic(each(3, 10.0/3)...)
				r.replay(c.also)
				for at := 0; at < 510; at += 7 {
					answer := r.glance()
					if slices.Contains(causes(answer), lagv1.Cause_CAUSE_STEADY_DELAY) || at >= c.stuckBy && !slices.Contains(causes(answer), lagv1.Cause_CAUSE_PARTITION_STUCK) {
						r.Fatal(at, answer.Summary)
					}
					r.skip(7 * second)
				}
			})
		})
	}
}
