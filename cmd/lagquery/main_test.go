package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var freePorts = []string{"--http-addr=127.0.0.1:0", "--grpc-addr=127.0.0.1:0"}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lagquery.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// silentAddress is a port of the test's own that never answers.
func silentAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestExitCodes(t *testing.T) {
	taken := silentAddress(t)
	serve := func(args ...string) []string { return slices.Concat([]string{"serve"}, freePorts, args) }
	badBroker := writeFile(t, "clusters:\n- name: a\n  brokers: [no-port]\n")
	for _, tc := range []struct {
		args   []string
		code   int
		phrase string
	}{
		{[]string{"version"}, 0, "lagquery "},
		{[]string{"serve", "--help"}, 0, "--brokers host:port"},
		{[]string{"sevre"}, exitUsage, "serve"},
		{[]string{"version", "extra"}, exitUsage, "extra"},
		{serve("--broker=x"), exitUsage, "unknown flag: --broker"},
		{serve(), exitUsage, "give --brokers"},
		{serve("--brokers=no-port"), exitUsage, "--brokers: "},
		{serve("--brokers="), exitUsage, "--brokers: "},
		{serve("--config", badBroker), exitUsage, badBroker + ":3: brokers: "},
		{serve("--brokers", taken, "--http-addr=:0"), exitUsage, "anonymous: true"},
		{serve("--brokers", taken, "--grpc-addr", taken), exitFailure, taken},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // in case it serves after all
		var output strings.Builder
		if code := run(ctx, tc.args, &output, &output); code != tc.code || !strings.Contains(output.String(), tc.phrase) {
			t.Errorf("%v: exit %d with %q, want %d with %q", tc.args, code, output.String(), tc.code, tc.phrase)
		}
		cancel()
	}
}

// startCommand runs a command until the test ends, and returns its stdout and stderr as one stream.
func startCommand(t *testing.T, args ...string) *bufio.Scanner {
	t.Helper()
	output, w, err := os.Pipe() // buffered, so that a log line cannot block a call
	if err != nil {
		t.Fatal(err)
	}
	exited := make(chan int)
	go func() {
		code := run(t.Context(), append(args, freePorts...), w, w)
		_ = w.Close()
		exited <- code
	}()
	t.Cleanup(func() {
		defer output.Close()
		rest, _ := io.ReadAll(output)
		if code := <-exited; code != 0 {
			t.Errorf("exit %d: %s", code, rest)
		}
	})
	return bufio.NewScanner(output)
}

func awaitLine(t *testing.T, lines *bufio.Scanner, pattern string) (submatch string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	for lines.Scan() {
		if match := wanted.FindStringSubmatch(lines.Text()); match != nil {
			return match[1]
		}
		t.Log(lines.Text())
	}
	t.Fatalf("no line matches %s", pattern)
	return ""
}

func wantAnswer(t *testing.T, url, phrase string) {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK || !strings.Contains(string(body), phrase) {
		t.Errorf("%s: got %s %s, want %q", url, resp.Status, body, phrase)
	}
}

func TestServeAnnouncesItselfAndIsReadyWithoutKafka(t *testing.T) {
	lines := startCommand(t, "serve", "--log-level=error", "--brokers", silentAddress(t))
	addr := awaitLine(t, lines, `^\{"msg":"listening","http":"(127\.0\.0\.1:[1-9]\d*)","grpc":"127\.0\.0\.1:[1-9]\d*"\}$`)
	wantAnswer(t, "http://"+addr+"/readyz", "ready")
}

func TestTheDemosFirstCurlLineWorks(t *testing.T) {
	url := awaitLine(t, startCommand(t, "demo"), `^curl -s '(.*)'$`)
	wantAnswer(t, url, `"5800"`)
}
