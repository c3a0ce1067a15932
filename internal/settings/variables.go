package settings

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/lagquery/lagquery/internal/pasted"
)

// notOurs matches the tests' variables, and those that Kubernetes injects for a Service named
// lagquery or lagquery-something. LAGQUERY_HTTP_PORT=8080 is a mistake, and does not match.
var notOurs = regexp.MustCompile(`^LAGQUERY_(TEST_|PORT|SERVICE_|\w+_SERVICE_(HOST|PORT)|\w+_PORT_\d+_(TCP|UDP|SCTP)|\w+_PORT=(tcp|udp|sctp)://)`)

// CheckVariables refuses a LAGQUERY_* variable that is no setting.
func CheckVariables(environ []string) error {
	known := variableNames()
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, envPrefix+"_") && !slices.Contains(known, name) && !notOurs.MatchString(entry) {
			return fmt.Errorf("unknown variable %q: %s", name, suggest(name, known))
		}
	}
	return nil
}

// miscasedVariables warns of such as lagquery_tls. It is no error, as a script may have its own use for the name.
func miscasedVariables(environ []string) (warnings []string) {
	known := variableNames()
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		meant := strings.ToUpper(strings.ReplaceAll(pasted.Clean(name), "-", "_"))
		if slices.Contains(known, meant) && os.Getenv(meant) == "" && name != meant {
			warnings = append(warnings, fmt.Sprintf("the variable %+q is ignored: did you mean %s?", name, meant))
		}
	}
	return warnings
}

// variableKeys are those of every command.
func variableKeys() []string {
	keys := slices.Concat([]string{configKey, brokersKey, propertiesKey, serverKey}, serverOnlyKeys)
	for _, o := range options {
		keys = append(keys, o.key)
	}
	return keys
}

func variableNames() (names []string) {
	for _, key := range variableKeys() {
		names = append(names, envName(key))
	}
	return names
}
