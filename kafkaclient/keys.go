package kafkaclient

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	sampledRecords, sampleBytes = 500, 512 << 10
	// A share of fewer records than this says nothing.
	fewestSampled = 20
	shownKeyRunes = 100
)

// sampleKeys finds the commonest key among a partition's newest records.
func (c *Client) sampleKeys(ctx context.Context, leader *node, p *lag.Partition) (lag.KeySample, error) {
	from := max(p.Log.Value.Start, p.Log.Value.Stable-sampledRecords)
	answer, err := leader.fetches.askOne(ctx, fetchKey{p.TopicPartition, from, sampleBytes, sarama.ReadCommitted})
	if err = cmp.Or(err, answer.err); err != nil {
		return lag.KeySample{}, err
	}
	var sample lag.KeySample
	counts, top := map[string]int{}, ""
	// Whatever was decoded before an error is still a sample.
	_, _ = visitRecords(answer, from, recordbatch.NewBudget(8*sampleBytes), func(r recordbatch.Record) {
		sample.Records++
		if counts[string(r.Key)]++; counts[string(r.Key)] > counts[top] {
			top = string(r.Key)
		}
	})
	if top != "" && sample.Records >= fewestSampled {
		sample.TopKey, sample.TopShare = c.showKey(top), float64(counts[top])/float64(sample.Records)
	}
	return sample, nil
}

// showKey hashes a key unless told otherwise, as keys are often personal data.
func (c *Client) showKey(key string) string {
	if c.config.ShowKeys {
		return fmt.Sprintf("%.*q", shownKeyRunes, key)
	}
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("sha256:%x", sum[:8])
}
