package settings

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func withPrometheus(t *testing.T, block string) string {
	return writeFile(t, "clusters:\n- name: prod\n  brokers: 127.0.0.1:9092\n  prometheus: "+block)
}

func TestAClusterNamesItsPrometheus(t *testing.T) {
	path := withPrometheus(t, `{url: "http://127.0.0.1:9090", token_file: prometheus.token, labels: {cluster: prod, zone: 010}}`)
	s, err := load("--config", path)
	must(t, err)
	want := "{http://127.0.0.1:9090 " + filepath.Join(filepath.Dir(path), "prometheus.token") + " map[cluster:prod zone:010]}"
	if got := fmt.Sprint(s.Clusters[0].prometheus); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := s.Clusters[0].NewPrometheus(); !strings.Contains(fmt.Sprint(err), ":4: prometheus: token_file: open ") {
		t.Errorf("with no token's file, got %v", err)
	}
}

func TestMistakesAboutPrometheusStopStartUp(t *testing.T) {
	for _, c := range [][2]string{
		{`http://u:hunter2@p`, "prometheus takes lines of key: value"},
		{`{labels: {a: b}}`, ":4: prometheus has no url"},
		{`{url: "p:9090"}`, "url: write it as http://HOST:PORT"},
		{`{url: "http://u:hunter2%@p"}`, "percent-encode"},
		{`{url: "http://u:1/hunter2@p"}`, "percent-encode"},
		{`{url: "http://p/graph?token=hunter2"}`, "before any ?"},
		{`{url: "http://p/api/v1"}`, "before /api/v1"},
		{`{url: "http://u:hunter2@p", token_file: f}`, "keep one"},
		{`{url: "http://p", token: hunter2}`, `unknown key "token"`},
		{`{url: "http://p", labels: [a]}`, "such as {cluster: prod}"},
		{`{url: "http://p", labels: {a-b: c}}`, `"a-b" is not a label's name`},
		{`{url: "http://p", labels: {topic: t}}`, "sets topic itself"},
		{`{url: "http://p", labels: {a: b, a: c}}`, "a is already set"},
		{`{url: "http://p", labels: {a: [b]}}`, "a takes one value"},
	} {
		if _, err := load("--config", withPrometheus(t, c[0])); !strings.Contains(fmt.Sprint(err), c[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", c[0], err, c[1])
		}
	}
}
