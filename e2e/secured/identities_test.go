package secured

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// issue writes NAME.pem and NAME.key, for 127.0.0.1. With no issuer it makes an authority.
func (f folder) issue(t *testing.T, name string, issuer *tls.Certificate) *tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	identity, err := tls.LoadX509KeyPair(
		f.write(t, name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		f.write(t, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))))
	must(t, err)
	return &identity
}

// identities are an authority, a broker and a client. A stranger is on file too, and trusted by none.
type identities struct{ ca, broker, client *tls.Certificate }

func (f folder) issueAll(t *testing.T) identities {
	t.Helper()
	f.issue(t, "stranger", nil)
	ca := f.issue(t, "ca", nil)
	return identities{ca, f.issue(t, "broker", ca), f.issue(t, "client", ca)}
}

// startTokenServer issues unsigned tokens, which Kafka's default validator accepts. The client "nameless"
// gets one with no subject, which it does not.
func startTokenServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if secret != password || r.FormValue("grant_type") != "client_credentials" {
			http.Error(w, "bad secret "+secret+r.FormValue("client_secret"), http.StatusUnauthorized)
			return
		}
		claims := map[string]any{"sub": id, "iat": time.Now().Unix() - 1, "exp": time.Now().Unix() + 600}
		if id == "nameless" {
			delete(claims, "sub")
		}
		payload, _ := json.Marshal(claims)
		encode := base64.RawURLEncoding.EncodeToString
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "%s.%s.", "token_type": "Bearer"}`, encode([]byte(`{"alg":"none"}`)), encode(payload))
	}))
	t.Cleanup(server.Close)
	return server.URL
}
