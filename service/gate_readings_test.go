package service_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// distant is a world whose answers take a while to come back. As a real cluster's client does, it
// gives up on the logs shortly before a deadline.
type distant struct {
	*world
	delay       time.Duration
	inspections atomic.Int64
}

func (d *distant) Snapshot(ctx context.Context, q lag.Query) (*lag.Snapshot, error) {
	s, err := d.world.Snapshot(ctx, q)
	delay := d.delay
	if deadline, ok := ctx.Deadline(); ok && err == nil && time.Until(deadline) < delay {
		delay = time.Until(deadline) * 9 / 10
		for i := range s.Partitions {
			s.Partitions[i].Log, s.Partitions[i].Fault.Status = lag.Maybe[lag.Bounds]{}, lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE
		}
	}
	select {
	case <-time.After(delay):
		return s, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *distant) Inspect(ctx context.Context, s *lag.Snapshot, need lag.Need) *lag.Snapshot {
	d.inspections.Add(1)
	time.Sleep(time.Millisecond)
	return d.world.Inspect(ctx, s, need)
}

// crowd asks gates side by side.
type crowd struct {
	*run
	kafka *distant
	gates sync.WaitGroup
}

func inACrowd(t *testing.T, delay time.Duration, scenario func(*crowd)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		kafka := &distant{world: newWorld(1), delay: delay}
		api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: kafka}}})
		if err != nil {
			t.Fatal(err)
		}
		defer api.Close()
		c := &crowd{run: &run{t, kafka.world, api}, kafka: kafka}
		scenario(c)
		c.gates.Wait()
		time.Sleep(second) // for an inspection that was abandoned
	})
}

// ask returns once the gate is waiting.
func (c *crowd) ask(ctx context.Context, request *lagv1.CheckCaughtUpRequest, want lagv1.Verdict) {
	request.Group = "g"
	c.gates.Go(func() {
		if answer, err := c.api.CheckCaughtUp(ctx, request); answer.GetVerdict() != want {
			c.Errorf("%v: got %v, %v; want %v", request, answer, err, want)
		}
	})
	synctest.Wait()
}

func TestACrowdOfGatesReadsAsOneGateDoes(t *testing.T) {
	inACrowd(t, 20*time.Millisecond, func(c *crowd) {
		c.topic(0, 0)
		c.backlog(100, minute)
		for range 200 {
			c.ask(c.Context(), waiting(5*second), behind)
		}
		c.gates.Wait()
		// The first gate's first look, that of the others, and 20 ticks. At each, one gate may get to the records before the rest.
		if c.snapshots > 22 || c.kafka.inspections.Load() > 2*22 {
			t.Errorf("%d snapshots and %d inspections", c.snapshots, c.kafka.inspections.Load())
		}
	})
}

func TestGateNeverRestsOnAReadingThatBeganBeforeIt(t *testing.T) {
	for _, delay := range []time.Duration{20 * time.Millisecond, 2 * second} {
		inACrowd(t, delay, func(c *crowd) {
			c.topic(0)
			c.ask(c.Context(), waiting(0), yes)
			c.pass(delay/2, func() { c.logs[0].append(1, time.Now()) })
			c.ask(c.Context(), waiting(0), behind)
		})
	}
}

func TestGatesThatShareReadingsKeepTheirOwnTargetsAndTerms(t *testing.T) {
	inACrowd(t, 20*time.Millisecond, func(c *crowd) {
		c.topic(0)
		c.backlog(100, minute)
		c.ask(c.Context(), waiting(5*second), yes)
		c.pass(second, func() { c.logs[0].append(7, time.Now()) })
		c.ask(c.Context(), waiting(5*second), behind)
		c.ask(c.Context(), &lagv1.CheckCaughtUpRequest{PartitionSlack: 7}, yes)
		c.ask(c.Context(), &lagv1.CheckCaughtUpRequest{MaxPending: new(int64(7))}, yes)
		c.ask(c.Context(), &lagv1.CheckCaughtUpRequest{MaxPending: new(int64(6))}, behind)
		c.ask(c.Context(), &lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(30 * second)}, yes)
		c.pass(second, func() { c.logs[0].seek(100, time.Now()) })
	})
}

func TestEveryGateInACrowdGetsTheRecordsThatItNeeds(t *testing.T) {
	inACrowd(t, 20*time.Millisecond, func(c *crowd) {
		c.topic(0, 0)
		for i, markers := range []int64{1, 5} {
			c.logs[i].append(markers, time.Now())
			c.logs[i].markers = markers
		}
		for i := range int64(40) {
			c.ask(c.Context(), &lagv1.CheckCaughtUpRequest{Wait: durationpb.New(0), PartitionSlack: i % 2}, yes)
		}
	})
}

func TestAGateInAHurryOrOneThatLeavesCostsTheOthersNothing(t *testing.T) {
	inACrowd(t, second, func(c *crowd) {
		c.topic(0)
		hurried, cancel := context.WithTimeout(c.Context(), second/2)
		defer cancel()
		leaving, leave := context.WithCancel(c.Context())
		time.AfterFunc(second/2, leave)
		c.ask(c.Context(), waiting(0), yes)
		c.ask(leaving, waiting(0), lagv1.Verdict_VERDICT_UNSPECIFIED)
		c.ask(hurried, waiting(0), undecided)
		c.ask(c.Context(), waiting(0), yes)
		c.gates.Wait()
	})
}
