package otlp

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
)

// setenv takes NAME=value, where NAME lacks OTEL_, and clears the other OTEL_ variables.
func setenv(t *testing.T, variables ...string) {
	for _, inherited := range os.Environ() {
		if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestTracingIsOffUnlessAVariableAsksForIt(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1"
	for variables, want := range map[string]destination{
		"": {},
		"SERVICE_NAME=lag TRACES_SAMPLER=always_on EXPORTER_OTLP_PROTOCOL=grpc":               {},
		"EXPORTER_OTLP_METRICS_ENDPOINT=http://127.0.0.1:1":                                   {},
		endpoint + " SDK_DISABLED=TRUE TRACES_EXPORTER=zipkin":                                {},
		endpoint + " TRACES_EXPORTER=none":                                                    {},
		endpoint + " SDK_DISABLED=false":                                                      {protocol: overHTTP},
		"EXPORTER_OTLP_TRACES_ENDPOINT=https://127.0.0.1:1/traces":                            {protocol: overHTTP},
		endpoint + " EXPORTER_OTLP_PROTOCOL=grpc":                                             {protocol: overGRPC},
		endpoint + " EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf": {protocol: overHTTP},
		"TRACES_EXPORTER=otlp":                                                                {overHTTP, "http://localhost:4318/v1/traces"},
		"TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc":                                    {overGRPC, "http://localhost:4317"},
	} {
		setenv(t, strings.Fields(variables)...)
		if got, err := destinationFromEnv(); got != want || err != nil {
			t.Errorf("%s: %+v, %v, want %+v", variables, got, err, want)
		}
	}
}

func TestABadVariableIsNamedAndNoSecretIsQuoted(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	for variables, want := range map[string]string{
		"SDK_DISABLED=yes":                      `OTEL_SDK_DISABLED is "yes"`,
		"TRACES_EXPORTER=jaeger":                `OTEL_TRACES_EXPORTER is "jaeger": it must be one of otlp, none`,
		"EXPORTER_OTLP_PROTOCOL=http":           `OTEL_EXPORTER_OTLP_PROTOCOL is "http"`,
		"EXPORTER_OTLP_TRACES_ENDPOINT=hunter2": "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be an http or https URL",
		"EXPORTER_OTLP_ENDPOINT=" + strings.Replace(collector.URL, "//", "//me:hunter2@", 1): "has a user or password",
		"EXPORTER_OTLP_HEADERS=a=b,hunter2":                                                  "OTEL_EXPORTER_OTLP_HEADERS",
		"EXPORTER_OTLP_HEADERS=key=hunter2%zz":                                               "OTEL_EXPORTER_OTLP_HEADERS",
		"EXPORTER_OTLP_TIMEOUT=10s":                                                          "OTEL_EXPORTER_OTLP_TIMEOUT",
		"EXPORTER_OTLP_COMPRESSION=zip":                                                      "OTEL_EXPORTER_OTLP_COMPRESSION",
		"EXPORTER_OTLP_CERTIFICATE=absent.pem":                                               "absent.pem",
		"TRACES_SAMPLER=sometimes":                                                           "OTEL_TRACES_SAMPLER must be",
		"TRACES_SAMPLER=traceidratio TRACES_SAMPLER_ARG=10%":                                 "OTEL_TRACES_SAMPLER_ARG from 0 to 1",
		"RESOURCE_ATTRIBUTES=hunter2":                                                        "OTEL_RESOURCE_ATTRIBUTES must be",
		"BSP_SCHEDULE_DELAY=5s":                                                              `OTEL_BSP_SCHEDULE_DELAY is "5s"`,
	} {
		setenv(t, strings.Fields("EXPORTER_OTLP_ENDPOINT="+collector.URL+" "+variables)...)
		err := Check()
		if t.Log(err); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %s", variables, err, want)
		}
	}
	setenv(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL, "EXPORTER_OTLP_PROTOCOL=grpc", "EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
		"EXPORTER_OTLP_HEADERS=authorization=Bearer%20x", "TRACES_SAMPLER=parentbased_traceidratio", "TRACES_SAMPLER_ARG=0.1")
	if err := Check(); err != nil {
		t.Errorf("sound variables: %v", err)
	}
}

func TestACollectorThatFailsIsLoggedOnce(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	setenv(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL)
	var log bytes.Buffer
	provider, stop, err := Start("", slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	_, span := provider.Tracer("").Start(t.Context(), "call")
	span.End()
	stop()
	otel.Handle(errors.New("the next batch failed too"))
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "404") {
		t.Errorf("want one line with the cause:\n%s", got)
	}
}
