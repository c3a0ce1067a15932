//go:build deploytools

package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestTheCurlStepPassesOnlyACaughtUpGroup(t *testing.T) {
	onBothSites(t, func(t *testing.T, s *site) {
		passed, output := s.runStep(t, "ci/curl.sh")
		s.judge(t, passed, output, usualCommits, 40*time.Second)
		passed, output = s.runStep(t, "ci/curl.sh", "WAIT_SECONDS=130")
		s.judge(t, passed, output, slowCommits, 140*time.Second)
	})
}

func TestTheCurlStepSendsItsToken(t *testing.T) {
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"caughtUp": %t}`, r.Header.Get("Authorization") == "Bearer abc")
	}))
	defer gate.Close()
	for token, want := range map[string]bool{"abc": true, "": false} {
		cmd := exec.CommandContext(t.Context(), "ci/curl.sh", group, topic)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GATE_URL=" + gate.URL, "GATE_TOKEN=" + token}
		if output, err := cmd.CombinedOutput(); (err == nil) != want {
			t.Errorf("with the token %q: %v, on %s", token, err, output)
		}
	}
}
