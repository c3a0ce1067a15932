package service_test

import (
	"cmp"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// stretch is a range of a commit log that is never too busy to be read whole.
func (w *world) stretch(s *lag.Snapshot, r lag.LogRange) lag.Stretch {
	r.To = cmp.Or(r.To, time.Now())
	within := func(at time.Time) bool { return !at.Before(r.From) && at.Before(r.To) }
	read := lag.Stretch{From: r.From, To: r.To, Commits: map[lag.TopicPartition][]lag.LoggedCommit{}}
	read.Members = lag.Filter(w.rosters, func(m lag.MemberChange) bool { return within(m.Time) })
	for _, p := range s.Existing() {
		commits := lag.Filter(w.find(p.TopicPartition).commits, func(c lag.LoggedCommit) bool { return within(c.Time) })
		read.Commits[p.TopicPartition], read.ShowsGroup = commits, read.ShowsGroup || len(commits) > 0
	}
	return read
}
