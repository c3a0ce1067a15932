// Package demo runs an embedded Kafka cluster on loopback, with live groups in known states.
package demo

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/internal/stage"
)

const (
	startTimeout = time.Minute
	// kfake frees a log's memory only a whole segment at a time, and its default is 100 MiB.
	segmentBytes = "16000"
)

// Demo is a running cluster with its producers and consumers.
type Demo struct {
	cluster *kfake.Cluster
	stage   *stage.Stage
	players *errgroup.Group
	stop    context.CancelFunc
	done    <-chan struct{}
}

// Start returns once every group is in its state. They run until ctx ends or Close is called.
func Start(ctx context.Context) (*Demo, error) {
	return start(ctx, scenes, time.Minute)
}

func start(ctx context.Context, scenes []scene, trimEvery time.Duration) (*Demo, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.BrokerConfigs(map[string]string{"log.segment.bytes": segmentBytes}))
	if err != nil {
		return nil, fmt.Errorf("starting the demo cluster: %w", err)
	}
	d := &Demo{cluster: cluster}
	if d.stage, err = stage.New(cluster.ListenAddrs(), kgo.FetchIsolationLevel(kgo.ReadCommitted())); err != nil {
		cluster.Close()
		return nil, err
	}
	ctx, d.stop = context.WithCancel(ctx)
	d.players, ctx = errgroup.WithContext(ctx)
	d.done = ctx.Done()
	if err := d.open(ctx, scenes, trimEvery); err != nil {
		if cause := d.Close(); cause != nil {
			return nil, cause
		}
		return nil, fmt.Errorf("staging the demo: %w", err)
	}
	return d, nil
}

func (d *Demo) open(ctx context.Context, scenes []scene, trimEvery time.Duration) error {
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var groups []string
	for _, s := range scenes {
		groups = append(groups, s.group)
	}
	// Each group has a partition to itself, so that it can be trimmed, and start over, alone.
	log, err := d.stage.CreateCommitLog(starting, d.cluster, stage.PartitionsApart(groups...), groups...)
	if err != nil {
		return err
	}
	mirror := d.stage.NewMirror(ctx, d.cluster, log)
	d.players.Go(func() error { return mirror.Run(ctx) })
	ready := make(chan struct{}, len(scenes))
	for _, s := range scenes {
		p := &player{scene: s, stage: d.stage, cluster: d.cluster, mirror: mirror, trimEvery: trimEvery, ready: sync.OnceFunc(func() { ready <- struct{}{} })}
		d.players.Go(func() error { return p.play(ctx) })
	}
	for range scenes {
		select {
		case <-ready:
		case <-starting.Done():
			return starting.Err()
		}
	}
	return nil
}

// Brokers lists the cluster's addresses.
func (d *Demo) Brokers() []string { return d.cluster.ListenAddrs() }

// Done is closed when the groups stop running. Close then says whether one failed.
func (d *Demo) Done() <-chan struct{} { return d.done }

// Close stops everything, and returns the failure of a producer or consumer, if there was one.
func (d *Demo) Close() error {
	d.stop()
	err := d.players.Wait()
	d.stage.Close()
	d.cluster.Close()
	return err
}

// Guide is a curl line for each group, for a server at httpAddr. It can be pasted into a shell whole.
func Guide(httpAddr string) string {
	var text strings.Builder
	text.WriteString("# The demo is running; Ctrl-C stops it. Ask any group for /lag, /history, /catch-up or /stall.\n")
	fmt.Fprintf(&text, "# The page is at http://%s/\n", httpAddr)
	for _, s := range scenes {
		fmt.Fprintf(&text, "\n# %s: %s\ncurl -s 'http://%s/v1/groups/%s/%s'\n", s.group, s.about, httpAddr, s.group, s.ask)
	}
	return text.String()
}
