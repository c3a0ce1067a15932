package security

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/IBM/sarama"
	"github.com/jcmturner/gokrb5/v8/krberror"
)

// Attempt is the opening of one connection: Begin, Wrap, sarama's handshake, and Conclude.
type Attempt struct {
	// Wire is sarama's configuration for this connection. Its TLS is off, as Wrap sees to that.
	Wire sarama.Config
	// Port may be replaced before Wrap, by one that outlives the attempt.
	Port *Port

	profile       *profile
	address, host string
	link          *link
	certAsked     bool
}

// Begin fetches a token if the mechanism needs one. It fails at once for a broker that has just refused us.
func (c *Connector) Begin(ctx context.Context, address string, base *sarama.Config) (*Attempt, error) {
	a := &Attempt{Wire: *base, Port: new(Port), profile: c.newest(), address: address}
	a.host, _, _ = net.SplitHostPort(address)
	if held, found := a.profile.refusals.Load(address); found && time.Now().Before(held.(heldRefusal).until) {
		return nil, held.(heldRefusal).err
	}
	if a.profile.login == nil {
		return a, nil
	}
	a.Wire.Net.SASL.Enable, a.Wire.Net.SASL.Version = true, sarama.SASLHandshakeV1
	return a, a.profile.login(ctx, a.host, &a.Wire)
}

// Wrap takes over the socket, and completes the TLS handshake if there is one.
func (a *Attempt) Wrap(ctx context.Context, socket net.Conn) (net.Conn, error) {
	a.link = &link{Conn: socket, raw: socket}
	if a.profile.tls == nil {
		return a.link, nil
	}
	defer time.AfterFunc(helloPatience, func() { a.Port.ignored.Store(true) }).Stop()
	secured := tls.Client(heeded{socket, a.Port}, a.profile.tls.config(a.host, func() { a.certAsked = true }))
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, a.explainTLS(err)
	}
	a.link.Conn = secured
	return a.link, nil
}

// Conclude takes the outcome of sarama's handshake and names its cause. It can fail where sarama did not,
// as sarama overlooks some errors.
func (a *Attempt) Conclude(err error) error {
	if _, explained := errors.AsType[*failure](err); !explained && a.link != nil {
		err = a.explain(err)
	}
	if f, ok := errors.AsType[*failure](err); ok && f.refused {
		a.profile.refusals.Store(a.address, heldRefusal{err, time.Now().Add(holdOff)})
	} else if ok && f.crowded {
		a.profile.refusals.Store(a.address, heldRefusal{err, time.Now().Add(crowdedHoldOff + rand.N(crowdedHoldOff))})
	}
	return err
}

func (a *Attempt) explainTLS(err error) error {
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return refusal("its certificate is for another host name (%v): use a name that it lists, or set server_name", mismatch)
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return refusal("its certificate is not trusted (%v): give its authority's certificate as ca_file or in the trust store", invalid.Err)
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case a.certAsked && isAlert(err):
		return a.certificateRefused()
	case !a.certAsked && (notTLS || hungUp(err)):
		return unavailable("it did not answer the TLS handshake: " + PlaintextAdvice)
	case isAlert(err):
		return unavailable("the TLS handshake failed (%v): it must offer TLS 1.2 or later", err)
	default:
		return err
	}
}

func (a *Attempt) explain(err error) error {
	switch {
	case a.link.spokeTLS.Load():
		return unavailable("that port expects TLS, and the connection is plaintext: set tls: true, or security.protocol to SSL or SASL_SSL")
	case a.certAsked && a.link.alerted.Load(): // TLS 1.3 judges the client after the handshake
		return a.certificateRefused()
	case a.certAsked && !a.link.heard.Load() && hungUp(err):
		return unavailable("it asked for a client certificate and then closed the connection: check that one is set, and that the broker trusts it")
	case err == nil || a.profile.login == nil:
		return err
	default:
		return a.explainSASL(err)
	}
}

func (a *Attempt) explainSASL(err error) error {
	name := a.profile.config.mechanism()
	kdc, fromKDC := errors.AsType[krberror.Krberror](err)
	switch {
	case fromKDC && kdc.RootCause == krberror.NetworkingError:
		return unavailable("cannot reach the Kerberos KDC: %v", kdc)
	case fromKDC:
		return refusal("Kerberos gave no ticket: check the principal, its keytab or password, and the service name (%v)", kdc)
	case errors.Is(err, sarama.ErrUnsupportedSASLMechanism):
		return refusal("that port does not offer the SASL mechanism %s: choose one that it does", name)
	case errors.Is(err, sarama.ErrIllegalSASLState):
		return refusal("that port does not use SASL: remove the SASL settings, or use the SASL port")
	case !errors.Is(err, sarama.ErrSASLAuthenticationFailed):
		return err
	case strings.Contains(strings.ToLower(err.Error()), "too many connects"): // MSK's limit on new IAM connections
		return &failure{message: "it is taking no more new connections for the moment (Too many connects)", crowded: true}
	case a.profile.config.Has(Username):
		return refusal("it refused the %s user name or password", name)
	default:
		return refusal("it refused the %s login: %s", name, a.brokersWords(err))
	}
}

// brokersWords drops sarama's preamble, and the token should the broker quote it.
func (a *Attempt) brokersWords(err error) string {
	words := strings.TrimPrefix(err.Error(), sarama.ErrSASLAuthenticationFailed.Error()+": ")
	if sent, ok := a.Wire.Net.SASL.TokenProvider.(*singleUse); ok {
		words = strings.ReplaceAll(words, sent.token.Token, "(the token)")
	}
	return words
}

func (a *Attempt) certificateRefused() error {
	if a.profile.tls.identity == nil {
		return refusal("it requires a client certificate: set cert_file and key_file, or a key store")
	}
	return refusal("it refused the client certificate: check that it has not expired, and that the broker trusts its authority")
}

func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// link is a connection that notes how the broker first answered.
type link struct {
	net.Conn
	raw                      net.Conn
	heard, spokeTLS, alerted atomic.Bool
}

func (l *link) Read(data []byte) (int, error) {
	n, err := l.Conn.Read(data)
	if n > 0 && !l.heard.Swap(true) {
		// A TLS alert record. As the start of a Kafka response it would be a length of 352 MB.
		l.spokeTLS.Store(n >= 2 && data[0] == 0x15 && data[1] == 0x03)
	}
	if err != nil && isAlert(err) {
		l.alerted.Store(true)
	}
	return n, err
}

// Close skips TLS's farewell, which can block for seconds.
func (l *link) Close() error { return l.raw.Close() }
