package slack

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	slackgo "github.com/slack-go/slack"
)

// Path is where the app manifest has Slack post commands.
const Path = "/hooks/slack"

// maxBodyBytes is far more than any slash command takes.
const maxBodyBytes = 128 << 10

// ServeHTTP answers a slash command. Its signature is its authentication.
func (a *Adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		http.Error(w, "cannot read a body of at most 128 KiB: "+err.Error(), http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	sent, err := slackgo.SlashCommandParse(r)
	if r.PostForm.Get("ssl_check") == "1" {
		return // Slack is testing the certificate, and need not sign that
	}
	if err := a.verify(r.Header, body); err != nil {
		a.log.InfoContext(r.Context(), "refused a Slack request", "error", err.Error(), "peer", r.RemoteAddr)
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	if err != nil || sent.Command == "" {
		http.Error(w, "expected a slash command, as a form with command and text", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(a.reply(r.Context(), sent)) // fails only once Slack has gone
}

func (a *Adapter) verify(header http.Header, body []byte) error {
	verifier, err := slackgo.NewSecretsVerifier(header, a.signingSecret.Get())
	if err == nil {
		_, _ = verifier.Write(body) // a hash cannot fail
		err = verifier.Ensure()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, slackgo.ErrExpiredTimestamp):
		return errors.New("X-Slack-Request-Timestamp is more than 5 minutes from this server's clock")
	default:
		return errors.New("X-Slack-Signature is missing, or was not made with this server's signing secret")
	}
}
