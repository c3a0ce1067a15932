package wiretap_test

import (
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/wiretap"
)

var (
	versions = new(kmsg.RequestFormatter).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)
	metadata = new(kmsg.RequestFormatter).AppendRequest(nil, kmsg.NewPtrMetadataRequest(), 2)
)

// tapped runs a test on one broker and a fake clock.
func tapped(t *testing.T, test func(t *testing.T, network *wiretap.Network, dial func() net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		var virtual kfake.VirtualNetwork
		network := &wiretap.Network{Inner: virtual.Listen}
		cluster := kfake.MustCluster(kfake.Ports(9092), kfake.ListenFn(network.Listen))
		defer cluster.Close()
		test(t, network, func() net.Conn {
			conn, err := virtual.DialContext(t.Context(), "tcp", cluster.ListenAddrs()[0])
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = conn.Close() })
			return conn
		})
	})
}

func receive(conn net.Conn) error {
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	var size [4]byte
	if _, err := io.ReadFull(conn, size[:]); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, int(size[2])<<8|int(size[3])))
	return err
}

func exchange(conn net.Conn) error {
	if _, err := conn.Write(versions); err != nil {
		return io.EOF
	}
	return receive(conn)
}

func TestPipelinedRequestsShareOneDelayAndAreCounted(t *testing.T) {
	tapped(t, func(t *testing.T, network *wiretap.Network, dial func() net.Conn) {
		network.SetDelay(5 * time.Millisecond)
		conn, start := dial(), time.Now()
		for piece := range slices.Chunk(slices.Concat(versions, metadata, versions, metadata, metadata), 5) {
			if _, err := conn.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		for range 5 {
			if err := receive(conn); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); took != 5*time.Millisecond {
			t.Errorf("five pipelined requests took %v, want 5ms", took)
		}
		want := map[int16]int64{kmsg.ApiVersions.Int16(): 2, kmsg.Metadata.Int16(): 3}
		if got := network.Requests(); !maps.Equal(got, want) || network.TotalRequests() != 5 {
			t.Errorf("counted %v, %d in all; want %v", got, network.TotalRequests(), want)
		}
	})
}

func TestFaultsBreakExchangesUntilTheyEnd(t *testing.T) {
	for fault, want := range map[wiretap.Fault]error{
		wiretap.Silent: os.ErrDeadlineExceeded, wiretap.HangUp: io.EOF,
		wiretap.Truncate: io.ErrUnexpectedEOF, wiretap.Refuse: io.EOF,
	} {
		tapped(t, func(t *testing.T, network *wiretap.Network, dial func() net.Conn) {
			network.Broker(0).SetFault(fault)
			conn := dial()
			if err := exchange(conn); !errors.Is(err, want) {
				t.Errorf("%v: got %v, want %v", fault, err, want)
			}
			network.Broker(0).SetFault(wiretap.None)
			if err := exchange(dial()); err != nil {
				t.Errorf("no longer %v: %v", fault, err)
			}
			if late := receive(conn) == nil; late != (fault == wiretap.Silent) {
				t.Errorf("no longer %v: late response = %t", fault, late)
			}
		})
	}
}

func TestOnlyOpenConnectionsAreClosedOrStranded(t *testing.T) {
	for want, breakOpen := range map[error]func(*wiretap.Broker){
		io.EOF: (*wiretap.Broker).CloseConnections, os.ErrDeadlineExceeded: (*wiretap.Broker).StrandConnections,
	} {
		tapped(t, func(t *testing.T, network *wiretap.Network, dial func() net.Conn) {
			old := dial()
			synctest.Wait()
			breakOpen(network.Broker(0))
			if err := exchange(old); !errors.Is(err, want) {
				t.Errorf("old connection: got %v, want %v", err, want)
			}
			if err := exchange(dial()); err != nil {
				t.Errorf("new connection: %v", err)
			}
		})
	}
}
