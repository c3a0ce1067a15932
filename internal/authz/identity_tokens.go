package authz

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxIdentityTokenBytes = 64 << 10
	// clockSkew is how far ahead an issuer's clock may be. go-oidc alone would allow five minutes.
	clockSkew = time.Minute
	// rememberedTokens spares a signature check on each answer of a stream.
	rememberedTokens = 4096
)

// algorithms have public keys. With HS256, anyone could sign with the key that the issuer publishes.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var (
	errUnsigned      = errors.New("the identity token must be signed with an issuer's private key, as by RS256 or ES256")
	errUnknownIssuer = errors.New("the identity token's iss claim is not an issuer in the server's auth.oidc")
	errNotAToken     = fmt.Errorf("%w, and is no identity token (a JWT of at most 64 KiB)", ErrUnknownToken)
)

// identityTokens turns the tokens of OpenID Connect issuers into callers.
type identityTokens struct {
	issuers  []*issuerKeys
	verified *lru.Cache[[sha256.Size]byte, verifiedToken]
}

// verifiedToken holds until it expires, or its issuer's keys are read again.
type verifiedToken struct {
	caller  Caller
	expiry  time.Time
	from    *issuerKeys
	reading *keyReading
}

func newIdentityTokens(issuers []Issuer, log *slog.Logger) (t identityTokens, err error) {
	for _, issuer := range issuers {
		if _, err := issuer.newTransport(); err != nil {
			return t, fmt.Errorf("%s: %w", issuer.URL, err)
		}
		t.issuers = append(t.issuers, newIssuerKeys(issuer, log))
	}
	t.verified, err = lru.New[[sha256.Size]byte, verifiedToken](rememberedTokens)
	return t, err
}

func (t identityTokens) find(ctx context.Context, text string) (Caller, error) {
	if len(text) > maxIdentityTokenBytes {
		return Caller{}, errNotAToken
	}
	digest := sha256.Sum256([]byte(text))
	if known, found := t.verified.Get(digest); found && time.Now().Before(known.expiry) && known.from.latest.Load() == known.reading {
		return known.caller, nil
	}
	token, err := t.verify(ctx, text)
	if err != nil {
		return Caller{}, err
	}
	t.verified.Add(digest, token)
	return token.caller, nil
}

func (t identityTokens) verify(ctx context.Context, text string) (v verifiedToken, err error) {
	signed, claimed, err := parseToken(text)
	if err != nil {
		return v, err
	}
	if v.from = t.issuerOf(claimed); v.from == nil {
		return v, errUnknownIssuer
	}
	v.reading = v.from.latest.Load()
	issuer, signature := v.from.issuer, &signatureCheck{keys: v.from, token: signed}
	config := &oidc.Config{ClientID: issuer.Audience, SupportedSigningAlgs: []string{signed.Signatures[0].Header.Algorithm}}
	token, err := oidc.NewVerifier(issuer.URL, signature, config).Verify(ctx, text)
	if signature.err != nil {
		return v, signature.err
	}
	if err := explainRefusal(err, claimed, issuer.Audience); err != nil {
		return v, err
	}
	v.expiry = token.Expiry
	v.caller, err = issuer.callerOf(token.Subject, signature.payload)
	return v, err
}

// parseToken gives claims that nobody has vouched for yet. Its errors quote nothing, as the text may be a secret.
func parseToken(text string) (signed *jose.JSONWebSignature, claimed jwt.Claims, err error) {
	signed, err = jose.ParseSignedCompact(text, algorithms)
	if _, weak := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); weak {
		return nil, claimed, errUnsigned
	}
	if err != nil || json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claimed) != nil {
		return nil, claimed, errNotAToken
	}
	return signed, claimed, nil
}

// issuerOf lets a token choose among the settings' issuers, and nothing more. One may be listed once for each audience.
func (t identityTokens) issuerOf(claimed jwt.Claims) (chosen *issuerKeys) {
	for _, keys := range t.issuers {
		if keys.issuer.URL == claimed.Issuer {
			if chosen = keys; claimed.Audience.Contains(keys.issuer.Audience) {
				break
			}
		}
	}
	return chosen
}

// signatureCheck is the oidc.KeySet for one token. It keeps its error, of which the verifier passes on only the text.
type signatureCheck struct {
	keys    *issuerKeys
	token   *jose.JSONWebSignature
	payload []byte
	err     error
}

func (s *signatureCheck) VerifySignature(ctx context.Context, _ string) ([]byte, error) {
	s.payload, s.err = s.keys.verify(ctx, s.token)
	return s.payload, s.err
}

// explainRefusal words the verifier's verdict on a token whose signature is good, and narrows its leeway.
func explainRefusal(verdict error, claimed jwt.Claims, audience string) error {
	_, expired := errors.AsType[*oidc.TokenExpiredError](verdict)
	var fault string
	switch {
	case expired && claimed.Expiry == nil:
		fault = "has no exp claim, so it would never expire"
	case expired:
		fault = "expired at " + claimed.Expiry.Time().UTC().Format(time.RFC3339) + ": get a new one"
	case time.Until(claimed.NotBefore.Time()) > clockSkew:
		fault = "is not valid before " + claimed.NotBefore.Time().UTC().Format(time.RFC3339) + ": check the clocks"
	case verdict == nil:
		return nil
	case !claimed.Audience.Contains(audience):
		fault = fmt.Sprintf("is for the audience %.100q: ask the issuer for one with the audience %q", claimed.Audience[:min(len(claimed.Audience), 3)], audience)
	default:
		fault = fmt.Sprintf("is malformed: %.200s", verdict.Error())
	}
	return fmt.Errorf("the identity token of %.200q %s", claimed.Subject, fault)
}

func (i Issuer) callerOf(subject string, payload []byte) (Caller, error) {
	var claims map[string]any
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber() // a float would round a long id
	if decoder.Decode(&claims) != nil {
		return Caller{}, errNotAToken
	}
	first := slices.IndexFunc(i.Rules, func(rule Rule) bool { return rule.matches(claims) })
	if first < 0 {
		return Caller{}, fmt.Errorf("the identity token of %.200q is valid, but its claims match no rule in the server's auth.oidc", subject)
	}
	caller := i.Rules[first].Caller
	caller.TokenSubject = subject
	return caller, nil
}
