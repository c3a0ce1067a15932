package testkafka

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"
)

// Process is a child whose standard error is kept. On Linux it cannot outlive the test binary, even
// if that panics or is killed.
type Process struct {
	cmd    *exec.Cmd
	stderr syncBuffer
	exited chan struct{}
	err    error // set before exited is closed
}

// StartProcess starts the command.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr = &p.stderr
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = time.Second // a grandchild may hold the pipes open
	started := make(chan error)
	go func() {
		// To Linux the parent is the thread that forked, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return p, nil
}

// Log returns what the process has written to standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// AwaitLine returns the first whole line of the log that contains the text.
func (p *Process) AwaitLine(ctx context.Context, text string) (string, error) {
	for exited := false; ; {
		for line := range strings.Lines(p.Log()) {
			if strings.Contains(line, text) && strings.HasSuffix(line, "\n") {
				return line, nil
			}
		}
		if exited {
			return "", fmt.Errorf("%s ended (%s) without logging %q:\n%s", p.cmd.Path, p.cmd.ProcessState, text, p.Log())
		}
		select {
		case <-p.exited:
			exited = true
		case <-ctx.Done():
			return "", fmt.Errorf("%s did not log %q: %w\n%s", p.cmd.Path, text, ctx.Err(), p.Log())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Wait returns once the process has ended, killing it if the context ends first. Any exit status
// but 0 is an error that carries the log.
func (p *Process) Wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, p.Kill)()
	<-p.exited
	if p.err != nil {
		return fmt.Errorf("%s: %w\n%s", p.cmd.Path, p.err, p.Log())
	}
	return nil
}

// Stop sends the signal and then waits as Wait does.
func (p *Process) Stop(ctx context.Context, signal os.Signal) error {
	_ = p.cmd.Process.Signal(signal) // if it has already ended, Wait says how
	return p.Wait(ctx)
}

// Kill ends the process at once, if it is still running.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text.Write(data)
	return len(data), nil
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
