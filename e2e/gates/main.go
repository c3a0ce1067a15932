// Command gates asks barriers and pipeline gates about a real pipeline on Apache Kafka. It fails on
// an early yes or a no, and prints how long each yes took after the commit that decided it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/lagquery/lagquery/e2e/internal/trial"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/server"
	"github.com/lagquery/lagquery/service"
)

func main() {
	plan := trial.Plan{Name: "trial"}
	flag.Uint64Var(&plan.Seed, "seed", 1, "draws the partitions, pauses and aborts")
	flag.IntVar(&plan.Barriers, "barriers", 1000, "how many gates with records to ask")
	flag.IntVar(&plan.InOrder, "pipelines", 100, "how many gates to ask with in_order, and how many without")
	flag.Parse()
	plan.SideBySide = plan.InOrder

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	results, err := measure(ctx, plan)
	if stop(); err == nil {
		err = report(results)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func measure(ctx context.Context, plan trial.Plan) (results trial.Results, err error) {
	cluster, err := testkafka.StartReal(ctx)
	if err != nil {
		return results, err
	}
	defer cluster.Close()
	kafka, err := kafkaclient.New(kafkaclient.Config{Brokers: cluster.Brokers})
	if err != nil {
		return results, err
	}
	defer kafka.Close()
	api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "trial", Kafka: kafka}}})
	if err != nil {
		return results, err
	}
	defer api.Close()
	srv, err := server.Listen(server.Config{HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}, api)
	if err != nil {
		return results, err
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	serving.Go(func() { _ = srv.Serve(ctx) }) // a failure shows in the calls
	conn, err := grpc.NewClient(srv.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return results, err
	}
	defer conn.Close()
	return trial.Run(ctx, cluster.Brokers, lagv1.NewLagServiceClient(conn), plan)
}

func report(r trial.Results) error {
	fmt.Print("| Gate | Asked | Early yeses | Noes | From the deciding commit to the yes: median, 99th percentile, worst | Over a second |\n| --- | --- | --- | --- | --- | --- |\n")
	printRow("`records`", r.Barriers)
	printRow("`in_order`", r.InOrder)
	printRow("Both stages with `fixed_end`, and no order", r.SideBySide)
	if r.Barriers.Early+r.InOrder.Early > 0 {
		return errors.New("a yes came early")
	}
	if refusals := slices.Concat(r.Barriers.Refusals, r.InOrder.Refusals); len(refusals) > 0 {
		return fmt.Errorf("a healthy pipeline was refused: %s", refusals[0])
	}
	return nil
}

func printRow(name string, t trial.Tally) {
	delays, spread := slices.Sorted(slices.Values(t.Delays)), ""
	if n := len(delays); n > 0 {
		spread = fmt.Sprintf("%.2f s, %.2f s, %.2f s", delays[n/2].Seconds(), delays[(n-1)*99/100].Seconds(), delays[n-1].Seconds())
	}
	timely, _ := slices.BinarySearch(delays, time.Second)
	fmt.Printf("| %s | %d | %d | %d | %s | %d |\n", name, t.Early+len(t.Refusals)+len(delays), t.Early, len(t.Refusals), spread, len(delays)-timely)
}
