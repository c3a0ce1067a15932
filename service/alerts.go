package service

import (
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

// describe adds to a group's answer what only the service knows. narrowed says that the request
// left some of the group's topics out.
func (s *Service) describe(answer *lagv1.GroupLag, c *cluster, snapshot *lag.Snapshot, narrowed bool) {
	answer.Cluster = c.name
	for _, a := range s.alerts {
		if a.Cluster != "" && !glob.Match(a.Cluster, c.name) || !glob.Match(a.Group, snapshot.Group) {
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
