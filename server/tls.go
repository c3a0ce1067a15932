package server

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"time"

	"github.com/lagquery/lagquery/internal/authz"
)

// TLSFiles are the paths of PEM files, which may change while the server runs.
type TLSFiles struct {
	CertFile, KeyFile string
	// ClientCAFile, if set, lets callers present a certificate, which must then be signed by one in it.
	ClientCAFile string
}

// Check reports whether the files can be used now.
func (f TLSFiles) Check() error {
	_, err := f.load(nil)
	return err
}

// Expired is an error if the certificate has expired. A server starts all the same, and picks up a renewed one.
func (f TLSFiles) Expired() error {
	pair, _ := ReadKeyPair(f.CertFile, f.KeyFile) // Check reports that
	return f.expiry(pair)
}

func (f TLSFiles) expiry(pair tls.Certificate) error {
	if pair.Leaf == nil || time.Now().Before(pair.Leaf.NotAfter) {
		return nil
	}
	return fmt.Errorf("the certificate in %s expired at %s, so callers refuse it", f.CertFile, pair.Leaf.NotAfter.UTC().Format(time.RFC3339))
}

func (f TLSFiles) rotating(log *slog.Logger) (*tls.Config, error) {
	current, err := authz.NewRotating(f.load, log)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Get(), nil }}, nil
}

// load keeps the last good files on an error, since a certificate and its key are not replaced at one instant.
func (f TLSFiles) load(last *tls.Config) (*tls.Config, error) {
	pair, err := ReadKeyPair(f.CertFile, f.KeyFile)
	if err != nil {
		return last, fmt.Errorf("cert_file and key_file: %w", err)
	}
	if err := f.expiry(pair); err != nil && last != nil {
		return last, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	if f.ClientCAFile == "" {
		return config, nil
	}
	if config.ClientCAs, err = ReadAuthorities(f.ClientCAFile); err != nil {
		return last, fmt.Errorf("client_ca_file: %w", err)
	}
	config.ClientAuth = tls.VerifyClientCertIfGiven
	config.SessionTicketsDisabled = true // so every connection is held against today's authorities
	return config, nil
}

// ReadAuthorities reads a PEM file of trusted certificates.
func ReadAuthorities(path string) (*x509.CertPool, error) { return authz.ReadAuthorities(path) }

// ReadKeyPair reads a certificate and its key.
func ReadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := authz.ReadPEM(certFile)
	key, keyErr := authz.ReadPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("%s and %s must be a PEM certificate and its unencrypted key: %w", certFile, keyFile, err)
	}
	return pair, nil
}
