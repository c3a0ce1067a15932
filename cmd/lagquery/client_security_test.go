package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lagquery/lagquery/internal/authz/testpki"
)

func TestCommandsReachAServerOverTLS(t *testing.T) {
	ca := testpki.NewAuthority(t)
	own, client := ca.Issue(t, "server"), ca.Issue(t, "robot")
	// Nobody may see group g, so a refusal shows who called, and Kafka is never asked.
	config := writeFile(t, fmt.Sprintf(`tls: {cert_file: %q, key_file: %q, client_ca_file: %q}
auth:
  tokens: [{name: by-token, token: abc, groups: [other]}]
  certificates: [{name: by-certificate, subject: robot, groups: [other]}]
`, own.CertFile, own.KeyFile, ca.CertFile))
	listening := awaitLine(t, startCommand(t, "serve", "--config", config, "--brokers", silentAddress(t)), `"http":"(.*)"`)
	httpAddr, grpcAddr, _ := strings.Cut(listening, `","grpc":"`)
	at, trust := "--server="+grpcAddr, "--ca-file="+ca.CertFile

	wantExit(t, exitUsage, `caller "by-token" may not`, "lag", "g", at, trust, "--token-file", writeFile(t, "abc\n"))
	wantExit(t, exitUsage, `caller "by-certificate" may not`, "lag", "g", at, trust, "--cert-file", client.CertFile, "--key-file", client.KeyFile)
	wantExit(t, exitUsage, "credentials are required", "wait", "g", at, trust)
	wantExit(t, exitUsage, "with --ca-file", "lag", "g", at, "--tls")
	wantExit(t, exitUsage, "with --ca-file", "wait", "g", at, "--tls", "--timeout=20s")
	wantExit(t, exitUsage, "give the server's gRPC port", "lag", "g", "--server", httpAddr, trust)
	wantExit(t, exitFailure, "add --tls", "lag", "g", at)
	wantExit(t, exitUsage, "give both", "lag", "g", at, "--cert-file", client.CertFile)
	wantExit(t, exitUsage, "has no certificate", "lag", "g", at, "--ca-file", ca.KeyFile)
	wantExit(t, exitUsage, "--tls is for a server", "lag", "g", "--tls", "--brokers", silentAddress(t))

	plain, _ := serveStub(t, "127.0.0.1:0", stubAPI{})
	wantExit(t, exitUsage, "does not use TLS", "wait", "g", "--server", plain.GRPCAddr(), "--tls", "--timeout=20s")
	t.Setenv("LAGQUERY_TLS", "yes")
	wantExit(t, exitUsage, "LAGQUERY_TLS: ", "lag", "g", at)
}
