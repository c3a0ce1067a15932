package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// patience bounds every wait, so that a hang is a failure with a message. It is no measure of speed.
const patience = 90 * time.Second

// server is a running `lagquery serve`.
type server struct {
	lagv1.LagServiceClient
	httpAddr string
	conn     *grpc.ClientConn
	process  *testkafka.Process
}

func startServer(ctx context.Context, brokers []string, flags ...string) (*server, error) {
	return startServerWith(ctx, brokers, nil, flags...)
}

func startServerWith(ctx context.Context, brokers, variables []string, flags ...string) (*server, error) {
	serve := exec.Command(binary, append([]string{"serve", "--brokers", strings.Join(brokers, ","),
		"--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0"}, flags...)...)
	serve.Env = append(serve.Environ(), variables...)
	process, err := testkafka.StartProcess(serve)
	if err != nil {
		return nil, err
	}
	s := &server{process: process}
	if err := s.connect(ctx); err != nil {
		process.Kill()
		return nil, err
	}
	return s, nil
}

func (s *server) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	line, err := s.process.AwaitLine(ctx, `"msg":"listening"`)
	if err != nil {
		return err
	}
	var listening struct {
		HTTP string `json:"http"`
		GRPC string `json:"grpc"`
	}
	if err = json.Unmarshal([]byte(line), &listening); err != nil {
		return fmt.Errorf("read the addresses in %q: %w", line, err)
	}
	if s.conn, err = grpc.NewClient(listening.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials())); err != nil {
		return err
	}
	s.httpAddr, s.LagServiceClient = listening.HTTP, lagv1.NewLagServiceClient(s.conn)
	return nil
}

// stop fails unless the server exits with 0, which it does not after a crash or a data race.
func (s *server) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.conn.Close(); err != nil {
		return err
	}
	httpClient.CloseIdleConnections()
	return s.process.Stop(ctx, syscall.SIGINT) // SIGTERM would wait out the shutdown delay
}

// ownServer starts a server that has not yet been asked anything, for one test.
func ownServer(t *testing.T, brokers ...string) *server {
	t.Helper()
	if slices.Equal(brokers, sharedCluster.Brokers) {
		return ownServerWith(t, brokers, patientWithKafka)
	}
	return ownServerWith(t, brokers)
}

func ownServerWith(t *testing.T, brokers []string, flags ...string) *server {
	t.Helper()
	s, err := startServer(t.Context(), brokers, flags...)
	must(t, err)
	t.Cleanup(func() {
		if err := s.stop(context.WithoutCancel(t.Context())); err != nil {
			t.Error(err)
		}
	})
	return s
}

// httpClient uses no proxy and follows no redirect.
var httpClient = &http.Client{
	Transport:     &http.Transport{},
	Timeout:       patience,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s *server) get(t *testing.T, path string) (statusCode int, body []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.httpAddr+path, http.NoBody)
	must(t, err)
	response, err := httpClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, body
}
