package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/testkafka"
)

// jvm is a running tools/kafka/Workloads.java.
type jvm struct {
	process *testkafka.Process
	input   io.Writer
	scratch string
	members sync.Map // *javaMember, by id
	exited  chan struct{}
}

func startJVM() (*jvm, error) {
	cmd := exec.Command(testkafka.ToolPath("java"), testkafka.ToolPath("Workloads.java"))
	cmd.Env = append(os.Environ(), "KAFKA_HEAP=768m")
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	scratch, scratchErr := os.MkdirTemp("", "lagquery-accuracy-")
	if err := errors.Join(inputErr, outputErr, scratchErr); err != nil {
		return nil, err
	}
	process, err := testkafka.StartProcess(cmd)
	if err != nil {
		return nil, errors.Join(err, os.Remove(scratch))
	}
	j := &jvm{process: process, input: input, scratch: scratch, exited: make(chan struct{})}
	go j.listen(output)
	return j, nil
}

func (j *jvm) close() {
	j.process.Kill()
	_ = os.RemoveAll(j.scratch) // at worst a temporary folder stays
}

func (j *jvm) listen(output io.Reader) {
	defer close(j.exited)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		id, message, _ := strings.Cut(lines.Text(), " ")
		if m, found := j.members.Load(id); found {
			m.(*javaMember).hear(message)
		}
	}
	log := j.process.Log()
	j.members.Range(func(_, m any) bool {
		m.(*javaMember).run.fail(fmt.Errorf("the JVM ended: %s", log[max(0, len(log)-1000):]))
		return true
	})
}

type javaMember struct {
	jvm   *jvm
	run   *run
	id    string
	ended chan struct{}
}

func (j *jvm) start(r *run, c consumer, id string, seed int64) *javaMember {
	m := &javaMember{jvm: j, run: r, id: id, ended: make(chan struct{})}
	j.members.Store(id, m)
	m.tell("topic=%s seed=%d capacity=%f jitter=%f offByOne=%t stuck=-1 bootstrap.servers=%s %s",
		r.Name, seed, c.Capacity, c.Jitter, c.OffByOne, r.kafka.Brokers[0], strings.Join(append(m.settings(c), c.Java...), " "))
	return m
}

func (m *javaMember) settings(c consumer) []string {
	millis := seconds(c.CommitEvery).Milliseconds()
	settings := []string{"enable.metrics.push=false", "metric.reporters="}
	add := func(when bool, format string, args ...any) {
		if when {
			settings = append(settings, fmt.Sprintf(format, args...))
		}
	}
	isStreams := c.Client == streams || c.Client == streamsEOS
	add(isStreams, "application.id=%s state.dir=%s commit.interval.ms=%d", m.run.Name, filepath.Join(m.jvm.scratch, m.id), millis)
	add(c.Client == streamsEOS, "processing.guarantee=exactly_once_v2")
	add(!isStreams, "group.id=%s auto.offset.reset=earliest max.poll.records=%d enable.auto.commit=%t", m.run.Name, c.Batch, millis > 0)
	add(!isStreams && millis > 0, "auto.commit.interval.ms=%d", millis)
	add(c.Client == javaKIP848, "group.protocol=consumer group.remote.assignor=range")
	add(c.CustomID, "client.id=app-%s", m.id)
	add(c.ReadCommitted, "isolation.level=read_committed")
	return settings
}

func (m *javaMember) tell(format string, args ...any) {
	_, err := fmt.Fprintln(m.jvm.input, m.id, fmt.Sprintf(format, args...))
	m.run.ok(err)
}

func (m *javaMember) hear(message string) {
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

func (m *javaMember) setCapacity(capacity float64) { m.tell("capacity=%f", capacity) }
func (m *javaMember) hang()                        { m.tell("hung=true") }
func (m *javaMember) stick(partition int)          { m.tell("stuck=%d", partition) }

// mute stops the commits of a member that commits per batch, while it goes on working.
func (m *javaMember) mute() { m.tell("mute=true") }

func (m *javaMember) stop() {
	m.tell("stop=true")
	select {
	case <-m.ended:
	case <-m.jvm.exited:
	case <-time.After(joinTimeout):
		m.run.fail(fmt.Errorf("member %s did not stop", m.id))
	}
}
