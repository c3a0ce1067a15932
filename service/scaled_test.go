package service_test

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	scaledPartitions = 24
	// scaledSpeed is one consumer's, on traces that average 1,000 a second.
	scaledSpeed = 250.0
	// A new pod takes podStart to join, and every change stops all members for rebalanceTime.
	podStart, rebalanceTime = 15 * second, 10 * second
	// scaledLog is how far back its commit log reaches.
	scaledLog = 5 * minute
)

// scaled is a group on one topic with even traffic, whose members an autoscaler sets. They commit every fluidStep.
type scaled struct {
	service.Kafka
	mu  sync.Mutex
	in  flow
	now time.Duration

	members, wanted       int
	joinAt, rebalanceOver time.Duration
	positions             [scaledPartitions]float64
	log                   []scaledCommit
	rebalances            []lag.LoggedRebalance

	changes       int
	consumerHours float64
	timeLags      []float64
}

type scaledCommit struct {
	at      time.Duration
	offsets [scaledPartitions]float64
}

func newScaled(in flow, from time.Duration) *scaled {
	k := &scaled{in: in, now: from, members: 6, wanted: 6}
	for i := range k.positions {
		k.positions[i] = k.end(from)
	}
	return k
}

func (k *scaled) end(t time.Duration) float64 { return k.in.by(t) / scaledPartitions }

func (k *scaled) arrival(offset float64) time.Duration {
	return k.in.reaches(offset * scaledPartitions)
}

func (k *scaled) scale(to int, at time.Duration) {
	if k.advance(at); to != k.wanted {
		k.wanted, k.joinAt, k.changes = to, at+either(to > k.members, podStart, 0), k.changes+1
	}
}

func (k *scaled) advance(to time.Duration) {
	for k.now+fluidStep <= to {
		if k.wanted != k.members && k.now >= k.joinAt {
			k.members, k.rebalanceOver = k.wanted, k.now+rebalanceTime
			k.rebalances = append(k.rebalances, lag.LoggedRebalance{Time: fluidStart.Add(k.rebalanceOver), Members: k.members})
		}
		k.now += fluidStep
		for m := 0; m < k.members && k.now > k.rebalanceOver; m++ {
			k.work(m)
		}
		if k.log = append(k.log, scaledCommit{k.now, k.positions}); k.now-k.log[0].at > scaledLog {
			k.log = k.log[1:]
		}
		k.consumerHours += float64(max(k.members, k.wanted)) * fluidStep.Hours()
		// Between commits the oldest unread record ages, so half a step is added.
		oldest := slices.Min(k.positions[:])
		k.timeLags = append(k.timeLags, either(oldest < k.end(k.now), (k.now-k.arrival(oldest)).Seconds(), 0)+fluidStep.Seconds()/2)
	}
}

// work shares a member's step among its partitions, and gives what one does not need to the rest.
func (k *scaled) work(member int) {
	var own []int
	for i := member; i < scaledPartitions; i += k.members {
		own = append(own, i)
	}
	sort.Slice(own, func(a, b int) bool { return k.positions[own[a]] > k.positions[own[b]] })
	left, end := scaledSpeed*fluidStep.Seconds(), k.end(k.now)
	for n, i := range own {
		reached := min(end, k.positions[i]+left/float64(len(own)-n))
		k.positions[i], left = reached, left-(reached-k.positions[i])
	}
}

func (k *scaled) lag(at time.Duration) (total float64) {
	k.advance(at)
	for _, position := range k.positions {
		total += k.end(at) - position
	}
	return total
}

func (k *scaled) Snapshot(_ context.Context, q lag.Query) (*lag.Snapshot, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	at, now := time.Now(), time.Since(fluidStart)
	k.advance(now)
	stable := now >= k.rebalanceOver
	s := &lag.Snapshot{Group: q.Group, At: at, CommitsAt: at, Membership: lag.Membership{
		Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC, MembersKnown: true, AssignmentsKnown: stable,
		State: either(stable, lagv1.GroupState_GROUP_STATE_STABLE, lagv1.GroupState_GROUP_STATE_REBALANCING),
	}}
	for m := range k.members {
		s.Members = append(s.Members, lag.Member{ID: fmt.Sprintf("m%02d", m), ClientID: "app", Subscribed: []string{"orders"}, Assigned: map[string][]int32{}})
	}
	for i, position := range k.positions {
		end, owner := int64(k.end(now)), &s.Members[i%k.members]
		s.Partitions = append(s.Partitions, lag.Partition{
			TopicPartition: lag.TopicPartition{Topic: "orders", ID: int32(i)}, Leader: lag.Some[int32](0), Owner: either(stable, owner.ID, ""),
			Committed: lag.Some(int64(position)), Log: lag.Some(lag.Bounds{Stable: end, End: end, At: at}),
		})
		if stable {
			owner.Assigned["orders"] = append(owner.Assigned["orders"], int32(i))
		}
	}
	return s, nil
}

func (k *scaled) Inspect(_ context.Context, snapshot *lag.Snapshot, _ lag.Need) *lag.Snapshot {
	s := snapshot.Clone()
	for _, p := range s.Existing() {
		if from, end := p.Resume().Value, p.Log.Value.End; from < end {
			p.Scan = lag.Some(lag.Scan{To: end, Records: end - from, First: from})
			p.Oldest = lag.Some(lag.Stamp{Time: fluidStart.Add(k.arrival(float64(from + 1))), Exact: true})
		}
	}
	return s
}

func (k *scaled) History(_ context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	k.mu.Lock()
	defer k.mu.Unlock()
	h := lag.History{Arrivals: map[lag.TopicPartition][]lag.Arrival{}}
	arrivals := lag.Map(q.Probes, func(at time.Time) lag.Arrival {
		if first := int64(k.end(at.Sub(fluidStart))); first < int64(k.end(time.Since(fluidStart))) {
			return lag.Arrival{Probe: at, Offset: lag.Some(first), Stamp: fluidStart.Add(k.arrival(float64(first + 1)))}
		}
		return lag.Arrival{Probe: at}
	})
	if !q.Since.IsZero() && len(k.log) > 0 {
		oldest := fluidStart.Add(k.log[0].at)
		since := either(q.Since.Before(oldest), oldest, q.Since)
		h.Log = lag.Some(lag.CommitLog{Since: since, Cut: since != q.Since, Complete: true, Commits: map[lag.TopicPartition][]lag.LoggedCommit{}})
		h.Log.Value.Rebalances = lag.Filter(k.rebalances, func(r lag.LoggedRebalance) bool { return r.Time.After(since) && r.Time.Before(time.Now()) })
	}
	for _, p := range s.Existing() {
		h.Arrivals[p.TopicPartition] = arrivals
		for _, c := range k.log {
			if at := fluidStart.Add(c.at); h.Log.Known && !at.Before(h.Log.Value.Since) {
				h.Log.Value.Commits[p.TopicPartition] = append(h.Log.Value.Commits[p.TopicPartition], lag.LoggedCommit{Time: at, Offset: lag.Some(int64(c.offsets[p.ID]))})
			}
		}
	}
	return h
}

func (*scaled) Facts(context.Context, lag.FactsQuery) lag.Facts {
	return lag.Facts{Quotas: lag.QuotaFacts{Known: true}}
}
