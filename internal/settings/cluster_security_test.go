package settings

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/kafkaclient/security"
)

// besideCredentials saves settings in a folder that has every file that the recipes name.
func besideCredentials(t *testing.T, settings string) string {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err != nil || keyErr != nil {
		t.Fatal(err, keyErr)
	}
	files := map[string][]byte{
		"ca.pem service.cert cluster-ca/ca.crt user/user.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		"service.key user/user.key":                           pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		"password":                                            []byte("hunter2\n"),
		"empty":                                               nil,
		"client.properties":                                   []byte("bootstrap.servers=SSL://a:1,SSL://b:1\nssl.ca.location=ca.pem"),
	}
	path := writeFile(t, settings)
	for names, content := range files {
		for _, name := range strings.Fields(names) {
			name = filepath.Join(filepath.Dir(path), name)
			if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, content, 0o600) != nil {
				t.Fatal("cannot write", name)
			}
		}
	}
	return path
}

// protectionOf sets up the first cluster's client, which does not connect.
func protectionOf(args ...string) (string, error) {
	s, err := load(args...)
	if err != nil {
		return "", err
	}
	connector, err := security.New(s.Clusters[0].LoadSecurity)
	if err != nil {
		return "", err
	}
	client, err := kafkaclient.New(kafkaclient.Config{Brokers: s.Clusters[0].Brokers, Security: connector})
	if err != nil {
		return "", err
	}
	defer client.Close()
	return strings.Join(s.Clusters[0].Brokers, ",") + " " + client.Protection(), nil
}

func securityManual(t *testing.T) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/kafka-security.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(manual)
}

func TestEveryRecipeLoads(t *testing.T) {
	recipes := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(securityManual(t), -1)
	want := []string{"TLS, SASL PLAIN", "TLS, SASL AWS_MSK_IAM", "TLS, SASL PLAIN", "mutual TLS", "mutual TLS"}
	if len(recipes) != len(want) {
		t.Fatalf("found %d recipes", len(recipes))
	}
	for i, recipe := range recipes {
		if got, err := protectionOf("--config", besideCredentials(t, recipe[1])); err != nil || !strings.HasSuffix(got, want[i]) {
			t.Errorf("%s gives %q, %v", recipe[1], got, err)
		}
	}
}

func TestAPropertiesFileGivesTheBrokersUnlessOthersAreSet(t *testing.T) {
	settings := besideCredentials(t, "clusters: [{name: a, properties_file: client.properties}]")
	file := "--kafka-properties=" + filepath.Join(filepath.Dir(settings), "client.properties")
	for _, tc := range [][]string{{"a:1,b:1 TLS", "--config", settings}, {"a:1,b:1 TLS", file}, {"c:1 TLS", file, "--brokers=ssl://c:1"}} {
		if got, err := protectionOf(tc[1:]...); got != tc[0] {
			t.Errorf("%v: got %q, %v", tc, got, err)
		}
	}
}

func TestSecurityMistakesNameTheKeyAndNeverTheSecret(t *testing.T) {
	const plain = "sasl: {mechanism: plain, username: a, "
	for keys, want := range map[string]string{
		"tls: maybe":                                          `tls: "maybe" is not allowed`,
		"tls: {cafile: ca.pem}":                               `unknown key "cafile": did you mean ca_file?`,
		"tls: {ca_file: absent}":                              "ca_file: absent: no such file",
		"tls: {ca_file: service.key}":                         "ca_file: service.key: it holds no certificate",
		"tls: {ca_file: -----BEGIN hunter2}":                  "ca_file: it takes a path",
		"tls: {truststore_file: password}":                    "truststore_file: password: give a whole PEM, PKCS12 or JKS file",
		"tls: {cert_file: service.cert}":                      "cert_file: service.cert: it holds no private key",
		"tls: {key_file: service.key}":                        "key_file: service.key: the private key matches no certificate",
		"tls: {skip_host_name_check: sure}":                   "skip_host_name_check: write true or false",
		"sasl: {username: a}":                                 "sasl has no mechanism",
		"sasl: {mechanism: SCRAM}":                            `mechanism: "SCRAM" is not supported: write one of`,
		"sasl: {mechanism: PLAIN, username: a}":               "mechanism: PLAIN needs a password",
		"sasl: {mechanism: AWS_MSK_IAM}":                      "mechanism: MSK accepts IAM only over TLS",
		"sasl: {mechanism: GSSAPI}":                           "mechanism: GSSAPI (Kerberos) needs a keytab",
		"sasl: {mechanism: GSSAPI, keytab_file: password}":    "keytab_file: password: it is not a whole keytab",
		plain + "password:hunter2}":                           "sasl: write key: value",
		plain + "password_file: empty}":                       "password_file: empty: the file is empty",
		plain + "password_file: service.key}":                 "password_file: service.key: the file must hold the value alone",
		plain + "password: hunter2, scope: a}":                "scope: PLAIN has no use for it",
		plain + "password: hunter2, password_file: password}": "password_file: both password and password_file are set",
		"tls: true, properties_file: client.properties":       "properties_file is set, and so is tls or sasl",
		"properties_file: absent":                             "properties_file: open absent",
	} {
		path := besideCredentials(t, "clusters:\n- {name: a, brokers: [a:1], "+keys+"}")
		_, err := protectionOf("--config", path)
		if err == nil || strings.Contains(err.Error(), "hunter2") ||
			!strings.HasPrefix(strings.ReplaceAll(err.Error(), filepath.Dir(path)+"/", ""), "lagquery.yaml:2: "+want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
