package lag

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Terms are what a gate's caller asks for.
type Terms struct {
	// The limits, Records and FixedEnd each replace the default rule, and exclude each other.
	MaxPending Maybe[int64]
	MaxTimeLag Maybe[time.Duration]
	// Records are sorted.
	Records  []Record
	FixedEnd bool
	// Downstream keeps a FixedEnd open until FixEnds. The gate watches meanwhile, so that it sees what is lost.
	Downstream bool

	MinMembers                     int
	Slack                          int64
	AllowExpired, AllowUncommitted bool
	// Patient is set when the call waits long enough to see whether a commit is moving, before it reads behind it.
	Patient bool
}

func (t Terms) limited() bool { return t.MaxPending.Known || t.MaxTimeLag.Known }

// DefaultRule reports whether nothing replaces it.
func (t Terms) DefaultRule() bool { return !t.limited() && !t.FixedEnd && len(t.Records) == 0 }

// forgivesExpiry reports whether the slack covers an expired offset that may be only a marker.
func (t Terms) forgivesExpiry(p *Partition) bool {
	return !t.AllowExpired && t.Slack > 0 && p.OnlyMarkerMayHaveExpired()
}

// slackOn is what is left of the slack for a partition's pending offsets.
func (t Terms) slackOn(p *Partition) int64 {
	if t.forgivesExpiry(p) {
		return t.Slack - 1
	}
	return t.Slack
}

// Gate decides whether a group is caught up, from the snapshots of one call.
// Give each snapshot to See, and then, inspected as See asks, to Judge.
type Gate struct {
	terms Terms
	query Query
	// began is the time of the first look.
	began time.Time
	looks looks
	// progress is by topic, in order of partition.
	progress map[string][]progress
	// replaced counts the records that were unread when a partition's topic was recreated.
	replaced   map[TopicPartition]int64
	jumps      map[TopicPartition]jump
	slowness   slowness
	memberless bool
	// ahead has the records that ClockQuery found.
	ahead   map[TopicPartition]Arrival
	ends    fixing
	awaited []awaited
}

// NewGate returns a Gate that has seen nothing.
func NewGate(query Query, terms Terms) *Gate {
	g := &Gate{
		terms: terms, query: query, progress: map[string][]progress{}, slowness: newSlowness(),
		replaced: map[TopicPartition]int64{}, jumps: map[TopicPartition]jump{}, ahead: map[TopicPartition]Arrival{},
	}
	g.awaited = Map(terms.Records, func(r Record) awaited { return awaited{Record: r} })
	if terms.Downstream {
		g.ends = endsOpen
	}
	return g
}

// Query is what to read next. It keeps every topic seen so far, so that a member which leaves
// does not take its backlog out of the verdict.
func (g *Gate) Query() Query { return g.query }

// See notes where the logs end, and returns what must be known of the records to judge them.
func (g *Gate) See(s *Snapshot, ends *Ends) Need {
	if len(g.looks) == 0 {
		g.began = s.At
	}
	g.looks = g.looks.add(ends, g.clock(s.At))
	g.memberless = len(s.Members) == 0
	for _, t := range s.Unlisted {
		g.keepTopic(t.Topic)
	}
	if g.ends == endsDue {
		g.ends = endsFixed
	}
	for i := range s.Partitions {
		if p := &s.Partitions[i]; !p.deleted() && g.Judges(p) {
			g.seePartition(g.follow(s, p), p, i)
		}
	}
	return g.need(s)
}

func (g *Gate) seePartition(pr *progress, p *Partition, index int) {
	before := *pr
	pr.see(p, index, g.looks)
	g.seeJump(&before, p)
	g.slowness.see(&before, p, g.looks.latest().at)
	if g.terms.FixedEnd {
		g.keepEnd(pr, &before, p)
	} else if len(g.awaited) > 0 {
		g.seeRecords(&before, p)
	}
}

func (g *Gate) need(s *Snapshot) Need {
	switch {
	case len(g.awaited) > 0:
		return g.recordsNeed()
	case g.terms.FixedEnd:
		return g.fixedNeed()
	case !g.terms.limited():
		return Need{Polling: true, Brief: true, Only: g.worthReading}
	}
	need := Need{Age: g.terms.MaxTimeLag.Known, Polling: true, Brief: true}
	if limit, atMost := g.terms.MaxPending, s.Total((*Partition).Pending).Value; limit.Known && atMost > limit.Value {
		need.Count, need.CountIfSparserThan = true, float64(limit.Value)/float64(atMost)
	}
	need.Only = func(*Partition) bool { return need.Count || need.Age }
	return need
}

func (g *Gate) clock(t time.Time) moment { return moment(t.Sub(g.began).Milliseconds()) }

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
	Warnings []Warning
	// Topics are those that were judged, in order.
	Topics []string
	// Pending is that of the partitions that were judged.
	Pending Maybe[int64]
	// LeftOut are the partitions with unread records that a yes left out, as allow_uncommitted asks.
	LeftOut []*Partition
	// Lost is set when records were deleted unread, so that no wait can end in a yes.
	Lost bool

	obstacles []obstacle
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

// Judge rules on a snapshot that See has seen, and may do so again. Contested are those of its
// partitions whose commits are Conflicting.
func (g *Gate) Judge(s *Snapshot, contested ...*Partition) Ruling {
	existing := slices.DeleteFunc(s.Existing(), func(p *Partition) bool { return !g.Judges(p) })
	for _, p := range existing {
		g.of(p).noteUnread(p, g.clock(s.At))
	}
	if len(g.awaited) > 0 {
		return g.judgeRecords(s, existing, contested)
	}
	losses, lossWarnings := g.losses(s)
	dropped, dropWarnings := g.dropped(existing)
	obstacles := slices.Concat(conflictObstacles(contested), losses, dropped,
		g.scopeObstacles(s, existing), g.statusObstacles(existing), g.expiryObstacles(existing), g.memberObstacles(s, existing))
	switch {
	case g.terms.limited():
		obstacles = append(obstacles, g.limitObstacles(s, existing)...)
	case g.terms.FixedEnd:
		obstacles = append(obstacles, g.fixedObstacles(s, existing)...)
	default:
		obstacles = append(obstacles, g.defaultObstacles(s, existing)...)
	}
	ruling := rule(obstacles, topicsOf(s, existing))
	ruling.Warnings, ruling.Lost, ruling.Pending = slices.Concat(lossWarnings, dropWarnings), len(losses)+len(dropped) > 0, s.Total((*Partition).Pending)
	if len(obstacles) == 0 && g.terms.FixedEnd {
		ruling.Reason += ", up to its fixed end"
	}
	if unread := Filter(existing, g.leftOut); len(unread) > 0 && len(obstacles) == 0 && !g.terms.limited() {
		ruling.LeftOut, ruling.Reason = unread, ruling.Reason+", leaving out "+List(unread)+" as allow_uncommitted asks"
	}
	if g.terms.limited() && (g.terms.Slack > 0 && !slices.ContainsFunc(existing, g.terms.forgivesExpiry) || g.terms.AllowUncommitted) {
		ruling.Warnings = append(ruling.Warnings, Warnf(WarnParameterIgnored,
			"partition_slack and allow_uncommitted belong to the default rule, which max_pending and max_time_lag replace"))
	}
	if skipped := Filter(existing, func(p *Partition) bool { return g.of(p).skipped }); len(skipped) > 0 {
		ruling.Warnings = append(ruling.Warnings, Warnf(WarnRecordsSkipped,
			"during the call, the commit on %s jumped over offsets that had expired unread", List(skipped)))
	}
	return ruling
}

// leftOut reports whether only allow_uncommitted can pass a partition.
func (g *Gate) leftOut(p *Partition) bool {
	return !p.Committed.Known && p.Pending().Or(0) > 0 && (!g.terms.FixedEnd || g.of(p).toGo(p) > 0)
}

func topicsOf(s *Snapshot, existing []*Partition) []string {
	var topics []string
	for _, p := range existing {
		if len(topics) == 0 || topics[len(topics)-1] != p.Topic {
			topics = append(topics, p.Topic)
		}
	}
	for _, t := range s.Unlisted {
		if ValidTopic(t.Topic) { // it may have no known name
			topics = append(topics, t.Topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// rule lets not knowing outrank being behind, as it is what the caller must mend first. It names
// the topics, since one whose commits were deleted leaves the scope without a trace.
func rule(obstacles []obstacle, topics []string) Ruling {
	var scope string
	if len(topics) == 1 {
		scope = " on topic " + topics[0]
	} else if len(topics) > 1 {
		scope = " on topics " + List(topics)
	}
	if len(obstacles) == 0 {
		return Ruling{Verdict: lagv1.Verdict_VERDICT_CAUGHT_UP, Reason: "is caught up" + scope, Topics: topics}
	}
	slices.SortStableFunc(obstacles, func(a, b obstacle) int { return int(b.verdict - a.verdict) })
	ruling := Ruling{Verdict: obstacles[0].verdict, Reason: "is not caught up" + scope + ": ", Topics: topics, obstacles: obstacles}
	if ruling.Verdict == cannotTell {
		ruling.Reason = "cannot be shown to be caught up" + scope + ": "
	}
	for i, o := range obstacles {
		if i > 0 {
			ruling.Reason += "; also, "
		}
		ruling.Reason += o.words
	}
	return ruling
}

// Blocking returns the partitions in the way of a yes, each once.
func (r Ruling) Blocking() []*Partition {
	var blocking []*Partition
	for _, o := range r.obstacles {
		blocking = append(blocking, o.partitions...)
	}
	slices.SortFunc(blocking, func(a, b *Partition) int { return a.Compare(b.TopicPartition) })
	return slices.CompactFunc(blocking, func(a, b *Partition) bool { return a.TopicPartition == b.TopicPartition })
}
