package properties

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// read gives each setting as text, with @ before a path.
func read(t *testing.T, text string) (map[string]string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.properties", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := Read("c.properties")
	got := map[string]string{}
	if len(client.Brokers) > 0 {
		got["brokers"] = strings.Join(client.Brokers, " ")
	}
	for key, setting := range client.Security {
		if got[key.Name()] = setting.Text; setting.File != "" {
			got[key.Name()] = "@" + setting.File
		}
	}
	return got, err
}

func wantRead(t *testing.T, text string, want map[string]string) {
	t.Helper()
	got, err := read(t, text)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
	}
}

func TestAJavaFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = `bootstrap.servers=SASL_SSL://a:1, b:1
# a comment does not continue \
security.protocol : SASL_SSL
sasl.mechanism PLAIN
acks=all
ssl.endpoint.identification.algorithm=
ssl.truststore.location=trust.jks
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
    username="$ConnectionString" \
    password="a=b;${c}\\"é\u00e9";
`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		clean, "\ufeff" + clean, utf16, strings.ReplaceAll(clean, "é", "\xe9"), strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", " \t\n  "),
	} {
		wantRead(t, text, map[string]string{
			"brokers": "a:1 b:1", "tls": "", "skip_host_name_check": "true", "truststore": "@trust.jks",
			"mechanism": "PLAIN", "username": "$ConnectionString", "password": `a=b;${c}"éé`,
		})
	}
}

func TestATemplatesRulesAndBlankSettingsMeanNothing(t *testing.T) {
	wantRead(t, "==========\nbootstrap.servers=a:1\nssl.truststore.location=\n", map[string]string{"brokers": "a:1"})
}

func TestBackslashesAreLiteralInLibrdkafkasDialect(t *testing.T) {
	wantRead(t, "metadata.broker.list=a:1\nsecurity.protocol=sasl_ssl\nsasl.password=a\\nb\\\nsasl.username=u\nsasl.mechanisms=PLAIN\nssl.ca.location=probe",
		map[string]string{"brokers": "a:1", "tls": "", "mechanism": "PLAIN", "username": "u", "password": `a\nb\`})
}

func TestLibrdkafkasDialectTakesContinuedBrokersAndAFolderOfAuthorities(t *testing.T) {
	wantRead(t, "bootstrap.servers=a:1,\\\n  b:1\nsecurity.protocol=ssl\nssl.ca.location=.",
		map[string]string{"brokers": "a:1 b:1", "tls": "", "ca": "@."})
}

func TestEachMechanismTakesOnlyItsOwnOptions(t *testing.T) {
	const start = "security.protocol=SASL_PLAINTEXT\nssl.truststore.location=unused\nsasl.kerberos.service.name=k\nsasl.jaas.config="
	wantRead(t, start+`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true keyTab="/k.keytab" principal=a@B;`,
		map[string]string{"mechanism": "GSSAPI", "keytab": "@/k.keytab", "principal": "a@B", "service_name": "k"})
	wantRead(t, start+"M required clientId='a' clientSecret = b scope=\"c d\" extension_y=2 extension_x=1 ;\nsasl.mechanism=OAUTHBEARER",
		map[string]string{"mechanism": "OAUTHBEARER", "client_id": "a", "client_secret": "b", "scope": "c d", "extensions": "x=1,y=2"})
	wantRead(t, start+"M required awsProfileName=p;\nsasl.mechanism=OAUTHBEARER\nsasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
		map[string]string{"mechanism": "AWS_MSK_IAM", "aws_profile": "p"})
}

func TestMistakesNameTheLineAndNeverTheSecret(t *testing.T) {
	const jaas = "security.protocol=SASL_SSL\nsasl.jaas.config="
	for text, want := range map[string]string{
		"bootstrap.servers=a:1,\\\nsasl.password=hunter2":                            "1: bootstrap.servers: another setting has run into its value",
		"security.protocol=ssl\nssl.key.location=-----BEGIN PRIVATE KEY-----hunter2": "2: ssl.key.location: it takes a path",
		"security.protocol=TLS":                                                "1: security.protocol: write PLAINTEXT, SSL",
		"\nsasl.password=hunter2":                                              "2: sasl.password has no effect without security.protocol",
		`ssl.key.password=hunter2\uZZ`:                                         "1: write key=value",
		jaas + `password="hunter2";`:                                           "2: sasl.jaas.config: it must start with a login module",
		jaas + `M required password="hunter2;`:                                 "2: sasl.jaas.config: write one module",
		jaas + "M required\npassword=hunter2;":                                 "2: sasl.jaas.config: write one module",
		jaas + `M required password=“hunter2”;`:                                "2: sasl.jaas.config: a value has curly quotes",
		jaas + "M required password='${file:hunter2}';\nconfig.providers=file": "2: sasl.jaas.config: password: config providers",
		jaas + "M required password='${file:hunter2}';":                        "2: sasl.jaas.config: password: config providers",
		jaas + "${file:/secrets:hunter2}":                                      "2: sasl.jaas.config: config providers",
		"bootstrap.servers=${env:BROKERS}":                                     "1: bootstrap.servers: config providers",
		jaas + "\nsasl.mechanism=PLAIN":                                        "3: sasl.mechanism: PLAIN needs a username: put it in sasl.jaas.config, or set sasl.username",
		"security.protocol=ssl\nenable.ssl.certificate.verification=false":     "2: enable.ssl.certificate.verification: certificates are always verified",
	} {
		if _, err := read(t, text); err == nil || !strings.HasPrefix(err.Error(), "c.properties:"+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// Any text is parsed or refused without a panic, and survives being quoted as a password.
func FuzzJAAS(f *testing.F) {
	for _, seed := range []string{`M required a="b\101\n" /* c */ d='e;' f=g; // h`, `"\`, "", "M optional a=\xff;"} {
		f.Add(seed)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := parseJAAS(text); err == nil && !strings.Contains(text, parsed.module) {
			t.Errorf("module %q is not in the text", parsed.module)
		}
		parsed, err := parseJAAS(fmt.Sprintf(`M required password="%s" after=1;`, quote.Replace(text)))
		if utf8.ValidString(text) && (err != nil || parsed.options["password"] != text || len(parsed.options) != 2) {
			t.Errorf("got %q, %v", parsed.options, err)
		}
	})
}
