package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCheckRefusesWhatServeRefuses(t *testing.T) {
	clusters := "clusters: [{name: prod, brokers: '" + silentAddress(t) + "'}]\n"
	for _, tc := range [][]string{
		{"", `http_addr: ":0" is not a loopback address`, "--http-addr=:0"},
		{"", `grpc_addr: ":0" is not a loopback address`, "--grpc-addr=:0"},
		{"alerts: [{group: a, cluster: prd, max_pending: 1}]", `no cluster matches "prd"`},
		{"auth: {tokens: [{name: ci, token: a, clusters: ['pr*', prd]}]}", `:2: auth: "ci": clusters: no cluster matches "prd"`},
		{"slack: {signing_secret: a, groups: [a], clusters: [prd]}", `:2: slack: clusters: no cluster matches "prd"`},
		{"auth: {certificates: [{name: a, subject: 'CN=portal,O=shop'}]}", "write the common name alone"},
		{"tls: true", ":2: tls takes lines of key: value, with the keys cert_file"},
		{"auth:", ":2: auth takes lines of key: value"},
	} {
		for _, name := range []string{"check", "serve"} {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // in case it serves after all
			var output strings.Builder
			args := slices.Concat([]string{name, "--config", writeFile(t, clusters+tc[0])}, freePorts, tc[2:])
			if code := run(ctx, args, &output, &output); code != exitUsage || !strings.Contains(output.String(), tc[1]) {
				t.Errorf("%s with %v: exit %d with %q", name, tc, code, output.String())
			}
			cancel()
		}
	}
}

func TestOnlyAPortsErrorSuggestsAnotherAddress(t *testing.T) {
	taken := silentAddress(t)
	wantExit(t, exitFailure, "choose another", "serve", "--brokers", taken, "--http-addr", taken, "--grpc-addr=127.0.0.1:0")
	if got := explainListenError(errors.New("slack: no secret")); got.Error() != "slack: no secret" {
		t.Errorf("got %v", got)
	}
}
