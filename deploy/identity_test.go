//go:build deploytools

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/internal/authz/testissuer"
)

// The chart's example is served as it is, but for its hosts, which become the test's own.
func TestTheChartsExampleLetsInGitHubActionsAndKEDA(t *testing.T) {
	binary, gitHub, kubernetes := build(t, "../cmd/lagquery"), testissuer.Start(t), testissuer.StartLikeKubernetes(t)
	prometheus := httptest.NewServer(http.NotFoundHandler())
	defer prometheus.Close()
	r := render(t, companyValues, "--set=settings.clusters[0].prometheus.url="+prometheus.URL,
		"--set=settings.auth.oidc[0].issuer="+gitHub.URL, "--set=settings.auth.oidc[1].issuer="+kubernetes.URL,
		"--set=settings.auth.oidc[1].ca_file="+kubernetes.CAFile, "--set=settings.auth.oidc[1].token_file="+kubernetes.TokenFile)
	httpAddr, grpcAddr := startOnLoopback(t, binary, r.mount(t, map[string]map[string]string{
		"kafka-client": {"client.properties": "bootstrap.servers=" + newSite(t, true).brokers[0] + "\n"},
	}))

	for repository, want := range map[string]string{"acme/orders": "<nil>", "stranger/orders": "exit status 2"} {
		if output, err := runWorkflow(t, binary, grpcAddr, gitHub, repository); fmt.Sprint(err) != want {
			t.Errorf("in %s, the job ended with %v: %s", repository, err, output)
		}
	}

	scaler := kubernetes.Token(testissuer.Claims{"sub": scalersSubject(t)})
	wantStatus(t, bearing(scaler), "http://"+httpAddr+"/v1/consumers?group="+group, http.StatusOK)
	wantStatus(t, bearing(scaler), "http://"+httpAddr+"/v1/consumers?group=billing", http.StatusForbidden)
	scraper := kubernetes.Token(testissuer.Claims{"kubernetes.io": testissuer.Claims{"namespace": "monitoring"}})
	wantStatus(t, bearing(scraper), "http://"+httpAddr+"/metrics", http.StatusOK)
}

// runWorkflow runs the example's step as GitHub would, beside a stand-in for its token service.
func runWorkflow(t *testing.T, binary, server string, issuer *testissuer.Issuer, repository string) ([]byte, error) {
	var workflow struct {
		Jobs struct {
			Gate struct{ Steps [1]struct{ Run string } }
		}
	}
	text, err := os.ReadFile("ci/github-actions.yaml")
	must(t, err)
	must(t, yaml.Unmarshal(text, &workflow))
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-job's" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"value": issuer.Token(testissuer.Claims{"repository": repository, "aud": r.FormValue("audience")})})
	}))
	defer tokens.Close()
	step := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", workflow.Jobs.Gate.Steps[0].Run)
	step.Env = []string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "RUNNER_TEMP=" + t.TempDir(), "LAGQUERY_SERVER=" + server,
		"ACTIONS_ID_TOKEN_REQUEST_URL=" + tokens.URL + "/?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=the-job's",
	}
	step.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := step.CombinedOutput()
	if step.Process != nil {
		_ = syscall.Kill(-step.Process.Pid, syscall.SIGKILL) // as a runner ends what a job leaves behind
	}
	return output, err
}

// scalersSubject is the sub claim of the tokens that KEDA gets under the example.
func scalersSubject(t *testing.T) string {
	var authentication struct {
		Metadata struct{ Namespace string }
		Spec     struct {
			Tokens [1]struct {
				Account string `yaml:"serviceAccountName"`
			} `yaml:"boundServiceAccountToken"`
		}
	}
	text, err := os.ReadFile("keda/identity-token.yaml")
	must(t, err)
	_, second, _ := strings.Cut(string(text), "\n---\n")
	must(t, yaml.Unmarshal([]byte(second), &authentication))
	return "system:serviceaccount:" + authentication.Metadata.Namespace + ":" + authentication.Spec.Tokens[0].Account
}

type bearer string

func bearing(token string) *http.Client { return &http.Client{Transport: bearer(token)} }

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}
