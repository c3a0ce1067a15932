package main

import (
	"errors"
	"log/slog"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestTheMemoryLimitFollowsTheContainersUnlessItIsSet(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	failing := func(err error) memlimit.Provider { return func() (uint64, error) { return 0, err } }
	for name, c := range map[string]struct {
		variable  string
		container memlimit.Provider
		want      int64
		warns     bool
	}{
		"a container":         {"", memlimit.Limit(10 << 30), 9 << 30, false},
		"GOMEMLIMIT":          {"off", memlimit.Limit(10 << 30), math.MaxInt64, false},
		"no limit":            {"", failing(memlimit.ErrNoLimit), math.MaxInt64, false},
		"not Linux":           {"", failing(memlimit.ErrCgroupsNotSupported), math.MaxInt64, false},
		"an unreadable limit": {"", failing(errors.New("permission denied")), math.MaxInt64, true},
	} {
		t.Setenv("GOMEMLIMIT", c.variable)
		debug.SetMemoryLimit(math.MaxInt64)
		var logged strings.Builder
		limitMemory(slog.New(slog.NewTextHandler(&logged, nil)), c.container)
		if got := debug.SetMemoryLimit(-1); got != c.want || (logged.Len() > 0) != c.warns {
			t.Errorf("%s: the limit is %d, want %d; the log has %q", name, got, c.want, logged.String())
		}
	}
}

func TestTheCollectorsPaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	await := func(holds func(percent uint64) bool) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			if metrics.Read(percent); holds(percent[0].Value.Uint64()) {
				return
			}
		}
		t.Fatalf("GOGC stayed at %d", percent[0].Value.Uint64())
	}
	paceCollector()
	crowd := make([]byte, 64<<20)
	await(func(percent uint64) bool { return percent == 75 })
	runtime.KeepAlive(crowd)
	await(func(percent uint64) bool { return percent > 75 })
}
