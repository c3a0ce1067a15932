// Goclient is an example of a client: it prints a group's lag, and succeeds if the group is caught up.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

type options struct {
	server, caFile, tokenFile, group string
	wait                             time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.server, "server", "127.0.0.1:50051", "the gRPC `host:port`")
	flag.StringVar(&o.caFile, "ca-file", "", "use TLS, and trust the certificates in this PEM `file`")
	flag.StringVar(&o.tokenFile, "token-file", "", "`file` with a bearer token")
	flag.StringVar(&o.group, "group", "orders-service", "the consumer group")
	flag.DurationVar(&o.wait, "wait", 8*time.Second, "how long to wait for it to catch up")
	flag.Parse()
	if err := run(context.Background(), o, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	conn, err := dial(o)
	if err != nil {
		return err
	}
	defer conn.Close()
	if o.tokenFile != "" {
		token, err := os.ReadFile(o.tokenFile)
		if err != nil {
			return err
		}
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	ctx, cancel := context.WithTimeout(ctx, o.wait+10*time.Second)
	defer cancel()
	return ask(ctx, lagv1.NewLagServiceClient(conn), o, out)
}

func dial(o options) (conn *grpc.ClientConn, err error) {
	transport := insecure.NewCredentials()
	if o.caFile != "" {
		if transport, err = credentials.NewClientTLSFromFile(o.caFile, ""); err != nil {
			return nil, err
		}
	}
	return grpc.NewClient(o.server, grpc.WithTransportCredentials(transport))
}

func ask(ctx context.Context, api lagv1.LagServiceClient, o options, out io.Writer) error {
	lag, err := api.GetGroupLag(ctx, &lagv1.GetGroupLagRequest{Group: o.group})
	if err != nil {
		return err
	}
	// GetTotalLag alone would turn an unknown lag into 0.
	if lag.TotalLag == nil {
		fmt.Fprintln(out, "lag unknown:", lag.GetSummary())
	} else {
		fmt.Fprintln(out, "lag:", lag.GetTotalLag())
	}

	gate, err := api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: o.group, Wait: durationpb.New(o.wait)})
	if err != nil {
		return err
	}
	// Over gRPC a no is an answer, not an error.
	if !gate.GetCaughtUp() {
		return errors.New(gate.GetSummary())
	}
	fmt.Fprintln(out, gate.GetSummary())
	return nil
}
