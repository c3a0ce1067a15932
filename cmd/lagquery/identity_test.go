package main

import (
	"fmt"
	"os"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz/testissuer"
	"github.com/lagquery/lagquery/internal/testkafka"
)

func TestCheckReportsEachIssuer(t *testing.T) {
	cluster, err := testkafka.StartFake()
	must(t, err)
	defer cluster.Close()
	ci, kubernetes := testissuer.Start(t), testissuer.StartLikeKubernetes(t)
	check := []string{"check", "--brokers", cluster.Brokers[0], "--config", writeFile(t, fmt.Sprintf(`auth:
  oidc:
    - {issuer: %q, audience: lagquery, rules: [{name: ci, claims: {repository: acme/*}}]}
    - {issuer: %q, audience: lagquery, ca_file: %q, token_file: %q, rules: [{name: keda, claims: {sub: keda}}]}
`, ci.URL, kubernetes.URL, kubernetes.CAFile, kubernetes.TokenFile))}
	const keda = " (identity tokens for the audience lagquery)\n  ok      Signing keys: 1; rules: keda\n"
	wantExit(t, 0, kubernetes.URL+keda, check...)
	ci.SetDown(true)
	wantExit(t, exitFailure, "it answered 503 Service Unavailable\n"+kubernetes.URL+keda, check...)
}

// expiringStream answers with the token, and refuses it once told to.
type expiringStream struct {
	lagv1.UnimplementedLagServiceServer
	expire chan struct{}
}

func (s expiringStream) WatchGroupLag(_ *lagv1.WatchGroupLagRequest, stream lagv1.LagService_WatchGroupLagServer) error {
	err := stream.Send(&lagv1.GroupLag{Summary: metadata.ValueFromIncomingContext(stream.Context(), "authorization")[0]})
	select {
	case <-s.expire:
		return status.Error(codes.Unauthenticated, "expired")
	case <-stream.Context().Done():
		return err
	}
}

func TestWatchGoesOnWithARotatedTokenAndStopsWithoutOne(t *testing.T) {
	api, file := expiringStream{expire: make(chan struct{}, 1)}, writeFile(t, "first")
	address, _ := serveStream(t, "127.0.0.1:0", api)
	t.Setenv("LAGQUERY_TOKEN_FILE", file)
	lines, interrupt := watching(t, "g", "--server", address)
	awaitLine(t, lines, "(Bearer first)")

	must(t, os.WriteFile(file, []byte("second"), 0o600))
	api.expire <- struct{}{}
	awaitLine(t, lines, "(Bearer second)")

	api.expire <- struct{}{}
	if awaitLine(t, lines, "lagquery: (expired)"); interrupt() != exitUsage {
		t.Errorf("exit %d", interrupt())
	}
}

func TestACommandNamesAnIdentityTokenThatHasExpired(t *testing.T) {
	issuer := testissuer.Start(t)
	// Nobody may see group g, so a refusal shows who called, and Kafka is never asked.
	config := writeFile(t, fmt.Sprintf("auth: {oidc: [{issuer: %q, audience: lagquery, rules: [{name: ci, claims: {sub: some*}, groups: [other]}]}]}", issuer.URL))
	at := "--server=" + awaitLine(t, startCommand(t, "serve", "--config", config, "--brokers", silentAddress(t)), `"grpc":"(.*)"`)
	wantExit(t, exitUsage, `caller "ci" may not`, "wait", "g", at, "--token-file", writeFile(t, issuer.Token(nil)))
	wantExit(t, exitUsage, `of "someone" expired at`, "wait", "g", at, "--token-file", writeFile(t, issuer.Token(testissuer.Claims{"exp": time.Now().Add(-time.Minute).Unix()})))
}
