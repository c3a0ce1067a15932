package secured

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

const (
	// patience bounds every wait, and is no measure of speed.
	patience = time.Minute

	group, topic = "billing", "orders"
	// Every secret holds this, so that one search finds a leak.
	secretMark    = "s3cret"
	password      = secretMark + "-right"
	wrongPassword = secretMark + "-wrong"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lagquery-secured-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "lagquery")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../cmd/lagquery").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build lagquery: %v\n%s", err, output))
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder holds settings, and the files that they name by relative paths.
type folder string

func newFolder(t *testing.T) folder {
	// The cache of go test learns of the binary's sources only from folders that a test opens.
	for _, sources := range []string{"cmd", "kafkaclient", "server", "service"} {
		must(t, filepath.WalkDir("../../"+sources, func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	return folder(t.TempDir())
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) write(t *testing.T, name, text string) string {
	t.Helper()
	must(t, os.WriteFile(f.path(name), []byte(text), 0o600))
	return f.path(name)
}

// yaml returns the flag for one cluster with these keys.
func (f folder) yaml(t *testing.T, broker, keys string) string {
	t.Helper()
	return "--config=" + f.write(t, "lagquery.yaml", fmt.Sprintf("clusters: [{name: prod, brokers: %q, %s}]", broker, keys))
}

func (f folder) properties(t *testing.T, broker string, lines ...string) string {
	t.Helper()
	return "--kafka-properties=" + f.write(t, "client.properties", "bootstrap.servers="+broker+"\n"+strings.Join(lines, "\n"))
}

// command gives the binary no environment but made-up AWS keys, so that it finds no account and no metadata service.
func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, append(args, "--kafka-timeout=20s")...)
	cmd.Env = []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=" + password,
	}
	return cmd
}

func wantOutput(t *testing.T, args []string, code int, phrases ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := command(ctx, args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Errorf("%v: got %v, want exit %d:\n%s", args, err, code, output)
	}
	wantText(t, string(output), phrases...)
	return string(output)
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
	if strings.Contains(text, secretMark) {
		t.Errorf("a secret is in:\n%s", text)
	}
}

func wantFailedCheck(t *testing.T, settings string, phrases ...string) {
	t.Helper()
	wantOutput(t, []string{"check", settings}, 1, phrases...)
}

// stageBacklog leaves a lag of 7 on 6 records and a transaction's marker. Only a Fetch can count the 6.
func stageBacklog(t *testing.T, brokers []string, options ...kgo.Opt) *stage.Stage {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s, err := stage.New(brokers, options...)
	must(t, err)
	t.Cleanup(s.Close)
	must(t, s.CreateTopic(ctx, topic, 1))
	producer, err := s.NewClient(kgo.TransactionalID("writer"), kgo.DefaultProduceTopic(topic))
	must(t, err)
	defer producer.Close()
	must(t, producer.BeginTransaction())
	for range 10 {
		must(t, producer.ProduceSync(ctx, kgo.StringRecord("order")).FirstErr())
	}
	must(t, producer.EndTransaction(ctx, kgo.TryCommit))
	must(t, s.Commit(ctx, group, topic, stage.Offsets{0: 4}))
	eventually(t, "the marker", func() bool {
		ends, err := s.Ends(ctx, topic)
		return err == nil && ends[0] == 11
	})
	return s
}

func wantBacklog(t *testing.T, settings string) {
	t.Helper()
	wantTotals(t, settings, "6")
}

func wantTotals(t *testing.T, settings, pending string, phrases ...string) {
	t.Helper()
	output := wantOutput(t, []string{"lag", group, "-o", "json", settings}, 0, phrases...)
	var answer struct {
		Lag     string `json:"totalLag"`
		Pending string `json:"totalPending"`
	}
	if err := json.Unmarshal([]byte(output), &answer); err != nil || answer.Lag != "7" || answer.Pending != pending {
		t.Errorf("want a lag of 7 with %s pending, got %v:\n%s", pending, err, output)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
