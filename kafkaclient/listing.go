package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
)

// Listing is the dearest thing that a mistyped name can cause, so one serves for a while.
const listingMaxAge = 2 * time.Second

// listedGroup is a group as its coordinator lists it. Brokers before 3.8 give no type.
type listedGroup struct {
	name, protocolType string
	sarama.GroupData
	coordinatorID int32
	coordinator   *cluster.Node
}

func (g listedGroup) is(groupType string) bool { return strings.EqualFold(g.GroupType, groupType) }

func (g listedGroup) consumes() bool {
	return g.is("streams") || g.is("share") || g.protocolType == "consumer" || g.protocolType == ""
}

func (g listedGroup) protocol() lagv1.GroupProtocol {
	switch {
	case g.is("consumer"):
		return lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER
	case g.is("streams"):
		return lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS
	case g.is("share"):
		return lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE
	default:
		return lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC
	}
}

func namesOf(groups []listedGroup) []string {
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.name
	}
	return names
}

// listing is the last list of the cluster's groups.
type listing struct {
	mu    sync.Mutex
	at    time.Time
	names []string
	// fresh is closed once names are those of at.
	fresh  chan struct{}
	traced tracing.Shared
}

// GroupNames lists the groups on the brokers that answer promptly, for suggesting near names.
func (c *Client) GroupNames(ctx context.Context) []string {
	l := &c.listing
	l.traced.Join(ctx)
	defer l.traced.Leave(ctx)
	l.mu.Lock()
	if time.Since(l.at) > listingMaxAge {
		l.at, l.fresh = time.Now(), make(chan struct{})
		go c.refreshListing(l.fresh)
	}
	fresh := l.fresh
	l.mu.Unlock()
	select {
	case <-fresh:
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.names
}

func (c *Client) refreshListing(done chan struct{}) {
	defer close(done)
	// Suggestions are a courtesy, not worth waiting out a silent broker.
	patience := c.config.Timeout / 5
	ctx, cancel := context.WithTimeout(c.listing.traced.Attach(c.life), patience)
	defer cancel()
	groups, _, _ := c.listGroups(ctx, patience)
	c.listing.mu.Lock()
	defer c.listing.mu.Unlock()
	c.listing.names = namesOf(groups)
}

// listGroups returns the groups by name, and the errors of the brokers that did not list theirs
// within patience. That runs out only once some broker has answered, as until then there is nothing to give.
func (c *Client) listGroups(ctx context.Context, patience time.Duration) (groups []listedGroup, failures []error, err error) {
	if _, err := c.cluster.Metadata(ctx, nil); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	patient, stop := context.WithTimeout(ctx, patience)
	defer stop()
	var mu sync.Mutex
	brokers := c.cluster.Brokers()
	parallel.Each(brokers, func(id int32, address string) {
		n := c.cluster.Node(address)
		response, err := n.Listings.AskOne(ctx, struct{}{})
		mu.Lock()
		defer mu.Unlock()
		if errors.Is(err, context.Canceled) {
			err = n.Pool.Blame(context.DeadlineExceeded)
		}
		if err != nil {
			failures = append(failures, err)
			return
		}
		context.AfterFunc(patient, cancel)
		for name, protocolType := range response.Groups {
			groups = append(groups, listedGroup{name, protocolType, response.GroupsData[name], id, n})
		}
	})
	if len(failures) > 0 && len(failures) == len(brokers) {
		return nil, nil, failures[0]
	}
	// Two brokers may list a group while it moves.
	slices.SortFunc(groups, func(a, b listedGroup) int { return cmp.Compare(a.name, b.name) })
	return slices.CompactFunc(groups, func(a, b listedGroup) bool { return a.name == b.name }), failures, nil
}

// Brokers counts the cluster's brokers, which shows that it can be reached.
func (c *Client) Brokers(ctx context.Context) (int, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	if _, err := c.cluster.Metadata(ctx, nil); err != nil {
		return 0, clusterError(err)
	}
	return len(c.cluster.Brokers()), nil
}
