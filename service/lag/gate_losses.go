package lag

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"unique"
)

// of returns the progress of a partition that See has seen.
func (g *Gate) of(p *Partition) *progress {
	topic := g.progress[p.Topic]
	i, _ := indexOf(topic, p.ID)
	return &topic[i]
}

func indexOf(topic []progress, id int32) (int, bool) {
	if id >= 0 && int(id) < len(topic) && topic[id].id == id {
		return int(id), true
	}
	return sort.Find(len(topic), func(i int) int { return cmp.Compare(id, topic[i].id) })
}

// follow returns a partition's progress, which starts afresh when its topic was recreated.
func (g *Gate) follow(s *Snapshot, p *Partition) *progress {
	topic := g.progress[p.Topic]
	if topic == nil {
		g.keepTopic(p.Topic)
		topic = make([]progress, 0, s.partitionsOf(p.Topic))
	}
	i, found := indexOf(topic, p.ID)
	if !found {
		topic = slices.Insert(topic, i, progress{id: p.ID})
		g.progress[p.Topic] = topic
	}
	pr := &topic[i]
	if pr.recreated(p) {
		g.replaced[p.TopicPartition] += g.owed(pr)
		*pr = progress{id: p.ID}
	}
	if p.TopicID != noTopicID {
		if pr.gone = false; !pr.hasTopicID() {
			pr.topicID = unique.Make(p.TopicID)
		}
	}
	return pr
}

func (s *Snapshot) partitionsOf(topic string) int {
	first, _ := s.Index(TopicPartition{topic, math.MinInt32})
	end, _ := s.Index(TopicPartition{topic, math.MaxInt32})
	return end - first
}

// noTopicID is what brokers before 2.8 give, and any broker for a topic that it could not list.
var noTopicID [16]byte

func (pr *progress) hasTopicID() bool { return pr.topicID != unique.Handle[[16]byte]{} }

func (pr *progress) recreated(p *Partition) bool {
	if pr.hasTopicID() {
		return p.TopicID != noTopicID && p.TopicID != pr.topicID.Value()
	}
	return pr.gone || pr.shrank(p)
}

// noteUnread keeps what an inspection found, since later looks do not read a partition that has qualified.
func (pr *progress) noteUnread(p *Partition, now moment) {
	if !p.Resume().Known {
		return
	}
	if !pr.waiting || p.FirstOwed() > pr.unread {
		pr.waitingSince = now
	}
	pr.unread, pr.waiting = max(pr.unread, p.FirstOwed()), p.Pending().Value > 0 && p.Oldest.Known
}

// owed counts, as an upper bound, the records that were unread at the last sight of the log. It is 0 within the slack.
func (g *Gate) owed(pr *progress) int64 {
	if pr.firstLook == 0 {
		return 0
	}
	owed := max(0, pr.end-pr.unread)
	if !g.terms.limited() && owed <= g.terms.Slack {
		return 0
	}
	return owed
}

// losses are the records that went with their topic during the call. Kafka deletes a topic's commits
// too, so nothing but the call's memory shows that they were never read.
func (g *Gate) losses(s *Snapshot) ([]obstacle, []Warning) {
	lost := maps.Clone(g.replaced)
	for name, topic := range g.progress {
		if slices.ContainsFunc(s.Unlisted, func(t UnlistedTopic) bool { return t.Topic == name }) {
			continue
		}
		first, _ := s.Index(TopicPartition{name, 0})
		for i := range topic {
			pr, tp := &topic[i], TopicPartition{name, topic[i].id}
			if p := s.findNear(tp, first+i); p == nil || p.deleted() {
				if pr.gone = true; pr.firstLook > 0 {
					lost[tp] += g.owed(pr)
				}
			}
		}
	}
	went := slices.SortedFunc(maps.Keys(lost), TopicPartition.Compare)
	maps.DeleteFunc(lost, func(_ TopicPartition, records int64) bool { return records == 0 })
	if len(lost) == 0 && g.terms.Downstream && len(went) > 0 { // what the stage before wrote since the last look was never seen
		return g.loss(WarnTopicDeleted, "during the call, the topic of "+List(went)+" was deleted or recreated, and may have held records from the stage before", nil)
	}
	if len(lost) == 0 {
		return nil, nil
	}
	var total int64
	for _, records := range lost {
		total += records
	}
	words := fmt.Sprintf("during the call, a topic was deleted or recreated with up to %s unread on %s",
		Plural(total, "record"), List(slices.SortedFunc(maps.Keys(lost), TopicPartition.Compare)))
	return g.loss(WarnTopicDeleted, words, nil)
}

// loss is always a warning, and an obstacle unless the caller allows it.
func (g *Gate) loss(code, words string, partitions []*Partition) ([]obstacle, []Warning) {
	warnings := []Warning{{code, words}}
	if g.terms.AllowExpired {
		return nil, warnings
	}
	return []obstacle{{behind, words + " (allow_expired would pass that)", partitions}}, warnings
}
