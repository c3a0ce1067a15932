package otlp

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	overGRPC = "grpc"
	overHTTP = "http/protobuf"
)

// destination is what the variables say of the collector. Its zero value means that tracing is off.
type destination struct {
	protocol string
	// defaultURL is set if no variable has one. The library's own default differs from the standard's, in using TLS.
	defaultURL string
}

// destinationFromEnv reads the variables that the library leaves to us, and those that it would pass over in silence.
func destinationFromEnv() (destination, error) {
	disabled, disabledErr := oneOf("OTEL_SDK_DISABLED", "true", "false")
	if disabled == "true" || disabledErr != nil {
		return destination{}, disabledErr
	}
	exporter, err := oneOf("OTEL_TRACES_EXPORTER", "otlp", "none")
	endpoint := forTraces("ENDPOINT")
	if err != nil || exporter == "none" || exporter == "" && value(endpoint) == "" {
		return destination{}, err
	}
	protocol, err := oneOf(forTraces("PROTOCOL"), overGRPC, overHTTP, "http/json")
	_, compressionErr := oneOf(forTraces("COMPRESSION"), "gzip", "none")
	if err = errors.Join(err, compressionErr, checkURL(endpoint), checkBatching()); err != nil {
		return destination{}, err
	}
	to := destination{protocol: overHTTP, defaultURL: "http://localhost:4318/v1/traces"}
	if protocol == overGRPC {
		to = destination{protocol: overGRPC, defaultURL: "http://localhost:4317"}
	}
	if value(endpoint) != "" {
		to.defaultURL = ""
	}
	return to, nil
}

func value(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// forTraces names the exporter's variable that holds: the one for traces if it is set, or else the one for every signal.
func forTraces(setting string) string {
	if own := "OTEL_EXPORTER_OTLP_TRACES_" + setting; value(own) != "" {
		return own
	}
	return "OTEL_EXPORTER_OTLP_" + setting
}

func oneOf(name string, allowed ...string) (string, error) {
	given := strings.ToLower(value(name))
	if given != "" && !slices.Contains(allowed, given) {
		return "", fmt.Errorf("%s is %.40q: it must be one of %s", name, value(name), strings.Join(allowed, ", "))
	}
	return given, nil
}

// checkURL does not quote the URL, which may hold a password.
func checkURL(name string) error {
	if value(name) == "" {
		return nil
	}
	u, err := url.Parse(value(name))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return fmt.Errorf("%s must be an http or https URL, such as http://collector:4318, or http://collector:4317 for gRPC", name)
	case u.User != nil:
		return fmt.Errorf("%s has a user or password, which would not be sent: put them in OTEL_EXPORTER_OTLP_HEADERS", name)
	}
	return nil
}

func checkBatching() (err error) {
	for _, name := range []string{"OTEL_BSP_SCHEDULE_DELAY", "OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE"} {
		if number, parseErr := strconv.Atoi(os.Getenv(name)); value(name) != "" && (parseErr != nil || number <= 0) {
			err = errors.Join(err, fmt.Errorf("%s is %.40q: it must be a whole number above 0", name, os.Getenv(name)))
		}
	}
	return err
}
