package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lagquery/lagquery/internal/testkafka"
)

// No shared broker is ever silent, so the default timeout would only test how busy the machine is.
const patientWithKafka = "--kafka-timeout=20s"

var (
	parallel   = "48"
	buildFlags []string
	binary     string

	sharedCluster *testkafka.Cluster
	sharedServer  *server
)

func TestMain(m *testing.M) {
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) error {
	// Scenarios mostly wait, so far more of them fit than there are cores. -parallel still overrides this.
	if err := flag.Set("test.parallel", parallel); err != nil {
		return err
	}
	flag.Parse()

	dir, err := os.MkdirTemp("", "lagquery-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "lagquery")
	if err = build(ctx); err != nil {
		return err
	}
	if sharedCluster, err = testkafka.Start(ctx); err != nil {
		return err
	}
	defer sharedCluster.Close()
	if sharedServer, err = startServer(ctx, sharedCluster.Brokers, patientWithKafka); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("some tests failed")
	}
	return errors.Join(err, sharedServer.stop(ctx))
}

func build(ctx context.Context) error {
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, buildFlags, []string{"../cmd/lagquery"})
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build lagquery: %w\n%s", err, output)
	}
	return nil
}

// touchSources makes `go test` run again when the binary's sources change. Its cache knows only of
// imports, and of folders and files that are opened while tests run.
var touchSources = sync.OnceValue(func() error {
	const root = ".."
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
})
