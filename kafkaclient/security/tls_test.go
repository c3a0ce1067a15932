package security

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"testing"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

const serial = "\x7fserial"

func selfSigned(commonName string, names ...string) *x509.Certificate {
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, DNSNames: names, NotAfter: time.Now().Add(time.Hour), SerialNumber: new(big.Int).SetBytes([]byte(serial)),
	}
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, public, private))))
}

func asPEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func verify(config Config, host string, cert *x509.Certificate) error {
	return must(newClientTLS(config)).config(host, nil).VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{cert}})
}

func TestACommonNameCountsOnlyWhereThereIsNoOtherName(t *testing.T) {
	for _, c := range []struct {
		cert *x509.Certificate
		host string
		want bool
	}{
		{selfSigned("kafka-1"), "kafka-1", true},
		{selfSigned("kafka-1"), "kafka-2", false},
		{selfSigned("127.0.0.1"), "127.0.0.1", false},
		{selfSigned("kafka-1", "kafka-2"), "kafka-1", false},
		{selfSigned("kafka-1", "kafka-2"), "kafka-2", true},
	} {
		if err := verify(Config{CA: {Text: asPEM(c.cert.Raw)}}, c.host, c.cert); (err == nil) != c.want {
			t.Errorf("%s with %v, reached as %s: %v", c.cert.Subject, c.cert.DNSNames, c.host, err)
		}
	}
	if verify(Config{CA: {Text: asPEM(selfSigned("kafka-1").Raw)}}, "kafka-1", selfSigned("kafka-1")) == nil {
		t.Error("the right name made up for an unknown issuer")
	}
	if verifyName([]*x509.Certificate{selfSigned("kafka.prod"), {PermittedDNSDomains: []string{"dev"}}}, "kafka.prod") == nil {
		t.Error("a common name got round its authority's limits")
	}
}

func TestTrustStoresThatJavaReadsAreRead(t *testing.T) {
	cert := selfSigned("kafka-1")
	negativeSerial := bytes.Replace(selfSigned("old root").Raw, []byte(serial), []byte("\xffserial"), 1)
	noMAC := must(pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{cert}, ""))
	for name, config := range map[string]Config{
		"a root with a negative serial number": {CA: {Text: asPEM(negativeSerial) + asPEM(cert.Raw)}},
		"a password that it does not need":     {Truststore: {Text: string(noMAC)}, TruststorePassword: {Text: storePassword}},
	} {
		if err := verify(config, "kafka-1", cert); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
