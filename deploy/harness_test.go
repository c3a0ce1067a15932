package deploy

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/server"
	"github.com/lagquery/lagquery/service"
)

const (
	group = "orders-service"
	topic = "orders"
	// A call must outlast a member's commit interval: Kafka's default, or the slowest that the examples promise.
	usualCommits = 5 * time.Second
	slowCommits  = time.Minute
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a real server whose group has one member, and either is caught up or never will be.
type site struct {
	*service.Service
	listening *server.Server
	brokers   []string
	caughtUp  bool
	askedWait atomic.Int64
}

// CheckCaughtUp spares the tests a wait that can only end in a no.
func (s *site) CheckCaughtUp(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	s.askedWait.Store(int64(req.GetWait().AsDuration()))
	if !s.caughtUp {
		req.Wait = durationpb.New(0)
	}
	return s.Service.CheckCaughtUp(ctx, req)
}

func onBothSites(t *testing.T, test func(*testing.T, *site)) {
	t.Run("caught up", func(t *testing.T) { test(t, newSite(t, true)) })
	t.Run("lagging", func(t *testing.T) { test(t, newSite(t, false)) })
}

func newSite(t *testing.T, caughtUp bool) *site {
	cluster, err := testkafka.StartFake()
	must(t, err)
	t.Cleanup(cluster.Close)
	kafka, err := kafkaclient.New(kafkaclient.Config{Brokers: cluster.Brokers})
	must(t, err)
	t.Cleanup(func() { kafka.Close() })
	api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: kafka}}})
	must(t, err)
	t.Cleanup(api.Close)

	s := &site{Service: api, brokers: cluster.Brokers, caughtUp: caughtUp}
	s.listening, err = server.Listen(server.Config{HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}, s)
	must(t, err)
	inBackground(t, s.listening.Serve)
	s.stageGroup(t, cluster.Brokers)
	return s
}

// stageGroup returns once the member has joined, so that only its backlog can fail a gate.
func (s *site) stageGroup(t *testing.T, brokers []string) {
	kafka, err := stage.New(brokers)
	must(t, err)
	t.Cleanup(kafka.Close)
	must(t, kafka.CreateTopic(t.Context(), topic, 1))
	must(t, kafka.Append(t.Context(), stage.Batch{Topic: topic, Count: 100}))
	must(t, kafka.Commit(t.Context(), group, topic, stage.Offsets{0: 40}))
	member := stage.Consumer{Group: group, Topics: []string{topic}, Capacity: 1000, CommitEvery: 100 * time.Millisecond}
	if !s.caughtUp {
		member.Hang = &stage.Position{Topic: topic, Offset: 40}
	}
	inBackground(t, func(ctx context.Context) error { return kafka.Consume(ctx, member) })
	joined, err := s.Service.CheckCaughtUp(t.Context(), &lagv1.CheckCaughtUpRequest{
		Group: group, MinMembers: 1, MaxPending: new(int64(100)), Wait: durationpb.New(time.Minute),
	})
	if !joined.GetCaughtUp() {
		t.Fatalf("the member did not join: %v, %v", joined, err)
	}
}

func inBackground(t *testing.T, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
}

// replay sends an example's request here, in place of the host that it names.
func (s *site) replay(t *testing.T, method, address, body string, timeout time.Duration) (status int, answer []byte) {
	t.Helper()
	target, err := url.Parse(address)
	must(t, err)
	target.Host = s.listening.HTTPAddr()
	req, err := http.NewRequestWithContext(t.Context(), method, target.String(), strings.NewReader(body))
	must(t, err)
	resp, err := (&http.Client{Timeout: timeout}).Do(req)
	must(t, err)
	defer resp.Body.Close()
	answer, err = io.ReadAll(resp.Body)
	must(t, err)
	return resp.StatusCode, answer
}

// judge checks the tool's verdict, and that the last call waited long enough but not too long.
func (s *site) judge(t *testing.T, passed bool, answer []byte, commitEvery, timeout time.Duration) {
	t.Helper()
	if passed != s.caughtUp || !passed && !strings.Contains(string(answer), "60 records pending") {
		t.Errorf("passed is %v, on %s", passed, answer)
	}
	if wait := time.Duration(s.askedWait.Load()); wait <= commitEvery || wait >= timeout {
		t.Errorf("wait is %v: want it above the commit interval of %v, and below the timeout of %v", wait, commitEvery, timeout)
	}
}

// eachManifest refuses any field that Manifest lacks, so a misspelt one cannot pass.
func eachManifest[Manifest any](t *testing.T, dir string, test func(t *testing.T, m Manifest, commitEvery time.Duration)) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if len(paths) < 2 {
		t.Fatalf("%s has the examples %v: %v", dir, paths, err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := os.Open(path)
			must(t, err)
			defer file.Close()
			decoder := yaml.NewDecoder(file)
			decoder.KnownFields(true)
			var manifest Manifest
			must(t, decoder.Decode(&manifest))
			commitEvery := usualCommits
			if strings.Contains(path, "slow-commits") {
				commitEvery = slowCommits
			}
			test(t, manifest, commitEvery)
		})
	}
}
