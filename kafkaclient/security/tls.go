package security

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strconv"
)

// clientTLS is the parsed TLS settings.
type clientTLS struct {
	// roots is nil for the system's.
	roots *x509.CertPool
	// identity is nil without a client certificate.
	identity     *tls.Certificate
	serverName   string
	skipHostName bool
}

func newClientTLS(c Config) (t *clientTLS, err error) {
	t = &clientTLS{serverName: c.text(ServerName)}
	if c.Has(SkipHostNameCheck) {
		if t.skipHostName, err = strconv.ParseBool(c.text(SkipHostNameCheck)); err != nil {
			return nil, c.errorAt(SkipHostNameCheck, "write true or false")
		}
	}
	for _, key := range []Key{CA, Truststore} {
		if !c.Has(key) {
			continue
		}
		if t.roots == nil {
			t.roots = x509.NewCertPool()
		}
		if err := c.addRoots(t.roots, key, TruststorePassword); err != nil {
			return nil, err
		}
	}
	t.identity, err = c.identity()
	return t, err
}

func (c Config) store(key, password Key) (store, error) {
	s, err := readStore(c.bytes(key), c.text(password), c.text(KeyPassword))
	if err != nil {
		return s, c.errorAt(key, "%w", err)
	}
	return s, nil
}

func (c Config) addRoots(pool *x509.CertPool, key, password Key) error {
	s, err := c.store(key, password)
	if err == nil && len(s.trusted) == 0 {
		return c.errorAt(key, "it holds no certificate: give the certificate of the authority to trust")
	}
	for _, cert := range s.trusted {
		pool.AddCert(cert)
	}
	return err
}

func (c Config) identity() (*tls.Certificate, error) {
	holder := PrivateKey
	switch {
	case c.Has(Keystore) && (c.Has(Cert) || c.Has(PrivateKey)):
		return nil, c.errorAt(Keystore, "a client certificate or key is set too: keep that or the key store")
	case c.Has(Keystore):
		holder = Keystore
	case c.Has(PrivateKey):
	case c.Has(Cert):
		holder = Cert // one file may hold both
	default:
		return nil, nil
	}
	s, err := c.store(holder, KeystorePassword)
	if err != nil {
		return nil, err
	}
	if c.Has(Cert) {
		certs, err := c.store(Cert, KeystorePassword)
		if err != nil {
			return nil, err
		}
		s.chain = certs.chain
	}
	identity, err := s.identity()
	if err != nil {
		return nil, c.errorAt(holder, "%w", err)
	}
	return identity, nil
}

// config calls asked if the broker wants a client certificate.
func (t *clientTLS) config(host string, asked func()) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: t.roots, ServerName: host}
	if t.serverName != "" {
		config.ServerName = t.serverName
	}
	// Go would withhold a certificate from an authority that the broker does not list, which hides the cause.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked()
		if t.identity == nil {
			return &tls.Certificate{}, nil
		}
		return t.identity, nil
	}
	if t.skipHostName || t.roots != nil {
		config.InsecureSkipVerify = true // verified below instead
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain, err := t.verifyChain(state)
			if err != nil || t.skipHostName {
				return err
			}
			return verifyName(chain, config.ServerName)
		}
	}
	return config
}

// verifyName goes by the common name where there is no other, as Kafka's own clients do and Go does
// not. keytool makes such certificates. Public authorities issue none, so it is for private ones only.
func verifyName(chain []*x509.Certificate, host string) error {
	cert := *chain[0]
	// An authority's limits on names were checked against the alternative names alone.
	limited := slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return len(c.PermittedDNSDomains)+len(c.ExcludedDNSDomains) > 0 })
	if !limited && len(cert.DNSNames)+len(cert.IPAddresses)+len(cert.URIs)+len(cert.EmailAddresses) == 0 {
		cert.DNSNames = []string{cert.Subject.CommonName}
	}
	return cert.VerifyHostname(host)
}

// verifyChain is the usual verification, less the host name.
func (t *clientTLS) verifyChain(state tls.ConnectionState) ([]*x509.Certificate, error) {
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: x509.NewCertPool()}
	for _, cert := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := state.PeerCertificates[0].Verify(options)
	if err != nil {
		return nil, &tls.CertificateVerificationError{Err: err}
	}
	return chains[0], nil
}
