package service

import (
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/glob"
	"github.com/lagquery/lagquery/service/lag"
)

// Alert is a threshold to show on the groups that it matches.
type Alert struct {
	// Cluster, Group and Topic are globs. An empty Cluster means all, and an empty Topic the
	// group's total. Any other Topic is judged on each topic that it matches.
	Cluster, Group, Topic string
	lag.Thresholds
}

func (a Alert) covers(c *cluster, s *lag.Snapshot) bool {
	return (a.Cluster == "" || glob.Match(a.Cluster, c.name)) && glob.Match(a.Group, s.Group)
}

// alerted reports whether some alert is judged on the group's partitions.
func (s *Service) alerted(c *cluster, snapshot *lag.Snapshot) bool {
	return slices.ContainsFunc(s.alerts, func(a Alert) bool {
		return a.covers(c, snapshot) &&
			(a.Topic == "" || slices.ContainsFunc(snapshot.Partitions, func(p lag.Partition) bool { return glob.Match(a.Topic, p.Topic) }))
	})
}

// describe adds to a group's answer what only the service knows. narrowed says that the request
// left some of the group's topics out.
func (s *Service) describe(answer *lagv1.GroupLag, c *cluster, snapshot *lag.Snapshot, narrowed bool) {
	answer.Cluster = c.name
	for _, a := range s.alerts {
		if !a.covers(c, snapshot) {
			continue
		}
		// A topic that is named for many groups means those that read it.
		if a.Topic == "" || glob.Literal(a.Topic) && (glob.Literal(a.Group) || snapshot.Unreadable != "") {
			answer.Alerts = append(answer.Alerts, a.Judge(snapshot, a.Topic, narrowed && a.Topic == ""))
			continue
		}
		for _, topic := range answer.GetTopics() {
			if glob.Match(a.Topic, topic.GetTopic()) {
				answer.Alerts = append(answer.Alerts, a.Judge(snapshot, topic.GetTopic(), false))
			}
		}
	}
}
