package slack

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestAnAnswerComesOnceAndSlackHearsWithinThreeSeconds(t *testing.T) {
	for _, delay := range []time.Duration{0, replyWithin - 1, replyWithin, replyWithin + 1, 12 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			h, began := start(t, Config{}, answerAfter(delay, ordersLag, nil)), time.Now()
			answer := h.command("orders")
			if took := time.Since(began); took > min(delay, 2500*time.Millisecond) {
				t.Errorf("an answer that takes %v: replied after %v", delay, took)
			}
			if delay > replyWithin || delay == replyWithin && answer.ResponseType == "ephemeral" {
				answer.want(t, "ephemeral", "Working on `/lag orders`")
				answer = <-h.posts
			}
			answer.want(t, "in_channel", "orders is 5,800 behind.")
			if time.Sleep(time.Minute); len(h.posts) > 0 {
				t.Errorf("an answer that takes %v came again: %s", delay, <-h.posts)
			}
		})
	}
}

func TestALateErrorIsOnlyForTheAsker(t *testing.T) {
	for delay, phrase := range map[time.Duration]string{5 * time.Second: "Kafka is away", time.Hour: "longer than 30s"} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, Config{}, answerAfter(delay, nil, status.Error(codes.Unavailable, "Kafka is away")))
			h.command("orders")
			(<-h.posts).want(t, "ephemeral", phrase)
		})
	}
}

func TestQuestionsUnderWayAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{}, answerAfter(10*time.Second, ordersLag, nil))
		var askers sync.WaitGroup
		for range maxQuestions {
			askers.Go(func() { h.command("orders").want(t, "ephemeral", "Working on") })
		}
		askers.Wait()
		h.command("orders").want(t, "ephemeral", "busy")
		h.command("help").want(t, "ephemeral", "`/lag eta GROUP`")
		if time.Sleep(10 * time.Second); len(h.posts) != maxQuestions {
			t.Errorf("got %d follow-ups", len(h.posts))
		}
		h.command("orders").want(t, "ephemeral", "Working on")
	})
}

func TestShutdownSendsWhatIsOwed(t *testing.T) {
	for delay, want := range map[time.Duration][2]string{4 * time.Second: {"in_channel", "5,800"}, 20 * time.Second: {"ephemeral", "shutting down"}} {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, Config{}, answerAfter(delay, ordersLag, nil))
			h.command("orders")
			began := time.Now()
			if h.Shutdown(t.Context()); len(h.posts) != 1 || time.Since(began) > lastCall {
				t.Fatalf("%d follow-ups after %v", len(h.posts), time.Since(began))
			}
			(<-h.posts).want(t, want[0], want[1])
			h.command("orders").want(t, "ephemeral", "shutting down")
		})
	}
}

func TestASilentSlackCannotHoldUpShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := inMemory(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		h := start(t, Config{Transport: silent, AppToken: Secret{Value: "xapp-1"}}, answerAfter(3*time.Second, ordersLag, nil))
		h.command("orders")
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		began := time.Now()
		if h.Shutdown(ctx); time.Since(began) != 5*time.Second {
			t.Errorf("shutdown took %v", time.Since(began))
		}
		if log := h.logged(); !strings.Contains(log, "cannot send an answer") || strings.Contains(log, "private-part") {
			t.Errorf("the log must have the failure, and not the URL: %s", log)
		}
	})
}

func TestOnlySlacksOwnHostsCountAsSlack(t *testing.T) {
	for address, want := range map[string]bool{
		"https://hooks.slack.com/x": true, "https://Hooks.Slack-Gov.com:443/x": true, "https://slack.com/x": true,
		"http://hooks.slack.com/x": false, "https://hooks.slack.com:8443/x": false, "https://user@hooks.slack.com/x": false,
		"https://notslack.com/x": false, "https://slack.com.example/x": false, "https://slack.com@a.example/x": false,
		"https://a.example/.slack.com": false, "https://a.example#.slack.com": false, "https://[::1%25.slack.com]/": false,
		"https://%zz": false, "": false,
	} {
		if got := atSlack(address); got != want {
			t.Errorf("%q: got %v", address, got)
		}
	}
}

func TestNothingIsPostedToAnotherHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{}, answerAfter(5*time.Second, ordersLag, nil))
		h.submit(form("orders", "https://127.0.0.1/x")).want(t, "ephemeral", "no response_url at Slack")
		if time.Sleep(time.Minute); len(h.posts) > 0 {
			t.Errorf("posted %s", <-h.posts)
		}
	})
}

func TestARedirectIsNotFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make(chan string, 20)
		h := start(t, Config{Transport: inMemory(func(w http.ResponseWriter, r *http.Request) {
			requests <- r.URL.String()
			http.Redirect(w, r, "https://127.0.0.1/x", http.StatusTemporaryRedirect)
		})}, answerAfter(5*time.Second, ordersLag, nil))
		h.command("orders")
		if time.Sleep(time.Minute); len(requests) != 1 || !strings.Contains(h.logged(), "307") {
			t.Errorf("%d requests; log: %s", len(requests), h.logged())
		}
	})
}
