package stage

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onFake(t *testing.T) (*Stage, *kfake.Cluster) {
	t.Helper()
	fake, err := kfake.NewCluster(kfake.NumBrokers(3))
	must(t, err)
	t.Cleanup(fake.Close)
	s, err := New(fake.ListenAddrs())
	must(t, err)
	t.Cleanup(s.Close)
	return s, fake
}

// readAll reads one partition to its end, with a client that checks each batch.
func readAll(t *testing.T, s *Stage, topic string, partition int32) (records []*kgo.Record) {
	t.Helper()
	ends, err := s.Ends(t.Context(), topic)
	must(t, err)
	client, err := s.NewClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}}))
	must(t, err)
	defer client.Close()
	for len(records) == 0 || records[len(records)-1].Offset+1 < ends[partition] {
		fetches := client.PollFetches(t.Context())
		must(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

var noon = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

// between is a rate that is inside from one minute after noon to another, and outside otherwise.
func between(from, to float64, inside, outside float64) Rate {
	return func(at time.Time) float64 {
		if minute := at.Sub(noon).Minutes(); minute >= from && minute < to {
			return inside
		}
		return outside
	}
}

func TestBackfilledRecordsAreFoundAtTheirTimes(t *testing.T) {
	t.Parallel()
	s, _ := onFake(t)
	must(t, s.CreateTopic(t.Context(), "t", 2))
	end := noon.Add(time.Hour)
	arrivals := []Arrivals{Arrive(noon, end, Steady(1)), Arrive(noon, end, between(10, 30, 0, 5))}
	must(t, s.Backfill(t.Context(), "t", arrivals...))
	for minute, want := range map[int][]int64{0: {0, 0}, 5: {300, 1_500}, 20: {1_200, 3_000}, 59: {3_540, 11_700}} {
		at := noon.Add(time.Duration(minute) * time.Minute)
		listed, err := s.Admin().ListOffsetsAfterMilli(t.Context(), at.UnixMilli(), "t")
		must(t, err)
		for partition, a := range arrivals {
			if found := listed["t"][int32(partition)].Offset; found != want[partition] || a.Count(at) != found {
				t.Errorf("minute %d of partition %d: found %d and counted %d, want %d", minute, partition, found, a.Count(at), want[partition])
			}
		}
	}
	if got := len(readAll(t, s, "t", 1)); got != 12_000 {
		t.Errorf("read %d records, want 12000", got)
	}
}

func TestAPastConsumerIsSilentWhileStoppedAndThenDrains(t *testing.T) {
	t.Parallel()
	end := noon.Add(6 * time.Minute)
	c := PastConsumer{Group: "g", Topic: "t", From: noon, To: end, CommitEvery: time.Minute, Capacity: between(1, 3, 0, 2)}
	entries, last := c.Commits(Arrive(noon, end, Steady(1)))
	var got [][2]int64
	for _, e := range entries {
		var value kmsg.OffsetCommitValue
		must(t, value.ReadFrom(e.value))
		got = append(got, [2]int64{int64(e.time.Sub(noon).Minutes()), value.Offset})
	}
	if want := [][2]int64{{0, 0}, {1, 60}, {4, 180}, {5, 300}, {6, 360}}; !slices.Equal(got, want) || last[0] != 360 {
		t.Errorf("minutes and offsets are %v, ending at %v; want %v", got, last, want)
	}
}

func TestTheCommitLogHoldsEntriesInOrderOnTheCoordinator(t *testing.T) {
	t.Parallel()
	s, fake := onFake(t)
	log, err := s.CreateCommitLog(t.Context(), fake, 50, "hello")
	must(t, err)
	const partition = 99162322 % 50 // "hello".hashCode()
	if fake.LeaderFor(CommitLogTopic, partition) != fake.CoordinatorFor("hello") {
		t.Error("the coordinator does not lead the group's partition")
	}
	must(t, log.Write(t.Context(),
		TombstoneEntry(noon.Add(time.Hour), "hello", "t", 1),
		CommitEntry(noon.Add(time.Minute), "hello", Position{"t", 1, 42}),
		MembersEntry(noon, "hello", 7, RangeMembers("t", 3, "a", "b")...)))

	records := readAll(t, s, CommitLogTopic, partition)
	var members kmsg.GroupMetadataValue
	var first kmsg.ConsumerMemberAssignment
	var commit kmsg.OffsetCommitValue
	must(t, members.ReadFrom(records[0].Value))
	must(t, first.ReadFrom(members.Members[0].Assignment))
	must(t, commit.ReadFrom(records[1].Value))
	if members.Generation != 7 || len(members.Members) != 2 || !slices.Equal(first.Topics[0].Partitions, []int32{0, 1}) {
		t.Errorf("members: %+v, of which the first has %+v", members, first)
	}
	if commit.Offset != 42 || !records[1].Timestamp.Equal(noon.Add(time.Minute)) {
		t.Errorf("commit: %+v at %v", commit, records[1].Timestamp)
	}
	if records[2].Value != nil || !slices.Equal(records[2].Key, records[1].Key) {
		t.Errorf("tombstone: %+v", records[2])
	}
}

func TestGroupsOfTwoCoordinatorsCannotShareAPartitionOfTheCommitLog(t *testing.T) {
	t.Parallel()
	s, fake := onFake(t)
	_, err := s.CreateCommitLog(t.Context(), fake, 1, strings.Split("abcdefgh", "")...)
	if err == nil || !strings.Contains(err.Error(), "not a coordinator") {
		t.Errorf("got %v", err)
	}
}
