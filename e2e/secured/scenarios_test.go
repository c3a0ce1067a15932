package secured

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// These scenarios run on both kinds of broker.

const (
	trust      = "tls: {ca_file: ca.pem}"
	clientKeys = "tls: {ca_file: ca.pem, cert_file: client.pem, key_file: client.key}"
)

var passwordMechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

func login(mechanism, user, secret string) string {
	return fmt.Sprintf("%s, sasl: {mechanism: %s, username: %s, password: %s}", trust, mechanism, user, secret)
}

func tryPasswords(t *testing.T, f folder, broker string) {
	f.write(t, "password", password+"\r\n")
	for _, mechanism := range passwordMechanisms {
		t.Run(mechanism, func(t *testing.T) {
			module := "org.apache.kafka.common.security.scram.ScramLoginModule"
			if mechanism == "PLAIN" {
				module = "org.apache.kafka.common.security.plain.PlainLoginModule"
			}
			wantBacklog(t, f.yaml(t, broker, trust+", sasl: {mechanism: "+mechanism+", username: app, password_file: password}"))
			wantBacklog(t, f.properties(t, "SASL_SSL://"+broker, "security.protocol=SASL_SSL", "sasl.mechanism="+mechanism,
				"ssl.truststore.type=PEM", "ssl.truststore.location=ca.pem",
				"sasl.jaas.config="+module+` required \`, `  username="app" password='`+password+`';`))
			wantBacklog(t, f.properties(t, broker, "security.protocol=sasl_ssl", "sasl.mechanisms="+mechanism,
				"ssl.ca.location=ca.pem", "sasl.username=app", "sasl.password="+password))
		})
	}
}

func tryClientCertificates(t *testing.T, f folder, broker string) {
	inline := func(name string) string {
		text, err := os.ReadFile(f.path(name))
		must(t, err)
		return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", " \\\n  ")
	}
	wantBacklog(t, f.yaml(t, broker, clientKeys))
	wantBacklog(t, f.properties(t, broker, "security.protocol=ssl",
		"ssl.ca.location=ca.pem", "ssl.certificate.location=client.pem", "ssl.key.location=client.key"))
	wantBacklog(t, f.properties(t, broker, "security.protocol=SSL", "ssl.truststore.certificates="+inline("ca.pem"),
		"ssl.keystore.certificate.chain="+inline("client.pem"), "ssl.keystore.key="+inline("client.key")))

	wantFailedCheck(t, f.yaml(t, broker, trust), "client certificate")
	wantFailedCheck(t, f.yaml(t, broker, "tls: {ca_file: ca.pem, cert_file: stranger.pem, key_file: stranger.key}"), "client certificate")
}

func tryVerification(t *testing.T, f folder, broker string) {
	with := func(keys string) string {
		return f.yaml(t, broker, "tls: {cert_file: client.pem, key_file: client.key, "+keys+"}")
	}
	wantFailedCheck(t, with(""), "certificate is not trusted")
	wantFailedCheck(t, with("ca_file: stranger.pem"), "certificate is not trusted")
	wantFailedCheck(t, with("ca_file: ca.pem, server_name: other.invalid"), "another host name", "other.invalid")
	wantBacklog(t, with("ca_file: ca.pem, server_name: other.invalid, skip_host_name_check: true"))
	wantFailedCheck(t, with("ca_file: stranger.pem, skip_host_name_check: true"), "certificate is not trusted")
}
