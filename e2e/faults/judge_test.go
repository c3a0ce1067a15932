package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

type grade int

const (
	right grade = iota
	incomplete
	clearError
	wrong
)

func (g grade) String() string { return [...]string{"right", "incomplete", "error", "wrong"}[g] }

// truth is every state that a group may have been in during one call.
type truth []state

// anyAt reports whether the partition existed, and matched, in some state.
func (t truth) anyAt(partition int32, match func(position) bool) bool {
	return slices.ContainsFunc(t, func(s state) bool { return int(partition) < len(s) && match(s[partition]) })
}

// fewestPartitions is how many existed throughout.
func (t truth) fewestPartitions() int {
	return len(slices.MinFunc(t, func(a, b state) int { return len(a) - len(b) }))
}

// everUnknowable reports whether Kafka itself lacked a figure: records with no commit, or no topic.
func (t truth) everUnknowable() bool {
	return slices.ContainsFunc(t, func(s state) bool {
		return s == nil || slices.ContainsFunc(s, func(p position) bool { return p.commit == noCommit })
	})
}

func (t truth) judgeError(err error) (grade, string) {
	s := status.Convert(err)
	switch {
	case s.Code() == codes.Unavailable && strings.Contains(s.Message(), "from Kafka: "):
		return clearError, s.Message()
	case s.Code() == codes.NotFound && t.everUnknowable():
		return right, s.Message()
	default:
		return wrong, err.Error()
	}
}

func (t truth) judgeLag(answer *lagv1.GroupLag, err error) (grade, string) {
	if err != nil {
		return t.judgeError(err)
	}
	if err := t.checkLag(answer); err != nil {
		return wrong, fmt.Sprintf("%v, in %v; the truth is %v", err, answer, t)
	}
	for _, p := range answer.Partitions {
		if p.Status == lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE {
			return incomplete, p.Detail
		}
	}
	if !answer.Complete && !t.everUnknowable() {
		return incomplete, answer.Summary
	}
	return right, answer.Summary
}

func (t truth) checkLag(answer *lagv1.GroupLag) error {
	var sum int64
	var known int
	for _, p := range answer.Partitions {
		if err := t.checkPartition(p); err != nil {
			return fmt.Errorf("partition %d: %w", p.Partition, err)
		}
		if p.Lag != nil {
			sum, known = sum+p.GetLag(), known+1
		} else if answer.Complete && p.Status != lagv1.PartitionStatus_PARTITION_STATUS_DELETED {
			return fmt.Errorf("complete without the lag of partition %d", p.Partition)
		}
	}
	switch {
	case answer.Complete != (answer.TotalLag != nil):
		return errors.New("total_lag and complete disagree")
	case answer.KnownLag != sum, answer.Complete && answer.GetTotalLag() != sum:
		return errors.New("the total is not the sum")
	case answer.Complete && known < t.fewestPartitions():
		return errors.New("complete with a partition missing")
	}
	return nil
}

func (t truth) checkPartition(p *lagv1.PartitionLag) error {
	commit := int64(noCommit)
	if p.CommittedOffset != nil {
		commit = p.GetCommittedOffset()
	}
	gone := int(p.Partition) >= t.fewestPartitions()
	switch {
	case p.Status == lagv1.PartitionStatus_PARTITION_STATUS_DELETED && gone:
		return nil
	case p.Status == lagv1.PartitionStatus_PARTITION_STATUS_DELETED:
		return errors.New("it was not deleted")
	case !t.anyAt(p.Partition, func(at position) bool { return at.commit == commit }):
		return errors.New("that was not its commit during the call")
	case p.EndOffset != nil && !t.anyAt(p.Partition, func(at position) bool { return at.end == p.GetEndOffset() }):
		return errors.New("that was not its end during the call")
	case p.Lag != nil && (p.EndOffset == nil || p.GetLag() != p.GetEndOffset()-max(commit, 0) || p.GetLag() < 0):
		return errors.New("its lag is not end minus commit")
	case p.Pending != nil && p.GetPending() != p.GetEndOffset()-max(commit, 0):
		return errors.New("pending is not the records after its commit")
	case p.EndOffset == nil && p.Detail == "":
		return errors.New("no reason is given for its missing end")
	}
	return nil
}

func (t truth) judgeGate(answer *lagv1.CheckCaughtUpResponse, err error) (grade, string) {
	switch {
	case err != nil:
		return t.judgeError(err)
	case answer.CaughtUp != (answer.Verdict == lagv1.Verdict_VERDICT_CAUGHT_UP),
		answer.CaughtUp && !t.mayPass(),
		answer.Verdict == lagv1.Verdict_VERDICT_BEHIND && !t.everBehind():
		return wrong, fmt.Sprintf("%v; the truth is %v", answer, t)
	case answer.Verdict == lagv1.Verdict_VERDICT_UNKNOWN && !t.everUnknowable():
		return incomplete, answer.Summary
	}
	return right, answer.Summary
}

// mayPass holds if, on every partition, a commit reached the end as it was when the call arrived.
func (t truth) mayPass() bool {
	arrival := slices.IndexFunc(t, func(s state) bool { return s != nil })
	if arrival < 0 {
		return false
	}
	for i, first := range t[arrival] {
		if !t.anyAt(int32(i), func(at position) bool { return max(at.commit, 0) >= min(first.end, at.end) }) {
			return false
		}
	}
	return true
}

func (t truth) everBehind() bool {
	return slices.ContainsFunc(t, func(s state) bool {
		return slices.ContainsFunc(s, func(p position) bool { return p.commit < p.end })
	})
}

func TestTheJudgeCatchesWrongAnswers(t *testing.T) {
	staged := truth{{{end: 9, commit: 2}, {end: 5, commit: 5}}}
	partition := func(id int32, commit, end int64) *lagv1.PartitionLag {
		return &lagv1.PartitionLag{Partition: id, CommittedOffset: &commit, EndOffset: &end, Lag: proto.Int64(end - commit)}
	}
	whole := func(total int64, partitions ...*lagv1.PartitionLag) *lagv1.GroupLag {
		return &lagv1.GroupLag{Complete: true, TotalLag: &total, KnownLag: total, Partitions: partitions}
	}
	unread := &lagv1.PartitionLag{CommittedOffset: proto.Int64(2), Detail: "no answer in time"}
	for name, c := range map[string]struct {
		answer *lagv1.GroupLag
		want   grade
	}{
		"the truth":            {whole(7, partition(0, 2, 9), partition(1, 5, 5)), right},
		"a stale end":          {whole(6, partition(0, 2, 8), partition(1, 5, 5)), wrong},
		"a stale commit":       {whole(8, partition(0, 1, 9), partition(1, 5, 5)), wrong},
		"a partition left out": {whole(0, partition(1, 5, 5)), wrong},
		"unknown as zero":      {whole(0, unread, partition(1, 5, 5)), wrong},
		"unknown, and said so": {&lagv1.GroupLag{Partitions: []*lagv1.PartitionLag{unread, partition(1, 5, 5)}}, incomplete},
	} {
		if got, why := staged.judgeLag(c.answer, nil); got != c.want {
			t.Errorf("%s is graded %v, want %v: %s", name, got, c.want, why)
		}
	}
	if got, _ := staged.judgeGate(&lagv1.CheckCaughtUpResponse{CaughtUp: true, Verdict: lagv1.Verdict_VERDICT_CAUGHT_UP}, nil); got != wrong {
		t.Errorf("a pass with a backlog is graded %v", got)
	}
	if got, _ := staged.judgeLag(nil, status.Error(codes.NotFound, "no such group")); got != wrong {
		t.Errorf("not finding a group that exists is graded %v", got)
	}
}
