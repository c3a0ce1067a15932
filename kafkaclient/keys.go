package kafkaclient

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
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
func (c *Client) sampleKeys(ctx context.Context, allowance *budget.Allowance, leader *cluster.Node, p *lag.Partition) (lag.KeySample, error) {
	var keys lag.KeySample
	counts, top := map[string]int{}, ""
	count := func(r recordbatch.Record) {
		keys.Records++
		if counts[string(r.Key)]++; counts[string(r.Key)] > counts[top] {
			top = string(r.Key)
		}
	}
	err := sample(ctx, allowance, leader, p, max(p.Log.Value.Start, p.Log.Value.Stable-sampledRecords), sampleBytes, func(answer cluster.Fetched, from int64) error {
		most := min(8*sampleBytes, allowance.Decompressed.Left())
		decompressed := recordbatch.NewBudget(most)
		defer func() { allowance.Decompressed.Refund(decompressed.Left() - most) }()
		// Whatever was decoded before an error is still a sample.
		return c.budget.Decode(ctx, func() { _ = recordbatch.Visit(answer.Data, answer.Aborts, from, decompressed, count) })
	})
	if err != nil {
		return lag.KeySample{}, err
	}
	if top != "" && keys.Records >= fewestSampled {
		keys.TopKey, keys.TopShare = c.showKey(top), float64(counts[top])/float64(keys.Records)
	}
	return keys, nil
}

// showKey hashes a key unless told otherwise, as keys are often personal data.
func (c *Client) showKey(key string) string {
	if c.config.ShowKeys {
		return fmt.Sprintf("%.*q", shownKeyRunes, key)
	}
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("sha256:%x", sum[:8])
}
