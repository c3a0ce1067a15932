package settings

import (
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server"
	"github.com/lagquery/lagquery/server/slack"
	"github.com/lagquery/lagquery/server/web"
)

// Access says who may call the server, and how. Only the file has it.
type Access struct {
	TLS          server.TLSFiles
	Auth         authz.Config
	Limits       server.Limits
	CORSOrigins  []string
	FrameOrigins []string
	Slack        slack.Config
	// The origins say where tls, auth and slack were set, for errors.
	TLSOrigin, AuthOrigin, SlackOrigin string
}

// checkFiles is apart from parsing, so that asking Kafka with a server's settings needs none of its secrets.
func (a Access) checkFiles() error {
	if a.TLS != (server.TLSFiles{}) {
		if err := a.TLS.Check(); err != nil {
			return fmt.Errorf("%s: %w", a.TLSOrigin, err)
		}
	}
	if len(a.Auth.Certificates) > 0 && a.TLS.ClientCAFile == "" {
		return fmt.Errorf("%s: certificates cannot be verified: set tls.client_ca_file", a.AuthOrigin)
	}
	if _, err := authz.NewAuthenticator(a.Auth, false, slog.Default()); err != nil {
		return fmt.Errorf("%s: %w", a.AuthOrigin, err)
	}
	if err := a.Slack.Check(); err != nil {
		return fmt.Errorf("%s: %w", a.SlackOrigin, err)
	}
	return nil
}

func (f *settingsFile) readListenerTLS(key string, node *yaml.Node) error {
	files := &f.access.TLS
	f.access.TLSOrigin = f.placeOf(key, node)
	err := f.readMapping(node, readers{
		"cert_file": f.pathInto(&files.CertFile), "key_file": f.pathInto(&files.KeyFile), "client_ca_file": f.pathInto(&files.ClientCAFile),
	})
	if err == nil && (files.CertFile == "" || files.KeyFile == "") {
		return f.errorAt(node, "%s needs both cert_file and key_file", key)
	}
	if expired := files.Expired(); expired != nil {
		f.warnings = append(f.warnings, fmt.Sprintf("%s: %v", f.access.TLSOrigin, expired))
	}
	return err
}

func (f *settingsFile) readLimits(key string, node *yaml.Node) error {
	limits := &f.access.Limits
	err := f.readMapping(node, readers{
		"rate":        f.scalar(parsedInto(&limits.Rate, parseCallRate)),
		"burst":       f.scalar(parsedInto(&limits.Burst, parseCount)),
		"concurrency": f.scalar(parsedInto(&limits.Concurrency, parseCount)),
	})
	if err == nil && limits.Burst > 0 && limits.Rate == 0 {
		return f.errorAt(node, "%s: burst has no effect without rate: add one, or remove burst", key)
	}
	return err
}

func parseCallRate(text string) (float64, error) {
	rate, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(rate) || math.IsInf(rate, 0) {
		return 0, fmt.Errorf("%q is not a number: write calls a second, such as 50 or 0.5", text)
	}
	if rate <= 0 {
		return 0, errNotPositive
	}
	return rate, nil
}

func parseFrameOrigin(text string) (string, error) {
	origin, err := parseWebOrigin(text)
	if err != nil {
		origin = text // so that it is refused in words that do not offer "*"
	}
	return origin, web.CheckFrameOrigin(origin)
}

// parseWebOrigin returns an origin as browsers send it, since any other spelling would never match.
func parseWebOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host || strings.Contains(origin, "*") {
		return "", fmt.Errorf(`%q is not an origin: write scheme://host[:port], such as https://portal.example.com, or "*" alone`, text)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return strings.TrimSuffix(origin, defaultPort), nil
}
