package security

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

// The SASL mechanisms.
const (
	Plain       = "PLAIN"
	SCRAM256    = "SCRAM-SHA-256"
	SCRAM512    = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	MSKIAM      = "AWS_MSK_IAM"
	Kerberos    = "GSSAPI"
)

// login writes the SASL settings for one new connection to a host.
type login func(ctx context.Context, host string, wire *sarama.Config) error

type mechanism struct {
	required, optional []Key
	prepare            func(Config) (login, error)
}

var mechanisms = map[string]mechanism{
	Plain:       {required: []Key{Username, Password}, prepare: passwordLogin(nil)},
	SCRAM256:    {required: []Key{Username, Password}, prepare: passwordLogin(scram.SHA256)},
	SCRAM512:    {required: []Key{Username, Password}, prepare: passwordLogin(scram.SHA512)},
	OAuthBearer: {required: []Key{TokenURL, ClientID, ClientSecret}, optional: []Key{Scope, Extensions, TokenCA, TokenCAPassword}, prepare: oauthLogin},
	MSKIAM:      {optional: []Key{AWSRegion, AWSProfile, AWSRoleARN, AWSSessionName, AWSExternalID}, prepare: iamLogin},
	Kerberos:    {optional: []Key{Principal, Password, Keytab, TicketCache, KerberosConfig, ServiceName}, prepare: kerberosLogin},
}

// Uses reports whether a mechanism has any use for a key of the sasl block.
func Uses(name string, key Key) bool {
	m := mechanisms[strings.ToUpper(name)]
	return key == Mechanism || slices.Contains(m.required, key) || slices.Contains(m.optional, key)
}

func (c Config) mechanism() string { return strings.ToUpper(c.text(Mechanism)) }

func newLogin(c Config) (login, error) {
	name := c.mechanism()
	m, supported := mechanisms[name]
	if !supported {
		return nil, c.errorAt(Mechanism, "%.20q is not supported: write one of %s", name, strings.Join(slices.Sorted(maps.Keys(mechanisms)), ", "))
	}
	for _, key := range c.keys() {
		if key.Block() == Mechanism.Block() && !Uses(name, key) {
			return nil, c.errorAt(key, "%s has no use for it: remove it, or change the mechanism", name)
		}
	}
	for _, key := range m.required {
		if c.text(key) == "" {
			return nil, c.errorAt(Mechanism, "%s needs a %s: add one", name, key.Name())
		}
	}
	return m.prepare(c)
}

// passwordLogin takes no hash for PLAIN.
func passwordLogin(hash scram.HashGeneratorFcn) func(Config) (login, error) {
	return func(c Config) (login, error) {
		var client *scram.Client // shared, as it remembers the costly salted password
		if hash != nil {
			// Kafka does not apply SASLprep, so neither may we. Only that step can fail.
			client, _ = hash.NewClientUnprepped(c.text(Username), c.text(Password), "")
		}
		return func(_ context.Context, _ string, wire *sarama.Config) error {
			sasl := &wire.Net.SASL
			sasl.Mechanism, sasl.User, sasl.Password = sarama.SASLMechanism(c.mechanism()), c.text(Username), c.text(Password)
			sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return scramExchange{client.NewConversation()} }
			return nil
		}, nil
	}
}

type scramExchange struct{ *scram.ClientConversation }

func (scramExchange) Begin(_, _, _ string) error { return nil }
