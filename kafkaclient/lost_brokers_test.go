package kafkaclient

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

// metadata lists every broker but one, and gives each topic one partition.
func (r *rig) metadata(request *kmsg.MetadataRequest, without int32, partition kmsg.MetadataResponseTopicPartition) kmsg.Response {
	response := request.ResponseKind().(*kmsg.MetadataResponse)
	for id, address := range r.fake.ListenAddrs() {
		if at := netip.MustParseAddrPort(address); int32(id) != without {
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(id), Host: at.Addr().String(), Port: int32(at.Port())})
		}
	}
	for _, topic := range request.Topics {
		response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, Partitions: []kmsg.MetadataResponseTopicPartition{partition}})
	}
	return response
}

// cutOff has a broker go on as the leader of a log that ends at its commit, as one does that has lost the controller.
// The others no longer list it, and name the successor.
func (r *rig) cutOff(fenced, successor int32, staleEnd int64) {
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		stale := r.fake.CurrentNode() == fenced
		switch request := request.(type) {
		case *kmsg.MetadataRequest:
			if stale {
				return r.metadata(request, -1, kmsg.MetadataResponseTopicPartition{Leader: fenced})
			}
			return r.metadata(request, fenced, kmsg.MetadataResponseTopicPartition{Leader: successor})
		case *kmsg.ListOffsetsRequest:
			if stale {
				response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
				response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: testTopic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: staleEnd}}}}
				return response
			}
		}
		return nil
	})
}

func TestABrokerThatHasLostTheControllerIsNotBelieved(t *testing.T) {
	r := newRig(t, 1, 1)
	fenced := r.fake.CoordinatorFor(testGroup)
	successor := (fenced + 1) % 3
	r.must(r.fake.MoveTopicPartition(testTopic, 0, successor))
	r.fill(0, 0, 100, nil, 40)
	r.snapshot()
	r.cutOff(fenced, successor, 40)
	whole := func() bool { return r.snapshot().Partitions[0].Lag().Or(0) == 60 }
	r.await("the successor's end of the log", whole)

	// The others can be reached only after the broker's metadata has given up waiting for them.
	r.connectThrough(fenced, func() error {
		<-time.After(time.Second)
		return nil
	})
	if !whole() {
		t.Error("a new client's first answer went by the fenced broker")
	}
}

// connectThrough starts a new client from one broker, and puts something in its way to each of the others.
func (r *rig) connectThrough(broker int32, way func() error) {
	address := r.fake.ListenAddrs()[broker]
	client, err := New(Config{Brokers: []string{address}, Timeout: patience, Dial: func(ctx context.Context, network, to string) (net.Conn, error) {
		if to != address {
			if err := way(); err != nil {
				return nil, err
			}
		}
		return new(net.Dialer).DialContext(ctx, network, to)
	}})
	r.must(err)
	r.t.Cleanup(client.Close)
	r.client = client
}

func TestABrokerIsUnconfirmedWhileNoOtherAnswers(t *testing.T) {
	r := newRig(t, 1, 1)
	coordinator := r.fake.CoordinatorFor(testGroup)
	r.must(r.fake.MoveTopicPartition(testTopic, 0, coordinator))
	r.fill(0, 0, 100, nil, 40)
	var mended atomic.Bool
	r.connectThrough(coordinator, func() error {
		if mended.Load() {
			return nil
		}
		return syscall.EHOSTUNREACH
	})
	if s := r.snapshot(); !s.Unconfirmed || s.Partitions[0].Lag() != lag.Some[int64](60) {
		t.Errorf("unconfirmed is %v, and the lag %v", s.Unconfirmed, s.Partitions[0].Lag())
	}
	listed := func() *lag.Snapshot {
		survey, err := r.client.Survey(r.ctx, lag.SurveyQuery{Wanted: func(string) bool { return true }, IncludeInactive: true, Limit: 1})
		r.must(err)
		return survey.Groups[0]
	}
	if !listed().Unconfirmed {
		t.Error("a list believes the broker")
	}
	mended.Store(true)
	r.await("a confirmed snapshot and list", func() bool { return !r.snapshot().Unconfirmed && !listed().Unconfirmed })
}

// minInSync answers with that setting, or refuses if it is empty.
func minInSync(request *kmsg.DescribeConfigsRequest, value string) kmsg.Response {
	response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
	response.Resources = []kmsg.DescribeConfigsResponseResource{{
		ResourceName: request.Resources[0].ResourceName, Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: "min.insync.replicas", Value: &value}},
	}}
	if value == "" {
		response.Resources[0].ErrorCode = kerr.TopicAuthorizationFailed.Code
	}
	return response
}

func TestOneBrokerThatIsDownIsNamedIfThatLeavesTooFewForCommits(t *testing.T) {
	for name, c := range map[string]struct {
		setting      string
		inSync, want []int32
	}{
		"two of three needed":   {"2", []int32{0, 1}, nil},
		"three of three needed": {"3", []int32{0, 1}, []int32{7}},
		"three of four needed":  {"3", []int32{0, 1, 2}, nil},
		"a hidden setting":      {"", []int32{0, 1}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 3)
			r.fill(0, 0, 10, nil, 5)
			leader := r.fake.CoordinatorFor(testGroup)
			r.must(r.fake.MoveTopicPartition(testTopic, 0, leader))
			r.onRequest(func(request kmsg.Request) kmsg.Response {
				switch request := request.(type) {
				case *kmsg.MetadataRequest:
					return r.metadata(request, -1, kmsg.MetadataResponseTopicPartition{Leader: leader, Replicas: append([]int32{7}, c.inSync...), ISR: c.inSync})
				case *kmsg.DescribeConfigsRequest:
					return minInSync(request, c.setting)
				}
				return nil
			})
			if down := r.snapshot().BrokersDown; !slices.Equal(down, c.want) {
				t.Errorf("brokers %v are down, want %v", down, c.want)
			}
		})
	}
}

func TestRecordsOnTheirWayToAFollowerAreNotHidden(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 10, nil, 10)
	var ends atomic.Int64
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		switch request := request.(type) {
		case *kmsg.MetadataRequest:
			return r.metadata(request, -1, kmsg.MetadataResponseTopicPartition{Replicas: []int32{0, 7}, ISR: []int32{0}})
		case *kmsg.DescribeConfigsRequest:
			return minInSync(request, "")
		case *kmsg.ListOffsetsRequest:
			if request.Topics[0].Partitions[0].Timestamp == -1 { // each end is further than the last
				response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
				response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: testTopic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 10 + ends.Add(1)}}}}
				return response
			}
		}
		return nil
	})
	if p := r.snapshot().Partitions[0]; !p.Lag().Known {
		t.Error(p.Detail())
	}
}

func TestBrokersThatLeftWithMostOfAPartitionsCopiesAreNamed(t *testing.T) {
	for name, c := range map[string]struct{ replicas, inSync, want []int32 }{
		"two of three":   {[]int32{8, 0, 7}, []int32{0}, []int32{7, 8}},
		"one of three":   {[]int32{0, 1, 7}, []int32{0, 1}, nil},
		"a reassignment": {[]int32{0, 1, 2}, []int32{0}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 1)
			r.fill(0, 0, 10, nil, 5)
			r.onRequest(func(request kmsg.Request) kmsg.Response {
				if metadata, ok := request.(*kmsg.MetadataRequest); ok {
					return r.metadata(metadata, -1, kmsg.MetadataResponseTopicPartition{Replicas: c.replicas, ISR: c.inSync})
				}
				return nil
			})
			if down := r.snapshot().BrokersDown; !slices.Equal(down, c.want) {
				t.Errorf("brokers %v are down, want %v", down, c.want)
			}
		})
	}
}

func TestRecordsThatTheHighWatermarkHidesAreNoLagOfZero(t *testing.T) {
	const hidden = "min.insync.replicas"
	for name, c := range map[string]struct {
		inSync    []int32
		minInSync string
		written   kmsg.ListOffsetsResponseTopicPartition
		detail    string
	}{
		"with the leader alone":      {[]int32{0}, "2", kmsg.ListOffsetsResponseTopicPartition{Offset: 55}, hidden},
		"with two of three needed":   {[]int32{0, 7}, "3", kmsg.ListOffsetsResponseTopicPartition{Offset: 55}, hidden},
		"with nothing hidden":        {[]int32{0}, "2", kmsg.ListOffsetsResponseTopicPartition{Offset: 10}, ""},
		"on their way to a replica":  {[]int32{0, 7}, "2", kmsg.ListOffsetsResponseTopicPartition{Offset: 55}, ""},
		"whose setting is not shown": {[]int32{0, 7}, "", kmsg.ListOffsetsResponseTopicPartition{Offset: 55}, hidden},
		"with all in sync":           {[]int32{0, 7, 8}, "5", kmsg.ListOffsetsResponseTopicPartition{Offset: 55}, ""},
		"that cannot be counted":     {[]int32{0}, "2", kmsg.ListOffsetsResponseTopicPartition{ErrorCode: kerr.InvalidRequest.Code}, "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 1)
			r.fill(0, 0, 10, nil, 10)
			var configReads atomic.Int32
			r.onRequest(func(request kmsg.Request) kmsg.Response {
				switch request := request.(type) {
				case *kmsg.MetadataRequest:
					return r.metadata(request, -1, kmsg.MetadataResponseTopicPartition{Replicas: []int32{0, 7, 8}, ISR: c.inSync})
				case *kmsg.DescribeConfigsRequest:
					if request.Resources[0].ResourceName == testTopic {
						configReads.Add(1)
					}
					return minInSync(request, c.minInSync)
				case *kmsg.ListOffsetsRequest:
					if request.ReplicaID == -2 {
						response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
						response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: testTopic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{c.written}}}
						return response
					}
				}
				return nil
			})
			for range 2 {
				p := r.snapshot().Partitions[0]
				if p.Lag().Known != (c.detail == "") || !strings.Contains(p.Detail(), c.detail) || (p.Fault.Visible.Value == 10) != (c.detail == hidden) {
					t.Errorf("lag is %v: %+v", p.Lag(), p.Fault)
				}
			}
			if reads := configReads.Load(); reads > 1 {
				t.Errorf("the setting was read %d times", reads)
			}
		})
	}
}

func TestASecondOpinionIsNotSoughtAtEveryCall(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 10, nil, 5)
	var opinions atomic.Int32
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		if metadata, ok := request.(*kmsg.MetadataRequest); ok && len(metadata.Topics) == 0 {
			opinions.Add(1)
		}
		return nil
	})
	const calls = 200
	for range calls {
		r.snapshot()
	}
	// The rig's patience is over before so many could fall due.
	if n := opinions.Load(); n == 0 || n > calls/4 {
		t.Errorf("%d calls sought %d opinions", calls, n)
	}
}

func TestSuggestedCommandsDoNotGoToABrokerThatIsDown(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 10, nil, 5)
	down, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
	r.must(err)
	r.must(down.Close())
	alive := r.fake.ListenAddrs()[0]
	r.client, err = New(Config{Brokers: []string{down.Addr().String(), alive}, Timeout: patience})
	r.must(err)
	defer r.client.Close()
	r.snapshot()
	if got := r.client.Facts(r.ctx, lag.FactsQuery{}).Access.Bootstrap; got != alive {
		t.Errorf("commands go to %s, want %s", got, alive)
	}
}
