package secured

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lagquery/lagquery/internal/authz/testissuer"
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
	for _, tool := range []string{"curl", "jq", "openssl"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("the page's commands need %s, which .ci/run installs", tool)
		}
	}
	stagePayments(t, s)
	issuer := testissuer.Start(t)
	shell := transcript.Shell{
		Dir:       string(f),
		Env:       append(jobVariables(t, issuer), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "LAGQUERY_KAFKA_TIMEOUT=20s"),
		Addresses: []string{"kafka.example.com:9093", broker, "https://token.actions.githubusercontent.com", issuer.URL},
	}
	shell.Follow(t, "../../docs/getting-started.md")
}

// jobVariables lead to a stand-in for the endpoint at which a GitHub Actions job gets its identity token.
func jobVariables(t *testing.T, issuer *testissuer.Issuer) []string {
	const requestToken = "of-this-job"
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+requestToken {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"value": %q}`, issuer.Token(testissuer.Claims{"aud": r.FormValue("audience"), "repository": "acme/payments"}))
	}))
	t.Cleanup(endpoint.Close)
	return []string{"ACTIONS_ID_TOKEN_REQUEST_URL=" + endpoint.URL + "/?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + requestToken}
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
