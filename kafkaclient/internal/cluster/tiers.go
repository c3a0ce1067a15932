package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// A broker reads tiered storage with 10 threads and a queue of 100, which lagging consumers need. It
// gives them every fetch below a log's local start, and every timestamp look-up on a tiered log.
const (
	// lookUpsInTurn is how many of those look-ups one request holds.
	lookUpsInTurn = 4
	// A broker works on a look-up that we have given up for this long.
	remoteRest = 30 * time.Second
	// The local start of a tiered log moves whenever a segment is deleted.
	tieredLifetime, untieredLifetime = 5 * time.Second, time.Minute
	rememberedTiers                  = 30_000
)

// Timestamps that ListOffsets gives a meaning to, and the versions from which it does.
const (
	earliestLocal, earliestLocalSince = -4, 8
	latestTiered, latestTieredSince   = -5, 9
)

var errRemoteSlow = errors.New("the broker's tiered storage did not answer lately, and is being left alone")

// Tiers has the local start of each partition that has segments in tiered storage.
type Tiers map[lag.TopicPartition]int64

// Remote reports whether an offset is in tiered storage only.
func (t Tiers) Remote(tp lag.TopicPartition, offset int64) bool { return offset < t[tp] }

type tier struct {
	localStart int64
	// uploaded is unknown before Kafka 3.9.
	uploaded lag.Maybe[bool]
	// moved is set when the broker could not say just now. It will not serve a read either.
	moved bool
}

// Tiers must be known before records are read or timestamps looked up.
func (n *Node) Tiers(ctx context.Context, partitions []*lag.Partition) (Tiers, error) {
	tiers := Tiers{}
	var unknown []*lag.Partition
	var names []lag.TopicPartition
	for _, p := range partitions {
		if start, found := n.localStarts.Recall(p.TopicPartition); !found {
			unknown, names = append(unknown, p), append(names, p.TopicPartition)
		} else if start.Known {
			tiers[p.TopicPartition] = start.Value
		}
	}
	if len(unknown) == 0 {
		return tiers, nil
	}
	answers, err := n.tiers.Ask(ctx, wire.Distinct(names)...)
	if err != nil {
		return nil, err
	}
	for _, p := range unknown {
		switch t := answers[p.TopicPartition]; {
		case t.moved:
		case t.uploaded.Or(t.localStart > p.Log.Value.Start):
			tiers[p.TopicPartition] = t.localStart
			n.localStarts.Keep(p.TopicPartition, lag.Some(t.localStart), tieredLifetime)
		default:
			n.localStarts.Keep(p.TopicPartition, lag.Maybe[int64]{}, untieredLifetime)
		}
	}
	return tiers, nil
}

func (n *Node) sendTiers(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]tier, error) {
	var local, uploaded map[lag.TopicPartition]Offset
	var localErr, uploadedErr error
	parallel.Do(
		func() { local, localErr = n.listNewer(ctx, partitions, earliestLocal, earliestLocalSince) },
		func() { uploaded, uploadedErr = n.listNewer(ctx, partitions, latestTiered, latestTieredSince) },
	)
	moved := func(o Offset) bool { return o.Err != nil && wire.Retriable(o.Err) }
	answers := make(map[lag.TopicPartition]tier, len(partitions))
	for _, tp := range partitions {
		last, asked := uploaded[tp]
		answers[tp] = tier{
			localStart: local[tp].Offset,
			uploaded:   lag.Maybe[bool]{Value: last.Offset >= 0, Known: asked && last.Err == nil},
			moved:      moved(local[tp]) || moved(last),
		}
	}
	return answers, cmp.Or(localErr, uploadedErr)
}

// listNewer is ListOffsets in a newer version. A broker that lacks it gives no answers.
func (n *Node) listNewer(ctx context.Context, partitions []lag.TopicPartition, timestamp int64, version int16) (map[lag.TopicPartition]Offset, error) {
	request := listRequest(partitions, sarama.ReadUncommitted, always(timestamp))
	request.Version = latestTieredSince
	response, err := wire.Send[*kmsg.ListOffsetsResponse](ctx, n.Pool, request, wire.Terms{OldestVersion: version})
	if errors.Is(err, sarama.ErrUnsupportedVersion) {
		return nil, nil
	}
	return maps.Collect(offsetsIn(response)), err
}

// inTurn sends a request that tiered storage serves, when the broker has no other of ours. The turn
// outlasts a caller who leaves, as the broker's work does.
func inTurn[T any](ctx context.Context, n *Node, send func(context.Context) (T, error)) (none T, err error) {
	select {
	case n.remoteTurn <- struct{}{}:
	case <-ctx.Done():
		return none, n.Pool.Blame(ctx.Err())
	}
	if ctx.Err() != nil || time.Now().UnixNano() < n.remoteRestsUntil.Load() {
		<-n.remoteTurn
		return none, cmp.Or(n.Pool.Blame(ctx.Err()), errRemoteSlow)
	}
	var answer T
	done := make(chan error, 1)
	go func() {
		var err error
		if answer, err = send(tracing.Carry(n.life, ctx)); wire.TimedOut(err) || errors.Is(err, errRemoteSlow) {
			n.remoteRestsUntil.Store(time.Now().Add(remoteRest).UnixNano())
		}
		<-n.remoteTurn
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return none, n.Pool.Blame(ctx.Err())
	}
}
