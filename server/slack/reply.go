package slack

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/lagquery/lagquery/internal/authz"
)

const (
	// replyWithin leaves one of Slack's three seconds to the network.
	replyWithin = 2 * time.Second
	// answerWithin covers the 12 s that an estimate may watch a group for.
	answerWithin = 30 * time.Second
)

var errNoWayBack = errors.New("the answer takes a while, and this request has no response_url at Slack to send it to")

// reply returns within replyWithin: the answer, or else word that it will follow.
func (a *Adapter) reply(ctx context.Context, sent slackgo.SlashCommand) *message {
	q, err := parse(sent.Command, sent.Text)
	if err != nil || q.verb == verbHelp {
		return q.help(err)
	}
	if err := a.admit(); err != nil {
		return q.failure(err)
	}
	quick, tooLate := make(chan *message), make(chan struct{})
	go func() {
		defer a.release()
		answer := a.ask(ctx, q)
		select {
		case quick <- answer:
		case <-tooLate:
			a.followUp(ctx, sent.ResponseURL, answer)
		}
	}()
	select {
	case answer := <-quick:
		return answer
	case <-time.After(replyWithin):
		close(tooLate)
	}
	if !atSlack(sent.ResponseURL) {
		return q.failure(errNoWayBack)
	}
	return private("Working on it").markup(":hourglass_flowing_sand: Working on " + q.typed() + ". The answer will follow here.")
}

// ask keeps the values of ctx, for the logs, and outlives it.
func (a *Adapter) ask(ctx context.Context, q question) *message {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWithin)
	defer cancel()
	defer context.AfterFunc(a.asking, cancel)()
	ctx = authz.With(ctx, authz.Caller{Name: callerName, Role: authz.Read, Clusters: a.cfg.Clusters, Groups: a.cfg.Groups})

	answer, err := q.answer(ctx, a.api)
	switch {
	case err == nil:
		return answer
	case a.asking.Err() != nil:
		return q.failure(errStopping)
	}
	return q.failure(err)
}

// followUp tries once: a post whose reply was lost may be in the channel already.
func (a *Adapter) followUp(ctx context.Context, responseURL string, answer *message) {
	if !atSlack(responseURL) {
		a.log.WarnContext(ctx, "dropped an answer whose response_url is not at Slack")
		return
	}
	err := slackgo.PostWebhookCustomHTTPContext(a.talking, responseURL, a.client, (*slackgo.WebhookMessage)(answer))
	if located, ok := errors.AsType[*url.Error](err); ok {
		err = located.Err // whoever has the URL can post in the channel
	}
	if err != nil {
		a.log.WarnContext(ctx, "cannot send an answer to Slack", "error", err.Error())
	}
}

// atSlack keeps a forged request from aiming a post at any other host.
func atSlack(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.User != nil {
		return false
	}
	host := "." + strings.TrimSuffix(strings.ToLower(u.Host), ":443")
	return slices.ContainsFunc([]string{".slack.com", ".slack-gov.com"}, func(domain string) bool {
		return strings.HasSuffix(host, domain)
	})
}
