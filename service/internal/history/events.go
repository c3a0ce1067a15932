package history

import (
	"fmt"
	"maps"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Changes of one kind that follow each other within a step, and within these bounds, are one event.
const leastLull, longestLull = 10 * time.Second, 2 * time.Minute

// Event is something that happened to the group.
type Event struct {
	Time    time.Time
	Kind    lagv1.EventKind
	Summary string
}

// Events are oldest first.
func (t *Timeline) Events() []Event {
	changes := t.changes()
	all := slices.Concat(t.memberEvents(), t.stops(changes), t.setbacks(changes), t.droppedEvents())
	slices.SortStableFunc(all, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return lag.Filter(all, func(e Event) bool { return span{t.Grid.From, t.Grid.To}.holds(e.Time) })
}

func (t *Timeline) lull() time.Duration { return min(max(t.Grid.Step, leastLull), longestLull) }

// episodes splits things, which are in order, wherever there is a lull.
func episodes[T any](items []T, lull time.Duration, at func(T) time.Time) (all [][]T) {
	for i, item := range items {
		if i == 0 || at(item).Sub(at(items[i-1])) > lull {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], item)
	}
	return all
}

func (t *Timeline) memberEvents() (events []Event) {
	before := func(at time.Time) lag.Maybe[int] { return countAt(t.members, at.Add(-time.Nanosecond)) }
	replaced := rollouts(t.members)
	for _, e := range episodes(lag.Filter(t.members, func(r roster) bool {
		return r.changed && !slices.ContainsFunc(replaced, func(s span) bool { return span{s.from, s.to.Add(leastLull)}.holds(r.from) })
	}), t.lull(), func(r roster) time.Time { return r.from }) {
		first, last := e[0], e[len(e)-1]
		at, summary := first.from, fmt.Sprintf("The group rebalanced, and had %s.", lag.Plural(last.count, "member"))
		switch was := before(first.from); {
		case len(e) > 2*max(was.Value, last.count, 1):
			summary = fmt.Sprintf("Members came and went %d times in %s, which left %d.", len(e), lag.Span(last.from.Sub(first.from).Seconds()), last.count)
		case last.count == 0 && len(e) > 1 && was == lag.Some(0):
			summary = fmt.Sprintf("Members joined, and the last left %s later.", lag.Span(last.from.Sub(first.from).Seconds()))
		case last.count == 0:
			at, summary = last.from, "The last member left."
		case was.Known && was.Value != last.count:
			summary = fmt.Sprintf("The group went from %d to %s.", was.Value, lag.Plural(last.count, "member"))
		case was.Known:
			summary = fmt.Sprintf("Members came and went, and the group had %d as before.", last.count)
		}
		events = append(events, Event{at, lagv1.EventKind_EVENT_KIND_MEMBERS_CHANGED, summary})
	}
	for _, r := range replaced {
		summary := "All members were replaced"
		if took := r.to.Sub(r.from); took >= time.Second {
			summary += " within " + lag.Span(took.Seconds())
		}
		if was, now := before(r.from), countAt(t.members, r.to.Add(leastLull)); was.Known && now.Known {
			summary += fmt.Sprintf(": %d before, and %d after", was.Value, now.Value)
		}
		if i := slices.IndexFunc(t.members, func(own roster) bool { return own.count == 0 && r.holds(own.from) && own.length() > leastLull }); i >= 0 {
			summary += ", with none for " + lag.Span(t.members[i].length().Seconds()) + " in between"
		}
		events = append(events, Event{r.from, lagv1.EventKind_EVENT_KIND_ROLLOUT, summary + "."})
	}
	return events
}

// change is a commit that differs from the one seen before it.
type change struct {
	lag.LoggedCommit
	partition lag.TopicPartition
	from      int64
}

// changes come from Prometheus's samples where the log has none so old.
func (t *Timeline) changes() (all []change) {
	for _, k := range t.tracks {
		commits, scraped := t.Log.commits[k.TopicPartition], t.Prometheus.Commits[k.TopicPartition]
		if len(commits) > 0 {
			scraped = scraped[:firstFrom(scraped, commits[0].Time)]
		}
		commits = slices.Concat(scraped, commits)
		for i := 1; i < len(commits); i++ {
			if was := commits[i-1].Offset; was.Known && was != commits[i].Offset {
				all = append(all, change{commits[i], k.TopicPartition, was.Value})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b change) int { return a.Time.Compare(b.Time) })
	return all
}

// dropped has the topics that left the group during the range, when their commits were deleted.
func (t *Timeline) dropped() map[string]time.Time {
	topics := map[string]time.Time{}
	for _, s := range t.Log.stretches {
		maps.Copy(topics, s.Dropped)
	}
	maps.DeleteFunc(topics, func(topic string, at time.Time) bool {
		return !t.Whole || at.Before(t.Grid.From) || slices.ContainsFunc(t.tracks, func(k track) bool { return k.Topic == topic })
	})
	return topics
}

func (t *Timeline) droppedEvents() []Event {
	dropped := t.dropped()
	return lag.Map(slices.Sorted(maps.Keys(dropped)), func(topic string) Event {
		return Event{dropped[topic], lagv1.EventKind_EVENT_KIND_COMMITS_DELETED, "The commits on topic " + lag.Name(topic) + " were deleted, or expired."}
	})
}

func (t *Timeline) setbacks(changes []change) (events []Event) {
	at := func(c change) time.Time { return c.Time }
	partitions := func(e []change) string {
		names := lag.Map(e, func(c change) lag.TopicPartition { return c.partition })
		slices.SortFunc(names, lag.TopicPartition.Compare)
		return lag.List(slices.Compact(names))
	}
	for _, e := range episodes(lag.Filter(changes, func(c change) bool { return !c.Offset.Known }), t.lull(), at) {
		events = append(events, Event{e[0].Time, lagv1.EventKind_EVENT_KIND_COMMITS_DELETED, "The commits on " + partitions(e) + " were deleted, or expired."})
	}
	for _, e := range episodes(lag.Filter(changes, func(c change) bool { return c.Offset.Or(c.from) < c.from }), t.lull(), at) {
		furthest := map[lag.TopicPartition]int64{}
		var total int64
		for _, c := range e {
			total += max(0, c.from-c.Offset.Value-furthest[c.partition])
			furthest[c.partition] = max(furthest[c.partition], c.from-c.Offset.Value)
		}
		summary := fmt.Sprintf("Commits moved back by %s on %s", lag.Plural(total, "offset"), partitions(e))
		if len(e) >= habit*len(furthest) {
			summary += ", again and again for " + lag.Span(e[len(e)-1].Time.Sub(e[0].Time).Seconds())
		}
		events = append(events, Event{e[0].Time, lagv1.EventKind_EVENT_KIND_REWIND, summary + "."})
	}
	return events
}
