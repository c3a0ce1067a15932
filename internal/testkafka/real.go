package testkafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// startTimeout allows for a first fetch of the jars.
const startTimeout = 5 * time.Minute

// StartReal starts one Apache Kafka broker with tools/kafka/run. Each setting is a "key=value" that
// overrides tools/kafka/broker.properties.
func StartReal(ctx context.Context, settings ...string) (*Cluster, error) {
	return startReal(ctx, nil, settings)
}

// StartRealBehind is StartReal for a broker that sends its clients to a proxy's address. It gives
// connect the broker's own, before any client needs the proxy.
func StartRealBehind(ctx context.Context, proxy string, connect func(broker string), settings ...string) (*Cluster, error) {
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	broker, controller := net.JoinHostPort("127.0.0.1", ports[0]), net.JoinHostPort("127.0.0.1", ports[1])
	connect(broker)
	return startReal(ctx, []string{proxy}, append([]string{
		"listeners=PLAINTEXT://" + broker + ",CONTROLLER://" + controller,
		"controller.quorum.voters=1@" + controller,
		"advertised.listeners=PLAINTEXT://" + proxy,
	}, settings...))
}

// startReal needs the brokers' addresses only if the settings move them.
func startReal(ctx context.Context, moved, settings []string) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "lagquery-kafka-")
	if err != nil {
		return nil, fmt.Errorf("start Apache Kafka: %w", err)
	}
	c := &Cluster{dir: dir}
	if err = c.addNode(settings); err == nil {
		if moved != nil {
			c.Brokers = moved
		}
		err = c.awaitReady(ctx)
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("start Apache Kafka: %w", err)
	}
	return c, nil
}

func (c *Cluster) addNode(settings []string) error {
	ports, err := freePorts(2)
	if err != nil {
		return err
	}
	cmd := toolCommand("run", settings...)
	cmd.Env = append(os.Environ(),
		"KAFKA_PORT="+ports[0],
		"KAFKA_CONTROLLER_PORT="+ports[1],
		"KAFKA_DIR="+filepath.Join(c.dir, strconv.Itoa(len(c.nodes))))
	node, err := StartProcess(cmd)
	if err != nil {
		return err
	}
	c.nodes = append(c.nodes, node)
	c.Brokers = append(c.Brokers, net.JoinHostPort("127.0.0.1", ports[0]))
	return nil
}

// awaitReady goes by the log first, so that nothing is sent to a port that the broker failed to get.
func (c *Cluster) awaitReady(ctx context.Context) error {
	for _, node := range c.nodes {
		if _, err := node.AwaitLine(ctx, "Kafka Server started"); err != nil {
			return err
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...))
	if err != nil {
		return fmt.Errorf("configure a client: %w", err)
	}
	defer client.Close()
	// The first question about any group makes Kafka create __consumer_offsets, and fails meanwhile.
	for {
		_, err := kadm.NewClient(client).FetchOffsets(ctx, "warm-up")
		if err == nil {
			return nil
		}
		if !kerr.IsRetriable(err) {
			return fmt.Errorf("wait for a group coordinator: %w\n%s", err, c.nodes[0].Log())
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, listenErr := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if listenErr != nil {
			return nil, fmt.Errorf("find a free port: %w", listenErr)
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}

// ToolPath finds a file of tools/kafka from anywhere in the checkout. If there is none, running it says so.
func ToolPath(name string) string {
	relative := filepath.Join("tools", "kafka", name)
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, relative)); err == nil {
			return filepath.Join(dir, relative)
		}
	}
	return relative
}

func toolCommand(script string, args ...string) *exec.Cmd {
	return exec.Command(ToolPath(script), args...)
}
