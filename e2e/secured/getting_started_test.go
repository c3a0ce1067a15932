package secured

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/transcript"
)

// The login in the page's client.properties.
const pageUser, pagePassword = "ops", "change-me"

func TestGettingStarted(t *testing.T) {
	f := startFake(t, true, kfake.Superuser("SCRAM-SHA-512", pageUser, pagePassword))
	followGettingStarted(t, f.folder, f.stage, f.broker)
}

func followGettingStarted(t *testing.T, f folder, s *stage.Stage, broker string) {
	stagePayments(t, s)
	shell := transcript.Shell{
		Dir:       string(f),
		Env:       []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "LAGQUERY_KAFKA_TIMEOUT=20s"},
		Addresses: []string{"kafka.example.com:9093", broker},
	}
	shell.Follow(t, "../../docs/getting-started.md")
}

// stagePayments runs one group that has read everything, and leaves another stopped 300 records behind.
func stagePayments(t *testing.T, s *stage.Stage) {
	ctx := t.Context()
	must(t, s.CreateTopic(ctx, "payments", 1))
	must(t, s.Append(ctx, stage.Batch{Topic: "payments", Count: 1000, Timestamp: time.Now().Add(-5 * time.Minute)}))
	must(t, s.Commit(ctx, "payments-audit", "payments", stage.Offsets{0: 700}))
	must(t, s.Commit(ctx, "payments-service", "payments", stage.Offsets{0: 1000}))
	stopped := make(chan error)
	go func() {
		stopped <- s.Consume(ctx, stage.Consumer{Group: "payments-service", Topics: []string{"payments"}, Capacity: 100, CommitEvery: time.Second})
	}()
	t.Cleanup(func() { must(t, <-stopped) })
	eventually(t, "the consumer to join", func() bool {
		groups, err := s.Admin().DescribeGroups(ctx, "payments-service")
		return err == nil && groups["payments-service"].State == "Stable"
	})
}
