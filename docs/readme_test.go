package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lagquery/lagquery/internal/transcript"
)

const testCommand = "go test ./..."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestTheREADMEsCommandsWork(t *testing.T) {
	// The cache of go test learns of the binary's sources only from folders that a test opens.
	for _, sources := range []string{"cmd", "internal", "kafkaclient", "server", "service"} {
		must(t, filepath.WalkDir("../"+sources, func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	bin := t.TempDir()
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "LAGQUERY_") })
	shell := transcript.Shell{Dir: "..", Env: append(env, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH")), Skip: []string{testCommand}}
	shell.Follow(t, "../README.md")

	if !strings.Contains(read(t, "../.ci/run"), "\nstep "+testCommand+"\n") {
		t.Errorf(".ci/run does not run the README's %q", testCommand)
	}
}
