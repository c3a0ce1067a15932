package authz

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

const (
	issuerTimeout   = 5 * time.Second
	maxIssuerAnswer = 1 << 20
)

// Issuer is an OpenID Connect provider whose tokens name callers.
type Issuer struct {
	// URL is the iss claim of its tokens, to the letter.
	URL      string
	Audience string
	// CAFile, if set, replaces the system's authorities. TokenFile holds a bearer token for reading
	// the issuer's keys. Kubernetes needs both. They are read at each use, so they may rotate.
	CAFile, TokenFile string
	// Rules are tried in order.
	Rules []Rule
}

// CheckIssuerURL never quotes the text, which may hold a password.
func CheckIssuerURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#* "):
		return errors.New("write it as the iss claim of its tokens has it, such as " + gitHubIssuer)
	case !tamperproof(u):
		return errors.New("it must start with https://, unless it is on loopback: whoever could change its keys on the way could pose as any caller")
	case strings.Contains(u.Path, "/.well-known/"):
		return errors.New("it must end before /.well-known, which lagquery adds")
	}
	return nil
}

func tamperproof(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && IsLoopbackName(u.Host)
}

// IsLoopbackName reports whether a host, with or without a port, means this machine whatever DNS says.
func IsLoopbackName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || net.ParseIP(host).IsLoopback()
}

// CountKeys asks the issuer for its signing keys, as a server would.
func (i Issuer) CountKeys(ctx context.Context) (int, error) {
	keys, err := i.fetchKeys(ctx)
	return len(keys), err
}

func (i Issuer) fetchKeys(ctx context.Context) ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	transport, err := i.newTransport()
	if err != nil {
		return nil, err
	}
	defer transport.next.CloseIdleConnections()
	client := &http.Client{Transport: transport}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), i.URL)
	if other, mismatch := errors.AsType[*oidc.IssuerMismatchError](err); mismatch {
		return nil, fmt.Errorf("it calls itself %.200q: issuer must be the same, to the letter", other.Discovered)
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, fmt.Errorf("%w: ca_file must hold the authority that signed it", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%.300s", err.Error()) // the error may quote a whole page
	}
	var discovered struct {
		KeysURL string `json:"jwks_uri"`
	}
	if provider.Claims(&discovered) != nil || discovered.KeysURL == "" {
		return nil, errors.New("its discovery document has no jwks_uri")
	}
	return readKeys(ctx, client, discovered.KeysURL)
}

var errNoKeys = errors.New("lists no public key for signatures")

// readKeys passes over keys that it cannot use, so that one of a new kind does not cost the others.
func readKeys(ctx context.Context, client *http.Client, address string) (keys []jose.JSONWebKey, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return nil, fmt.Errorf("reading %s: %w", address, err)
	}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s %w", address, errNoKeys)
	}
	return keys, nil
}

// issuerTransport takes nothing but a 200 of bounded size, so no redirect leads anywhere else.
type issuerTransport struct {
	issuer Issuer
	token  string
	next   *http.Transport
}

func (i Issuer) newTransport() (t issuerTransport, err error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if i.CAFile != "" {
		if config.RootCAs, err = ReadAuthorities(i.CAFile); err != nil {
			return t, fmt.Errorf("ca_file: %w", err)
		}
	}
	if i.TokenFile != "" {
		if t.token, err = ReadToken(i.TokenFile); err != nil {
			return t, fmt.Errorf("token_file: %w", err)
		}
	}
	t.issuer, t.next = i, &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}
	return t, nil
}

func (t issuerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !tamperproof(request.URL) {
		return nil, errors.New("keys are read only over https")
	}
	if t.token != "" && t.mayHearToken(request.URL) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxIssuerAnswer)
	return response, nil
}

// mayHearToken allows another host only if ca_file vouches for it. Kubernetes lists its keys under the API server's own address.
func (t issuerTransport) mayHearToken(to *url.URL) bool {
	return strings.HasPrefix(t.issuer.URL+"/", to.Scheme+"://"+to.Host+"/") || to.Scheme == "https" && t.issuer.CAFile != ""
}

func statusError(code int) error {
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		return fmt.Errorf("it answered %d: token_file must hold a token that may read this", code)
	}
	return fmt.Errorf("it answered %d %s", code, http.StatusText(code))
}
