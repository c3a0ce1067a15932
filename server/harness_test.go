package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type lagFunc func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error)

// fakeAPI answers GetGroupLag as told, and echoes the window of EstimateCatchUp.
type fakeAPI struct {
	lagv1.UnimplementedLagServiceServer
	lag lagFunc
}

func (f fakeAPI) GetGroupLag(ctx context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
	return f.lag(ctx, req)
}

func (fakeAPI) EstimateCatchUp(_ context.Context, req *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error) {
	return &lagv1.EstimateCatchUpResponse{ObservedSeconds: req.GetWindow().AsDuration().Seconds()}, nil
}

func echoGroup(_ context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
	return &lagv1.GroupLag{Group: req.GetGroup()}, nil
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// harness is a server on in-memory listeners, so that it can run on a fake clock.
type harness struct {
	t        *testing.T
	httpPipe *bufconn.Listener
	grpcPipe *bufconn.Listener
	server   *Server
	baseURL  string
	// header goes with every HTTP request.
	header http.Header
	web    *http.Client
	conn   *grpc.ClientConn
	api    lagv1.LagServiceClient
	log    *logBuffer
	// stop shuts the server down, and returns what Serve returned.
	stop func() error
}

func start(t *testing.T, cfg Config, lag lagFunc) *harness {
	t.Helper()
	return startAPI(t, cfg, fakeAPI{lag: lag})
}

func startAPI(t *testing.T, cfg Config, api lagv1.LagServiceServer) *harness {
	t.Helper()
	const pipeBytes = 256 << 10
	h := harness{t: t, httpPipe: bufconn.Listen(pipeBytes), grpcPipe: bufconn.Listen(pipeBytes), log: &logBuffer{}}
	cfg.Logger = slog.New(slog.NewJSONHandler(h.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	h.server, err = newServer(cfg, api, h.httpPipe, h.grpcPipe)
	must(t, err)
	h.stop = serveInBackground(t, h.server)
	return h.connected(nil)
}

// connected is the same server seen over new connections, which are plaintext if config is nil.
func (h harness) connected(config *tls.Config) *harness {
	transport := insecure.NewCredentials()
	if h.baseURL = "http://localhost"; config != nil {
		h.baseURL, transport = "https://localhost", credentials.NewTLS(config)
	}
	h.web = &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   config,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return h.httpPipe.DialContext(ctx) },
	}}
	var err error
	h.conn, err = grpc.NewClient("passthrough:///127.0.0.1", grpc.WithTransportCredentials(transport),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return h.grpcPipe.DialContext(ctx) }))
	must(h.t, err)
	h.t.Cleanup(func() { _ = h.conn.Close() })
	h.api = lagv1.NewLagServiceClient(h.conn)
	return &h
}

// with adds a header to the requests that follow.
func (h harness) with(name, value string) *harness {
	header := http.Header{}
	maps.Copy(header, h.header.Clone())
	header.Add(name, value)
	h.header = header
	return &h
}

func (h *harness) withToken(token string) *harness { return h.with("Authorization", "Bearer "+token) }

// ctx carries the same headers to a gRPC call.
func (h *harness) ctx() context.Context {
	sent := metadata.MD{}
	for name, values := range h.header {
		sent.Append(name, values...)
	}
	return metadata.NewOutgoingContext(h.t.Context(), sent)
}

func serveInBackground(t *testing.T, s *Server) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- s.Serve(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// answer is an HTTP response. Its status is 0 if the connection failed.
type answer struct {
	status int
	header http.Header
	text   string

	Group   string
	Message string
	Details []struct {
		Reason, Domain string
		Metadata       map[string]string
	}
}

func (h *harness) get(target string) answer { return h.send(http.MethodGet, target, nil) }

func (h *harness) send(method, target string, body io.Reader) answer {
	req, err := http.NewRequestWithContext(h.t.Context(), method, h.baseURL+target, body)
	if err != nil {
		return answer{text: err.Error()}
	}
	maps.Copy(req.Header, h.header)
	resp, err := h.web.Do(req)
	if err != nil {
		return answer{text: err.Error()}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{text: err.Error()}
	}
	a := answer{status: resp.StatusCode, header: resp.Header, text: string(text)}
	if strings.HasPrefix(target, "/hooks/") || method == http.MethodOptions || target == "/metrics" && a.status == http.StatusOK {
		return a
	}
	if err := json.Unmarshal(text, &a); err != nil || resp.Header.Get("Content-Type") != "application/json" {
		h.t.Errorf("%s %s: the answer is not JSON: %v: %.200s", method, target, err, text)
	}
	return a
}

func (a answer) wantError(t *testing.T, status int, reason string, phrases ...string) {
	t.Helper()
	if a.status != status || len(a.Details) != 1 || a.Details[0].Reason != reason || a.Details[0].Domain != "lagquery" {
		t.Fatalf("got %d %s, want %d with reason %s", a.status, a.text, status, reason)
	}
	for _, phrase := range phrases {
		if !strings.Contains(a.Message, phrase) {
			t.Errorf("message %q lacks %q", a.Message, phrase)
		}
	}
}
