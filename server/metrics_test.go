package server

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lagquery/lagquery/server/metrics"
)

func TestAScraperSeesOnlyItsClusters(t *testing.T) {
	measured := metrics.New()
	measured.Add(metrics.WatchedGroups(func() map[string]int { return map[string]int{"prod": 3, "staging": 4} }))
	measured.KafkaCounter("prod")("Metadata", false)
	measured.KafkaCounter("staging")("Fetch", true)
	h := start(t, Config{Auth: twoTokens, Metrics: measured}, echoCaller)
	h.withToken(secret).wantCaller(team)
	h.wantStranger("NO_CREDENTIALS", "required")

	scoped, whole := h.withToken(secret).get("/metrics").text, h.withToken("other").get("/metrics").text
	for _, series := range []string{
		`lagquery_calls_total{code="OK",method="GetGroupLag"} 2`,
		`lagquery_calls_total{code="UNAUTHENTICATED",method="GetGroupLag"} 1`,
		`lagquery_calls_total{code="UNAUTHENTICATED",method="HTTP"} 1`,
		`lagquery_call_duration_seconds_count{method="GetGroupLag"} 3`,
		`lagquery_kafka_requests_total{cluster="prod",request="Metadata"} 1`,
		`lagquery_kafka_request_errors_total{cluster="prod",request="Metadata"} 0`,
		`lagquery_kafka_request_errors_total{cluster="staging",request="Fetch"} 1`,
		`lagquery_watched_groups{cluster="prod"} 3`,
		`lagquery_watched_groups{cluster="staging"} 4`,
		`# TYPE go_goroutines gauge`,
	} {
		if line := series + "\n"; !strings.Contains(whole, line) || strings.Contains(scoped, line) == strings.Contains(line, "staging") {
			t.Errorf("%s: shown to the operator: %t, to the team: %t", series, strings.Contains(whole, line), strings.Contains(scoped, line))
		}
	}
	if strings.Contains(scoped, "staging") {
		t.Error("the team learns of staging")
	}
}

// It reads the names from the source, as a scrape shows only the series that have a value.
func TestTheManualListsEverySeriesAndNoOther(t *testing.T) {
	namesIn := func(pattern, quote string) (names []string) {
		paths, err := filepath.Glob(pattern)
		must(t, err)
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			text, err := os.ReadFile(path)
			must(t, err)
			for _, match := range regexp.MustCompile(quote+`((?:lagquery|kafka)_\w+)`+quote).FindAllSubmatch(text, -1) {
				names = append(names, string(match[1]))
			}
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	served, listed := namesIn("metrics/*.go", `"`), namesIn("../docs/metrics.md", "`")
	if diff := cmp.Diff(served, listed); diff != "" || len(served) == 0 {
		t.Errorf("docs/metrics.md (-missing +no series):\n%s", diff)
	}
}
