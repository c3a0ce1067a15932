package lag_test

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

func seeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// model is a partition spelt out offset by offset.
type model struct {
	// isRecord is false for a marker, an aborted record or a compaction gap.
	isRecord       []bool
	start, stable  int64
	commit         lag.Maybe[int64]
	silent, denied bool
	// endAtCall is the end of the log when the call arrived.
	endAtCall int64
	// beyond is the commit that the call last saw beyond the end, until it sees another.
	beyond lag.Maybe[int64]
}

func (m *model) end() int64 { return int64(len(m.isRecord)) }

func (m *model) change(t *rapid.T) {
	open := m.stable < m.end()
	m.isRecord = append(m.isRecord, rapid.SliceOfN(rapid.Bool(), 0, 3).Draw(t, "written")...)
	m.silent = rapid.IntRange(0, 15).Draw(t, "silent") == 7
	if rapid.IntRange(0, 7).Draw(t, "transaction") != 3 && (!open || rapid.Bool().Draw(t, "closes")) {
		m.stable = m.end()
	}
	switch rapid.IntRange(0, 9).Draw(t, "event") {
	case 0, 1, 2, 3:
		m.commit = lag.Some(m.stable)
	case 4, 5:
		m.commit = lag.Some(rapid.Int64Range(0, m.end()+1).Draw(t, "commit"))
	case 6:
		m.start = rapid.Int64Range(m.start, m.stable).Draw(t, "start")
	}
}

// owes reports whether the group has yet to commit something that was written before the call.
func (m *model) owes() bool {
	if m.commit.Known && m.commit.Value < m.start {
		return true // what expired is unknowable
	}
	for offset := max(m.commit.Or(0), m.start); offset < m.endAtCall; offset++ {
		if m.isRecord[offset] || offset >= m.stable {
			return true
		}
	}
	return false
}

func (m *model) partition(id int) lag.Partition {
	p := lag.Partition{TopicPartition: lag.TopicPartition{Topic: "t", ID: int32(id)}, Committed: m.commit}
	if !m.silent && m.commit.Value > m.end() {
		m.beyond = m.commit
	} else if m.commit != m.beyond {
		m.beyond = lag.Maybe[int64]{}
	}
	if m.silent {
		p.Fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE
	} else {
		p.Log = lag.Some(lag.Bounds{Start: m.start, Stable: m.stable, End: m.end()})
	}
	return p
}

// scan reads as far as a budget happens to allow.
func (m *model) scan(t *rapid.T, p *lag.Partition) {
	from := p.Resume().Value
	if m.denied || from >= m.stable {
		return
	}
	scan := lag.Scan{To: m.stable - rapid.Int64Range(0, m.stable-from).Draw(t, "unread")}
	scan.First = scan.To
	for offset := scan.To - 1; offset >= from; offset-- {
		if m.isRecord[offset] {
			scan.First, scan.Records = offset, scan.Records+1
		}
	}
	p.Scan = lag.Some(scan)
}

func TestDefaultRuleNeverPassesWhileAnEarlierRecordIsUncommitted(t *testing.T) {
	var passes, refusals int
	seeded(t, func(t *rapid.T) {
		models := make([]*model, rapid.IntRange(1, 3).Draw(t, "partitions"))
		for i := range models {
			models[i] = &model{denied: rapid.Bool().Draw(t, "denied")}
			for range rapid.IntRange(1, 4).Draw(t, "history") {
				models[i].change(t)
			}
			models[i].endAtCall = models[i].end()
		}
		gate, now := lag.NewGate(lag.Query{Group: "g"}, lag.Terms{}), time.Unix(1e9, 0)
		for look := range 12 {
			verdict := judge(t, gate, models, now)
			unreadable := slices.ContainsFunc(models, func(m *model) bool { return m.silent || m.beyond.Known })
			atEnd := !slices.ContainsFunc(models, func(m *model) bool { return m.commit != lag.Some(m.end()) })
			passed := verdict == lagv1.Verdict_VERDICT_CAUGHT_UP
			if passed && (unreadable || slices.ContainsFunc(models, (*model).owes)) || !passed && atEnd && !unreadable {
				t.Fatalf("look %d gave %v", look, verdict)
			}
			if passed {
				passes++
				return
			}
			refusals++
			now = now.Add(rapid.SampledFrom([]time.Duration{time.Second / 4, 4 * time.Second, 3 * time.Minute}).Draw(t, "pause"))
			for _, m := range models {
				m.change(t)
			}
		}
	})
	if passes < 200 || refusals < 200 {
		t.Errorf("the model should reach both answers often: %d passes, %d refusals", passes, refusals)
	}
}

func judge(t *rapid.T, gate *lag.Gate, models []*model, now time.Time) lagv1.Verdict {
	s := &lag.Snapshot{At: now, Membership: lag.Membership{MembersKnown: true, AssignmentsKnown: true}}
	for i, m := range models {
		s.Partitions = append(s.Partitions, m.partition(i))
	}
	need := gate.See(s, lag.EndsOf(s, nil))
	for i, m := range models {
		if p := &s.Partitions[i]; p.Pending().Or(0) > 0 && need.Only(p) {
			m.scan(t, p)
		}
	}
	return gate.Judge(s).Verdict
}

func TestPartitionStaysQualifiedForTwoMinutesAtMost(t *testing.T) {
	began := time.Unix(1e9, 0)
	for _, c := range []struct {
		after time.Duration
		want  lagv1.Verdict
	}{{119 * time.Second, lagv1.Verdict_VERDICT_CAUGHT_UP}, {121 * time.Second, lagv1.Verdict_VERDICT_BEHIND}} {
		gate := lag.NewGate(lag.Query{}, lag.Terms{})
		look := func(at time.Time, end, secondCommit int64) lagv1.Verdict {
			s := &lag.Snapshot{At: at, Membership: lag.Membership{AssignmentsKnown: true}}
			for id, commit := range []int64{10, secondCommit} {
				s.Partitions = append(s.Partitions, lag.Partition{
					TopicPartition: lag.TopicPartition{Topic: "t", ID: int32(id)},
					Committed:      lag.Some(commit), Log: lag.Some(lag.Bounds{Stable: end, End: end}),
				})
			}
			gate.See(s, lag.EndsOf(s, nil))
			return gate.Judge(s).Verdict
		}
		look(began, 10, 0)
		if got := look(began.Add(c.after), 500, 500); got != c.want {
			t.Errorf("after %v the verdict is %v, want %v", c.after, got, c.want)
		}
	}
}
