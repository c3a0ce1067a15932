//go:build race

package e2e

// The detector makes everything several times dearer, so fewer scenarios keep their pace at once.
func init() { buildFlags, parallel = append(buildFlags, "-race"), "8" }
