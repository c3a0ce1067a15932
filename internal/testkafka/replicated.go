package testkafka

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const replicas = 3

// replicatedSettings let the cluster lose any one broker, and notice within seconds.
var replicatedSettings = []string{
	"default.replication.factor=3", "offsets.topic.replication.factor=3", "min.insync.replicas=2",
	"broker.heartbeat.interval.ms=500", "broker.session.timeout.ms=5000", "replica.lag.time.max.ms=5000",
	// The authorizer waits for a quorum, and refuses the votes that would form one.
	"authorizer.class.name=",
}

// Replicated is three Apache Kafka brokers, numbered from 0 in the order of Brokers, that each hold
// every partition.
type Replicated struct {
	Cluster
	// ports has the brokers' ports, and then the controllers'.
	ports []string
}

// StartReplicated returns once the cluster can coordinate groups.
func StartReplicated(ctx context.Context) (_ *Replicated, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c := &Replicated{}
	if c.ports, err = freePorts(2 * replicas); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "lagquery-kafka-"); err != nil {
		return nil, fmt.Errorf("make a folder for three brokers: %w", err)
	}
	if err = c.launchAll(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("start three brokers: %w", err)
	}
	return c, nil
}

func (c *Replicated) launchAll(ctx context.Context) error {
	for id := range replicas {
		node, err := c.launch(id)
		if err != nil {
			return err
		}
		c.nodes, c.Brokers = append(c.nodes, node), append(c.Brokers, net.JoinHostPort("127.0.0.1", c.ports[id]))
	}
	return c.awaitReady(ctx)
}

func (c *Replicated) launch(id int) (*Process, error) {
	var voters []string
	for voter, port := range c.ports[replicas:] {
		voters = append(voters, fmt.Sprintf("%d@127.0.0.1:%s", voter, port))
	}
	own := []string{"node.id=" + strconv.Itoa(id), "controller.quorum.voters=" + strings.Join(voters, ",")}
	cmd := toolCommand("run", append(own, replicatedSettings...)...)
	cmd.Env = append(os.Environ(), "KAFKA_HEAP=256m", "KAFKA_DIR="+filepath.Join(c.dir, strconv.Itoa(id)),
		"KAFKA_PORT="+c.ports[id], "KAFKA_CONTROLLER_PORT="+c.ports[replicas+id])
	return StartProcess(cmd)
}

// Signal sends a signal to one broker's JVM.
func (c *Replicated) Signal(id int32, signal os.Signal) error {
	return c.nodes[id].cmd.Process.Signal(signal)
}

// Restart kills a broker if it still runs, and starts it again on the same ports and data.
func (c *Replicated) Restart(ctx context.Context, id int32) error {
	c.nodes[id].Kill()
	node, err := c.launch(int(id))
	if err != nil {
		return err
	}
	c.nodes[id] = node
	_, err = node.AwaitLine(ctx, "Kafka Server started")
	return err
}
