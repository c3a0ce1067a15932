package testkafka

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

// Tool runs one of Kafka's command-line tools against the cluster and returns what it printed. The
// class is named from org.apache.kafka.tools, as in "consumer.group.ConsumerGroupCommand".
func (c *Cluster) Tool(ctx context.Context, class string, args ...string) (string, error) {
	cmd := toolCommand("java", append([]string{"org.apache.kafka.tools." + class, "--bootstrap-server", c.bootstrap()}, args...)...)
	var output strings.Builder
	cmd.Stdout = &output
	tool, err := StartProcess(cmd)
	if err != nil {
		return "", err
	}
	if err := tool.Wait(ctx); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", class, err, output.String())
	}
	return output.String(), nil
}

// Protocol is a value of the Java client's group.protocol setting.
type Protocol string

// The protocols that a JavaConsumer can join with.
const (
	Classic Protocol = "classic"
	KIP848  Protocol = "consumer"
	Streams Protocol = "streams"
	// Defaults leaves the protocol, auto-commit and every other setting as the client has them.
	Defaults Protocol = "defaults"
)

// JavaConsumer is a group member that runs Kafka's own client.
type JavaConsumer struct {
	Protocol Protocol
	Group    string
	ClientID string
	Topics   []string
	// StopOffset is as far as it commits on any partition, so at 0 it commits nothing. Streams and
	// Defaults ignore it.
	StopOffset int64
}

// StartJavaConsumers runs all the consumers in one JVM until the test ends or the process is
// killed. It does not wait for them to join.
func (c *Cluster) StartJavaConsumers(t *testing.T, consumers ...JavaConsumer) *Process {
	t.Helper()
	var input strings.Builder
	for _, m := range consumers {
		fmt.Fprintf(&input, "%s\t%s\t%s\t%s\t%d\n", m.Protocol, m.Group, m.ClientID, strings.Join(m.Topics, ","), m.StopOffset)
	}
	return host(t, input.String(), ToolPath("Consumers.java"), c.bootstrap(), t.TempDir())
}

// StartJavaApplications does the same for share consumers and Kafka Streams applications. Each is given by
// the settings that tools/kafka/Applications.java describes, with spaces between them.
func (c *Cluster) StartJavaApplications(t *testing.T, applications ...string) *Process {
	t.Helper()
	var input strings.Builder
	for _, settings := range applications {
		fmt.Fprintf(&input, "bootstrap.servers=%s\tstate.dir=%s\t%s\n", c.bootstrap(), t.TempDir(), strings.ReplaceAll(settings, " ", "\t"))
	}
	return host(t, input.String(), ToolPath("Applications.java"))
}

func host(t *testing.T, input string, args ...string) *Process {
	t.Helper()
	cmd := toolCommand("java", args...)
	cmd.Stdin = strings.NewReader(input)
	jvm, err := StartProcess(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		jvm.Kill()
		if t.Failed() {
			t.Logf("log of the Java consumers:\n%s", jvm.Log())
		}
	})
	return jvm
}

func (c *Cluster) bootstrap() string { return strings.Join(c.Brokers, ",") }
