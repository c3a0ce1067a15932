package settings

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lagquery/lagquery/internal/authz/testpki"
)

// BenchmarkTenTimesTheEntries reports how much longer start-up's reading and checking take for a list
// that is ten times as long. Linear is 10.
func BenchmarkTenTimesTheEntries(b *testing.B) {
	const oneCluster = "clusters: [{name: a, brokers: [a:1]}]\n"
	ca := testpki.NewAuthority(b)
	own := ca.Issue(b, "server")
	tls := fmt.Sprintf("tls: {cert_file: %q, key_file: %q, client_ca_file: %q}\n", own.CertFile, own.KeyFile, ca.CertFile)
	for _, list := range []struct{ name, head, entry string }{
		{"tokens", oneCluster + "auth:\n  tokens:\n", "  - {name: caller-#, token: secret-#}\n"},
		{"certificates", oneCluster + tls + "auth:\n  certificates:\n", "  - {name: caller-#, subject: host-#}\n"},
		{"clusters", "clusters:\n", "- {name: cluster-#, brokers: [a:1]}\n"},
	} {
		b.Run(list.name, func(b *testing.B) {
			few, many := writeFile(b, list.head+numbered(list.entry, 1000)), writeFile(b, list.head+numbered(list.entry, 10_000))
			var forFew, forMany time.Duration
			for b.Loop() {
				forFew += timeToLoad(b, few)
				forMany += timeToLoad(b, many)
			}
			b.ReportMetric(forMany.Seconds()/forFew.Seconds(), "times-as-long")
		})
	}
}

func numbered(entry string, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(entry, "#", fmt.Sprint(i)))
	}
	return text.String()
}

func timeToLoad(b *testing.B, path string) time.Duration {
	began := time.Now()
	s, err := load("--config", path)
	must(b, err)
	must(b, s.CheckForServing())
	return time.Since(began)
}
