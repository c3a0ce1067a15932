package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/service/lag"
)

// Probe asks for a partition's first record, in offset order, whose timestamp is at or after a time.
type Probe struct {
	lag.TopicPartition
	Millis int64
}

// LookUp is the way of every timestamp look-up but a glance's. Each probe gets an answer, which may be an error.
func (n *Node) LookUp(ctx context.Context, allowance *budget.Allowance, tiers Tiers, probes ...Probe) map[Probe]Offset {
	if !allowance.LookUps.Take(int64(len(probes))) {
		return failAll(probes, n.budget.Refuse(budget.ErrCall))
	}
	tiered := lag.GroupBy(probes, func(p Probe) bool {
		_, tiered := tiers[p.TopicPartition]
		return tiered
	})
	shared, err := n.probes.Ask(ctx, tiered[false]...)
	if err != nil {
		shared = failAll(tiered[false], err)
	}
	if len(tiered[true]) == 0 {
		return shared
	}
	answers := make(map[Probe]Offset, len(probes))
	maps.Copy(answers, shared)
	for _, wave := range waves(tiered[true], Probe.identify) {
		for few := range slices.Chunk(wave, lookUpsInTurn) {
			found, err := inTurn(ctx, n, func(ctx context.Context) (map[Probe]Offset, error) { return n.sendWave(ctx, budget.Records, few) })
			if err != nil {
				found = failAll(few, err)
			}
			maps.Copy(answers, found)
		}
	}
	return answers
}

// LookUpForGlance has a budget and connections that no crowd of other look-ups can use up. It takes one probe a partition.
func (n *Node) LookUpForGlance(ctx context.Context, probes []Probe) map[Probe]Offset {
	answers, err := n.sendWave(ctx, budget.Glances, probes)
	if err != nil {
		return failAll(probes, err)
	}
	return answers
}

func (p Probe) identify() (lag.TopicPartition, int8) { return p.TopicPartition, 0 }

func failAll(probes []Probe, err error) map[Probe]Offset {
	answers := make(map[Probe]Offset, len(probes))
	for _, p := range probes {
		answers[p] = Offset{Err: err}
	}
	return answers
}

func (n *Node) sendProbes(ctx context.Context, probes []Probe) (map[Probe]Offset, error) {
	return inWaves(probes, Probe.identify, func(wave []Probe) map[Probe]Offset {
		answers, err := n.sendWave(ctx, budget.Records, wave)
		if err != nil {
			return failAll(wave, err)
		}
		return answers
	}), nil
}

func (n *Node) sendWave(ctx context.Context, share budget.Share, wave []Probe) (map[Probe]Offset, error) {
	leave, err := n.enter(ctx, share)
	if err != nil {
		return nil, err
	}
	defer leave()
	if err := n.budget.LookUp(share, len(wave)); err != nil {
		return nil, err
	}
	partitions := make([]lag.TopicPartition, len(wave))
	for i, p := range wave {
		partitions[i] = p.TopicPartition
	}
	offsets, err := n.listOffsets(ctx, partitions, sarama.ReadUncommitted, func(i int) int64 { return wave[i].Millis })
	if err != nil {
		return nil, err
	}
	answers := make(map[Probe]Offset, len(wave))
	for _, p := range wave {
		answers[p] = offsets[p.TopicPartition]
	}
	return answers, nil
}
