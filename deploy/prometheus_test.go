//go:build deploytools

package deploy

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func findTool(t *testing.T, name string) string {
	find := exec.CommandContext(t.Context(), "../.ci/tool", name)
	find.Stderr = os.Stderr
	path, err := find.Output()
	must(t, err)
	return strings.TrimSpace(string(path))
}

func TestTheRulesFireOnTroubleAndNotOnNearMisses(t *testing.T) {
	test := exec.CommandContext(t.Context(), findTool(t, "promtool"), "test", "rules", "prometheus/backlog_test.yaml", "prometheus/status_test.yaml")
	if output, err := test.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestPrometheusScrapesTheDemo(t *testing.T) {
	binary := build(t, "../cmd/lagquery")
	demo, _ := startOnLoopback(t, binary, []string{"demo"})
	p := startPrometheus(t, demo, startWithThresholds(t, binary))

	t.Run("rules fire", func(t *testing.T) {
		for _, alert := range []string{
			`alertname="LagqueryCommitsStopped",cluster="demo",consumergroup="email-sender",topic="emails"`,
			`alertname="LagqueryRecordsExpired",cluster="demo",consumergroup="audit-archiver"`,
			`alertname="LagqueryOverThreshold",cluster="test",max_pending="59"`,
			`alertname="LagqueryClusterUnreachable",cluster="down"`,
		} {
			p.waitForData(t, `ALERTS{alertstate="firing",`+alert+`}`)
		}
	})
	t.Run("near misses do not", func(t *testing.T) {
		p.waitForData(t, `kafka_consumergroup_lag_sum{consumergroup="refund-service"} == 2 unless on (consumergroup) ALERTS`)
		p.waitForData(t, `lagquery_alert_firing{max_pending="60"} == 0 unless on (max_pending) ALERTS`)
	})
	t.Run("the dashboard has data", func(t *testing.T) {
		for _, query := range dashboardQueries(t) {
			p.waitForData(t, query)
		}
	})
}

// startWithThresholds serves a group with 60 records pending, beside a cluster that is down.
func startWithThresholds(t *testing.T, binary string) (httpAddr string) {
	notKafka := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(notKafka.Close)
	settings := writeFile(t, filepath.Join(t.TempDir(), "lagquery.yaml"), fmt.Sprintf(`
log_level: error
clusters: [{name: test, brokers: [%q]}, {name: down, brokers: [%q]}]
metrics: {groups: ["orders-*"]}
alerts: [{group: "*", topic: orders, max_pending: 59}, {group: "*", topic: orders, max_pending: 60}]
`, newSite(t, false).brokers[0], notKafka.Listener.Addr()))
	httpAddr, _ = startOnLoopback(t, binary, []string{"serve", "--config", settings})
	return httpAddr
}

// prometheus is the address of a running one.
type prometheus string

// startPrometheus loads the shipped rules with each of their minutes cut to a second.
func startPrometheus(t *testing.T, first, second string) prometheus {
	dir := t.TempDir()
	rules, err := os.ReadFile("prometheus/rules.yaml")
	must(t, err)
	writeFile(t, filepath.Join(dir, "rules.yaml"), regexp.MustCompile(`\b(\d+)m\b`).ReplaceAllString(string(rules), "${1}s"))
	// The parameter is one that ListGroups would refuse, if a scrape passed it on.
	return runPrometheus(t, dir, fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yaml]
scrape_configs: [{job_name: lagquery, params: {module: [any]}, static_configs: [{targets: [%q, %q]}]}]
`, first, second))
}

// runPrometheus keeps its blocks in dir/data.
func runPrometheus(t *testing.T, dir, settings string) prometheus {
	config, address := writeFile(t, filepath.Join(dir, "prometheus.yaml"), settings), freeAddress(t)
	cmd := exec.CommandContext(t.Context(), findTool(t, "prometheus"),
		"--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address, "--log.level", "warn")
	cmd.Stderr = os.Stderr
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	return prometheus(address)
}

// freeAddress is needed because this Prometheus does not say which port 0 gave it.
func freeAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (p prometheus) waitForData(t *testing.T, query string) {
	t.Helper()
	again, giveUp := time.Tick(200*time.Millisecond), time.After(90*time.Second)
	for {
		status, body := p.ask(t, query)
		var answer struct{ Data struct{ Result []any } }
		if json.Unmarshal(body, &answer) == nil && len(answer.Data.Result) > 0 {
			return
		}
		if status == http.StatusBadRequest || status == http.StatusUnprocessableEntity {
			t.Fatalf("%s is refused: %s", query, body)
		}
		select {
		case <-again:
		case <-giveUp:
			t.Fatalf("%s has no data: %s", query, body)
		}
	}
}

func (p prometheus) ask(t *testing.T, query string) (status int, body []byte) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+string(p)+"/api/v1/query?query="+url.QueryEscape(query), nil)
	must(t, err)
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return 0, []byte(err.Error()) // it may still be starting
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, body
}

// dashboardQueries returns the queries of the panels and the variables, with All chosen in each variable.
func dashboardQueries(t *testing.T) (queries []string) {
	text, err := os.ReadFile("grafana/lagquery.json")
	must(t, err)
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(text, &dashboard))
	values := []string{"$__rate_interval", "1m"}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			values = append(values, "$"+variable.Name, variable.AllValue)
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `$1 unless on ($2) vector(1)`))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(dashboard.Panels) == 0 || len(queries) < len(dashboard.Panels) {
		t.Fatalf("%d panels have %d queries", len(dashboard.Panels), len(queries))
	}
	for i, query := range queries {
		queries[i] = strings.NewReplacer(values...).Replace(query)
	}
	return queries
}
