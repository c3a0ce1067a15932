// Package otlp sends traces to a collector, as the standard OTEL_* variables say.
// It is apart from tracing so that a program that embeds the server links no exporter.
package otlp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/time/rate"
)

const (
	// flushTime is the longest that a collector can delay an exit.
	flushTime     = 2 * time.Second
	complainEvery = 5 * time.Minute
)

// Start connects to nothing until there are spans to send, and no call ever waits for the collector.
// Unless a variable asks for traces, its provider does nothing. stop sends the spans that are left.
func Start(version string, log *slog.Logger) (_ trace.TracerProvider, stop func(), err error) {
	to, err := destinationFromEnv()
	if to == (destination{}) {
		return noop.NewTracerProvider(), func() {}, err
	}
	provider, err := newProvider(to, version)
	if err != nil {
		return nil, nil, err
	}
	seldom := rate.Sometimes{Interval: complainEvery}
	complain := func(err error) {
		seldom.Do(func() { log.Warn("cannot send traces", "error", fmt.Sprintf("%.300s", err)) })
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(complain))
	return provider, func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTime)
		defer cancel()
		if provider.Shutdown(ctx) != nil {
			complain(fmt.Errorf("the collector did not take the last spans within %v", flushTime))
		}
	}, nil
}

// Check says what Start would refuse.
func Check() error {
	_, stop, err := Start("", slog.New(slog.DiscardHandler))
	if err == nil {
		stop()
	}
	return err
}

func newProvider(to destination, version string) (*sdktrace.TracerProvider, error) {
	var about *resource.Resource
	if err := strictly("OTEL_RESOURCE_ATTRIBUTES must be key=value,key=value", func() (err error) {
		about, err = resource.New(context.Background(), resource.WithTelemetrySDK(),
			resource.WithAttributes(attribute.String("service.name", "lagquery"), attribute.String("service.version", version)), resource.WithFromEnv())
		return err
	}); err != nil {
		return nil, err
	}
	var provider *sdktrace.TracerProvider
	if err := strictly("OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_ before it, and OTEL_TRACES_SAMPLER_ARG from 0 to 1", func() error {
		provider = sdktrace.NewTracerProvider(sdktrace.WithResource(about))
		return nil
	}); err != nil {
		return nil, err
	}
	var exporter sdktrace.SpanExporter
	if err := strictly("an OTEL_EXPORTER_OTLP_* variable is wrong", func() (err error) {
		exporter, err = newExporter(to)
		return err
	}); err != nil {
		return nil, err
	}
	provider.RegisterSpanProcessor(sdktrace.NewBatchSpanProcessor(exporter))
	return provider, nil
}

func newExporter(to destination) (sdktrace.SpanExporter, error) {
	switch ctx := context.Background(); {
	case to.protocol == overGRPC && to.defaultURL != "":
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(to.defaultURL))
	case to.protocol == overGRPC:
		return otlptracegrpc.New(ctx)
	case to.defaultURL != "":
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(to.defaultURL))
	default:
		return otlptracehttp.New(ctx)
	}
}

// strictly fails a step in which the library complains of a variable. By itself it would go on without that one.
func strictly(advice string, step func() error) error {
	var complaints error
	note := func(err error) { complaints = errors.Join(complaints, err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(note))
	unquoted := strings.NewReplacer(`"msg"=`, "", `" "error"=`, ": ", `" "environment variable"=`, ", in ", `"=`, " ", `" "`, ", ", `"`, "")
	otel.SetLogger(funcr.New(func(_, line string) { note(errors.New(unquoted.Replace(line))) }, funcr.Options{}))
	defer otel.SetLogger(logr.Discard())
	if note(step()); complaints != nil {
		return fmt.Errorf("%s: %w", advice, complaints)
	}
	return nil
}
