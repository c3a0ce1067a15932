package settings

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// Only the choice is tested: nothing is dialled.
func TestAVariableDoesNotRedirectAQuestionFromItsFlags(t *testing.T) {
	config := "--config=" + writeFile(t, "clusters: [{name: prod, brokers: [config:1]}]")
	file := "--kafka-properties=" + writeFile(t, "bootstrap.servers=file:1")
	noServers := "--kafka-properties=" + writeFile(t, "acks=all")
	variables := map[string]string{"LAGQUERY_BROKERS": "variable:1", "LAGQUERY_KAFKA_PROPERTIES": writeFile(t, "bootstrap.servers=variable:1")}
	for name, value := range variables {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			wantBrokers(t, "config:1", askingFlags(), config)
			wantBrokers(t, "file:1", askingFlags(), file)
			wantBrokers(t, "file:1", askingFlags(), config, file)
			wantBrokers(t, "flag:1", askingFlags(), "--brokers=flag:1")
			wantBrokers(t, "flag:1", askingFlags(), file, "--brokers=flag:1")
			wantBrokers(t, "variable:1", servingFlags(), config)
			wantBrokers(t, "file:1", servingFlags(), file)
		})
	}
	t.Setenv("LAGQUERY_BROKERS", "variable:1")
	wantBrokers(t, "variable:1", askingFlags(), noServers)
}

func wantBrokers(t *testing.T, want string, flags *pflag.FlagSet, args ...string) {
	t.Helper()
	must(t, flags.Parse(args))
	s, err := Load(flags)
	must(t, err)
	if got := strings.Join(s.Clusters[0].Brokers, ","); got != want {
		t.Errorf("%s %v: got %s, want %s", flags.Name(), args, got, want)
	}
}

func TestABrokersPrefixMustBeMatchedByItsProtection(t *testing.T) {
	const sasl = "sasl: {mechanism: PLAIN, username: a, password: b}"
	inFile := func(keys string) string {
		return "--config=" + besideCredentials(t, "clusters: [{name: a, "+keys+"}]")
	}
	tlsOnly := "--kafka-properties=" + filepath.Join(filepath.Dir(besideCredentials(t, "")), "client.properties")
	both := "--kafka-properties=" + writeFile(t, "security.protocol=SASL_SSL\nsasl.mechanisms=PLAIN\nsasl.username=a\nsasl.password=b")
	for _, tc := range [][]string{
		{":1: brokers: the prefix asks for TLS, which is off: add tls: true", inFile(`brokers: ["a:1", "SASL_SSL://h:1"], ` + sasl)},
		{"add a sasl block", inFile(`brokers: ["sasl_ssl://h:1"], tls: true`)},
		{"set security.protocol=SASL_SSL", inFile(`brokers: ["SASL_SSL://h:1"], properties_file: client.properties`)},
		{"add --kafka-properties, with security.protocol=SSL", "--brokers=SSL://h:1"},
		{"set security.protocol=SASL_SSL", "--brokers=SASL_SSL://h:1", tlsOnly},
		{"set security.protocol=SSL", "--kafka-properties=" + writeFile(t, "bootstrap.servers=SSL://h:1\nsecurity.protocol=PLAINTEXT")},
	} {
		wantRefusal(t, tc[0], tc[1:]...)
	}
	for _, tc := range [][]string{
		{"h:1 TLS, SASL PLAIN", inFile(`brokers: ["SASL_SSL://h:1"], tls: true, ` + sasl)},
		{"h:1 TLS", inFile(`brokers: ["SSL://h:1"], properties_file: client.properties`)},
		{"h:1 TLS, SASL PLAIN", "--brokers=SASL_SSL://h:1", both},
		{"h:1 plaintext", "--brokers=PLAINTEXT://h:1"},
	} {
		if got, err := protectionOf(tc[1:]...); got != tc[0] {
			t.Errorf("%v: got %q, %v", tc, got, err)
		}
	}
}
