package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/testkafka"
)

// host is a process that runs the members of some clients, as tools/kafka/Workloads.java describes.
type host struct {
	process *testkafka.Process
	input   io.Writer
	scratch string
	members sync.Map // *hostedMember, by id
	exited  chan struct{}
}

// host names the client whose host also runs this one.
func (c client) host() client {
	if slices.Contains(otherClients, c) {
		return c
	}
	return javaClassic
}

// startHost returns once the client is installed and its host is ready.
func startHost(ctx context.Context, c client, scratch string) (*host, error) {
	scratch = filepath.Join(scratch, string(c))
	cmd := exec.CommandContext(ctx, testkafka.ToolPath("../clients/run"), string(c), scratch)
	if c == javaClassic {
		cmd = exec.CommandContext(ctx, testkafka.ToolPath("java"), testkafka.ToolPath("Workloads.java"))
	}
	cmd.Env = append(os.Environ(), "KAFKA_HEAP=768m")
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, os.Mkdir(scratch, 0o700)); err != nil {
		return nil, err
	}
	process, err := testkafka.StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(output)
	if !lines.Scan() || lines.Text() != "ready" {
		process.Kill()
		return nil, fmt.Errorf("the host of %s did not start: %s%s", c, lines.Text(), process.Log())
	}
	h := &host{process: process, input: input, scratch: scratch, exited: make(chan struct{})}
	go h.listen(lines)
	return h, nil
}

func (h *host) listen(lines *bufio.Scanner) {
	defer close(h.exited)
	for lines.Scan() {
		id, message, _ := strings.Cut(lines.Text(), " ")
		if m, found := h.members.Load(id); found {
			m.(*hostedMember).hear(message)
		}
	}
	log := h.process.Log()
	h.members.Range(func(_, m any) bool {
		m.(*hostedMember).run.fail(fmt.Errorf("the members' host ended: %s", log[max(0, len(log)-1000):]))
		return true
	})
}

type hostedMember struct {
	host  *host
	run   *run
	id    string
	ended chan struct{}
}

func (h *host) start(r *run, c consumer, id string, seed int64) *hostedMember {
	m := &hostedMember{host: h, run: r, id: id, ended: make(chan struct{})}
	h.members.Store(id, m)
	settings := m.javaSettings
	if c.Client.host() != javaClassic {
		settings = m.newUsersSettings
	}
	m.tell("topic=%s seed=%d capacity=%f jitter=%f bootstrap.servers=%s %s",
		r.Name, seed, c.Capacity, c.Jitter, r.kafka.Brokers[0], strings.Join(append(settings(c), c.Java...), " "))
	return m
}

// newUsersSettings leaves fetching and committing as the client has them.
func (m *hostedMember) newUsersSettings(c consumer) []string {
	return []string{
		"group.id=" + m.run.Name, "client.id=app-" + m.id, "auto.offset.reset=earliest", "scratch=" + m.host.scratch,
		fmt.Sprintf("flushMillis=%.0f commitCount=%d retryMillis=%.0f", 1000*c.CommitEvery, c.CommitCount, 1000*c.RetryAfter),
	}
}

func (m *hostedMember) javaSettings(c consumer) []string {
	millis := seconds(c.CommitEvery).Milliseconds()
	settings := []string{"enable.metrics.push=false", "metric.reporters=", fmt.Sprintf("offByOne=%t stuck=-1 delayMillis=%.0f", c.OffByOne, 1000*c.Delay)}
	add := func(when bool, format string, args ...any) {
		if when {
			settings = append(settings, fmt.Sprintf(format, args...))
		}
	}
	isStreams := c.Client == streams || c.Client == streamsEOS
	add(isStreams, "application.id=%s state.dir=%s commit.interval.ms=%d", m.run.Name, filepath.Join(m.host.scratch, m.id), millis)
	add(c.Client == streamsEOS, "processing.guarantee=exactly_once_v2")
	add(!isStreams, "group.id=%s auto.offset.reset=earliest max.poll.records=%d enable.auto.commit=%t", m.run.Name, c.Batch, millis > 0)
	add(!isStreams && millis > 0, "auto.commit.interval.ms=%d", millis)
	add(c.Client == javaKIP848, "group.protocol=consumer group.remote.assignor=range")
	add(c.CustomID, "client.id=app-%s", m.id)
	add(c.ReadCommitted, "isolation.level=read_committed")
	return settings
}

func (m *hostedMember) tell(format string, args ...any) {
	_, err := fmt.Fprintln(m.host.input, m.id, fmt.Sprintf(format, args...))
	m.run.ok(err)
}

func (m *hostedMember) hear(message string) {
	if failure, ended := strings.CutPrefix(message, "ended "); ended {
		if failure != "" {
			m.run.fail(fmt.Errorf("member %s: %s", m.id, failure))
		}
		close(m.ended)
		return
	}
	var millis, next int64
	var partition int32
	if _, err := fmt.Sscanf(message, "at %d %d %d", &millis, &partition, &next); m.run.ok(err) {
		m.run.ledger.handled(m.id, partition, mark{time.UnixMilli(millis), next})
	}
}

func (m *hostedMember) setCapacity(capacity float64) { m.tell("capacity=%f", capacity) }
func (m *hostedMember) hang()                        { m.tell("hung=true") }
func (m *hostedMember) stick(partition int)          { m.tell("stuck=%d", partition) }

// mute stops the commits of a member that commits per batch, while it goes on working.
func (m *hostedMember) mute() { m.tell("mute=true") }

// failNext sends the next record of a Spring member to its retry topic.
func (m *hostedMember) failNext() { m.tell("failNext=true") }

func (m *hostedMember) stop() {
	m.tell("stop=true")
	select {
	case <-m.ended:
	case <-m.host.exited:
	case <-time.After(joinTimeout):
		m.run.fail(fmt.Errorf("member %s did not stop", m.id))
	}
}
