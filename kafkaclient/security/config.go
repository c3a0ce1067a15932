// Package security secures connections to Kafka's brokers with TLS and SASL.
package security

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Config says how to secure the connections to one cluster. An empty one means plaintext.
type Config map[Key]Setting

// Key names a setting, as block.name.
type Key string

// TLS is on when its key is present, and SASL when Mechanism is.
const (
	TLS                Key = "tls"
	CA                 Key = "tls.ca"
	Cert               Key = "tls.cert"
	PrivateKey         Key = "tls.key"
	KeyPassword        Key = "tls.key_password"
	Truststore         Key = "tls.truststore"
	TruststorePassword Key = "tls.truststore_password"
	Keystore           Key = "tls.keystore"
	KeystorePassword   Key = "tls.keystore_password"
	ServerName         Key = "tls.server_name"
	SkipHostNameCheck  Key = "tls.skip_host_name_check"

	Mechanism       Key = "sasl.mechanism"
	Username        Key = "sasl.username"
	Password        Key = "sasl.password"
	TokenURL        Key = "sasl.token_url"
	TokenCA         Key = "sasl.token_ca"
	TokenCAPassword Key = "sasl.token_ca_password"
	ClientID        Key = "sasl.client_id"
	ClientSecret    Key = "sasl.client_secret"
	Scope           Key = "sasl.scope"
	Extensions      Key = "sasl.extensions"
	AWSRegion       Key = "sasl.aws_region"
	AWSProfile      Key = "sasl.aws_profile"
	AWSRoleARN      Key = "sasl.aws_role_arn"
	AWSSessionName  Key = "sasl.aws_session_name"
	AWSExternalID   Key = "sasl.aws_external_id"
	Principal       Key = "sasl.principal"
	Keytab          Key = "sasl.keytab"
	TicketCache     Key = "sasl.ticket_cache"
	KerberosConfig  Key = "sasl.krb5_conf"
	ServiceName     Key = "sasl.service_name"
)

// The kinds of key.
var (
	// Words take a short text that is no secret.
	Words = []Key{
		ServerName, SkipHostNameCheck, Mechanism, TokenURL, Scope, Extensions,
		AWSRegion, AWSProfile, AWSRoleARN, AWSSessionName, AWSExternalID, Principal, ServiceName,
	}
	// Secrets take one line, or a file that holds it. Names count, as they are often rotated with the password.
	Secrets = []Key{KeyPassword, TruststorePassword, KeystorePassword, Username, Password, TokenCAPassword, ClientID, ClientSecret}
	// Documents take the whole of a file.
	Documents = []Key{CA, Cert, PrivateKey, Truststore, Keystore, TokenCA, Keytab, TicketCache, KerberosConfig}
)

// Setting is a value, or the path of the file that holds it.
type Setting struct {
	Text, File string
	// Origin is where it was set, such as "client.properties:3: sasl.password". Errors begin with it.
	Origin string
}

// Format keeps the value out of anything that is printed.
func (s Setting) Format(out fmt.State, _ rune) { _, _ = fmt.Fprintf(out, "(set at %s)", s.Origin) }

// Block is "tls" or "sasl".
func (k Key) Block() string {
	block, _, _ := strings.Cut(string(k), ".")
	return block
}

// Name is the key without its block.
func (k Key) Name() string { return strings.TrimPrefix(string(k), k.Block()+".") }

// Has reports whether the key is set.
func (c Config) Has(key Key) bool {
	_, found := c[key]
	return found
}

func (c Config) text(key Key) string  { return c[key].Text }
func (c Config) bytes(key Key) []byte { return []byte(c[key].Text) }
func (c Config) keys() []Key          { return slices.Sorted(maps.Keys(c)) }

// errorAt blames a setting.
func (c Config) errorAt(key Key, format string, args ...any) error {
	at := c[key].Origin
	if file := c[key].File; file != "" {
		at += ": " + file
	}
	return fmt.Errorf("%s: %w", at, fmt.Errorf(format, args...))
}

// withFilesRead returns a copy in which every setting has its Text.
func (c Config) withFilesRead() (Config, error) {
	read := maps.Clone(c)
	for _, key := range c.keys() {
		setting := c[key]
		if setting.File == "" {
			continue
		}
		content, err := readSettingFile(key, setting.File)
		if errors.Is(err, errNoAuthorities) {
			return nil, c.errorAt(key, "%w", err)
		}
		if err != nil {
			return nil, c.errorAt(key, "%w: give the path of a file that this user can read", errors.Unwrap(err))
		}
		setting.Text = strings.TrimPrefix(string(content), "\ufeff")
		if slices.Contains(Secrets, key) {
			if setting.Text = strings.TrimSpace(setting.Text); strings.ContainsAny(setting.Text, "\r\n\x00") {
				return nil, c.errorAt(key, "the file must hold the value alone, on one line, in UTF-8")
			}
		}
		if setting.Text == "" {
			return nil, c.errorAt(key, "the file is empty")
		}
		read[key] = setting
	}
	return read, nil
}
