package properties

import (
	"strings"
	"testing"
)

func warningsOf(t *testing.T, text string) string {
	t.Helper()
	if _, err := read(t, text); err != nil {
		t.Errorf("%q: %v", text, err)
	}
	client, _ := Read("c.properties")
	return strings.Join(client.Warnings, "\n")
}

func TestARespeltProtocolStillProtects(t *testing.T) {
	for _, key := range []string{
		"SECURITY.PROTOCOL", "Security.Protocol", "security_protocol", "SECURITY_PROTOCOL", "security-protocol", "securityProtocol",
		"security.protocl", "secuirty.protocol", "security.protocols", "“security.protocol”", "\u200bsecurity.protocol", "security.protocol\u00a0",
	} {
		text := "bootstrap.servers=a:1\n" + key + "=SSL"
		wantRead(t, text, map[string]string{"brokers": "a:1", "tls": ""})
		if got := warningsOf(t, text); !strings.Contains(got, "c.properties:2: ") || !strings.Contains(got, "is read as security.protocol") {
			t.Errorf("%q: got %q", key, got)
		}
	}
}

func TestAFileInAnotherStyleIsReadWhole(t *testing.T) {
	wantRead(t, "BOOTSTRAP_SERVERS=a:1\nSECURITY_PROTOCOL=SASL_SSL\nSASL_MECHANISMS=PLAIN\nSASL_USERNAME=u\nSASL_PASSWORD=a\\b",
		map[string]string{"brokers": "a:1", "tls": "", "mechanism": "PLAIN", "username": "u", "password": `a\b`})
}

func TestLinesThatAreLikelyMistakesAreNamedAndChangeNothing(t *testing.T) {
	const login = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
	for text, want := range map[string]string{
		"security.protocol=SSL\nsecurity.protocol=PLAINTEXT":                                                  ":2: security.protocol replaces another value on line 1",
		"[prod]\nbootstrap.servers=a:1\n[dev]\nbootstrap.servers=b:1":                                         ":4: bootstrap.servers replaces another value on line 2",
		"security.protocol=PLAINTEXT\nsasl.mechanism=PLAIN":                                                   ":2: sasl.mechanism has no effect, as the protocol is PLAINTEXT",
		"security.protocol=SSL\nsasl.mechanism=PLAIN":                                                         ":2: sasl.mechanism has no effect, as the protocol is SSL",
		login + "sasl.jaas.config=M required username=u password=\"${hunter2}\";":                             "sasl.jaas.config: password looks like a variable",
		"security.protocol=SASL_SSL\nsasl.jaas.config=ScramLoginModule required username=u password=hunter2;": "set sasl.mechanism",
		"security.protocol=PLAINTEXT\nSECURITY.PROTOCOL=SSL":                                                  `:2: "SECURITY.PROTOCOL" is ignored: did you mean security.protocol?`,
		"security.protocol=SSL\nssl.trustore.location=a":                                                      "did you mean ssl.truststore.location?",
		"SASL_PASSWORD=hunter2":                                                   "did you mean sasl.password?",
		"metadata.broker.list=a:1\nsasl.password: h2!":                            `"sasl.password" is ignored`,
		"metadata.broker.list=a:1\nsecurity.protocol: SSL":                        ":2: this line is ignored, so the connection is plaintext",
		"export KAFKA_SECURITY_PROTOCOL=SSL":                                      "plaintext",
		"spring.kafka.security.protocol=SASL_SSL":                                 "plaintext",
		"security.protocol=":                                                      "is blank, so the connection is plaintext",
		"security protocol=SSL":                                                   "plaintext",
		"acks=all\\\nsecurity.protocol=SSL":                                       ":1: this line is ignored",
		login + "sasl.username=u\nsasl.password=“hunter2”":                        ":4: sasl.password has a curly quote, which counts",
		login + "sasl.username=u\nsasl.password=\"hunter2\"":                      "has a quote at each end",
		login + "sasl.username=u\u200b\nsasl.password=hunter2":                    "sasl.username has an invisible character (U+200B)",
		login + "sasl.jaas.config=M required username=u password=hunter2”;":       "sasl.jaas.config: password has a curly quote",
		"security.protocol=SASL_SSL\nsasl.jaas.config=M required keytab=hunter2;": `"keytab" is ignored: did you mean keyTab?`,
	} {
		if got := warningsOf(t, text); !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "h2") {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	wantRead(t, "security.protocol=SSL\nSSL_ENDPOINT_IDENTIFICATION_ALGORITHM=none", map[string]string{"tls": ""})
	wantRead(t, login+"sasl.username=u\nsasl.password=“a”", map[string]string{"tls": "", "mechanism": "PLAIN", "username": "u", "password": "“a”"})
}

func TestOtherSettingsAndCommentsGetNoWarning(t *testing.T) {
	text := ";security.protocol=SSL\n//security.protocol=SSL\nclient.id=“a”\nssl.protocol=TLSv1.3\nssl.crl.location=a\nssl.keystore.type=JKS\n" +
		"ssl.truststore.type=JKS\nsecurity.providers=a\nlistener.security.protocol.map=SSL:SSL\nschema.registry.ssl.key.password=a\nsasl.oauthbearer.config=a"
	wantRead(t, text, map[string]string{})
	if got := warningsOf(t, text); got != "" {
		t.Error(got)
	}
}

func TestJAASTakesNonBreakingSpacesBetweenItsOptions(t *testing.T) {
	wantRead(t, "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=M\u00a0required\u00a0username=\"u\"\u00a0password=\"a\u00a0b\";",
		map[string]string{"mechanism": "PLAIN", "username": "u", "password": "a\u00a0b"})
}
