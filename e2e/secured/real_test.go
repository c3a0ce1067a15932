//go:build realkafka

package secured

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	keyPassword = secretMark + "-key"
	// briefSession is how long a login lasts on the BRIEF listener.
	briefSession = time.Second
)

// One broker serves all of these, as it takes long to start.
func TestApacheKafka(t *testing.T) {
	f := newFolder(t)
	f.makeStores(t, f.issueAll(t))
	at := startReal(t, f)
	s := stageBacklog(t, []string{at["PLAINTEXT"]})
	addSCRAMUsers(t, s.Admin())

	t.Run("passwords", func(t *testing.T) { tryPasswords(t, f, at["LOGIN"]) })
	t.Run("client certificates", func(t *testing.T) { tryClientCertificates(t, f, at["MUTUAL"]) })
	t.Run("verification", func(t *testing.T) { tryVerification(t, f, at["MUTUAL"]) })
	t.Run("keytool's stores", func(t *testing.T) { tryStores(t, f, at["MUTUAL"]) })
	t.Run("OAuth", func(t *testing.T) { tryOAuth(t, f, at["LOGIN"]) })
	t.Run("mistakes", func(t *testing.T) { tryMistakes(t, f, at) })
	t.Run("an expired session", func(t *testing.T) { tryExpiry(t, s, at["BRIEF"]) })
	t.Run("getting started", func(t *testing.T) { followGettingStarted(t, f, s, at["LOGIN"]) })
	t.Run("a caller's identity token", func(t *testing.T) {
		must(t, s.Commit(t.Context(), "gated", topic, stage.Offsets{0: 4}))
		tryIdentityTokens(t, f, at["LOGIN"], "gated")
	})
	t.Run("ACLs", func(t *testing.T) { tryACLs(t, f, s, at["LOGIN"]) }) // last, as it shuts others out
}

// makeStores has keytool write every store that the tests read.
func (f folder) makeStores(t *testing.T, ids identities) {
	seed, err := pkcs12.Modern.Encode(ids.client.PrivateKey, ids.client.Leaf, []*x509.Certificate{ids.ca.Leaf}, password)
	must(t, err)
	f.write(t, "seed.p12", string(seed))
	broker, err := pkcs12.Modern.Encode(ids.broker.PrivateKey, ids.broker.Leaf, nil, password)
	must(t, err)
	f.write(t, "broker.p12", string(broker))
	const importKey = "-importkeystore -srckeystore seed.p12 -srcstorepass " + password + " -srcalias 1 -deststorepass " + password
	const importCA = "-importcert -file ca.pem -storepass " + password
	for _, args := range []string{
		importKey + " -destkeystore client.jks -deststoretype JKS -destkeypass " + keyPassword,
		importKey + " -destkeystore client-pkcs12.jks -deststoretype PKCS12",
		importCA + " -keystore trust.jks -storetype JKS",
		importCA + " -keystore trust-pkcs12.jks -storetype PKCS12",
	} {
		keytool := exec.CommandContext(t.Context(), "keytool", strings.Fields(args+" -noprompt -J-Xmx64m -J-XX:TieredStopAtLevel=1")...)
		keytool.Dir = string(f)
		if output, err := keytool.CombinedOutput(); err != nil {
			t.Fatalf("keytool: %v\n%s", err, output)
		}
	}
}

// startReal returns each listener's address by its name.
func startReal(t *testing.T, f folder) map[string]string {
	const modules = "org.apache.kafka.common.security."
	plainUsers := fmt.Sprintf(`%splain.PlainLoginModule required user_app=%q user_limited=%[2]q;`, modules, password)
	cluster, addresses, err := testkafka.StartRealWithListeners(t.Context(),
		map[string]string{"LOGIN": "SASL_SSL", "MUTUAL": "SSL", "BRIEF": "SASL_PLAINTEXT"},
		"super.users=User:ANONYMOUS",
		"ssl.keystore.type=PKCS12", "ssl.keystore.location="+f.path("broker.p12"), "ssl.keystore.password="+password,
		"ssl.truststore.location="+f.path("trust.jks"), "ssl.truststore.password="+password,
		"listener.name.mutual.ssl.client.auth=required",
		"listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"listener.name.login.plain.sasl.jaas.config="+plainUsers,
		"listener.name.login.scram-sha-256.sasl.jaas.config="+modules+"scram.ScramLoginModule required;",
		"listener.name.login.scram-sha-512.sasl.jaas.config="+modules+"scram.ScramLoginModule required;",
		"listener.name.login.oauthbearer.sasl.jaas.config="+modules+`oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		"listener.name.brief.sasl.enabled.mechanisms=PLAIN",
		"listener.name.brief.plain.sasl.jaas.config="+plainUsers,
		fmt.Sprintf("listener.name.brief.plain.connections.max.reauth.ms=%d", briefSession.Milliseconds()),
	)
	must(t, err)
	t.Cleanup(cluster.Close)
	return addresses
}

func addSCRAMUsers(t *testing.T, admin *kadm.Client) {
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{
			{User: "app", Mechanism: mechanism, Iterations: 4096, Password: password},
			{User: pageUser, Mechanism: mechanism, Iterations: 4096, Password: pagePassword},
		})
		must(t, err)
		must(t, altered.Error())
	}
	eventually(t, "the SCRAM users", func() bool {
		users, err := admin.DescribeUserSCRAMs(t.Context(), "app")
		return err == nil && len(users["app"].CredInfos) == 2
	})
}

func tryStores(t *testing.T, f folder, broker string) {
	for suffix, keySecret := range map[string]string{".jks": keyPassword, "-pkcs12.jks": password} {
		keys := fmt.Sprintf("tls: {truststore_file: trust%s, truststore_password: %s, keystore_file: client%[1]s, keystore_password: %[2]s, key_password: %s}",
			suffix, password, keySecret)
		wantBacklog(t, f.yaml(t, broker, keys))
		wantBacklog(t, f.properties(t, broker, "security.protocol=SSL", "ssl.truststore.location=trust"+suffix, "ssl.truststore.password="+password,
			"ssl.keystore.location=client"+suffix, "ssl.keystore.password="+password, "ssl.key.password="+keySecret))
		wantOutput(t, []string{"check", f.yaml(t, broker, strings.ReplaceAll(keys, password, wrongPassword))}, 2, "truststore_file", "password is wrong")
	}
}

func tryOAuth(t *testing.T, f folder, broker string) {
	url := startTokenServer(t)
	as := func(client string) string {
		return f.yaml(t, broker, fmt.Sprintf("%s, sasl: {mechanism: OAUTHBEARER, token_url: %q, client_id: %s, client_secret: %s}", trust, url, client, password))
	}
	wantBacklog(t, as("app"))
	wantBacklog(t, f.properties(t, broker, "security.protocol=SASL_SSL", "ssl.truststore.location=trust.jks",
		"sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url="+url,
		`sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId="app" clientSecret="`+password+`" extension_pool="a";`))
	wantFailedCheck(t, as("nameless"), "refused the OAUTHBEARER login")
}

func tryMistakes(t *testing.T, f folder, at map[string]string) {
	for _, mechanism := range passwordMechanisms {
		wantFailedCheck(t, f.yaml(t, at["LOGIN"], login(mechanism, "app", wrongPassword)), "refused the "+mechanism+" user name or password")
	}
	const scram = "sasl: {mechanism: SCRAM-SHA-512, username: app, password: " + password + "}"
	wantFailedCheck(t, "--brokers="+at["MUTUAL"], "that port expects TLS")
	wantFailedCheck(t, f.yaml(t, at["PLAINTEXT"], trust), "if that port is plaintext")
	wantFailedCheck(t, f.yaml(t, at["LOGIN"], trust), "SASL?")
	wantFailedCheck(t, f.yaml(t, at["PLAINTEXT"], scram), "does not use SASL")
	wantFailedCheck(t, f.yaml(t, at["BRIEF"], scram), "does not offer the SASL mechanism SCRAM-SHA-512")
}

// tryExpiry uses the client itself, to make a Fetch the first request after the session's end.
func tryExpiry(t *testing.T, s *stage.Stage, broker string) {
	connector, err := security.New(func() (security.Config, error) {
		return security.Config{security.Mechanism: {Text: "PLAIN"}, security.Username: {Text: "app"}, security.Password: {Text: password}}, nil
	})
	must(t, err)
	var dials atomic.Int32
	client, err := kafkaclient.New(kafkaclient.Config{
		Brokers: []string{broker}, Security: connector, Timeout: patience,
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	})
	must(t, err)
	defer client.Close()
	// A client's first Fetch follows a request of sarama's, which would renew the session.
	must(t, s.Commit(t.Context(), "warm-up", topic, stage.Offsets{0: 9}))
	first, err := client.Snapshot(t.Context(), lag.Query{Group: "warm-up"})
	must(t, err)
	client.Inspect(t.Context(), first, lag.Need{Count: true})
	snapshot, err := client.Snapshot(t.Context(), lag.Query{Group: group})
	must(t, err)
	before := dials.Load()
	time.Sleep(briefSession * 3 / 2) // the broker's clock cannot be faked
	if inspected := client.Inspect(t.Context(), snapshot, lag.Need{Count: true}); !inspected.Partitions[0].Scan.Known || dials.Load() == before {
		t.Errorf("want a scan over a new connection, got %+v after %d dials", inspected.Partitions[0].Scan, dials.Load()-before)
	}
}

func tryACLs(t *testing.T, f folder, s *stage.Stage, broker string) {
	settings := f.yaml(t, broker, login("PLAIN", "limited", password))
	grant := func(user string, acls *kadm.ACLBuilder) {
		created, err := s.Admin().CreateACLs(t.Context(), acls.Allow("User:"+user).ResourcePatternType(kadm.ACLPatternLiteral))
		must(t, err)
		must(t, created[0].Err)
	}
	awaitCheck := func(phrase string) {
		eventually(t, phrase, func() bool {
			output, _ := command(t.Context(), "check", group, settings).Output()
			return strings.Contains(string(output), phrase)
		})
	}
	// A resource is open to all until it has an ACL.
	grant("other", kadm.NewACLs().Groups("*").Topics("*").TransactionalIDs("*").Clusters().Operations(kadm.OpAll))
	awaitCheck("lacks Describe on group")
	wantOutput(t, []string{"check", group, settings}, 1, "FAILED")
	wantOutput(t, []string{"check", settings}, 0, "unknown Describe on groups")

	grant("limited", kadm.NewACLs().Groups(group).Topics(topic).Operations(kadm.OpDescribe))
	awaitCheck("ok      Describe on topic orders")
	wantOutput(t, []string{"check", settings}, 0, "missing Read on topic orders", "missing DescribeConfigs on topic orders",
		"missing Read on topic __consumer_offsets", "unknown Describe on transactional ids")
	wantTotals(t, settings, "7", "lacks Read")
	resetting := f.write(t, "resetting.yaml", fmt.Sprintf("clusters: [{name: prod, brokers: %q, allow_reset: true, %s}]", broker, login("PLAIN", "limited", password)))
	wantOutput(t, []string{"check", "--config", resetting}, 0, "missing Read on group billing")

	grant("limited", kadm.NewACLs().TransactionalIDs("writer").Operations(kadm.OpDescribe))
	grant("limited", kadm.NewACLs().Topics(topic, kafkaclient.OffsetsTopic).Operations(kadm.OpDescribeConfigs, kadm.OpRead))
	awaitCheck("ok      Read on topic __consumer_offsets")
	wantOutput(t, []string{"check", settings}, 0, "ok      Read on topic orders", "ok      DescribeConfigs on topic orders", "ok      Describe on some transactional ids")
	wantBacklog(t, f.properties(t, broker, "security.protocol=sasl_ssl", "sasl.mechanisms=PLAIN", "ssl.ca.location=ca.pem", "sasl.username=limited", "sasl.password="+password))
}
