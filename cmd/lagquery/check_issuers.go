package main

import (
	"context"
	"fmt"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/service/lag"
)

// runOnIssuer fails for an issuer that is down, though a server would start: none of its callers could get in.
func (c *checkup) runOnIssuer(ctx context.Context, issuer authz.Issuer) {
	c.lines = []string{terminal.Harmless(fmt.Sprintf("%s (identity tokens for the audience %s)", issuer.URL, issuer.Audience))}
	keys, err := issuer.CountKeys(ctx)
	if err != nil {
		c.note(markFailed, "Its keys cannot be read, so its tokens cannot be checked: %v", err)
		return
	}
	var rules []string
	for _, rule := range issuer.Rules {
		rules = append(rules, rule.Name)
	}
	c.note(markOK, "Signing keys: %d; rules: %s", keys, lag.List(rules))
}
