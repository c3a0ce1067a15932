//go:build deploytools

package deploy

import (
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
