package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestSendAgreesOnAVersionWithEitherKindOfHeader(t *testing.T) {
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "orders"))
	defer fake.Close()
	p := NewPool(t.Context(), fake.ListenAddrs()[0], Options{Sarama: sarama.NewConfig()})
	defer p.Close()
	for _, newest := range []int16{8, 9, 12} { // headers are flexible from 9
		response, err := Send[*kmsg.MetadataResponse](t.Context(), p, &kmsg.MetadataRequest{Version: newest}, Terms{})
		if err != nil || response.Version != newest || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 3 {
			t.Errorf("version %d gave %+v, %v", newest, response, err)
		}
	}
	_, err := Send[*kmsg.MetadataResponse](t.Context(), p, &kmsg.MetadataRequest{Version: 99}, Terms{OldestVersion: 99})
	if !errors.Is(err, sarama.ErrUnsupportedVersion) || p.Doubted() {
		t.Errorf("a version that the broker lacks gave %v, and doubted is %t", err, p.Doubted())
	}
}

func TestSendAllAnswersInOrderThoughOneOfItsConnectionsHasDied(t *testing.T) {
	topics := []string{"a", "b", "c"}
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topics...))
	defer fake.Close()
	p := NewPool(t.Context(), fake.ListenAddrs()[0], Options{Sarama: sarama.NewConfig()})
	defer p.Close()
	var requests []kmsg.Request
	for _, topic := range topics {
		requests = append(requests, &kmsg.MetadataRequest{Version: 11, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}})
	}
	for dead := range topics {
		responses, _, err := SendAll(t.Context(), p, Terms{}, requests...)
		if err != nil || len(p.idle) != len(topics) {
			t.Fatalf("got %v, with %d connections left", err, len(p.idle))
		}
		for i, response := range responses {
			if got := *response.(*kmsg.MetadataResponse).Topics[0].Topic; got != topics[i] {
				t.Errorf("response %d is about %s", i, got)
			}
		}
		_ = p.idle[dead].socket.Close()
	}
}

func TestAThrottledConnectionRests(t *testing.T) {
	fake := kfake.MustCluster(kfake.NumBrokers(1))
	defer fake.Close()
	var requests atomic.Int64
	fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		requests.Add(1)
		return &kmsg.MetadataResponse{Version: request.GetVersion(), ThrottleMillis: 60_000}, nil, true
	})
	p := NewPool(t.Context(), fake.ListenAddrs()[0], Options{Sarama: sarama.NewConfig()})
	defer p.Close()
	_, first := Send[*kmsg.MetadataResponse](t.Context(), p, &kmsg.MetadataRequest{Version: 11}, Terms{})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, second := Send[*kmsg.MetadataResponse](ctx, p, &kmsg.MetadataRequest{Version: 11}, Terms{})
	if first != nil || !TimedOut(second) || requests.Load() != 1 {
		t.Errorf("got %v and then %v, after %d requests", first, second, requests.Load())
	}
}

func frame(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(body)+4)), correlationID), body...)
}

func TestAHeadersTaggedFieldsAreSkipped(t *testing.T) {
	sent := &kmsg.ListOffsetsResponse{Version: 8, ThrottleMillis: 7}
	got := &kmsg.ListOffsetsResponse{Version: 8}
	twoTags := []byte{2, 0, 3, 'a', 'b', 'c', 5, 0}
	if err := readResponse(bytes.NewReader(frame(twoTags, sent.AppendTo(nil))), got, Terms{}); err != nil || got.ThrottleMillis != 7 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzAFrameIsReadToItsEndAndNoFurtherThanAdmitted(f *testing.F) {
	for _, version := range []int16{4, 11, 12} { // headers are flexible from 12
		response := &kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{{Topic: "t", Partitions: make([]kmsg.FetchResponseTopicPartition, 2)}}}
		f.Add(append(frame(make([]byte, version/12), response.AppendTo(nil)), "next"...), uint8(version))
	}
	f.Add([]byte{0x7f, 0xff, 0xff, 0xff, 0x40, 0, 0, 0, 1}, uint8(11))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x40, 0, 0, 0}, uint8(11))
	f.Fuzz(func(t *testing.T, stream []byte, version uint8) {
		const header, most = 8, 1 << 12
		socket, admitted := bytes.NewReader(stream), int64(0)
		err := readResponse(socket, &kmsg.FetchResponse{Version: int16(version % 13)}, Terms{Admit: func(size int64, _ io.Reader) error {
			if size > most {
				return errors.New("too large")
			}
			admitted = size
			return nil
		}})
		if read := socket.Size() - int64(socket.Len()); admitted < 0 || read > header+admitted || err == nil && read != header+admitted {
			t.Errorf("%d bytes were read of a frame of %d, with %v", read, admitted, err)
		}
	})
}
