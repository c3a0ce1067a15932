package deploy

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/expr-lang/expr"
)

type object struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name string }
}

type analysisTemplate struct {
	Object object `yaml:",inline"`
	Spec   struct {
		Args    []struct{ Name, Value string }
		Metrics [1]struct {
			Name                    string
			Interval                time.Duration
			Count                   int
			FailureLimit            int    `yaml:"failureLimit"`
			ConsecutiveSuccessLimit int    `yaml:"consecutiveSuccessLimit"`
			SuccessCondition        string `yaml:"successCondition"`
			Provider                struct {
				Web struct {
					URL            string
					TimeoutSeconds int `yaml:"timeoutSeconds"`
				}
			}
		}
	}
}

func TestArgoRolloutsPassesOnlyACaughtUpGroup(t *testing.T) {
	onBothSites(t, func(t *testing.T, s *site) {
		eachManifest(t, "argo-rollouts", func(t *testing.T, template analysisTemplate, commitEvery time.Duration) {
			metric := template.Spec.Metrics[0]
			if metric.ConsecutiveSuccessLimit != 1 || metric.FailureLimit < 1 || metric.FailureLimit != metric.Count-1 {
				t.Errorf("want a metric that passes on the first yes, and fails on the last no: %+v", metric)
			}
			address, timeout := metric.Provider.Web.URL, time.Duration(metric.Provider.Web.TimeoutSeconds)*time.Second
			for _, arg := range template.Spec.Args {
				address = strings.ReplaceAll(address, "{{args."+arg.Name+"}}", cmp.Or(map[string]string{"group": group, "topics": topic}[arg.Name], arg.Value))
			}
			status, body := s.replay(t, http.MethodGet, address, "", timeout)
			if status/100 != 2 {
				t.Fatalf("Argo takes %d for an error: %s", status, body)
			}
			var result any
			must(t, json.Unmarshal(body, &result))
			passed, err := expr.Eval(metric.SuccessCondition, map[string]any{"result": result})
			must(t, err)
			s.judge(t, passed.(bool), body, commitEvery, timeout)
		})
	})
}

type canary struct {
	Object object `yaml:",inline"`
	Spec   struct {
		Provider  string
		TargetRef map[string]string `yaml:"targetRef"`
		Service   struct{ Port int }
		Analysis  struct {
			Interval              time.Duration
			Iterations, Threshold int
			Webhooks              [1]struct {
				Name, Type, URL string
				Timeout         time.Duration
				// Not strings, so that an unquoted number is sent as one, and refused.
				Metadata map[string]any
			}
		}
	}
}

func TestFlaggerPassesOnlyACaughtUpGroup(t *testing.T) {
	onBothSites(t, func(t *testing.T, s *site) {
		eachManifest(t, "flagger", func(t *testing.T, c canary, commitEvery time.Duration) {
			hook := c.Spec.Analysis.Webhooks[0]
			if hook.Type != "rollout" || hook.Timeout >= c.Spec.Analysis.Interval {
				t.Errorf("want a rollout hook that ends within the interval: %+v", c.Spec.Analysis)
			}
			payload, err := json.Marshal(map[string]any{
				"name": c.Object.Metadata.Name, "namespace": "shop", "phase": "Progressing", "checksum": "1", "metadata": hook.Metadata,
			})
			must(t, err)
			status, body := s.replay(t, http.MethodPost, hook.URL, string(payload), hook.Timeout)
			s.judge(t, status <= http.StatusAccepted, body, commitEvery, hook.Timeout)
		})
	})
}

func build(t *testing.T, command string) (path string) {
	path = filepath.Join(t.TempDir(), filepath.Base(command))
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, command).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

func (s *site) runStep(t *testing.T, script string, env ...string) (passed bool, output []byte) {
	cmd := exec.CommandContext(t.Context(), script, group, topic)
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"), //nolint:gocritic // env is this call's own
		"GATE_URL=http://"+s.listening.HTTPAddr(), "LAGQUERY_SERVER="+s.listening.GRPCAddr())
	output, err := cmd.CombinedOutput()
	return err == nil, output
}

func TestTheWaitStepPassesOnlyACaughtUpGroup(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(build(t, "../cmd/lagquery"))+":"+os.Getenv("PATH"))
	onBothSites(t, func(t *testing.T, s *site) {
		if s.caughtUp {
			passed, output := s.runStep(t, "ci/wait.sh")
			s.judge(t, passed, output, slowCommits, 11*time.Minute)
			if passed, output = s.runStep(t, "ci/wait.sh", "TIMEOUT=0s", "MIN_MEMBERS=9"); passed || !strings.Contains(string(output), "min_members is 9") {
				t.Errorf("passed is %v, on %s", passed, output)
			}
		} else if passed, output := s.runStep(t, "ci/wait.sh", "TIMEOUT=0s"); passed || !strings.Contains(string(output), "BEHIND") {
			t.Errorf("passed is %v, on %s", passed, output)
		}
	})
}
