package server

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const anyPort = "127.0.0.1:0"

func TestPortZeroTakesFreePorts(t *testing.T) {
	s, err := Listen(Config{HTTPAddr: anyPort, GRPCAddr: anyPort, Logger: slog.New(slog.DiscardHandler)}, fakeAPI{lag: echoGroup})
	must(t, err)
	serveInBackground(t, s)

	resp, err := http.Get("http://" + s.HTTPAddr() + "/v1/groups/g/lag")
	must(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || resp.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("got %s, %v", resp.Status, resp.Header)
	}
	conn, err := grpc.NewClient(s.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	_, err = lagv1.NewLagServiceClient(conn).GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{})
	must(t, err)
}

func TestOnlyLoopbackIsAllowedUnlessAnonymous(t *testing.T) {
	for addr, loopback := range map[string]bool{
		"127.0.0.1:0": true, "127.1.2.3:0": true, "[::1]:0": true, "localhost:0": true,
		"": false, ":0": false, "0.0.0.0:0": false, "[::]:0": false, "192.0.2.1:0": false,
	} {
		if _, err := resolve(addr, false); loopback && err != nil || !loopback && !errors.Is(err, ErrNotLoopback) {
			t.Errorf("%q: got %v", addr, err)
		}
		if _, err := resolve(addr, true); err != nil {
			t.Errorf("%q, anonymous: %v", addr, err)
		}
	}
}

func TestEitherAddressCanBeRefused(t *testing.T) {
	for name, cfg := range map[string]Config{"HTTP": {HTTPAddr: ":0", GRPCAddr: anyPort}, "gRPC": {HTTPAddr: anyPort, GRPCAddr: ":0"}} {
		if _, err := Listen(cfg, fakeAPI{}); !errors.Is(err, ErrNotLoopback) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestABusyPortIsNamed(t *testing.T) {
	busy, err := net.Listen("tcp", anyPort)
	must(t, err)
	defer busy.Close()
	_, err = Listen(Config{HTTPAddr: anyPort, GRPCAddr: busy.Addr().String()}, fakeAPI{})
	if err == nil || !strings.Contains(err.Error(), "gRPC address") || !strings.Contains(err.Error(), busy.Addr().String()) {
		t.Errorf("got %v", err)
	}
}
