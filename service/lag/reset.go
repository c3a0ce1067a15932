package lag

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// CommitInDoubt begins the error of a change that may have taken all the same.
const CommitInDoubt = "it is unknown whether the commit took"

// Reset is a plan to move a group's commits on partitions whose logs were read.
type Reset struct {
	Snapshot   *Snapshot
	Partitions []*Partition
	Wanted     map[TopicPartition]int64
}

// Offsets are the wanted ones, kept inside their logs as kafka-consumer-groups.sh keeps them.
func (r Reset) Offsets() map[TopicPartition]int64 {
	offsets := make(map[TopicPartition]int64, len(r.Partitions))
	for _, p := range r.Partitions {
		offsets[p.TopicPartition] = min(max(r.Wanted[p.TopicPartition], p.Log.Value.Start), p.Log.Value.End)
	}
	return offsets
}

// Report says what the reset does. failures has the partitions on which an attempt did not take.
func (r Reset) Report(attempted bool, failures map[TopicPartition]error) *lagv1.ResetOffsetsResponse {
	out := &lagv1.ResetOffsetsResponse{Group: r.Snapshot.Group, Executed: attempted && len(failures) == 0}
	offsets := r.Offsets()
	var skipped, replayed int64
	for _, p := range r.Partitions {
		change := &lagv1.OffsetChange{Topic: p.Topic, Partition: p.ID, PreviousOffset: p.Committed.Ptr(), NewOffset: offsets[p.TopicPartition]}
		if log := p.Log.Value; p.Committed.Known {
			was := min(max(p.Committed.Value, log.Start), log.End)
			change.Skipped, change.Replayed = new(max(0, change.NewOffset-was)), new(max(0, was-change.NewOffset))
		}
		if err := failures[p.TopicPartition]; err != nil {
			change.Error = err.Error()
		}
		skipped, replayed = skipped+change.GetSkipped(), replayed+change.GetReplayed()
		out.Changes = append(out.Changes, change)
	}
	name, effect := Name(r.Snapshot.Group), fmt.Sprintf("on %s (%s)", Plural(len(r.Partitions), "partition"), List(r.Partitions))
	if committed := Filter(r.Partitions, func(p *Partition) bool { return p.Committed.Known }); len(committed) > 0 {
		if effect += fmt.Sprintf(", skipping %s and replaying %s", Plural(skipped, "offset"), Count(replayed)); len(committed) < len(r.Partitions) {
			effect += " where it has a commit"
		}
	}
	switch failed := Filter(r.Partitions, func(p *Partition) bool { return failures[p.TopicPartition] != nil }); {
	case !attempted:
		out.Summary = fmt.Sprintf("Dry run: this would reset %s %s.%s", name, effect, r.caveats(offsets))
		if r.Snapshot.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL {
			out.Summary += " The group only commits, so it may be running, and executing needs force."
		}
	case len(failed) > 0:
		out.Summary = fmt.Sprintf("The reset of %s failed on %d of %s (%s): %s.",
			name, len(failed), Plural(len(r.Partitions), "partition"), List(failed), failures[failed[0].TopicPartition])
	default:
		out.Summary = fmt.Sprintf("Reset %s %s.%s", name, effect, r.caveats(offsets))
	}
	return out
}

func (r Reset) caveats(offsets map[TopicPartition]int64) (words string) {
	if clamped := Filter(r.Partitions, func(p *Partition) bool { return offsets[p.TopicPartition] != r.Wanted[p.TopicPartition] }); len(clamped) > 0 {
		words += " The offset asked for lies outside the log on " + List(clamped) + ", so the nearer end is used."
	}
	if fresh := Filter(r.Partitions, func(p *Partition) bool { return !p.Committed.Known }); len(fresh) > 0 {
		words += " There is no earlier commit to go back to on " + List(fresh) + "."
		if passed := Sum(fresh, func(p *Partition) Maybe[int64] { return Some(offsets[p.TopicPartition] - p.Log.Value.Start) }).Value; passed > 0 {
			words += " It will not read the first " + Plural(passed, "offset") + " there."
		}
	}
	if outside := Filter(r.Partitions, committedOutsideLog); len(outside) > 0 {
		words += " The earlier commit lies outside the log on " + List(outside) + ", so going back gives the nearer end."
	}
	return words
}

func committedOutsideLog(p *Partition) bool {
	return p.Committed.Known && (p.Committed.Value < p.Log.Value.Start || p.Committed.Value > p.Log.Value.End)
}
