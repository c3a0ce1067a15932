package wire

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/security"
)

// answersOnly is a port that sends this much in reply to a first message, and then nothing.
func answersOnly(reply string) DialFunc {
	return func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			_, _ = server.Read(make([]byte, 1<<16))
			_, _ = io.WriteString(server, reply)
			_, _ = io.Copy(io.Discard, server)
		}()
		return client, nil
	}
}

func TestATimeoutSuggestsPlaintextOnlyIfThePortIgnoresTLS(t *testing.T) {
	silent, beginsTLS := answersOnly(""), answersOnly("\x16\x03\x03")
	unreachable := func(ctx context.Context, _, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	connector, err := security.New(func() (security.Config, error) { return security.Config{security.TLS: {}}, nil })
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		patience time.Duration
		calls    []DialFunc
		want     bool
	}{
		"the handshake is ignored":    {time.Second, []DialFunc{silent}, true},
		"the caller had no time":      {50 * time.Millisecond, []DialFunc{silent}, false},
		"it takes no connection":      {time.Second, []DialFunc{unreachable}, false},
		"it takes them no longer":     {time.Second, []DialFunc{silent, unreachable, unreachable}, false},
		"it hangs in the handshake":   {time.Second, []DialFunc{beginsTLS}, false},
		"it spoke TLS before it hung": {time.Second, []DialFunc{beginsTLS, silent}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := NewPool(t.Context(), "127.0.0.1:1", Options{Sarama: sarama.NewConfig(), Security: connector})
				// A lane's caller leaves without the error of its flight.
				lane := NewLane(p, func(ctx context.Context, _ []int) (map[int]int, error) {
					_, err := Call(ctx, p, (*sarama.Broker).GetMetadata, &sarama.MetadataRequest{})
					return nil, err
				})
				var err error
				for _, p.open = range c.calls {
					ctx, cancel := context.WithTimeout(t.Context(), c.patience)
					_, err = lane.Ask(ctx, 1)
					cancel()
					synctest.Wait()
				}
				if !TimedOut(err) || strings.Contains(InWords(err), "plaintext") != c.want {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
