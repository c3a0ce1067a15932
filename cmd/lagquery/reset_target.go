package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// resetTarget is the flags that say where to move commits to.
type resetTarget struct {
	earliest, latest bool
	times, offsets   []string
}

func (t *resetTarget) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&t.earliest, "to-earliest", false, "to the start of each partition")
	flags.BoolVar(&t.latest, "to-latest", false, "to the end of each partition")
	flags.StringArrayVar(&t.times, "to-time", nil, "to the first record at or after this `time`, with its zone: 2026-03-01T09:00:00+01:00")
	flags.StringSliceVar(&t.offsets, "to-offsets", nil, "to these offsets, as `topic/partition=offset,...`")
}

func (t *resetTarget) fill(request *lagv1.ResetOffsetsRequest) (err error) {
	chosen := lag.Filter([]bool{t.earliest, t.latest, len(t.times) > 0, len(t.offsets) > 0}, func(given bool) bool { return given })
	switch {
	case len(chosen) != 1 || len(t.times) > 1:
		return errors.New("give exactly one of --to-earliest, --to-latest, --to-time and --to-offsets")
	case len(t.offsets) > 0:
		request.Target = lagv1.ResetTarget_RESET_TARGET_OFFSETS
		request.Offsets, err = parseOffsets(t.offsets)
	case (len(request.GetTopics()) > 0) == request.GetAllTopics():
		return errors.New("give either --topics or --all-topics")
	case t.earliest:
		request.Target = lagv1.ResetTarget_RESET_TARGET_EARLIEST
	case t.latest:
		request.Target = lagv1.ResetTarget_RESET_TARGET_LATEST
	default:
		request.Target = lagv1.ResetTarget_RESET_TARGET_TIME
		request.Time, err = parseZonedTime(t.times[0])
	}
	return err
}

func parseZonedTime(text string) (*timestamppb.Timestamp, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return nil, fmt.Errorf("--to-time: %q is not a time with a zone: write one such as 2026-03-01T09:00:00Z or 2026-03-01T09:00:00+01:00", text)
	}
	return timestamppb.New(at), nil
}

var offsetEntry = regexp.MustCompile(`^([\w.-]+)/(\d+)=(\d+)$`)

func parseOffsets(entries []string) ([]*lagv1.PartitionOffset, error) {
	var offsets []*lagv1.PartitionOffset
	for _, entry := range entries {
		parts := offsetEntry.FindStringSubmatch(entry)
		if parts == nil {
			return nil, fmt.Errorf("--to-offsets: %q is not topic/partition=offset, such as orders/0=4500", entry)
		}
		partition, partitionErr := strconv.ParseInt(parts[2], 10, 32)
		offset, offsetErr := strconv.ParseInt(parts[3], 10, 64)
		if partitionErr != nil || offsetErr != nil {
			return nil, fmt.Errorf("--to-offsets: a number in %q is too large", entry)
		}
		offsets = append(offsets, &lagv1.PartitionOffset{Topic: parts[1], Partition: int32(partition), Offset: &offset})
	}
	return offsets, nil
}
