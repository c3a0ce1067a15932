package settings

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// suggest names the known name that was probably meant, or else all of them.
func suggest(name string, known []string) string {
	if strings.EqualFold(name, "ssl") && slices.Contains(known, "tls") { // Kafka's word for it, which is nearer to sasl
		name = "tls"
	}
	distance := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= 2 {
		return "did you mean " + nearest + "?"
	}
	return "remove it, or use one of " + strings.Join(known, ", ")
}
