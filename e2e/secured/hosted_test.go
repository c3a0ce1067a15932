package secured

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// limitConnects answers some logins as MSK does when it has had too many new connections.
func (f fake) limitConnects(refuse func() bool) {
	f.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("[5e0c1d2a]: Too many connects")
		if !refuse() {
			return nil, nil, false
		}
		return response, nil, true
	})
}

func TestTooManyConnectsIsWaitedOutAndIsNoBadPassword(t *testing.T) {
	f := startFake(t, true)
	var logins atomic.Int32
	var mended atomic.Bool
	f.limitConnects(func() bool { logins.Add(1); return !mended.Load() })
	get, _ := serve(t, f.yaml(t, f.broker, login("PLAIN", "app", password)))
	began := time.Now()
	get("/v1/lag?group="+group, http.StatusServiceUnavailable, "KAFKA_UNAVAILABLE", "Toomanyconnects")
	// Each refusal holds new connections off for half a second or more, though a few may be under way.
	if most := 2 * (1 + int32(time.Since(began)/(time.Second/2))); logins.Load() > most {
		t.Errorf("%d logins were tried, want %d at most", logins.Load(), most)
	}
	mended.Store(true)
	get("/v1/lag?group="+group, http.StatusOK, `"totalPending":"6"`)
}

func TestAClustersClientIDReachesItsBrokersAsWritten(t *testing.T) {
	const id, idAt = "lagquery,ws_dfat=true", 14
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	get, _ := serve(t, newFolder(t).yaml(t, listener.Addr().String(), fmt.Sprintf("client_id: %q", id)))
	head := make(chan []byte, 1)
	go func() {
		request := make([]byte, idAt+len(id))
		if socket, err := listener.Accept(); err == nil {
			_, _ = io.ReadFull(socket, request) // a short one fails below
			socket.Close()
		}
		listener.Close()
		head <- request
	}()
	get("/v1/lag?group="+group, http.StatusServiceUnavailable)
	if request := <-head; string(request[idAt:]) != id {
		t.Errorf("the first request began with %q", request)
	}
}
