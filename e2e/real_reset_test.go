//go:build realkafka

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
)

var exportedOffset = regexp.MustCompile(`(?m)^[\w.-]+,\d+,\d+$`)

// Each comparison starts a JVM, so each target and each scope is here, but not each pair of them.
func TestAResetPicksTheOffsetsThatKafkasOwnToolPicks(t *testing.T) {
	s := scenarioOnRealKafka(t)
	s.createTopic(3)
	r := resettableOf(s)
	at := r.cut.UTC().Format("2006-01-02T15:04:05.000Z")
	fifteenEach := fmt.Sprintf(`{"topic": %q, "offset": 15}, {"topic": %[1]q, "partition": 1, "offset": 15}`, r.topic)
	for fields, args := range map[string][]string{
		`"target": "RESET_TARGET_EARLIEST", "allTopics": true`:                   {"--to-earliest", "--all-topics"},
		`"target": "RESET_TARGET_LATEST", "topics": ["` + r.topic + `"]`:         {"--to-latest", "--topic", r.topic},
		`"target": "RESET_TARGET_TIME", "time": "` + at + `", "allTopics": true`: {"--to-datetime", at, "--all-topics"},
		`"target": "RESET_TARGET_OFFSETS", "offsets": [` + fifteenEach + `]`:     {"--to-offset", "15", "--topic", r.topic + ":0,1"},
	} {
		output, err := r.cluster.Tool(r.ctx(), "consumer.group.ConsumerGroupCommand", append(args,
			"--reset-offsets", "--dry-run", "--export", "--group", r.group, "--timeout", strconv.FormatInt(patience.Milliseconds(), 10))...)
		must(t, err)
		var got []string
		for _, c := range r.reset(r.request("%s", fields)).GetChanges() {
			got = append(got, fmt.Sprintf("%s,%d,%d", c.GetTopic(), c.GetPartition(), c.GetNewOffset()))
		}
		slices.Sort(got)
		t.Log(args, got)
		wantEqual(t, output, got, slices.Sorted(slices.Values(exportedOffset.FindAllString(output, -1))))
	}
}

func TestAListHoldsStreamsGroupsAndThoseThatCannotBeRead(t *testing.T) {
	s := scenarioOnRealKafka(t)
	s.createTopic(2)
	s.write(30, 40)
	streams := s.sibling("streams")
	s.cluster.StartJavaConsumers(t, testkafka.JavaConsumer{Protocol: testkafka.Streams, Group: streams.group, ClientID: "streams", Topics: []string{s.topic}})
	s.await("the application to commit", func() bool { return streams.backlog() == 0 })
	s.wantListedAsAlone("streams")

	hidden := s.sibling("hidden").withNewTopic("hidden", 1)
	hidden.holdBoth(hidden.withNewTopic("more", 1), true)
	hidden.denyDescribe()
	wantFields(t, s.list(&lagv1.ListGroupsRequest{Names: []string{s.group + kin + "*"}}), `groups: [
		{state: GROUP_STATE_UNKNOWN, complete: false, total_lag: null},
		{protocol: GROUP_PROTOCOL_STREAMS, member_count: 1, total_lag: 0}]`)
}
