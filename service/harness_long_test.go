package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

// These stage groups that live for hours.

// skip is pass in long strides, for hours in which nobody watches.
func (r *run) skip(d time.Duration, changes ...func()) {
	time.Sleep(d)
	r.mu.Lock()
	r.runUntil(time.Now(), 250*time.Millisecond)
	r.mu.Unlock()
	r.pass(0, changes...)
}

// glance asks without waiting for more samples.
func (r *run) glance() *lagv1.ExplainStallResponse {
	return r.explainWith(&lagv1.ExplainStallRequest{Window: durationpb.New(0)})
}

// watch keeps the service looking at the group.
func (r *run) watch(d time.Duration, changes ...func()) {
	for ; d > 0; d -= minute {
		r.glance()
		r.skip(minute)
	}
	r.pass(0, changes...)
}

// start replaces the members by one that reads the first partition.
func (r *run) start(every time.Duration) func() {
	return func() {
		r.members = nil
		r.join(5000, every, 0).id = fmt.Sprint("pod", len(r.rebalances))
		r.rebalanced()
	}
}

func (r *run) stop() { r.members = nil; r.rebalanced() }

// uneven makes records arrive at random, as a timer's equal steps would pass for commits by count.
func (r *run) uneven() {
	r.commitLog = true
	for _, l := range r.logs {
		l.poisson = true
	}
}

// crew is a group that has kept up for ten minutes.
func (r *run) crew(partitions, members int, rate, capacity float64, every time.Duration) []*consumer {
	r.topic(each(partitions, rate)...)
	r.uneven()
	for i := range members {
		var own []int
		for p := i * partitions / members; p < (i+1)*partitions/members; p++ {
			own = append(own, p)
		}
		r.poller(capacity, every, own...)
	}
	r.rebalanced()
	r.skip(10 * minute)
	return slices.Clone(r.members)
}

// withLog stages one partition.
func withLog(t *testing.T, scenario func(*run)) {
	t.Helper()
	once(t, func(r *run) {
		r.topic(20)
		r.uneven()
		scenario(r)
	})
}

func fewSeeds(t *testing.T, scenario func(*run)) {
	t.Helper()
	for seed := range phases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, seed, service.Config{}, scenario) })
	}
}
