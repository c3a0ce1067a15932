package authz

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"os"
)

// ReadAuthorities reads a PEM file of trusted certificates.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := ReadPEM(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no certificate: it must be PEM, with a line -----BEGIN CERTIFICATE-----", path)
	}
	return pool, nil
}

// ReadPEM drops a byte-order mark, which would hide the first block.
func ReadPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
