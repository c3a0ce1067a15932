package slack

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gorilla/websocket"
	"google.golang.org/protobuf/proto"
)

// startSocketMode connects an adapter to a Slack on loopback, and gives Slack's end of each connection.
func startSocketMode(t *testing.T, api fakeAPI) (h *harness, connections chan *websocket.Conn) {
	t.Helper()
	connections = make(chan *websocket.Conn, 4)
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	sockets := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := upgrader.Upgrade(w, r, nil); err == nil {
			t.Cleanup(func() { _ = conn.Close() })
			connections <- conn
		}
	}))
	t.Cleanup(sockets.Close)
	started := make(chan struct{})
	defer close(started)
	return start(t, Config{AppToken: Secret{Value: "xapp-1"}, APIURL: sockets.URL + "/", Transport: inMemory(func(w http.ResponseWriter, r *http.Request) {
		if <-started; r.URL.Path != "/apps.connections.open" {
			h.receivePost(w, r)
			return
		}
		fmt.Fprintf(w, `{"ok":true,"url":"ws://%s"}`, sockets.Listener.Addr())
	})}, api), connections
}

func sendCommand(t *testing.T, conn *websocket.Conn, envelope, text string) {
	t.Helper()
	must(t, conn.WriteJSON(map[string]any{
		"type": "slash_commands", "envelope_id": envelope, "accepts_response_payload": true,
		"payload": map[string]string{"command": "/lag", "text": text, "response_url": responseURL},
	}))
}

func readAck(t *testing.T, conn *websocket.Conn, envelope string) message {
	t.Helper()
	var ack struct {
		Envelope string  `json:"envelope_id"`
		Payload  message `json:"payload"`
	}
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	if must(t, conn.ReadJSON(&ack)); ack.Envelope != envelope {
		t.Fatalf("got the reply to %q, want that to %q", ack.Envelope, envelope)
	}
	return ack.Payload
}

func TestSocketModeAnswersAcrossDisconnects(t *testing.T) {
	t.Parallel()
	h, connections := startSocketMode(t, answering(ordersLag))
	conn := <-connections
	must(t, conn.WriteJSON(map[string]string{"type": "something new"}))
	sendCommand(t, conn, "1", "orders")
	readAck(t, conn, "1").want(t, "in_channel", "5,800")

	must(t, conn.WriteJSON(map[string]string{"type": "disconnect", "reason": "refresh_requested"}))
	must(t, (<-connections).Close())
	conn = <-connections
	sendCommand(t, conn, "2", "orders")
	readAck(t, conn, "2").want(t, "in_channel", "5,800")

	h.Shutdown(t.Context())
	if _, _, err := conn.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseAbnormalClosure, websocket.CloseNormalClosure) {
		t.Errorf("after shutdown the socket gives %v", err)
	}
}

func TestSocketModeFollowsUpWithoutHoldingUpOthers(t *testing.T) {
	t.Parallel()
	proceed := make(chan struct{})
	h, connections := startSocketMode(t, func(context.Context, proto.Message) (proto.Message, error) { <-proceed; return ordersLag, nil })
	conn := <-connections
	func() {
		defer close(proceed)
		sendCommand(t, conn, "slow", "orders")
		sendCommand(t, conn, "quick", "help")
		readAck(t, conn, "quick").want(t, "ephemeral", "`/lag eta GROUP`")
		readAck(t, conn, "slow").want(t, "ephemeral", "Working on")
	}()
	(<-h.posts).want(t, "in_channel", "5,800")
}

type attempt struct {
	at            time.Time
	authorization string
}

// refusing is a Slack that never gives a socket.
func refusing(attempts chan<- attempt, code int, body string) inMemory {
	return func(w http.ResponseWriter, r *http.Request) {
		attempts <- attempt{time.Now(), r.Header.Get("Authorization")}
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func TestSocketModeTriesForEverWithGrowingPauses(t *testing.T) {
	for code, body := range map[int]string{200: `{"ok":false,"error":"invalid_auth"}`, 404: "", 503: ""} {
		synctest.Test(t, func(t *testing.T) {
			attempts := make(chan attempt, 1)
			h := start(t, Config{AppToken: Secret{Value: "xapp-1"}, Transport: refusing(attempts, code, body)}, answering(ordersLag))
			last := (<-attempts).at
			for n := range 30 {
				next, want := (<-attempts).at, min(time.Second<<n, time.Minute)
				if gap := next.Sub(last); gap < want*3/4 || gap > want {
					t.Errorf("status %d: pause %d is %v, want about %v", code, n, gap, want)
				}
				last = next
			}
			h.command("orders").want(t, "in_channel", "5,800")
			if log := h.logged(); !strings.Contains(log, "cannot connect to Slack") || strings.Contains(log, "xapp-1") {
				t.Errorf("the log must have the failure, and not the token: %s", log)
			}
		})
	}
}

func TestSocketModeWaitsAsLongAsSlackAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := make(chan attempt, 1)
		start(t, Config{AppToken: Secret{Value: "xapp-1"}, Transport: refusing(attempts, http.StatusTooManyRequests, "")}, nil)
		if first, second := <-attempts, <-attempts; second.at.Sub(first.at) < 10*time.Minute {
			t.Errorf("tried again after %v", second.at.Sub(first.at))
		}
	})
}

func TestSocketModeTakesUpAReplacedToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, attempts := filepath.Join(t.TempDir(), "token"), make(chan attempt, 1)
		must(t, os.WriteFile(file, []byte("xapp-old\n"), 0o600))
		start(t, Config{AppToken: Secret{File: file}, Transport: refusing(attempts, http.StatusOK, `{"ok":false,"error":"token_revoked"}`)}, nil)
		first, _ := <-attempts, <-attempts
		must(t, os.WriteFile(file, []byte("xapp-new\n"), 0o600))
		if third := <-attempts; first.authorization != "Bearer xapp-old" || third.authorization != "Bearer xapp-new" {
			t.Errorf("sent %q, and later %q", first.authorization, third.authorization)
		}
	})
}
