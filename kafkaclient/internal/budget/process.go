// Package budget bounds what reading records costs: for a call, for a cluster each second, and in
// the memory of the process. Offsets are not its business, and never wait for it.
package budget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const mib = 1 << 20

// Limits are in bytes. A zero takes its default.
type Limits struct {
	// PerCall is what one call may fetch, however long it waits.
	PerCall int64
	// PerSecond is what all calls together may fetch from one cluster.
	PerSecond int64
	// InFlight is the memory for fetched records and their decompression, over all clusters.
	InFlight int64
}

var (
	// Defaults leave most of a 512 MiB container to offsets and to the garbage collector.
	Defaults = Limits{PerCall: 16 * mib, PerSecond: 16 * mib, InFlight: 96 * mib}
	// Least are the lowest that still read a batch of Kafka's default size.
	Least = Limits{PerCall: 8 * mib, PerSecond: mib, InFlight: 3 * decoderBytes}
)

// What a read that gets no budget fails with. They end up in warnings.
var (
	ErrCall    = errors.New("the call's budget for reads was spent (read_bytes_per_call)")
	ErrCluster = errors.New("the cluster's budget for reads is spent for the moment (read_bytes_per_second)")
	ErrMemory  = errors.New("the service's memory budget for records is in use (read_bytes_in_flight)")
)

// Spent reports whether a read failed for want of budget.
func Spent(err error) bool {
	return errors.Is(err, ErrCall) || errors.Is(err, ErrCluster) || errors.Is(err, ErrMemory)
}

const (
	// decoderBytes is the most that decompressing one batch takes: a codec's window and blocks, and one record.
	decoderBytes = 16 * mib
	// A response this small never waits. Connections bound how many there can be.
	smallResponse = 64 << 10
	// Those who wait for memory may hold some already, so the wait must end by itself.
	memoryWait = 250 * time.Millisecond
)

// Process is the budget that all clusters share.
type Process struct {
	limits Limits
	// A third of InFlight goes to decoders, and the rest to responses.
	decoders      chan struct{}
	responses     *semaphore.Weighted
	responseBytes int64
	held          atomic.Int64
}

// New fails for a limit below Least.
func New(limits Limits) (*Process, error) {
	limits = Limits{cmp.Or(limits.PerCall, Defaults.PerCall), cmp.Or(limits.PerSecond, Defaults.PerSecond), cmp.Or(limits.InFlight, Defaults.InFlight)}
	if limits.PerCall < Least.PerCall || limits.PerSecond < Least.PerSecond || limits.InFlight < Least.InFlight {
		return nil, fmt.Errorf("the read budget %+v is too small: the least is %+v", limits, Least)
	}
	decoders := limits.InFlight / 3 / decoderBytes
	responseBytes := limits.InFlight - decoders*decoderBytes
	return &Process{limits: limits, decoders: make(chan struct{}, decoders), responses: semaphore.NewWeighted(responseBytes), responseBytes: responseBytes}, nil
}

// Limits has the defaults filled in.
func (p *Process) Limits() Limits { return p.limits }

// InFlight is how much of Limits.InFlight is taken now.
func (p *Process) InFlight() int64 { return p.held.Load() + int64(len(p.decoders))*decoderBytes }

// Decode runs a function that decompresses batches, one at a time, once there is memory for that.
func (p *Process) Decode(ctx context.Context, decode func()) error {
	select {
	case p.decoders <- struct{}{}: // even if ctx has ended, since the records are here
	default:
		select {
		case p.decoders <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-p.decoders }()
	decode()
	return nil
}

func (p *Process) hold(ctx context.Context, bytes int64) bool {
	if bytes <= smallResponse {
		return true
	}
	waiting, cancel := context.WithTimeout(ctx, memoryWait)
	defer cancel()
	if p.responses.Acquire(waiting, bytes) != nil {
		return false
	}
	p.held.Add(bytes)
	context.AfterFunc(ctx, func() {
		p.held.Add(-bytes)
		p.responses.Release(bytes)
	})
	return true
}
