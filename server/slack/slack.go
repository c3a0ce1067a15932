// Package slack answers Slack's /lag command, over signed HTTP and over Socket Mode.
// It asks the API as one read-only caller, and puts the answers into short messages.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	slackgo "github.com/slack-go/slack"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
)

const (
	callerName = "slack"
	// maxQuestions bounds the questions under way, and so the follow-ups that are owed.
	maxQuestions = 32
	// lastCall is how long a question may go on once shutdown begins. Its asker is then told to ask again.
	lastCall = 3 * time.Second
	// slackTimeout bounds each HTTP request to Slack.
	slackTimeout = 10 * time.Second
)

var (
	errBusy     = errors.New("lagquery is busy with other questions from Slack: ask again in a few seconds")
	errStopping = errors.New("lagquery is shutting down: ask again in a moment")
)

// Secret is either Value or the contents of File, which is read again as it changes.
type Secret struct{ Value, File string }

// IsSet reports whether the secret is given in either form.
func (s Secret) IsSet() bool { return s != Secret{} }

// read gives "" with an error, so that emptying or deleting the file revokes the secret.
func (s Secret) read(string) (string, error) {
	if s.File != "" {
		return authz.ReadToken(s.File)
	}
	return s.Value, nil
}

// Config says how Slack reaches the adapter, and what it may ask about.
type Config struct {
	// SigningSecret turns on HTTP, and AppToken turns on Socket Mode.
	SigningSecret, AppToken Secret
	// Clusters and Groups are globs. With none, nothing can be seen.
	Clusters, Groups []string
	// Transport and APIURL, if set, stand in for the network and for Slack's API.
	Transport http.RoundTripper
	APIURL    string
}

// readAppToken catches the bot token, which is the one that Slack shows first.
func (cfg Config) readAppToken(last string) (string, error) {
	token, err := cfg.AppToken.read(last)
	if token != "" && !strings.HasPrefix(token, "xapp-") {
		return "", errors.New("it must start with xapp-: make an app-level token with the scope connections:write")
	}
	return token, err
}

// Check reports a secret that cannot be used.
func (cfg Config) Check() error {
	_, err := New(cfg, nil, slog.Default())
	return err
}

// Adapter answers slash commands. It is the handler for those that come over HTTP.
type Adapter struct {
	cfg                     Config
	api                     lagv1.LagServiceClient
	log                     *slog.Logger
	client                  *http.Client
	signingSecret, appToken *authz.Rotating[string]

	// Shutdown ends these in order: calls to the API, and then all traffic to Slack.
	asking, talking         context.Context
	stopAsking, stopTalking context.CancelFunc
	socket                  sync.WaitGroup

	mu        sync.Mutex
	stopping  bool
	underWay  int
	questions sync.WaitGroup
}

// New makes an adapter. It does not contact Slack.
func New(cfg Config, api lagv1.LagServiceClient, log *slog.Logger) (_ *Adapter, err error) {
	cfg.APIURL = cmp.Or(cfg.APIURL, slackgo.APIURL)
	a := &Adapter{cfg: cfg, api: api, log: log, client: &http.Client{
		Transport:     cfg.Transport,
		Timeout:       slackTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if a.signingSecret, err = authz.NewRotating(cfg.SigningSecret.read, log); err != nil {
		return nil, fmt.Errorf("signing secret: %w", err)
	}
	if a.appToken, err = authz.NewRotating(cfg.readAppToken, log); err != nil {
		return nil, fmt.Errorf("app token: %w", err)
	}
	a.talking, a.stopTalking = context.WithCancel(context.Background())
	a.asking, a.stopAsking = context.WithCancel(a.talking)
	return a, nil
}

// Start keeps a Socket Mode connection open until Shutdown, if there is an app token.
func (a *Adapter) Start() {
	if a.cfg.AppToken.IsSet() {
		a.socket.Go(func() { a.keepConnected(a.talking) })
	}
}

// Shutdown turns new questions away, and sends the follow-ups that are owed until ctx ends.
// The API must still be serving.
func (a *Adapter) Shutdown(ctx context.Context) {
	a.mu.Lock()
	a.stopping = true
	a.mu.Unlock()
	defer time.AfterFunc(lastCall, a.stopAsking).Stop()
	defer context.AfterFunc(ctx, a.stopTalking)()

	a.questions.Wait()
	if a.cfg.AppToken.IsSet() {
		_ = pause(ctx, ackFlush) // out of time, so close at once
	}
	a.stopTalking()
	a.socket.Wait()
}

// admit takes a place for a question, which release gives back.
func (a *Adapter) admit() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.stopping:
		return errStopping
	case a.underWay == maxQuestions:
		return errBusy
	}
	a.underWay++
	a.questions.Add(1)
	return nil
}

func (a *Adapter) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.underWay--
	a.questions.Done()
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
