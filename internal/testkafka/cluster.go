// Package testkafka starts Kafka clusters on loopback for tests: franz-go's kfake, which needs only
// Go, or Apache Kafka itself, which needs Java and Maven.
package testkafka

import (
	"context"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
)

// kindVariable chooses the kind of cluster that Start gives.
const kindVariable = "LAGQUERY_TEST_KAFKA"

// Cluster is a running cluster that creates topics when a client asks for unknown ones.
type Cluster struct {
	Brokers []string
	// Fake has the fault hooks. It is nil on Apache Kafka.
	Fake *kfake.Cluster

	nodes []*Process
	dir   string
}

// Start starts Apache Kafka when LAGQUERY_TEST_KAFKA is "real", and otherwise kfake. Call it from
// TestMain and share the cluster, since Apache Kafka takes seconds to start.
func Start(ctx context.Context) (*Cluster, error) {
	switch kind := os.Getenv(kindVariable); kind {
	case "", "fake":
		return StartFake()
	case "real":
		return StartReal(ctx)
	default:
		return nil, fmt.Errorf(`%s is %q: want "real" or "fake"`, kindVariable, kind)
	}
}

// StartFake starts three kfake brokers, numbered from 0 in the order of Brokers.
func StartFake(options ...kfake.Opt) (*Cluster, error) {
	fake, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(3),
		kfake.AllowAutoTopicCreation(),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "500"}),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("start kfake: %w", err)
	}
	return &Cluster{Brokers: fake.ListenAddrs(), Fake: fake}, nil
}

// Close stops the cluster and deletes its data.
func (c *Cluster) Close() {
	if c.Fake != nil {
		c.Fake.Close()
		return
	}
	for _, node := range c.nodes {
		node.Kill()
	}
	_ = os.RemoveAll(c.dir) // at worst a temporary folder stays
}
