package security

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/IBM/sarama"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

const storePassword = "changeit"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func connectorFor(config Config) (*Connector, error) {
	return New(func() (Config, error) { return config, nil })
}

// newStores returns a new certificate, and a store of it and its key in each format.
func newStores(t *testing.T) ([]byte, map[string][]byte) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	cert := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key))
	jks, jksFile := keystore.New(), new(bytes.Buffer)
	entry := keystore.PrivateKeyEntry{PrivateKey: must(x509.MarshalPKCS8PrivateKey(key)), CertificateChain: []keystore.Certificate{{Type: "X.509", Content: cert}}}
	if err := errors.Join(jks.SetPrivateKeyEntry("a", entry, []byte(storePassword)), jks.Store(jksFile, []byte(storePassword))); err != nil {
		t.Fatal(err)
	}
	sealed := &pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(key, []byte(storePassword), nil))}
	return cert, map[string][]byte{
		"JKS":    jksFile.Bytes(),
		"PKCS12": must(pkcs12.Modern.Encode(key, must(x509.ParseCertificate(cert)), nil, storePassword)),
		"PEM":    append(pem.EncodeToMemory(sealed), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})...),
	}
}

func TestARotatedStoreTakesEffectOnceItIsWhole(t *testing.T) {
	oldCert, oldStores := newStores(t)
	newCert, rotated := newStores(t)
	for format, whole := range rotated {
		path := filepath.Join(t.TempDir(), "store")
		save(t, path, oldStores[format])
		if _, err := connectorFor(Config{TLS: {}, Keystore: {File: path}, KeystorePassword: {Text: "wrong"}}); !errors.Is(err, errStorePassword) && !errors.Is(err, errKeyPassword) {
			t.Errorf("%s with a wrong password: %v", format, err)
		}
		connector := must(connectorFor(Config{TLS: {}, Keystore: {File: path}, KeystorePassword: {Text: storePassword}}))
		for _, length := range []int{0, 3, len(whole) / 2, len(whole) - 10, len(whole)} {
			save(t, path, whole[:length])
			want := oldCert
			if length == len(whole) {
				want = newCert
			}
			if !bytes.Equal(connector.newest().tls.identity.Certificate[0], want) {
				t.Errorf("%s: the wrong certificate at %d of %d bytes", format, length, len(whole))
			}
		}
	}
}

func TestARefusalIsHeldForAWhileOrUntilThePasswordChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	save(t, path, []byte("old"))
	synctest.Test(t, func(t *testing.T) {
		connector := must(connectorFor(Config{Mechanism: {Text: Plain}, Username: {Text: "a"}, Password: {File: path}}))
		begin := func(address string) (*Attempt, error) { return connector.Begin(t.Context(), address, &sarama.Config{}) }
		for _, release := range []func(){func() { time.Sleep(holdOff) }, func() { save(t, path, []byte("\ufeffnew\r\n")) }} {
			_ = must(begin("a:1")).Conclude(refusal("no"))
			if _, err := begin("a:1"); !Refused(err) {
				t.Errorf("got %v, want the refusal again", err)
			}
			must(begin("other:1"))
			release()
		}
		if got := must(begin("a:1")).Wire.Net.SASL.Password; got != "new" {
			t.Errorf("the password is %q", got)
		}
	})
}

func TestKerberosSettingsSatisfySarama(t *testing.T) {
	realms := filepath.Join(t.TempDir(), "krb5.conf")
	save(t, realms, []byte("[libdefaults]\ndefault_realm = EXAMPLE.TEST\n"))
	connector := must(connectorFor(Config{Mechanism: {Text: Kerberos}, Principal: {Text: "app"}, Password: {Text: "a"}, KerberosConfig: {File: realms}}))
	wire := must(connector.Begin(t.Context(), "a:1", sarama.NewConfig())).Wire
	if err := wire.Validate(); err != nil || wire.Net.SASL.GSSAPI.Realm != "EXAMPLE.TEST" {
		t.Errorf("got realm %q, %v", wire.Net.SASL.GSSAPI.Realm, err)
	}
}
