package budget

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Share is a part of a cluster's bytes. None can spend another's, so no crowd blinds a gate.
type Share int

const (
	// Records is for inspections, key samples and histories.
	Records Share = iota
	// Markers is for telling whether a narrow gap holds any record, once Records is spent.
	Markers
	// MarkersAmongLarge is the same for topics with large batches, where a check that finds a record is dear.
	MarkersAmongLarge
	// Glances is for the gates' look at the commit log.
	Glances
	// Shares is their number.
	Shares
)

var sixteenths = [Shares]int64{Records: 12, Markers: 1, MarkersAmongLarge: 1, Glances: 2}

const (
	// savedSeconds is how much a quiet cluster's budget saves up.
	savedSeconds = 4
	// A cluster gets a timestamp look-up for each so many bytes a second.
	bytesPerClusterLookUp = 2 << 10
)

// Meter is told what one cluster's budget is spent on.
type Meter interface {
	Fetched(bytes int64)
	LookedUp(count int64)
	// Refused names the limit that stopped a read: "call", "cluster" or "memory".
	Refused(limit string)
}

type noMeter struct{}

func (noMeter) Fetched(int64)  {}
func (noMeter) LookedUp(int64) {}
func (noMeter) Refused(string) {}

// Cluster is one cluster's budget. It counts requests as they go out, so a read that callers share counts once.
type Cluster struct {
	*Process
	meter   Meter
	bytes   [Shares]*rate.Limiter
	lookUps *rate.Limiter
	// awaited is what the requests under way have asked for.
	awaited [Shares]atomic.Int64
}

// Cluster starts the budget of a cluster. The meter may be nil.
func (p *Process) Cluster(meter Meter) *Cluster {
	c := &Cluster{Process: p, meter: cmp.Or[Meter](meter, noMeter{}), lookUps: perSecond(p.limits.PerSecond / bytesPerClusterLookUp)}
	for share := range Shares {
		c.bytes[share] = perSecond(p.limits.PerSecond / 16 * sixteenths[share])
	}
	return c
}

func perSecond(amount int64) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(amount), int(amount*savedSeconds))
}

// spend may run into debt, as a response's size is known only once it is on its way.
func spend(bucket *rate.Limiter, amount int64) {
	for burst := int64(bucket.Burst()); amount > 0; amount -= burst {
		bucket.ReserveN(time.Now(), int(min(amount, burst)))
	}
}

// Room is how many bytes the next Fetch may ask for, when the callers whom it serves hold that many already.
// Unless it fails, one partition may always be asked for.
func (c *Cluster) Room(share Share, held int64) (int64, error) {
	bytes, memory := int64(c.bytes[share].Tokens()), c.responseBytes/2-held
	switch {
	case bytes <= 0:
		return 0, c.Refuse(ErrCluster)
	case memory <= 0:
		return 0, c.Refuse(ErrMemory)
	default:
		return min(bytes-c.awaited[share].Load(), memory), nil
	}
}

// Await keeps a request's bytes out of the others' room until it is answered.
func (c *Cluster) Await(share Share, bytes int64) (answered func()) {
	c.awaited[share].Add(bytes)
	return func() { c.awaited[share].Add(-bytes) }
}

// Tight reports whether half of what was saved up for Records is gone.
func (c *Cluster) Tight() bool {
	return c.bytes[Records].Tokens() < float64(c.bytes[Records].Burst())/2
}

// Fetched counts a response.
func (c *Cluster) Fetched(share Share, bytes int64) {
	spend(c.bytes[share], bytes)
	c.meter.Fetched(bytes)
}

// Hold takes memory for records until ctx ends.
func (c *Cluster) Hold(ctx context.Context, bytes int64) error {
	if c.hold(ctx, bytes) {
		return nil
	}
	return c.Refuse(ErrMemory)
}

// LookUp counts a request's timestamp look-ups, unless it must not be sent. The small shares pay for theirs in bytes.
func (c *Cluster) LookUp(share Share, count int) error {
	bucket, price := c.lookUps, int64(1)
	if share != Records {
		bucket, price = c.bytes[share], bytesPerClusterLookUp
	}
	if bucket.Tokens() <= 0 {
		return c.Refuse(ErrCluster)
	}
	spend(bucket, price*int64(count))
	c.meter.LookedUp(int64(count))
	return nil
}

// AwaitLookUps returns once so many would leave a quarter of what was saved up, or when ctx ends. Long histories
// wait so, and leave the rest to calls that are in a hurry.
func (c *Cluster) AwaitLookUps(ctx context.Context, count int) {
	burst := float64(c.lookUps.Burst())
	if short := min(burst, float64(count)+burst/4) - c.lookUps.Tokens(); short > 0 {
		select {
		case <-time.After(time.Duration(short / float64(c.lookUps.Limit()) * float64(time.Second))):
		case <-ctx.Done():
		}
	}
}

// Refuse counts one of this package's errors, and returns it.
func (c *Cluster) Refuse(err error) error {
	switch {
	case errors.Is(err, ErrCluster):
		c.meter.Refused("cluster")
	case errors.Is(err, ErrMemory):
		c.meter.Refused("memory")
	default:
		c.meter.Refused("call")
	}
	return err
}
