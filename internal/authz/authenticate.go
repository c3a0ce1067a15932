package authz

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// AnonymousName is the name of every caller who brings no credentials.
const AnonymousName = "anonymous"

var anonymous = Unrestricted(AnonymousName, Read)

// Why a caller is refused. None quotes what the caller sent.
var (
	ErrNoCredentials      = errors.New("credentials are required: send Authorization: Bearer TOKEN, or a client certificate")
	ErrNotBearer          = errors.New("the authorization header must be given once, as Bearer TOKEN")
	ErrUnknownToken       = errors.New("the bearer token is not one of the server's auth.tokens")
	ErrUnknownCertificate = errors.New("the client certificate is trusted, but none of its names is a subject in the server's auth.certificates")
)

// Config lists the known callers.
type Config struct {
	Tokens       []Token
	Certificates []Certificate
	Issuers      []Issuer
}

// Empty reports whether no caller is known.
func (c Config) Empty() bool { return len(c.Tokens)+len(c.Certificates)+len(c.Issuers) == 0 }

// Certificate is a caller known by a client certificate.
type Certificate struct {
	Caller
	// Subject is the certificate's common name, or one of its DNS or URI names.
	Subject string
}

func (c Certificate) matches(leaf *x509.Certificate) bool {
	return c.Subject != "" && (leaf.Subject.CommonName == c.Subject ||
		slices.ContainsFunc(leaf.DNSNames, func(name string) bool { return strings.EqualFold(name, c.Subject) }) ||
		slices.ContainsFunc(leaf.URIs, func(uri *url.URL) bool { return uri.String() == c.Subject }))
}

// Credentials are what came with a call.
type Credentials struct {
	// Authorization holds the values of that header.
	Authorization []string
	// TLS is nil on a plaintext connection.
	TLS *tls.ConnectionState
}

// Authenticator turns credentials into callers.
type Authenticator struct {
	known          Config
	allowAnonymous bool
	tokens         *Rotating[tokenTable]
	identities     identityTokens
}

// NewAuthenticator reads the files, and contacts no issuer. If no caller is known, everyone is anonymous.
func NewAuthenticator(known Config, allowAnonymous bool, log *slog.Logger) (*Authenticator, error) {
	tokens, err := NewRotating(func(tokenTable) (tokenTable, error) { return loadTokens(known.Tokens) }, log)
	if err != nil {
		return nil, fmt.Errorf("tokens: %w", err)
	}
	identities, err := newIdentityTokens(known.Issuers, log)
	if err != nil {
		return nil, fmt.Errorf("oidc: %w", err)
	}
	return &Authenticator{known: known, allowAnonymous: allowAnonymous, tokens: tokens, identities: identities}, nil
}

// KeepKeysFresh reads each issuer's keys now, and again from time to time, until ctx ends.
func (a *Authenticator) KeepKeysFresh(ctx context.Context) {
	var reading sync.WaitGroup
	for _, keys := range a.identities.issuers {
		reading.Go(func() { keys.keepFresh(ctx) })
	}
	reading.Wait()
}

// Identify lets a token decide when there is one, so a wrong token never falls back on other rights.
func (a *Authenticator) Identify(ctx context.Context, given Credentials) (Caller, error) {
	if a.known.Empty() {
		return anonymous, nil
	}
	if len(given.Authorization) > 0 {
		return a.byToken(ctx, given.Authorization)
	}
	caller, err := a.byCertificate(given.TLS)
	if err != nil && a.allowAnonymous {
		return anonymous, nil
	}
	return caller, err
}

func (a *Authenticator) byToken(ctx context.Context, authorization []string) (Caller, error) {
	scheme, token, _ := strings.Cut(authorization[0], " ")
	if len(authorization) > 1 || !strings.EqualFold(scheme, "Bearer") {
		return Caller{}, ErrNotBearer
	}
	token = strings.TrimSpace(token)
	if caller, found := a.tokens.Get().find(token); found {
		return caller, nil
	}
	if len(a.known.Issuers) > 0 {
		return a.identities.find(ctx, token)
	}
	return Caller{}, ErrUnknownToken
}

func (a *Authenticator) byCertificate(connection *tls.ConnectionState) (Caller, error) {
	if connection == nil || len(connection.VerifiedChains) == 0 {
		return Caller{}, ErrNoCredentials
	}
	for _, known := range a.known.Certificates {
		if known.matches(connection.VerifiedChains[0][0]) {
			return known.Caller, nil
		}
	}
	return Caller{}, ErrUnknownCertificate
}
