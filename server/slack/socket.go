package slack

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	slackgo "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"
)

const (
	firstPause = time.Second
	// longestPause is also how long a connection must last for the pauses to start afresh.
	longestPause = time.Minute
	// ackFlush lets queued replies leave before the socket closes: slack-go cannot say when they have.
	ackFlush = 250 * time.Millisecond
)

// opener sends slack-go's requests for a connection, with a growing pause between them. On its own,
// slack-go reconnects at once when a connection drops, however often, and with its first token.
type opener struct {
	client *http.Client
	token  func() string
	pause  time.Duration
	last   time.Time
}

func (o *opener) Do(request *http.Request) (*http.Response, error) {
	if time.Since(o.last) > longestPause {
		o.pause = 0
	}
	if err := pause(request.Context(), o.pause-rand.N(o.pause/4+1)); err != nil {
		return nil, err
	}
	o.last, o.pause = time.Now(), min(max(2*o.pause, firstPause), longestPause)
	token := o.token()
	if token == "" {
		return nil, errors.New("the app token's file cannot be used")
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return o.client.Do(request)
}

// keepConnected goes on even after a refused token, which may be replaced in its file.
func (a *Adapter) keepConnected(ctx context.Context) {
	client := socketmode.New(slackgo.New("",
		slackgo.OptionAPIURL(a.cfg.APIURL),
		slackgo.OptionHTTPClient(&opener{client: a.client, token: a.appToken.Get}),
	))
	for {
		err := a.listen(ctx, client)
		if ctx.Err() != nil {
			return
		}
		a.log.Warn("cannot connect to Slack, and will try again", "error", err.Error())
	}
}

// listen answers commands until connecting fails.
func (a *Adapter) listen(ctx context.Context, client *socketmode.Client) error {
	run, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	ended := make(chan error)
	go func() { ended <- client.RunContext(run) }()
	for {
		select {
		case err := <-ended:
			giveUp(err)
			return context.Cause(run)
		case event := <-client.Events:
			if err := a.handle(ctx, client, event); err != nil {
				giveUp(err)
			}
		}
	}
}

// handle returns a failure to connect, since slack-go's own pauses would grow to five minutes.
func (a *Adapter) handle(ctx context.Context, client *socketmode.Client, event socketmode.Event) error {
	switch data := event.Data.(type) {
	case slackgo.SlashCommand:
		a.socket.Go(func() {
			if err := client.AckCtx(ctx, event.Request.EnvelopeID, a.reply(ctx, data)); err != nil {
				a.log.Warn("cannot reply to Slack", "error", err.Error())
			}
		})
	case *socketmode.ConnectedEvent:
		a.log.Info("connected to Slack")
	case *socketmode.ErrorWriteFailed:
		a.log.Warn("cannot reply to Slack", "error", data.Cause.Error())
	case *socketmode.ErrorBadMessage:
		a.log.Warn("cannot read a message from Slack", "error", data.Cause.Error())
	case *slackgo.ConnectionErrorEvent:
		if _, limited := errors.AsType[*slackgo.RateLimitedError](data.ErrorObj); !limited {
			return data.ErrorObj
		}
		a.log.Warn("Slack asks for a pause before the next connection", "seconds", data.Backoff.Seconds())
	}
	return nil
}
