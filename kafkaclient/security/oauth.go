package security

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// assumedLifetime is for a token that does not say when it expires.
const assumedLifetime = time.Minute

func oauthLogin(c Config) (login, error) {
	endpoint, err := url.Parse(c.text(TokenURL))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, c.errorAt(TokenURL, "write the token endpoint's URL, starting with https://")
	}
	extensions, err := c.extensions()
	if err != nil {
		return nil, err
	}
	client, err := c.tokenClient()
	if err != nil {
		return nil, err
	}
	grant := &clientcredentials.Config{
		TokenURL: endpoint.String(), ClientID: c.text(ClientID), ClientSecret: c.text(ClientSecret), Scopes: strings.Fields(c.text(Scope)),
	}
	cache := &tokenCache{fetch: func(ctx context.Context, _ string) (token, error) {
		issued, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err != nil {
			return token{}, explainTokenError(endpoint.Host, err)
		}
		return token{value: issued.AccessToken, expires: expiryOf(issued)}, nil
	}}
	return cache.login(extensions), nil
}

func (c Config) extensions() (map[string]string, error) {
	extensions := map[string]string{}
	for _, pair := range strings.FieldsFunc(c.text(Extensions), func(r rune) bool { return r == ',' }) {
		name, value, found := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !found || name == "" || name == "auth" {
			return nil, c.errorAt(Extensions, "write name=value pairs with commas between them, and none named auth")
		}
		extensions[name] = strings.TrimSpace(value)
	}
	return extensions, nil
}

// tokenClient follows no redirect, which would carry the secret elsewhere.
func (c Config) tokenClient() (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.Has(TokenCA) {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if err := c.addRoots(transport.TLSClientConfig.RootCAs, TokenCA, TokenCAPassword); err != nil {
			return nil, err
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}

// explainTokenError leaves out the response's body, which may echo the request.
func explainTokenError(host string, err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := answer.Response.StatusCode
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			return unavailable("the token server %s answered HTTP %d", host, status)
		}
		return refusal("the token server %s refused to issue a token (HTTP %d): check the token URL, client id, secret and scope", host, status)
	}
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return unavailable("cannot reach the token server %s: %v", host, transport.Err)
	}
	return unavailable("the token server %s answered with no token: check the token URL", host)
}

func expiryOf(issued *oauth2.Token) time.Time {
	var claims struct{ Exp float64 }
	if parts := strings.Split(issued.AccessToken, "."); len(parts) == 3 && issued.Expiry.IsZero() {
		payload, err := base64.RawURLEncoding.DecodeString(parts[1])
		if err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			return time.Unix(int64(claims.Exp), 0)
		}
	}
	return cmp.Or(issued.Expiry, time.Now().Add(assumedLifetime))
}
