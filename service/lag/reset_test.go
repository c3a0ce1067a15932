package lag_test

import (
	"strings"
	"testing"

	"github.com/lagquery/lagquery/service/lag"
)

func TestAResetSaysWhatItPassesWhereThereWasNoCommit(t *testing.T) {
	log := lag.Some(lag.Bounds{Start: 20, Stable: 120, End: 120})
	read := &lag.Partition{TopicPartition: lag.TopicPartition{Topic: "t"}, Log: log, Committed: lag.Some[int64](120)}
	unread := &lag.Partition{TopicPartition: lag.TopicPartition{Topic: "t", ID: 1}, Log: log}
	reset := lag.Reset{
		Snapshot: &lag.Snapshot{Group: "g"}, Partitions: []*lag.Partition{read, unread},
		Wanted: map[lag.TopicPartition]int64{read.TopicPartition: 120, unread.TopicPartition: 120},
	}
	summary := reset.Report(false, nil).GetSummary()
	if !strings.Contains(summary, "replaying 0 where it has a commit") || !strings.Contains(summary, "on t/1. It will not read the first 100 offsets there.") {
		t.Error(summary)
	}
}
