//go:build race

package service_test

// The race detector makes simulations ten times slower, and further phases show it no new interleaving.
func init() { phases, *seedCount = 1, 15 }
