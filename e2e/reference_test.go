//go:build realkafka

package e2e

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
)

const randomStates = 64

// blank is what Kafka's tool prints for a figure that it does not have.
const blank = "-"

// row is one line that Kafka's tool printed, by column heading.
type row map[string]string

// It keeps the machine busy, so it runs before the scenarios that measure rates.
func TestLagEqualsWhatKafkasOwnToolPrints(t *testing.T) {
	base := scenarioOnRealKafka(t)
	var states []*randomState
	for seed := range uint64(randomStates) {
		states = append(states, stageRandomState(base, seed))
	}
	runMembers(base, states)

	offsets, members := describeWithTool(base, states, "--offsets"), describeWithTool(base, states, "--members")
	seen := map[string]int{}
	for _, state := range states {
		got := state.lag()
		comparePartitions(state, got, offsets[state.group])
		compareMembers(t, got, members[state.group])
		tally(seen, got)
	}
	t.Logf("compared %d groups: %v", len(states), seen)
	for _, kind := range []string{
		"CLASSIC STABLE", "CLASSIC EMPTY", "CONSUMER STABLE", "CONSUMER EMPTY", "MANUAL EMPTY",
		"OK", "NO_COMMIT", "EXPIRED", "BEYOND_END", "idle CLASSIC", "idle CONSUMER", "unsubscribed",
	} {
		if seen[kind] == 0 {
			t.Errorf("no state had %q", kind)
		}
	}
}

func scenarioOnRealKafka(t *testing.T) *scenario {
	t.Helper()
	if sharedCluster.Fake != nil {
		t.Fatal("the realkafka tag needs LAGQUERY_TEST_KAFKA=real")
	}
	return scenarioOn(t, sharedCluster, sharedServer)
}

func runMembers(base *scenario, states []*randomState) {
	members := map[bool][]testkafka.JavaConsumer{}
	for _, state := range states {
		members[state.abandoned] = append(members[state.abandoned], state.members...)
	}
	base.cluster.StartJavaConsumers(base.t, members[false]...)
	leavers := base.cluster.StartJavaConsumers(base.t, members[true]...)
	for _, state := range states {
		state.awaitMembers()
	}
	_ = leavers.Stop(base.ctx(), syscall.SIGTERM) // a JVM that is signalled never exits with 0
	for _, state := range states {
		if state.abandoned {
			state.awaitEmpty()
		}
	}
}

// describeWithTool returns the rows that ConsumerGroupCommand prints in one view, by group.
func describeWithTool(base *scenario, states []*randomState, view string) map[string][]row {
	args := []string{"--describe", view, "--timeout", strconv.FormatInt(patience.Milliseconds(), 10)}
	for _, state := range states {
		args = append(args, "--group", state.group)
	}
	output, err := base.cluster.Tool(base.ctx(), "consumer.group.ConsumerGroupCommand", args...)
	must(base.t, err)
	return parseTables(base.t, output)
}

func parseTables(t *testing.T, output string) map[string][]row {
	t.Helper()
	rows := map[string][]row{}
	var headings []string
	for line := range strings.Lines(output) {
		switch cells := strings.Fields(line); {
		case len(cells) == 0 || strings.Contains(line, "has no active members"):
		case cells[0] == "GROUP":
			headings = cells
		case len(cells) != len(headings):
			t.Fatalf("Kafka's tool printed %q under the headings %q", line, headings)
		default:
			r := row{}
			for i, heading := range headings {
				r[heading] = cells[i]
			}
			rows[r["GROUP"]] = append(rows[r["GROUP"]], r)
		}
	}
	return rows
}

// figures is one partition, in the tool's notation.
type figures struct{ Commit, End, Lag, Owner string }

func comparePartitions(state *randomState, answer *lagv1.GroupLag, printed []row) {
	if len(printed) == 0 {
		state.t.Errorf("Kafka's tool printed nothing for %s", state.group)
	}
	got := map[string]figures{}
	for _, p := range answer.GetPartitions() {
		owner := cmp.Or(p.GetMemberId(), blank)
		got[fmt.Sprint(p.GetTopic(), "/", p.GetPartition())] = figures{cell(p.CommittedOffset), cell(p.EndOffset), cell(p.Lag), owner}
	}
	wantEqual(state.t, "partitions of "+state.group, got, expectedFigures(state, printed))
}

// expectedFigures is what the tool printed, but for the three ways in which lagquery is documented
// to differ from it.
func expectedFigures(state *randomState, printed []row) map[string]figures {
	want, inScope := map[string]figures{}, map[string]bool{}
	for _, r := range printed {
		inScope[r["TOPIC"]] = true
		want[r["TOPIC"]+"/"+r["PARTITION"]] = figures{r["CURRENT-OFFSET"], r["LOG-END-OFFSET"], r["LAG"], r["CONSUMER-ID"]}
	}
	for _, topic := range state.topics {
		if !inScope[topic.topic] {
			continue
		}
		for partition, end := range topic.ends {
			key := fmt.Sprint(topic.topic, "/", partition)
			f, listed := want[key]
			if !listed { // the tool leaves out a partition with no commit and no owner
				f = figures{blank, cell(&end), blank, blank}
			}
			if strings.HasPrefix(f.Lag, "-") { // lag is never negative
				f.Lag = blank
			}
			if f.Commit == blank && topic.starts[partition] == end { // nothing to read needs no commit
				f.Lag = "0"
			}
			want[key] = f
		}
	}
	return want
}

func cell(figure *int64) string {
	if figure == nil {
		return blank
	}
	return strconv.FormatInt(*figure, 10)
}

func compareMembers(t *testing.T, answer *lagv1.GroupLag, printed []row) {
	t.Helper()
	got, want := map[string][]string{}, map[string][]string{}
	for _, m := range answer.GetMembers() {
		got[m.GetMemberId()] = []string{m.GetClientId(), m.GetHost(), fmt.Sprint(m.GetPartitionCount())}
	}
	for _, r := range printed {
		want[r["CONSUMER-ID"]] = []string{r["CLIENT-ID"], plainHost(r["HOST"]), r["#PARTITIONS"]}
	}
	wantEqual(t, "members of "+answer.GetGroup(), got, want)
}

// tally counts kinds of state, to show that the seeds reach them all.
func tally(seen map[string]int, answer *lagv1.GroupLag) {
	protocol := strings.TrimPrefix(answer.GetProtocol().String(), "GROUP_PROTOCOL_")
	seen[protocol+" "+strings.TrimPrefix(answer.GetState().String(), "GROUP_STATE_")]++
	for _, p := range answer.GetPartitions() {
		seen[strings.TrimPrefix(p.GetStatus().String(), "PARTITION_STATUS_")]++
	}
	for _, m := range answer.GetMembers() {
		if m.GetPartitionCount() == 0 {
			seen["idle "+protocol]++
		}
	}
	for _, topic := range answer.GetTopics() {
		if topic.Subscribed != nil && !topic.GetSubscribed() {
			seen["unsubscribed"]++
		}
	}
}
