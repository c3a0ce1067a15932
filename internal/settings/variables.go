package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// notOurs matches the tests' variables, and those that Kubernetes injects for a Service named
// lagquery or lagquery-something. LAGQUERY_HTTP_PORT=8080 is a mistake, and does not match.
var notOurs = regexp.MustCompile(`^LAGQUERY_(TEST_|PORT|SERVICE_|\w+_SERVICE_(HOST|PORT)|\w+_PORT_\d+_(TCP|UDP|SCTP)|\w+_PORT=(tcp|udp|sctp)://)`)

// CheckVariables refuses a LAGQUERY_* variable that is no setting.
func CheckVariables(environ []string) error {
	known := []string{envName(configKey), envName(brokersKey), envName(propertiesKey), envName(serverKey)}
	for _, key := range serverOnlyKeys {
		known = append(known, envName(key))
	}
	for _, o := range options {
		known = append(known, envName(o.key))
	}
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, envPrefix+"_") && !slices.Contains(known, name) && !notOurs.MatchString(entry) {
			return fmt.Errorf("unknown variable %q: %s", name, suggest(name, known))
		}
	}
	return nil
}
