// Package promclient reads a group's past commits from a Prometheus that scrapes lagquery or kafka_exporter.
package promclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/sync/semaphore"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	longestWait     = 5 * time.Second
	largestResponse = 16 << 20
	// queriesAtOnce bounds our memory, and our share of the 20 that Prometheus runs at once.
	queriesAtOnce = 2
)

// Client asks one Prometheus about one Kafka cluster. Its errors are fit to show to any caller.
type Client struct {
	config Config
	turns  *semaphore.Weighted
}

// New checks that the token can be read, and connects to nothing.
func New(config Config) (*Client, error) {
	c := &Client{config: config, turns: semaphore.NewWeighted(queriesAtOnce)}
	if _, err := c.token(); err != nil {
		return nil, fmt.Errorf("token_file: %w", err)
	}
	return c, nil
}

func (c *Client) token() (string, error) {
	if c.config.TokenFile == "" {
		return "", nil
	}
	return authz.ReadToken(c.config.TokenFile)
}

// patience leaves the caller a quarter of its time, to answer without Prometheus.
func patience(ctx context.Context) (context.Context, context.CancelFunc) {
	wait := longestWait
	if deadline, set := ctx.Deadline(); set {
		wait = max(0, min(wait, time.Until(deadline)*3/4))
	}
	return context.WithTimeoutCause(ctx, wait, fmt.Errorf("it did not answer within %v", wait.Round(10*time.Millisecond)))
}

func (c *Client) queryRange(ctx context.Context, query string, over promv1.Range) (_ model.Matrix, err error) {
	traced := tracing.Begin(ctx, "prometheus", "query_range", c.config.URL.Host)
	defer func() { traced.End(outcomeOf(err)) }()
	if c.turns.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer c.turns.Release(1)
	token, err := c.token()
	if err != nil {
		return nil, errors.New("its token_file cannot be read, or holds no token")
	}
	client, err := api.NewClient(api.Config{Address: c.config.URL.String(), Client: &http.Client{
		Transport: transport{token},
		// The token must go nowhere else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, c.explain(ctx, err, token)
	}
	value, _, _, err := promv1.NewAPI(client).QueryRange(ctx, query, over, promv1.WithTimeout(longestWait))
	if err != nil {
		return nil, c.explain(ctx, err, token)
	}
	matrix, ok := value.(model.Matrix)
	if !ok {
		return nil, errNotPrometheus
	}
	return matrix, nil
}

func outcomeOf(err error) tracing.Outcome {
	if err == nil || errors.Is(err, context.Canceled) {
		return tracing.Outcome{Abandoned: err != nil}
	}
	return tracing.Outcome{Failure: err.Error()}
}

var errNotPrometheus = errors.New("the answer is not that of its query API: check the url in the cluster's settings")

// explain leaves out the URL, and any secret that a proxy's error may repeat.
func (c *Client) explain(ctx context.Context, err error, token string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return fmt.Errorf("its answer is over %d MiB: ask for fewer points or topics", largestResponse>>20)
	}
	if refusal, ok := errors.AsType[*promv1.Error](err); ok && refusal.Type == promv1.ErrBadResponse {
		return errNotPrometheus
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	text := err.Error()
	password, _ := c.config.URL.User.Password()
	for _, secret := range lag.Filter([]string{token, password, c.config.URL.User.Username()}, func(s string) bool { return s != "" }) {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return fmt.Errorf("%.300s", text)
}

// transport adds the token and the trace, and bounds what is read.
type transport struct{ token string }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	propagation.TraceContext{}.Inject(request.Context(), propagation.HeaderCarrier(request.Header))
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := api.DefaultRoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusUnauthorized {
		response.Body.Close()
		return nil, errors.New("it answered 401 Unauthorized: check token_file in the cluster's settings")
	}
	response.Body = http.MaxBytesReader(nil, response.Body, largestResponse)
	return response, nil
}
