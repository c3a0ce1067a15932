package settings

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// read.txt is what that release's own code made of the file.
func TestAFileOfTheFirstReleaseOpensWhole(t *testing.T) {
	t.Chdir("testdata/first-release")
	s, err := load("--config", "lagquery.yaml")
	must(t, err)
	want, err := os.ReadFile("read.txt")
	must(t, err)
	if diff := cmp.Diff(string(want), inFirstRelease(s)); diff != "" {
		t.Errorf("(-then +now):\n%s", diff)
	}
}

// inFirstRelease lists the settings that it had.
func inFirstRelease(s Settings) string {
	out, a := &strings.Builder{}, s.Access
	for _, c := range s.Clusters {
		fmt.Fprintln(out, c.Name, c.Brokers, c.Default, c.AllowReset)
		for _, key := range slices.Sorted(maps.Keys(c.security)) {
			fmt.Fprintf(out, "  %s %q %q\n", key, c.security[key].Text, c.security[key].File)
		}
	}
	fmt.Fprintln(out, s.HTTPAddr, s.GRPCAddr, s.Anonymous, s.LogLevel, s.KafkaTimeout, s.Linger, s.MaxWatchedGroups, s.ShowKeys)
	fmt.Fprintln(out, a.TLS.CertFile, a.TLS.KeyFile, a.TLS.ClientCAFile, a.Limits.Rate, a.Limits.Burst, a.Limits.Concurrency, a.CORSOrigins)
	for _, c := range a.Auth.Tokens {
		fmt.Fprintln(out, c.Name, c.Role, c.Clusters, c.Groups, c.Secret+c.File)
	}
	for _, c := range a.Auth.Certificates {
		fmt.Fprintln(out, c.Name, c.Role, c.Clusters, c.Groups, c.Subject)
	}
	fmt.Fprintln(out, a.Slack.SigningSecret.Value, a.Slack.AppToken.File, a.Slack.Clusters, a.Slack.Groups)
	fmt.Fprintln(out, s.Monitoring.Lag.Groups, s.Monitoring.Lag.MaxAge)
	for _, alert := range s.Monitoring.Alerts {
		fmt.Fprintln(out, alert.Cluster, alert.Group, alert.Topic, alert.MaxPending.Value, alert.MaxTimeLag.Value)
	}
	return out.String()
}
