package lag

import (
	"slices"
	"time"
)

// Ends is where the logs of one snapshot ended. Gates remember the last few seconds of them, so it
// is small, never changes, and is shared by all who saw the snapshot.
type Ends struct {
	partitions []TopicPartition
	// offsets run parallel to partitions.
	offsets []int64
}

const noEnd = -1

// EndsOf reuses what is unchanged in earlier, which may be nil.
func EndsOf(s *Snapshot, earlier *Ends) *Ends {
	ends := &Ends{make([]TopicPartition, len(s.Partitions)), make([]int64, len(s.Partitions))}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		ends.partitions[i], ends.offsets[i] = p.TopicPartition, p.Log.Or(Bounds{End: noEnd}).End
	}
	if earlier != nil && slices.Equal(ends.partitions, earlier.partitions) {
		if ends.partitions = earlier.partitions; slices.Equal(ends.offsets, earlier.offsets) {
			return earlier
		}
	}
	return ends
}

// of finds a partition's end, which is nearly always at the guessed index.
func (e *Ends) of(tp TopicPartition, guess int) int64 {
	if guess < len(e.partitions) && e.partitions[guess] == tp {
		return e.offsets[guess]
	}
	if i, found := slices.BinarySearchFunc(e.partitions, tp, TopicPartition.Compare); found {
		return e.offsets[i]
	}
	return noEnd
}

// moment is the milliseconds since a gate's first look. A gate holds several for each partition.
type moment int32

func (m moment) since(earlier moment) time.Duration {
	return time.Duration(m-earlier) * time.Millisecond
}

// look is the last time that a gate saw some ends. Looks are numbered from 1.
type look struct {
	ends   *Ends
	at     moment
	number int32
}

// looks are those within targetAge, oldest first.
type looks []look

func (l looks) latest() look { return l[len(l)-1] }

func (l looks) add(ends *Ends, now moment) looks {
	next := look{ends, now, 1}
	if len(l) > 0 {
		next.number += l.latest().number
	}
	return append(slices.DeleteFunc(l, func(old look) bool { return old.ends == ends || now.since(old.at) > targetAge }), next)
}

// oldestEnd is the first end that a partition showed in the looks from a number on.
func (l looks) oldestEnd(tp TopicPartition, guess int, from int32) int64 {
	for _, seen := range l {
		if seen.number < from {
			continue
		}
		if end := seen.ends.of(tp, guess); end != noEnd {
			return end
		}
	}
	return noEnd
}
