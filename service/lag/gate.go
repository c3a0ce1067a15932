package lag

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Terms are what a gate's caller asks for.
type Terms struct {
	// Either limit replaces the default rule.
	MaxPending Maybe[int64]
	MaxTimeLag Maybe[time.Duration]

	MinMembers                     int
	Slack                          int64
	AllowExpired, AllowUncommitted bool
}

func (t Terms) limited() bool { return t.MaxPending.Known || t.MaxTimeLag.Known }

// Gate decides whether a group is caught up, from the snapshots of one call and nothing else, so
// every replica agrees. Give each snapshot to See, and then, inspected as See asks, to Judge.
type Gate struct {
	terms    Terms
	query    Query
	progress map[TopicPartition]*progress
}

// NewGate returns a Gate that has seen nothing.
func NewGate(query Query, terms Terms) *Gate {
	return &Gate{terms: terms, query: query, progress: map[TopicPartition]*progress{}}
}

// Query is what to read next. It keeps every topic seen so far, so that a member which leaves
// does not take its backlog out of the verdict.
func (g *Gate) Query() Query { return g.query }

// See notes where the logs end, and returns what must be known of the records to judge them.
func (g *Gate) See(s *Snapshot) Need {
	for _, t := range s.Unlisted {
		g.keepTopic(t.Topic)
	}
	for _, p := range s.Existing() {
		g.keepTopic(p.Topic)
		if old := g.progress[p.TopicPartition]; old == nil || old.topicID != p.TopicID {
			g.progress[p.TopicPartition] = &progress{topicID: p.TopicID}
		}
		g.progress[p.TopicPartition].see(p, s.At)
	}
	if !g.terms.limited() {
		return Need{Polling: true, Only: func(p *Partition) bool { return g.progress[p.TopicPartition].worthReading(p, g.terms.Slack) }}
	}
	need := Need{Age: g.terms.MaxTimeLag.Known, Polling: true}
	if limit, atMost := g.terms.MaxPending, s.Total((*Partition).Pending).Value; limit.Known && atMost > limit.Value {
		need.Count, need.CountIfSparserThan = true, float64(limit.Value)/float64(atMost)
	}
	need.Only = func(*Partition) bool { return need.Count || need.Age }
	return need
}

func (g *Gate) keepTopic(topic string) {
	if i, found := slices.BinarySearch(g.query.Also, topic); !found {
		g.query.Also = slices.Insert(slices.Clip(g.query.Also), i, topic)
	}
}

// Ruling is a gate's answer to one snapshot.
type Ruling struct {
	Verdict lagv1.Verdict
	// Reason completes a sentence that begins with the group's name.
	Reason   string
	Blocking []*Partition
	Warnings []Warning
}

// obstacle is one thing in the way of a yes.
type obstacle struct {
	verdict    lagv1.Verdict
	words      string
	partitions []*Partition
}

const (
	behind     = lagv1.Verdict_VERDICT_BEHIND
	cannotTell = lagv1.Verdict_VERDICT_UNKNOWN
)

// Judge rules on a snapshot that See has seen.
func (g *Gate) Judge(s *Snapshot) Ruling {
	existing := s.Existing()
	obstacles := slices.Concat(g.scopeObstacles(s, existing), g.statusObstacles(existing), g.memberObstacles(s, existing))
	if g.terms.limited() {
		obstacles = append(obstacles, g.limitObstacles(s, existing)...)
	} else {
		obstacles = append(obstacles, g.defaultObstacles(s, existing)...)
	}
	ruling := rule(obstacles)
	if g.terms.limited() && (g.terms.Slack > 0 || g.terms.AllowUncommitted) {
		ruling.Warnings = append(ruling.Warnings, Warnf(WarnParameterIgnored,
			"partition_slack and allow_uncommitted belong to the default rule, which max_pending and max_time_lag replace"))
	}
	if skipped := Filter(existing, func(p *Partition) bool { return g.progress[p.TopicPartition].skipped }); len(skipped) > 0 {
		ruling.Warnings = append(ruling.Warnings, Warnf(WarnRecordsSkipped,
			"during the call, the commit on %s jumped over offsets that had expired unread", List(skipped)))
	}
	return ruling
}

// rule lets not knowing outrank being behind, as it is what the caller must mend first.
func rule(obstacles []obstacle) Ruling {
	if len(obstacles) == 0 {
		return Ruling{Verdict: lagv1.Verdict_VERDICT_CAUGHT_UP, Reason: "is caught up"}
	}
	slices.SortStableFunc(obstacles, func(a, b obstacle) int { return int(b.verdict - a.verdict) })
	ruling := Ruling{Verdict: obstacles[0].verdict, Reason: "is not caught up: "}
	if ruling.Verdict == cannotTell {
		ruling.Reason = "cannot be shown to be caught up: "
	}
	listed := map[*Partition]bool{}
	for i, o := range obstacles {
		if i > 0 {
			ruling.Reason += "; also, "
		}
		ruling.Reason += o.words
		for _, p := range o.partitions {
			if !listed[p] {
				listed[p], ruling.Blocking = true, append(ruling.Blocking, p)
			}
		}
	}
	return ruling
}
