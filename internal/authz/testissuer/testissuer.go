// Package testissuer is an OpenID Connect issuer on loopback, for tests.
package testissuer

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/lagquery/lagquery/internal/authz/testpki"
)

// Audience and Lifetime are those of a token whose claims do not say otherwise.
const (
	Audience = "lagquery"
	Lifetime = time.Hour
)

// Claims go into a token. A nil value leaves that claim out.
type Claims map[string]any

// Issuer runs until its test ends. For a test on a fake clock, start it outside the bubble.
type Issuer struct {
	URL string
	// CAFile and TokenFile are set by StartLikeKubernetes.
	CAFile, TokenFile string

	t  *testing.T
	mu sync.Mutex
	// keys are all published. The last one signs.
	keys     []jose.JSONWebKey
	down     bool
	requests int
}

// Start serves plain HTTP to anyone.
func Start(t *testing.T) *Issuer {
	i := &Issuer{t: t}
	i.serve((*httptest.Server).Start)
	return i
}

// StartLikeKubernetes has an authority of its own, and answers only to the token that is in TokenFile.
func StartLikeKubernetes(t *testing.T) *Issuer {
	authority := testpki.NewAuthority(t)
	i := &Issuer{t: t, CAFile: authority.CertFile, TokenFile: filepath.Join(t.TempDir(), "token")}
	i.must(os.WriteFile(i.TokenFile, []byte(rand.Text()), 0o600))
	i.serve(func(s *httptest.Server) {
		s.TLS = &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "kubernetes").Pair}}
		s.StartTLS()
	})
	return i
}

func (i *Issuer) serve(start func(*httptest.Server)) {
	i.AddKey()
	server := httptest.NewUnstartedServer(http.HandlerFunc(i.answer))
	i.mu.Lock()
	defer i.mu.Unlock()
	start(server)
	i.URL = server.URL
	i.t.Cleanup(server.Close)
}

func (i *Issuer) answer(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.requests++
	token, _ := os.ReadFile(i.TokenFile) // none, unless it is like Kubernetes
	switch {
	case i.down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case i.TokenFile != "" && r.Header.Get("Authorization") != "Bearer "+string(token):
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	case r.URL.Path == "/keys":
		var set jose.JSONWebKeySet
		for _, key := range i.keys {
			set.Keys = append(set.Keys, key.Public())
		}
		_ = json.NewEncoder(w).Encode(set)
	default:
		http.NotFound(w, r)
	}
}

// Token is signed with the newest key.
func (i *Issuer) Token(claims Claims) string { return i.Sign(jose.RS256, i.Key(), claims) }

// Sign makes a token in the issuer's name with any key.
func (i *Issuer) Sign(algorithm jose.SignatureAlgorithm, key jose.JSONWebKey, claims Claims) string {
	all := Claims{"iss": i.URL, "aud": Audience, "sub": "someone", "exp": time.Now().Add(Lifetime).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	i.must(err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)
	i.must(err)
	signed, err := signer.Sign(payload)
	i.must(err)
	token, err := signed.CompactSerialize()
	i.must(err)
	return token
}

// Key is the newest key, with its private part.
func (i *Issuer) Key() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.keys[len(i.keys)-1]
}

// AddKey publishes a new key, and signs with it from now on.
func (i *Issuer) AddKey() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	i.must(err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"})
}

// WithdrawOldKeys leaves only the newest.
func (i *Issuer) WithdrawOldKeys() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// WithdrawAllKeys leaves it unable to sign.
func (i *Issuer) WithdrawAllKeys() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = nil
}

// SetDown makes every answer a 503, or ends that.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// Requests counts all that it was sent. Reading the keys takes two.
func (i *Issuer) Requests() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests
}

func (i *Issuer) must(err error) {
	i.t.Helper()
	if err != nil {
		i.t.Fatal(err)
	}
}
