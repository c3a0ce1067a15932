package main

import (
	"errors"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// These two are wait's.
	exitBehind     = 1
	exitCannotTell = 3
)

// exit is an error that has its own exit code. With no message, all has been said already.
type exit struct {
	code    int
	message string
}

func (e exit) Error() string { return e.message }

// runFailure marks an error that is not the fault of the command line or the settings.
// Cobra's own errors have no type, so it is the usage errors that go unmarked.
type runFailure struct{ error }

func (f runFailure) Unwrap() error { return f.error }

func exitCode(err error) int {
	if e, ok := errors.AsType[exit](err); ok {
		return e.code
	}
	if _, ok := errors.AsType[runFailure](err); ok {
		return exitFailure
	}
	return exitUsage
}

// callFailed exits with the given code, unless the call was a mistake.
func callFailed(err error, code int) error {
	if isMistake(err) {
		code = exitUsage
	}
	return exit{code, status.Convert(err).Message()}
}

// isMistake reports bad usage or credentials, which asking again cannot mend.
func isMistake(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition, codes.Unimplemented,
		codes.Unauthenticated, codes.PermissionDenied:
		return true
	default:
		return reasonOf(err) == string(lag.KafkaAuthFailed)
	}
}

func reasonOf(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return ""
}

const upgradeAdvice = "upgrade it, or ask Kafka itself with --brokers"

// explainUnreachable tells gRPC's own UNAVAILABLE, which has no reason, from the service's.
func explainUnreachable(err error, address string) error {
	cause := status.Convert(err).Message()
	if isMistake(err) && strings.Contains(cause, `unexpected content-type "application/json"`) {
		return status.Errorf(status.Code(err), "%s is an HTTP port: give the server's gRPC port with --server", address)
	}
	if status.Code(err) == codes.Unimplemented {
		return status.Errorf(codes.Unimplemented, "the server at %s is too old for this: %s (%s)", address, upgradeAdvice, cause)
	}
	if status.Code(err) != codes.Unavailable || reasonOf(err) != "" {
		return err
	}
	code, advice := codes.Unauthenticated, tlsAdvice(cause) // a mistake, which no retry mends
	if advice == "" {
		code, advice = codes.Unavailable, "give its gRPC port with --server, add --tls if it uses TLS, or ask Kafka itself with --brokers"
	}
	return status.Errorf(code, "cannot reach a server at %s: %s (%s)", address, advice, cause)
}

// tlsAdvice is empty unless TLS failed. It goes by the text, which is all that gRPC keeps of the cause.
func tlsAdvice(cause string) string {
	switch {
	case strings.Contains(cause, "x509: certificate has expired"):
		return "its certificate has expired or is not valid yet: renew it, or check this machine's clock"
	case strings.Contains(cause, "x509:"):
		return "its certificate is not trusted: give its authority with --ca-file, and use a name that is in it"
	case strings.Contains(cause, "does not look like a TLS handshake"):
		return "it does not use TLS: leave out --tls, --ca-file and --cert-file"
	case strings.Contains(cause, "remote error: tls:"):
		return "it refused the connection's TLS: --cert-file must be signed by an authority in its client_ca_file"
	default:
		return ""
	}
}
