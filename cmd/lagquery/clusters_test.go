package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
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
			wantBrokers(t, "config:1", newWaitCommand(), config)
			wantBrokers(t, "file:1", newWaitCommand(), file)
			wantBrokers(t, "file:1", newWaitCommand(), config, file)
			wantBrokers(t, "flag:1", newWaitCommand(), "--brokers=flag:1")
			wantBrokers(t, "flag:1", newWaitCommand(), file, "--brokers=flag:1")
			wantBrokers(t, "variable:1", newServeCommand(), config)
			wantBrokers(t, "file:1", newServeCommand(), file)
		})
	}
	t.Setenv("LAGQUERY_BROKERS", "variable:1")
	wantBrokers(t, "variable:1", newWaitCommand(), noServers)
}

func wantBrokers(t *testing.T, want string, cmd *cobra.Command, args ...string) {
	t.Helper()
	must(t, cmd.Flags().Parse(args))
	s, err := loadSettings(cmd.Flags())
	must(t, err)
	if got := strings.Join(s.Clusters[0].Brokers, ","); got != want {
		t.Errorf("%s %v: got %s, want %s", cmd.Name(), args, got, want)
	}
}

func TestAVariableDoesNotAllowResetsOnAFilesCluster(t *testing.T) {
	t.Setenv("LAGQUERY_BROKERS", silentAddress(t))
	flags := newWaitCommand().Flags()
	must(t, flags.Parse([]string{"--config", writeFile(t, "clusters: [{name: prod, brokers: '"+silentAddress(t)+"'}]")}))
	c, closeClient, err := connect(flags)
	must(t, err)
	defer closeClient()
	_, err = c.ResetOffsets(authz.With(t.Context(), authz.Unrestricted("operator", authz.Admin)), &lagv1.ResetOffsetsRequest{Group: "g"})
	if err == nil || !strings.Contains(err.Error(), `"prod" does not have allow_reset`) {
		t.Errorf("got %v", err)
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
