package service_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// lagStream is a watcher. Its reader has stopped once answers is full.
type lagStream struct {
	grpc.ServerStream
	ctx     context.Context
	leave   context.CancelFunc
	answers chan *lagv1.GroupLag
	ended   chan error
}

func (s *lagStream) Context() context.Context { return s.ctx }

func (s *lagStream) Send(answer *lagv1.GroupLag) error {
	select {
	case s.answers <- answer:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

func (r *run) watchLag(request *lagv1.WatchGroupLagRequest, room int) *lagStream {
	s := &lagStream{answers: make(chan *lagv1.GroupLag, room), ended: make(chan error, 1)}
	s.ctx, s.leave = context.WithCancel(r.Context())
	request.Group = "g"
	go func() { s.ended <- r.api.WatchGroupLag(request, s) }()
	synctest.Wait()
	return s
}

func watchEvery(interval time.Duration) *lagv1.WatchGroupLagRequest {
	return &lagv1.WatchGroupLagRequest{Interval: durationpb.New(interval)}
}

func TestAWatchAnswersAsGetGroupLagDoesAtOnceAndEachInterval(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100, 300)
		began, whole, worst := time.Now(), r.watchLag(&lagv1.WatchGroupLagRequest{}, 0), r.watchLag(&lagv1.WatchGroupLagRequest{Limit: 1}, 0)
		for i := range 4 {
			if got, want := <-whole.answers, r.lagWithin(0); !proto.Equal(got, want) || time.Since(began) != time.Duration(2*i)*second {
				r.Errorf("answer %d, after %v: got %v, want %v", i, time.Since(began), got, want)
			}
			if got := <-worst.answers; len(got.GetPartitions()) != 1 {
				r.Errorf("with a limit of 1: %v", got)
			}
		}
	})
}

func TestWatchersCostWhatTheFastestDoesAndEachKeepsItsInterval(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		watchers, joined := map[*lagStream]time.Duration{}, map[*lagStream]time.Time{}
		fastest := r.watchLag(watchEvery(second), 100)
		reads := r.snapshotsDuring(func() {
			for i := range 200 {
				interval := second + time.Duration(i%10*730)*time.Millisecond
				s := r.watchLag(watchEvery(interval), 100)
				if watchers[s], joined[s] = interval, time.Now(); len(s.answers) != 1 {
					r.Fatalf("watcher %d began with %d answers", i, len(s.answers))
				}
				time.Sleep(50 * time.Millisecond)
			}
			time.Sleep(50*second + 100*time.Millisecond)
		})
		if reads != 60 || len(fastest.answers) != 61 {
			r.Errorf("%d reads in a minute, and %d answers for the fastest", reads, len(fastest.answers))
		}
		for s, interval := range watchers {
			if want := 1 + int(time.Since(joined[s])/interval); len(s.answers) < want-1 || len(s.answers) > want+1 {
				r.Errorf("every %v: %d answers, want about %d", interval, len(s.answers), want)
			}
			s.leave()
		}
		fastest.leave()
		if reads := r.snapshotsDuring(func() { time.Sleep(minute) }); reads != 0 {
			r.Errorf("%d reads for nobody", reads)
		}
	})
}

func TestALateWatcherIsNotGivenAnOldReading(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.watchLag(watchEvery(time.Hour), 1)
		r.pass(10 * second)
		if first := <-r.watchLag(watchEvery(time.Hour), 1).answers; first.GetTotalLag() != 1000 {
			r.Errorf("after 10s: %s", first.GetSummary())
		}
		r.pass(second)
		if first := <-r.watchLag(&lagv1.WatchGroupLagRequest{MaxAge: durationpb.New(0)}, 1).answers; first.GetTotalLag() != 1100 {
			r.Errorf("with a max_age of 0s: %s", first.GetSummary())
		}
	})
}

func TestASlowWatcherSkipsAnswersAndDelaysNobody(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		slow, quick := r.watchLag(watchEvery(second), 0), r.watchLag(watchEvery(second), 100)
		time.Sleep(minute + second/2)
		if held, next := <-slow.answers, <-slow.answers; held.GetTotalLag() != 0 || next.GetTotalLag() != 6000 || len(quick.answers) != 61 {
			r.Errorf("the slow one got %d and then %d, and the quick one %d answers", held.GetTotalLag(), next.GetTotalLag(), len(quick.answers))
		}
	})
}

func TestAWatchOutlastsAnOutageButNotItsGroup(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.fail = lag.Errorf(lag.KafkaUnavailable, "no broker answers")
		s := r.watchLag(watchEvery(second), 0)
		for range 3 {
			got := <-s.answers
			if got.GetComplete() || got.TotalLag != nil || got.TotalPending != nil || got.MemberCount != nil || got.CoordinatorId != nil ||
				!hasWarning(got.GetWarnings(), lag.WarnGroupUnreadable) || !strings.Contains(got.GetSummary(), "unknown: no broker answers") {
				r.Errorf("while Kafka is away: %v", got)
			}
		}
		r.change(func() { r.fail = nil })
		if got := <-s.answers; got.GetTotalLag() != 300 {
			r.Errorf("once it is back: %v", got)
		}
		r.change(func() { r.fail = lag.Errorf(lag.NotAConsumerGroup, "it is something else now") })
		if err := <-s.ended; reasonOf(err) != string(lag.NotAConsumerGroup) {
			r.Errorf("it ended with %v", err)
		}
	})
}

func TestDrainingEndsAWatch(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		s := r.watchLag(watchEvery(time.Hour), 1)
		r.api.Drain()
		if err := <-s.ended; status.Code(err) != codes.Unavailable || reasonOf(err) != "SHUTTING_DOWN" {
			r.Errorf("it ended with %v", err)
		}
	})
}

func TestAWatchRefusesABadInterval(t *testing.T) {
	once(t, func(r *run) {
		for interval, phrase := range map[time.Duration]string{0: "250ms at least", 249 * time.Millisecond: "250ms at least", -second: "negative", 25 * time.Hour: "at most"} {
			if err := <-r.watchLag(watchEvery(interval), 1).ended; status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), phrase) {
				r.Errorf("%v: %v", interval, err)
			}
		}
	})
}
