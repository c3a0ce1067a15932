package security

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

var (
	errStorePassword = errors.New("the store's password is wrong or missing")
	errKeyPassword   = errors.New("the private key's password is wrong or missing")
)

// store is what a PEM, PKCS12 or JKS file holds.
type store struct {
	// chain belongs to the key. Only JKS tells it from the trusted certificates.
	chain, trusted []*x509.Certificate
	key            any
	// keyErr matters only to those who want the key.
	keyErr error
}

// readStore goes by the content, since keytool writes PKCS12 even to a file named .jks.
func readStore(data []byte, password, keyPassword string) (store, error) {
	keyPassword = cmp.Or(keyPassword, password)
	switch {
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return readJKS(data, password, keyPassword)
	case bytes.Contains(data, []byte("-----BEGIN ")):
		return readPEM(string(data), keyPassword)
	}
	if certs, err := x509.ParseCertificates(data); err == nil {
		return store{chain: certs, trusted: certs}, nil
	}
	return readPKCS12(data, password)
}

func readPKCS12(data []byte, password string) (store, error) {
	certs, err := pkcs12.DecodeTrustStore(data, password)
	if err != nil && password != "" && strings.Contains(err.Error(), "no MAC") { // as Java's own cacerts, which takes any password
		return readPKCS12(data, "")
	}
	if err == nil {
		return store{trusted: certs}, nil
	}
	key, first, others, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return store{}, errStorePassword
	}
	if err != nil && strings.Contains(err.Error(), "private key missing") {
		return store{}, errors.New("it has no key, and no certificate that is marked as trusted: make it with keytool -importcert, or give the PEM file")
	}
	if err != nil {
		return store{}, fmt.Errorf("give a whole PEM, PKCS12 or JKS file, with one key at most (%.80s)", err.Error())
	}
	certs = append([]*x509.Certificate{first}, others...)
	return store{chain: certs, trusted: certs, key: key}, nil
}

func readJKS(data []byte, password, keyPassword string) (s store, err error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	switch err := jks.Load(bytes.NewReader(data), []byte(password)); {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return s, fmt.Errorf("the JKS store is damaged or cut short (%w)", err)
	case password != "": // with none, Java too skips the integrity check
		return s, errStorePassword
	}
	for _, alias := range jks.Aliases() {
		if err := s.addJKSEntry(jks, alias, keyPassword); err != nil {
			return s, fmt.Errorf("entry %q: %w", alias, err)
		}
	}
	return s, nil
}

func (s *store) addJKSEntry(jks keystore.KeyStore, alias, keyPassword string) (err error) {
	if entry, err := jks.GetTrustedCertificateEntry(alias); err == nil {
		// Java's own bundle has roots that Go cannot parse, which must not spoil the rest.
		if cert, err := x509.ParseCertificate(entry.Certificate.Content); err == nil {
			s.trusted = append(s.trusted, cert)
		}
		return nil
	}
	if s.key != nil {
		return nil
	}
	entry, err := jks.GetPrivateKeyEntry(alias, []byte(keyPassword))
	if err != nil {
		s.keyErr = errKeyPassword
		return nil
	}
	s.key, s.keyErr = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	var chain []byte
	for _, cert := range entry.CertificateChain {
		chain = append(chain, cert.Content...)
	}
	s.chain, err = x509.ParseCertificates(chain)
	return err
}

func readPEM(text, keyPassword string) (s store, err error) {
	blocks := 0
	for block, rest := pem.Decode(restoreLines(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			s.key, s.keyErr = parseKey(block, keyPassword)
		} else if block.Type == "CERTIFICATE" {
			cert, err := x509.ParseCertificate(block.Bytes)
			if err == nil {
				s.chain = append(s.chain, cert)
			} else if !strings.Contains(err.Error(), "negative serial") { // one such old root must not spoil a bundle
				return s, err
			}
		}
	}
	if blocks != strings.Count(text, "-----BEGIN ") {
		return s, errors.New("a PEM block is damaged or cut short")
	}
	s.trusted = s.chain
	return s, nil
}

// restoreLines mends PEM that is indented, or that a properties file has joined into one line.
func restoreLines(text string) []byte {
	const dashes = "-----"
	var mended strings.Builder
	for part := range strings.SplitSeq(strings.ReplaceAll(text, `\n`, "\n"), dashes) {
		if strings.HasPrefix(part, "BEGIN ") || strings.HasPrefix(part, "END ") {
			mended.WriteString(dashes + part + dashes + "\n")
			continue
		}
		for line := range strings.Lines(part) {
			if line = strings.TrimSpace(line); line != "" {
				mended.WriteString(line + "\n")
			}
		}
	}
	return []byte(mended.String())
}

func parseKey(block *pem.Block, password string) (any, error) {
	switch {
	case block.Headers["DEK-Info"] != "":
		return nil, errors.New("the key has OpenSSL's old encryption: convert it with openssl pkcs8 -topk8 -v2 aes256")
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	case block.Type != "ENCRYPTED PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
	if err != nil {
		return nil, fmt.Errorf("%w, or its cipher is old: convert it with openssl pkcs8 -topk8 -v2 aes256", errKeyPassword)
	}
	return key, nil
}

// identity puts the key's own certificate first, wherever the file had it.
func (s store) identity() (*tls.Certificate, error) {
	signer, found := s.key.(crypto.Signer)
	if s.keyErr != nil || !found {
		return nil, cmp.Or(s.keyErr, errors.New("it holds no private key"))
	}
	public, _ := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	leaf := slices.IndexFunc(s.chain, func(cert *x509.Certificate) bool { return public != nil && public.Equal(cert.PublicKey) })
	if leaf < 0 {
		return nil, errors.New("the private key matches no certificate: give the certificate that was issued for it")
	}
	identity := &tls.Certificate{PrivateKey: signer}
	for _, cert := range slices.Concat(s.chain[leaf:], s.chain[:leaf]) {
		identity.Certificate = append(identity.Certificate, cert.Raw)
	}
	return identity, nil
}
