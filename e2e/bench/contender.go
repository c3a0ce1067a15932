package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// contender is a running server, and the way to ask it.
type contender struct {
	pid  int
	stop func()
	// kadm now and then fails a call when many groups are asked for at once. Any failure of ours ends the run.
	mayFail  bool
	failures atomic.Int64
	// ask returns the total lag. Unless checked, an answer over HTTP is read and not parsed.
	ask func(ctx context.Context, group string, checked bool) (int64, error)
}

type addresses struct{ HTTP, GRPC string }

func start(ctx context.Context, program string, args ...string) (*contender, addresses, error) {
	var at addresses
	cmd := exec.Command(program, args...)
	process, err := testkafka.StartProcess(cmd)
	if err != nil {
		return nil, at, err
	}
	line, err := process.AwaitLine(ctx, `"listening"`)
	if err == nil {
		err = json.Unmarshal([]byte(line), &at)
	}
	if err != nil {
		process.Kill()
		return nil, at, err
	}
	return &contender{pid: cmd.Process.Pid, stop: process.Kill}, at, nil
}

func startPeer(ctx context.Context, r row, brokers []string) (*contender, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c, at, err := start(ctx, self, "-peer", strings.Join(brokers, ","))
	if err == nil {
		c.mayFail = true
		c.askOverHTTP(r, fmt.Sprintf("http://%s/?records=%t&group=", at.HTTP, r.records), "http://"+at.HTTP+"/")
	}
	return c, err
}

func startOurs(ctx context.Context, r row, brokers []string) (*contender, error) {
	c, at, err := start(ctx, *measured, "serve", "--brokers", strings.Join(brokers, ","), "--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if r.overGRPC {
		return c, c.askOverGRPC(at.GRPC)
	}
	c.askOverHTTP(r, fmt.Sprintf("http://%s/v1/lag?offsets_only=%t&group=", at.HTTP, !r.records), "http://"+at.HTTP+"/v1/groups?include_inactive=true")
	return c, nil
}

func (c *contender) askOverGRPC(address string) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	kill, client := c.stop, lagv1.NewLagServiceClient(conn)
	c.stop = func() { _ = conn.Close(); kill() }
	c.ask = func(ctx context.Context, group string, _ bool) (int64, error) {
		answer, err := client.GetGroupLag(ctx, &lagv1.GetGroupLagRequest{Group: group, OffsetsOnly: true})
		return answer.GetTotalLag(), err
	}
	return nil
}

func (c *contender) askOverHTTP(r row, oneGroup, allGroups string) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: r.callers}}
	c.ask = func(ctx context.Context, group string, checked bool) (int64, error) {
		url := oneGroup + group
		if r.listAll {
			url = allGroups
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return 0, err
		}
		response, err := client.Do(request)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		return r.totalIn(response, checked)
	}
}

func (r row) totalIn(response *http.Response, checked bool) (int64, error) {
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return 0, fmt.Errorf("%s: %s", response.Status, text)
	}
	if !checked {
		_, err := io.Copy(io.Discard, response.Body)
		return 0, err
	}
	type total struct {
		TotalLag int64 `json:",string"`
	}
	var answer struct {
		total
		Groups            []total
		MaxTimeLagSeconds float64
	}
	err := json.NewDecoder(response.Body).Decode(&answer)
	if err == nil && r.records && answer.MaxTimeLagSeconds <= 0 {
		err = errors.New("an answer had no time lag, so the records were not read")
	}
	for _, group := range answer.Groups {
		answer.TotalLag += group.TotalLag
	}
	return answer.TotalLag, err
}

// memory reads VmRSS or VmHWM, in MiB. It is NaN where there is no /proc.
func (c *contender) memory(field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.pid))
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return math.NaN()
	}
	kib, _ := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024
}
