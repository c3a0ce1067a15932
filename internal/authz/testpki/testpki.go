// Package testpki makes certificates for tests.
package testpki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Identity is a certificate and its key, in memory and as PEM files.
type Identity struct {
	CertFile, KeyFile string
	Pair              tls.Certificate
}

// NewAuthority makes a self-signed identity that can sign others.
func NewAuthority(t testing.TB) Identity {
	t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	return sign(t, template, tls.Certificate{})
}

// Issue signs a certificate for 127.0.0.1 and for further DNS or URI names.
func (authority Identity) Issue(t testing.TB, commonName string, names ...string) Identity {
	t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	for _, name := range names {
		if uri, err := url.Parse(name); err == nil && uri.IsAbs() {
			template.URIs = append(template.URIs, uri)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(t, template, authority.Pair)
}

// ClientConfig trusts the authority, and presents the given identity whoever signed it.
func (authority Identity) ClientConfig(client Identity) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(authority.Pair.Leaf)
	return &tls.Config{
		RootCAs: roots, ServerName: "127.0.0.1",
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &client.Pair, nil },
	}
}

func sign(t testing.TB, template *x509.Certificate, signer tls.Certificate) Identity {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	if signer.Leaf == nil {
		signer = tls.Certificate{Leaf: template, PrivateKey: private}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	cert, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	id := Identity{CertFile: save(t, "CERTIFICATE", cert), KeyFile: save(t, "PRIVATE KEY", key)}
	id.Pair, err = tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
	must(t, err)
	return id
}

func save(t testing.TB, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
