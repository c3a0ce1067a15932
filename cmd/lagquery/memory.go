package main

import (
	"errors"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitMemory has the collector work harder near the container's limit, unless GOMEMLIMIT sets another.
func limitMemory(log *slog.Logger, container memlimit.Provider) {
	_, err := memlimit.Set(memlimit.WithProvider(container))
	if err != nil && !errors.Is(err, memlimit.ErrNoCgroup) && !errors.Is(err, memlimit.ErrCgroupsNotSupported) {
		log.Warn("the container's memory limit is not followed: set GOMEMLIMIT", "error", err.Error())
	}
}

// gcPercent is how far the heap may grow between collections. It is usually a few megabytes, which
// by default would be collected many times a second under load. A crowd's must not be multiplied so.
func gcPercent(liveBytes uint64) int {
	const least, most, garbageBytes = 75, 250, 40 << 20
	return int(min(max(100*garbageBytes/max(liveBytes, 1), least), most))
}

// paceCollector applies gcPercent now and after every collection, unless GOGC is set.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	// Nothing refers to this, so the next collection frees it.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
