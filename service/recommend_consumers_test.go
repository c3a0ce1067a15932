package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

type sizeRequest = lagv1.RecommendConsumersRequest

func (r *run) size(request *sizeRequest) *lagv1.RecommendConsumersResponse {
	r.Helper()
	request.Group = "g"
	began := time.Now()
	answer, err := r.api.RecommendConsumers(r.Context(), request)
	if r.checkAnswer(answer, err); time.Since(began) > 2*second {
		r.Errorf("it took %s", time.Since(began))
	}
	return answer
}

// deal replaces the members by so many, with a like share of the partitions.
func (r *run) deal(members int, capacity float64) {
	r.members = nil
	for m := range members {
		var own []int
		for i := m; i < len(r.logs); i += members {
			own = append(own, i)
		}
		r.join(capacity, second, own...).id = fmt.Sprint("m", len(r.rebalances), "-", m)
	}
	r.rebalanced()
}

func TestTheCountFollowsWhatWouldHelp(t *testing.T) {
	hundred := new(100.0)
	group := func(members int, rates ...float64) func(*run) {
		return func(r *run) {
			r.topic(rates...)
			r.deal(members, 100)
		}
	}
	then := func(stage, change func(*run)) func(*run) {
		return func(r *run) {
			stage(r)
			r.pass(minute, func() { change(r) })
		}
	}
	idleBesideANewTopic := func(r *run) {
		r.topic(0)
		r.addTopic("refunds", 0)
		r.deal(2, 100)
		r.logs[1].committed, r.members[1].nextCommit = lag.Maybe[int64]{}, r.now.Add(day)
	}
	for name, c := range map[string]struct {
		stage   func(*run)
		request *sizeRequest
		want    string
	}{
		"short of capacity":         {group(2, each(12, 20)...), &sizeRequest{}, "4 TRAFFIC"},
		"a measured rate wins":      {group(2, each(12, 20)...), &sizeRequest{ConsumerRate: new(1000.0)}, "4 TRAFFIC"},
		"a short target":            {group(2, each(12, 20)...), &sizeRequest{Target: durationpb.New(40 * second)}, "6 BACKLOG"},
		"held to max":               {group(2, each(12, 20)...), &sizeRequest{Max: new(int32(3))}, "3 TRAFFIC"},
		"no gain short of the next": {group(6, each(12, 55)...), &sizeRequest{}, "12 TRAFFIC"},
		"one each already":          {group(3, each(3, 150)...), &sizeRequest{}, "3 WOULD_NOT_HELP"},
		"a hot partition":           {group(4, 300, 10, 10, 10), &sizeRequest{}, "4 WOULD_NOT_HELP"},
		"a stuck partition":         {then(group(2, each(6, 10)...), func(r *run) { r.logs[1].hung = true }), &sizeRequest{ConsumerRate: hundred}, "2 WOULD_NOT_HELP"},
		"a rebalance": {then(group(2, each(12, 20)...), func(r *run) { r.state = lagv1.GroupState_GROUP_STATE_REBALANCING }),
			&sizeRequest{ConsumerRate: hundred}, "2 WOULD_NOT_HELP"},
		"an unreadable partition": {then(group(6, each(6, 5)...), func(r *run) { r.logs[0].fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE }),
			&sizeRequest{ConsumerRate: hundred}, "6 UNKNOWN"},
		"keeps up, at no known speed": {group(6, each(6, 20)...), &sizeRequest{}, "6 UNKNOWN"},
		"too many":                    {group(6, each(6, 20)...), &sizeRequest{ConsumerRate: hundred}, "2 OVERSIZED"},
		"held to min":                 {group(6, each(6, 20)...), &sizeRequest{ConsumerRate: hundred, Min: new(int32(3))}, "3 OVERSIZED"},
		"just right":                  {group(2, each(6, 20)...), &sizeRequest{ConsumerRate: hundred}, "2 RIGHT_SIZED"},
		"keeps up, with no room":      {group(2, each(6, 30)...), &sizeRequest{ConsumerRate: hundred}, "3 TRAFFIC"},
		"a higher utilization":        {group(2, each(6, 30)...), &sizeRequest{ConsumerRate: hundred, Utilization: new(0.95)}, "2 RIGHT_SIZED"},
		"more than partitions":        {group(5, each(3, 5)...), &sizeRequest{}, "3 OVERSIZED"},
		"backdated records": {then(group(6, each(6, 20)...), func(r *run) { r.logs[0].backdate = time.Hour }),
			&sizeRequest{ConsumerRate: hundred}, "2 OVERSIZED"},
		"a steady backlog": {func(r *run) {
			r.topic(100, 100)
			r.backlog(30_000, 5*minute)
			r.deal(2, 100)
		}, &sizeRequest{ConsumerRate: new(1000.0)}, "2 UNKNOWN"},
		"none, and only a marker": {func(r *run) {
			r.topic(0)
			r.backlog(2, 2*time.Hour)
			r.logs[0].markers = 1
			r.logs[0].seek(1, r.now)
		}, &sizeRequest{ConsumerRate: hundred}, "0 RIGHT_SIZED"},
		"no earlier traffic to go by": {then(group(6, each(6, 20)...), func(r *run) { r.logs[0].start = r.logs[0].end - 100 }), &sizeRequest{ConsumerRate: hundred}, "6 UNKNOWN"},
		"none, and records wait":      {group(0, each(6, 20)...), &sizeRequest{}, "1 BACKLOG"},
		"all have crashed":            {then(then(group(6, each(6, 20)...), func(r *run) { r.deal(3, 100) }), (*run).stop), &sizeRequest{}, "6 BACKLOG"},
		"woken long after it stopped": {func(r *run) {
			then(group(6, each(6, 0)...), (*run).stop)(r)
			r.skip(hour, func() { r.logs[0].append(1, r.now) })
		}, &sizeRequest{}, "1 BACKLOG"},
		"idle, on a topic without commits": {idleBesideANewTopic, &sizeRequest{Min: new(int32(0))}, "1 OVERSIZED"},
		"idle, on named topics":            {idleBesideANewTopic, &sizeRequest{Min: new(int32(0)), Topics: []string{"orders", "refunds"}}, "0 OVERSIZED"},
		"none, at a known speed":           {group(0, each(6, 20)...), &sizeRequest{ConsumerRate: hundred}, "2 BACKLOG"},
		"none, and nothing":                {group(0, each(6, 0)...), &sizeRequest{}, "0 RIGHT_SIZED"},
		"idle":                             {group(2, each(6, 0)...), &sizeRequest{ConsumerRate: hundred}, "1 OVERSIZED"},
		"idle, and may stop":               {group(2, each(6, 0)...), &sizeRequest{Min: new(int32(0))}, "0 OVERSIZED"},
		"part of what it reads": {func(r *run) {
			r.topic(each(3, 5)...)
			r.addTopic("refunds", each(3, 60)...)
			r.deal(6, 100)
		}, &sizeRequest{ConsumerRate: hundred, Topics: []string{"orders"}}, "6 UNKNOWN"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.commitLog = true
				c.stage(r)
				r.pass(4 * minute)
				answer := r.size(c.request)
				if got := fmt.Sprint(answer.Consumers, " ", strings.TrimPrefix(answer.Reason.String(), "SIZING_REASON_")); got != c.want {
					r.Errorf("got %s, want %s: %s", got, c.want, answer.Summary)
				}
			})
		})
	}
}

func TestAQuotaKeepsTheCount(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.commitLog = true
		r.underQuota(lag.Quota{Client: named("app"), BytesPerSecond: 100 * recordBytes})
		if answer := r.size(&sizeRequest{}); answer.Consumers != answer.GetCurrent() || answer.Reason != lagv1.SizingReason_SIZING_REASON_WOULD_NOT_HELP {
			r.Error(answer)
		}
	})
}

func TestAGroupScaledByTheAnswersSettlesAndShrinksOnlyAfterAQuietWhile(t *testing.T) {
	for _, commitLog := range []bool{true, false} {
		simulate(t, 1, service.Config{Linger: 20 * second}, func(r *run) {
			r.commitLog = commitLog
			r.topic(each(12, 20)...)
			r.deal(1, 100)
			counts := []int{1}
			poll := func(d time.Duration) {
				for range d / (15 * second) {
					r.pass(15 * second)
					if n := int(r.size(&sizeRequest{}).Consumers); n != len(r.members) {
						r.change(func() { r.deal(n, 100) })
						counts = append(counts, n)
					}
				}
			}
			poll(10 * minute)
			r.change(func() {
				for _, l := range r.logs {
					l.rate = 10
				}
			})
			if poll(20 * minute); !slices.Equal(counts, []int{1, 4}) {
				r.Errorf("with the commit log %t, the counts were %v", commitLog, counts)
			}
			if poll(15 * minute); counts[len(counts)-1] != 2 || len(counts) > 4 {
				r.Errorf("with the commit log %t, the counts were %v", commitLog, counts)
			}
		})
	}
}

func TestAColdProcessFindsTheSpeedInAnEarlierBacklog(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.commitLog = true
		r.topic(each(6, 20)...)
		r.backlog(100_000, 80*minute)
		r.deal(6, 100)
		r.pass(45 * minute)
		answer := r.size(&sizeRequest{})
		if r.expectNear("consumer_rate", answer.ConsumerRate, 100, 0.05); answer.Consumers != 2 {
			r.Error(answer.Summary)
		}
	})
}

func TestConsumersThatAreNoMembersCannotBeCounted(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.join(1000, 5*second, 0).hidden = true
		r.pass(4 * minute)
		if answer, err := r.api.RecommendConsumers(r.Context(), &sizeRequest{Group: "g"}); reasonOf(err) != "CONSUMERS_UNKNOWN" {
			r.Error(answer, err)
		}
	})
}

func TestBadSizingTermsAreRefused(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		for want, request := range map[string]*sizeRequest{
			"utilization must be a share":     {Utilization: new(70.0)},
			"consumer_rate must be more than": {ConsumerRate: new(0.0)},
			"min is 3, which is more":         {Min: new(int32(3)), Max: new(int32(2))},
			"min must not be negative":        {Min: new(int32(-1))},
			"max must be 1 or more":           {Max: new(int32(0))},
			"target must be more than 0s":     {Target: durationpb.New(0)},
		} {
			request.Group = "g"
			if _, err := r.api.RecommendConsumers(r.Context(), request); reasonOf(err) != "INVALID_ARGUMENT" || !strings.Contains(status.Convert(err).Message(), want) {
				r.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestAMomentsSlownessAfterScalingDoesNotCallForMore(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.commitLog = true
		r.topic(each(12, 20)...)
		r.deal(1, 100)
		r.pass(time.Minute)
		r.size(&sizeRequest{})
		r.change(func() { r.deal(4, 70) })
		r.pass(20 * second)
		if answer := r.size(&sizeRequest{}); answer.Consumers != 4 {
			r.Error(answer.Summary)
		}
		r.pass(20 * second)
		if answer := r.size(&sizeRequest{}); answer.Consumers != 6 {
			r.Errorf("a lasting slowness should count: %s", answer.Summary)
		}
	})
}

func TestASizeSaysWhenEvenItFallsShort(t *testing.T) {
	for want, rate := range map[string]float64{"the busiest will fall behind": 120, "the busiest will take longer than 10m": 80} {
		once(t, func(r *run) {
			r.topic(each(4, rate)...)
			r.backlog(100_000, 15*minute)
			r.deal(2, 100)
			r.watch(2 * minute)
			r.expectText(r.size(&sizeRequest{}).Summary, "from 2 to 4 consumers", want)
		})
	}
}
