//go:build realkafka

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// randomState is one group, with topics of its own, drawn from a seed.
type randomState struct {
	*scenario
	random   *rand.Rand
	protocol testkafka.Protocol
	topics   []randomTopic
	members  []testkafka.JavaConsumer
	// stopOffset is above 0 where the members make the commits themselves.
	stopOffset int64
	// abandoned is set where the members leave before the comparison.
	abandoned bool
}

type randomTopic struct {
	*scenario
	subscribed            bool
	starts, ends, commits stage.Offsets
}

// stageRandomState stages all but the members, which the caller starts.
func stageRandomState(base *scenario, seed uint64) *randomState {
	random := rand.New(rand.NewPCG(seed, 0))
	state := &randomState{
		scenario: base.withGroup(fmt.Sprintf("%s-seed-%d", base.group, seed)),
		random:   random,
		protocol: []testkafka.Protocol{testkafka.Classic, testkafka.KIP848}[seed%2],
	}
	members := random.IntN(4)
	if members > 0 && random.IntN(4) == 0 {
		state.stopOffset = 1 + random.Int64N(150)
	}
	state.abandoned = members > 0 && random.IntN(6) == 0

	var subscription []string
	for i := range 1 + random.IntN(3) {
		topic := state.stageTopic(fmt.Sprintf("seed-%d-%d", seed, i), i == 0)
		state.topics = append(state.topics, topic)
		if topic.subscribed {
			subscription = append(subscription, topic.topic)
		}
	}
	for i := range members {
		state.members = append(state.members, testkafka.JavaConsumer{
			Protocol: state.protocol, Group: state.group, ClientID: fmt.Sprintf("client-%d-%d", seed, i),
			Topics: subscription, StopOffset: state.stopOffset,
		})
	}
	return state
}

// The first topic is always subscribed to and has a commit, so that the group exists.
func (r *randomState) stageTopic(suffix string, first bool) randomTopic {
	partitions := 1 + r.random.Int32N(4)
	topic := randomTopic{
		scenario:   r.withNewTopic(suffix, partitions),
		subscribed: first || r.random.IntN(3) > 0,
		starts:     stage.Offsets{}, ends: stage.Offsets{}, commits: stage.Offsets{},
	}
	counts := make([]int, partitions)
	for partition := range partitions {
		needsCommit := first && partition == 0
		if needsCommit || r.random.IntN(6) > 0 {
			counts[partition] = 1 + r.random.IntN(200)
		}
		topic.ends[partition] = int64(counts[partition])
		r.drawOffsets(topic, partition, needsCommit)
	}
	topic.write(counts...)
	if len(topic.starts) > 0 {
		must(r.t, r.stage.DeleteRecords(r.ctx(), topic.topic, topic.starts))
	}
	if len(topic.commits) > 0 && !r.membersCommit(topic) {
		topic.commit(topic.commits)
	}
	return topic
}

func (r *randomState) membersCommit(topic randomTopic) bool {
	return r.stopOffset > 0 && topic.subscribed
}

func (r *randomState) drawOffsets(topic randomTopic, partition int32, needsCommit bool) {
	end := topic.ends[partition]
	if r.membersCommit(topic) {
		if end > 0 {
			topic.commits[partition] = min(end, r.stopOffset)
		}
		return
	}
	if r.random.IntN(4) == 0 {
		topic.starts[partition] = min(end, r.random.Int64N(250))
	}
	switch draw := r.random.IntN(10); {
	case draw < 2 && !needsCommit:
	case draw == 2:
		topic.commits[partition] = end + 1 + r.random.Int64N(500)
	case draw == 3:
		topic.commits[partition] = end
	default:
		topic.commits[partition] = r.random.Int64N(end + 1)
	}
}

// awaitMembers returns once nothing about the group will change any more.
func (r *randomState) awaitMembers() {
	r.t.Helper()
	if len(r.members) == 0 {
		return
	}
	partitions := 0
	for _, topic := range r.topics {
		if topic.subscribed {
			partitions += len(topic.ends)
		}
		r.await("the commits on "+topic.topic, func() bool { return maps.Equal(topic.scenario.commits(), topic.commits) })
	}
	r.awaitSettled(r.protocol == testkafka.KIP848, len(r.members), partitions)
}

func (r *randomState) awaitEmpty() {
	r.t.Helper()
	r.await("the members to leave", func() bool { return r.membership(r.protocol == testkafka.KIP848).state == "Empty" })
}
