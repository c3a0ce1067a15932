package cluster

import (
	"context"
	"net"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
)

func TestABrokerThatDoesNotAnswerIsAskedForItsOpinionLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var asked []int
		c := New(t.Context(), nil, wire.Options{Sarama: sarama.NewConfig(), Dial: func(context.Context, string, string) (net.Conn, error) {
			asked = append(asked, int(time.Since(began).Seconds()))
			return nil, syscall.EHOSTUNREACH
		}}, nil)
		n := c.Node("127.0.0.1:1")
		n.fencing.noteListed(map[int32]string{1: n.address, 2: "127.0.0.1:2"})
		for range 100 {
			if c.seekOpinions(t.Context(), n); n.Confirm(t.Context()) {
				t.Fatal("the broker was confirmed by nobody")
			}
			time.Sleep(100 * time.Millisecond)
		}
		if want := []int{0, 0, 1, 3, 6, 9}; !slices.Equal(asked, want) {
			t.Errorf("it was asked at the seconds %v, want %v", asked, want)
		}
	})
}
