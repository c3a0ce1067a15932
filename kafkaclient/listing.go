package kafkaclient

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	// Listing is the dearest thing that a mistyped name can cause, so one serves for a while.
	listingMaxAge = 2 * time.Second
	// Suggestions are a courtesy, not worth waiting out a silent broker.
	listingTimeout = 500 * time.Millisecond
)

// listing is the last list of the cluster's groups.
type listing struct {
	mu    sync.Mutex
	at    time.Time
	names []string
}

// GroupNames lists the groups on the brokers that answer promptly, for suggesting near names.
func (c *Client) GroupNames(ctx context.Context) []string {
	c.listing.mu.Lock()
	defer c.listing.mu.Unlock()
	if time.Since(c.listing.at) > listingMaxAge && ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(ctx, listingTimeout)
		defer cancel()
		c.listing.names, c.listing.at = c.listGroups(ctx), time.Now()
	}
	return c.listing.names
}

func (c *Client) listGroups(ctx context.Context) []string {
	if _, err := c.anyMetadata(ctx, nil); err != nil {
		return nil
	}
	var mu sync.Mutex
	var groups []string
	eachAtOnce(c.allBrokers(), func(_ int32, address string) {
		response, err := call(ctx, c.node(address).pool, (*sarama.Broker).ListGroups, &sarama.ListGroupsRequest{Version: 5})
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			groups = slices.AppendSeq(groups, maps.Keys(response.Groups))
		}
	})
	return groups
}
