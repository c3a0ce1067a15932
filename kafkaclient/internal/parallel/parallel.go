// Package parallel asks several brokers, or several questions, at once.
package parallel

import (
	"runtime"
	"sync"
)

// Do runs the functions at once, and returns when all have.
func Do(functions ...func()) {
	if len(functions) == 0 {
		return
	}
	var wg sync.WaitGroup
	for _, f := range functions[1:] {
		wg.Go(func() { GrowStack(); f() })
	}
	functions[0]()
	wg.Wait()
}

// GrowStack gives a new goroutine the stack that a request to Kafka needs. Growing it now, while it is
// empty, takes a fraction of the time of growing it twice from deep in the request.
//
//go:noinline
func GrowStack() {
	var frame [5 << 10]byte
	runtime.KeepAlive(&frame)
}

// Each runs visit on every entry at once, so that one slow broker does not delay another.
func Each[K comparable, V any](entries map[K]V, visit func(K, V)) {
	visits := make([]func(), 0, len(entries))
	for key, value := range entries {
		visits = append(visits, func() { visit(key, value) })
	}
	Do(visits...)
}
