package slack

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	slackgo "github.com/slack-go/slack"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	signingSecret = "8f742231b10e8888"
	// responseURL is only ever given to the harness's transport, which opens no connection for it.
	responseURL = "https://hooks.slack.com/commands/T1/2/private-part"
)

// fakeAPI is the connection under a generated client.
type fakeAPI func(ctx context.Context, request proto.Message) (proto.Message, error)

func (f fakeAPI) Invoke(ctx context.Context, _ string, request, reply any, _ ...grpc.CallOption) error {
	answer, err := f(ctx, request.(proto.Message))
	if err == nil {
		proto.Merge(reply.(proto.Message), answer)
	}
	return err
}

func (fakeAPI) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	panic("the API has no streams")
}

func answerAfter(delay time.Duration, answer proto.Message, err error) fakeAPI {
	return func(ctx context.Context, _ proto.Message) (proto.Message, error) {
		if pause(ctx, delay) != nil {
			return nil, status.FromContextError(ctx.Err()).Err()
		}
		return answer, err
	}
}

func answering(answer proto.Message) fakeAPI { return answerAfter(0, answer, nil) }

var ordersLag = &lagv1.GroupLag{Cluster: "prod", Group: "orders", Summary: "orders is 5,800 behind.", TotalLag: new(int64(5800))}

// inMemory is a transport that hands each request to a handler.
type inMemory http.HandlerFunc

func (serve inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	serve(w, r)
	return w.Result(), r.Context().Err()
}

type harness struct {
	*Adapter
	t *testing.T
	// posts has the follow-ups, unless the test brought a transport of its own.
	posts chan message

	logMu sync.Mutex
	logs  bytes.Buffer
}

func (h *harness) Write(line []byte) (int, error) {
	h.logMu.Lock()
	defer h.logMu.Unlock()
	return h.logs.Write(line)
}

func (h *harness) logged() string {
	h.logMu.Lock()
	defer h.logMu.Unlock()
	return h.logs.String()
}

// start never leaves the transport or the API's address at its default.
func start(t *testing.T, cfg Config, api fakeAPI) *harness {
	t.Helper()
	h := &harness{t: t, posts: make(chan message, 2*maxQuestions)}
	if cfg.Transport == nil {
		cfg.Transport = inMemory(h.receivePost)
	}
	if cfg.APIURL == "" {
		cfg.APIURL = "http://127.0.0.1/"
	}
	if !cfg.SigningSecret.IsSet() {
		cfg.SigningSecret.Value = signingSecret
	}
	var err error
	h.Adapter, err = New(cfg, lagv1.NewLagServiceClient(api), slog.New(slog.NewTextHandler(h, nil)))
	must(t, err)
	h.Start()
	t.Cleanup(func() { h.Shutdown(t.Context()) })
	return h
}

func (h *harness) receivePost(_ http.ResponseWriter, r *http.Request) {
	var m message
	if err := json.NewDecoder(r.Body).Decode(&m); err != nil || r.URL.String() != responseURL {
		h.t.Errorf("a post to %s: %v", r.URL, err)
	}
	h.posts <- m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func form(text, respondTo string) string {
	return url.Values{"command": {"/lag"}, "text": {text}, "response_url": {respondTo}}.Encode()
}

func signed(body, secret string, at time.Time) *http.Request {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "v0:%d:%s", at.Unix(), body)
	r := httptest.NewRequest(http.MethodPost, "/hooks/slack", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("X-Slack-Request-Timestamp", fmt.Sprint(at.Unix()))
	r.Header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	return r
}

// send ends the request's context afterwards, as a server does.
func (h *harness) send(r *http.Request) *httptest.ResponseRecorder {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r.WithContext(ctx))
	return w
}

func (h *harness) submit(body string) (m message) {
	h.t.Helper()
	w := h.send(signed(body, signingSecret, time.Now()))
	if err := json.NewDecoder(w.Body).Decode(&m); err != nil || w.Code != http.StatusOK {
		h.t.Errorf("status %d: %v", w.Code, err)
	}
	return m
}

func (h *harness) command(text string) message {
	h.t.Helper()
	return h.submit(form(text, responseURL))
}

func (m message) texts() (texts []*slackgo.TextBlockObject) {
	for _, block := range m.Blocks.BlockSet {
		switch block := block.(type) {
		case *slackgo.SectionBlock:
			texts = append(texts, block.Text)
		case *slackgo.ContextBlock:
			texts = append(texts, block.ContextElements.Elements[0].(*slackgo.TextBlockObject))
		}
	}
	return texts
}

// String has the audience, and then the text of each block.
func (m message) String() string {
	lines := []string{m.ResponseType}
	for _, text := range m.texts() {
		lines = append(lines, text.Text)
	}
	return strings.Join(lines, "\n")
}

func (m message) want(t *testing.T, audience string, phrases ...string) {
	t.Helper()
	if m.ResponseType != audience {
		t.Errorf("want a message that is %s, got %s", audience, m)
	}
	for _, phrase := range phrases {
		if !strings.Contains(m.String(), phrase) {
			t.Errorf("want %q in %s", phrase, m)
		}
	}
}
