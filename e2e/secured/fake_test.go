package secured

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

type fake struct {
	folder
	*kfake.Cluster
	broker string
	stage  *stage.Stage
}

// startFake starts a broker that asks for passwords, or else for client certificates.
func startFake(t *testing.T, passwords bool, options ...kfake.Opt) fake {
	t.Helper()
	f := newFolder(t)
	ids := f.issueAll(t)
	roots := x509.NewCertPool()
	roots.AddCert(ids.ca.Leaf)
	server := &tls.Config{Certificates: []tls.Certificate{*ids.broker}, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}
	options = append(options, kfake.NumBrokers(1), kfake.TLS(server))
	client := []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{*ids.client}})}
	if passwords {
		server.ClientAuth = tls.NoClientCert
		options = append(options, kfake.EnableSASL())
		for _, mechanism := range passwordMechanisms {
			options = append(options, kfake.Superuser(mechanism, "app", password))
		}
		client = append(client, kgo.SASL(plain.Auth{User: "app", Pass: password}.AsMechanism()))
	}
	cluster, err := testkafka.StartFake(options...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return fake{f, cluster.Fake, cluster.Brokers[0], stageBacklog(t, cluster.Brokers, client...)}
}

// refuseLogins answers the logins that hold the text as Apache Kafka does, where kfake would hang up.
func (f fake) refuseLogins(text string, seen func(message string)) {
	f.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		message := string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
		if !strings.Contains(message, text) {
			return nil, nil, false
		}
		f.KeepControl()
		seen(message)
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, &message
		return response, nil, true
	})
}

func TestPasswordsWorkFromEveryKindOfSettings(t *testing.T) {
	f := startFake(t, true)
	tryPasswords(t, f.folder, f.broker)
	wantOutput(t, []string{"check", f.yaml(t, f.broker, login("PLAIN", "app", password))}, 0,
		"prod (TLS, SASL PLAIN)", "ok      Describe on group billing", "ok      Read on topic orders", "ok      Describe on some transactional ids")
	wantOutput(t, []string{"check", f.yaml(t, f.broker, "allow_reset: true, "+login("PLAIN", "app", password))}, 0, "ok      Read on group billing")
	wantOutput(t, []string{"check", "biling", f.yaml(t, f.broker, login("PLAIN", "app", password))}, 1, "FAILED  No call can answer for group biling")
}

func TestCertificatesAreVerifiedBothWays(t *testing.T) {
	f := startFake(t, false)
	tryClientCertificates(t, f.folder, f.broker)
	tryVerification(t, f.folder, f.broker)
}

// startPort answers every connection with the reply, and hangs up.
func startPort(t *testing.T, reply string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 4096))
			_, _ = io.WriteString(conn, reply)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestTheWrongKindOfPortIsNamed(t *testing.T) {
	const tlsAlert = "\x15\x03\x03\x00\x02\x02\x50"
	f := newFolder(t)
	wantFailedCheck(t, f.yaml(t, startPort(t, tlsAlert), "tls: false"), "that port expects TLS")
	wantFailedCheck(t, f.yaml(t, startPort(t, ""), "tls: true"), "if that port is plaintext")

	plaintext, err := testkafka.StartFake(kfake.NumBrokers(1)) // it waits for more, where Apache Kafka hangs up
	must(t, err)
	t.Cleanup(plaintext.Close)
	wantFailedCheck(t, f.yaml(t, plaintext.Brokers[0], "tls: true"), "if that port is plaintext")
	wantFailedCheck(t, f.yaml(t, startFake(t, false).broker, "tls: false"), "does that port need TLS")

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	wantFailedCheck(t, f.yaml(t, silent.Addr().String(), "tls: false"), "no answer in time\n")
}

func TestIAMSendsASignedURLAsItsToken(t *testing.T) {
	f := startFake(t, true)
	f.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return request.ResponseKind(), nil, request.(*kmsg.SASLHandshakeRequest).Mechanism == "OAUTHBEARER"
	})
	sent := make(chan string, 1)
	f.refuseLogins("auth=Bearer ", func(message string) { sent <- message })
	wantFailedCheck(t, f.yaml(t, f.broker, trust+", sasl: {mechanism: AWS_MSK_IAM, aws_region: eu-west-1}"), "refused the AWS_MSK_IAM login", "(the token)")
	if len(sent) == 0 {
		t.Fatal("no token was sent")
	}
	url, err := base64.RawURLEncoding.DecodeString(regexp.MustCompile(`Bearer ([\w-]+)`).FindStringSubmatch(<-sent)[1])
	must(t, err)
	wantText(t, string(url), "Action=kafka-cluster%3AConnect", "X-Amz-Credential=AKIDEXAMPLE", "eu-west-1%2Fkafka-cluster", "X-Amz-Signature=")
}

func TestATokenServersRefusalIsReportedWithoutItsBody(t *testing.T) {
	keys := fmt.Sprintf("sasl: {mechanism: OAUTHBEARER, token_url: %q, client_id: app, client_secret: %s}", startTokenServer(t), wrongPassword)
	wantFailedCheck(t, newFolder(t).yaml(t, startPort(t, ""), keys), "refused to issue a token (HTTP 401)")
}

// serve returns a function that gets a path and checks the answer, and the server's process.
func serve(t *testing.T, settings string) (func(path string, status int, phrases ...string), *testkafka.Process) {
	t.Helper()
	server, err := testkafka.StartProcess(command(t.Context(), "serve", settings, "--log-level=debug", "--http-addr=127.0.0.1:0", "--grpc-addr=127.0.0.1:0"))
	must(t, err)
	t.Cleanup(func() {
		server.Kill()
		wantText(t, server.Log())
	})
	line, err := server.AwaitLine(t.Context(), `"msg":"listening"`)
	must(t, err)
	address := regexp.MustCompile(`"http":"([^"]+)"`).FindStringSubmatch(line)[1]
	client := &http.Client{Transport: &http.Transport{}, Timeout: patience}
	return func(path string, status int, phrases ...string) {
		t.Helper()
		response, err := client.Get("http://" + address + path)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		if response.StatusCode != status {
			t.Errorf("%s: got %d, want %d: %s", path, response.StatusCode, status, body)
		}
		wantText(t, strings.Join(strings.Fields(string(body)), ""), phrases...)
	}, server
}

func TestABrokenClusterLeavesTheOthersAlone(t *testing.T) {
	f := startFake(t, true)
	f.refuseLogins(wrongPassword, func(string) {})
	settings := "--config=" + f.write(t, "three.yaml", fmt.Sprintf(
		"clusters:\n- {name: down, brokers: %q}\n- {name: locked, brokers: %q, %s}\n- {name: well, brokers: %[2]q, %[4]s}",
		startPort(t, ""), f.broker, login("PLAIN", "app", wrongPassword), login("PLAIN", "app", password)))
	get, _ := serve(t, settings)
	get("/v1/clusters", http.StatusOK, `"down","reachable":false`, `"locked","reachable":false`, "usernameorpassword", `"well","reachable":true`)
	get("/v1/lag?cluster=well&group="+group, http.StatusOK, `"totalPending":"6"`)
	get("/readyz", http.StatusOK)
	wantFailedCheck(t, settings, "down (plaintext)\n  FAILED", "locked (TLS, SASL PLAIN)\n  FAILED", "well (TLS, SASL PLAIN)\n  ok")
	wantOutput(t, []string{"check", "--cluster=well", settings}, 0)
}

func TestAWrongPasswordIsNotRetriedUntilItIsRotated(t *testing.T) {
	f := startFake(t, true)
	var refused atomic.Int32
	f.refuseLogins(wrongPassword, func(string) { refused.Add(1) })
	rotate := func(secret string) string {
		return f.properties(t, f.broker, "security.protocol=sasl_ssl", "sasl.mechanisms=PLAIN", "ssl.ca.location=ca.pem", "sasl.username=app", "sasl.password="+secret)
	}
	get, server := serve(t, rotate(wrongPassword))
	const calls = 20
	for range calls {
		get("/v1/lag?group="+group, http.StatusServiceUnavailable, "KAFKA_AUTH_FAILED")
	}
	if n := refused.Load(); n == 0 || n >= calls {
		t.Errorf("%d calls made %d logins", calls, n)
	}
	f.properties(t, f.broker) // cut short after its first line
	get("/v1/lag?group="+group, http.StatusServiceUnavailable, "KAFKA_AUTH_FAILED")
	_, err := server.AwaitLine(t.Context(), "keeping the last good")
	must(t, err)
	rotate(password)
	get("/v1/lag?group="+group, http.StatusOK, `"totalPending":"6"`)
}

func TestADeadBrokerDoesNotHideAWrongPassword(t *testing.T) {
	f := startFake(t, true)
	f.refuseLogins(wrongPassword, func(string) {})
	wantFailedCheck(t, f.yaml(t, f.broker+","+startPort(t, ""), login("PLAIN", "app", wrongPassword)), "user name or password")
}

func TestPropertiesFromAPipeKeepTheirSecurity(t *testing.T) {
	f := startFake(t, true)
	cmd := command(t.Context(), "check", "--kafka-properties=/dev/stdin")
	cmd.Stdin = strings.NewReader(fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=sasl_ssl\nsasl.mechanisms=PLAIN\n"+
		"ssl.ca.location=%s\nsasl.username=app\nsasl.password=%s", f.broker, f.path("ca.pem"), password))
	output, err := cmd.CombinedOutput()
	wantText(t, string(output), "(TLS, SASL PLAIN)")
	must(t, err)
}
