package transcript

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lagquery/lagquery/internal/testkafka"
)

// patience bounds each command, which may have to compile lagquery. It is no measure of speed.
const patience = 5 * time.Minute

// Shell is where a reader types the commands.
type Shell struct {
	Dir string
	Env []string
	// Addresses holds pairs of an address on the page and the one to use.
	Addresses []string
	// Skip holds commands not to run. The page must have each of them.
	Skip []string

	server *testkafka.Process
	// grpc and http are the server's addresses.
	grpc, http string
}

var (
	startsServer = regexp.MustCompile(`^lagquery (serve|demo)\b`)
	defaultPort  = regexp.MustCompile(`[\w.]+:(8080|50051)\b`)
	// A gate prints its progress only if it has to wait, which depends on when the next commit comes.
	progress = regexp.MustCompile(`(?m)^\[[^\]]+ left\] .*\n`)
)

// Follow does what the page says, from top to bottom. A server gets free ports, and runs until the next one
// starts or the test ends.
func (s *Shell) Follow(t *testing.T, path string) {
	t.Helper()
	page, err := os.ReadFile(path)
	must(t, err)
	steps := parse(strings.NewReplacer(s.Addresses...).Replace(string(page)))
	if !slices.ContainsFunc(steps, func(s step) bool { return len(s.shown) > 0 }) {
		t.Fatalf("%s shows no command with its output", path)
	}
	for _, command := range s.Skip {
		if !slices.ContainsFunc(steps, func(s step) bool { return s.command == command }) {
			t.Errorf("%s lacks the command %q", path, command)
		}
	}
	for _, step := range steps {
		switch {
		case step.file != "":
			must(t, os.WriteFile(filepath.Join(s.Dir, step.file), []byte(step.content), 0o600))
		case startsServer.MatchString(step.command):
			s.serve(t, step.command)
		case !slices.Contains(s.Skip, step.command):
			s.run(t, step)
		}
	}
}

func (s *Shell) command(ctx context.Context, text string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "sh", "-c", text)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.Dir, slices.Concat(s.Env, env), time.Second
	return cmd
}

func (s *Shell) serve(t *testing.T, command string) {
	t.Helper()
	if s.server != nil {
		s.server.Kill()
	}
	server, err := testkafka.StartProcess(s.command(t.Context(), "exec "+command, "LAGQUERY_HTTP_ADDR=127.0.0.1:0", "LAGQUERY_GRPC_ADDR=127.0.0.1:0"))
	must(t, err)
	t.Cleanup(server.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	line, err := server.AwaitLine(ctx, `"msg":"listening"`)
	must(t, err)
	var listening map[string]any
	must(t, json.Unmarshal([]byte(line), &listening))
	s.server = server
	s.grpc, _ = listening["grpc"].(string)
	s.http, _ = listening["http"].(string)
}

func (s *Shell) run(t *testing.T, step step) {
	t.Helper()
	command := defaultPort.ReplaceAllStringFunc(step.command, func(address string) string {
		if _, port, _ := net.SplitHostPort(address); port == "8080" {
			return s.http
		}
		return s.grpc
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := s.command(ctx, command, "LAGQUERY_SERVER="+s.grpc)
	output, err := cmd.CombinedOutput()
	t.Logf("$ %s\n%s", command, output)
	if strconv.Itoa(cmd.ProcessState.ExitCode()) != step.exitCode {
		t.Fatalf("got %v, want exit code %s", err, step.exitCode)
	}
	if !step.shows(progress.ReplaceAllString(string(output), "")) {
		t.Errorf("the page shows other output:\n%s", strings.Join(step.shown, ""))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
