// Package properties reads the connection settings in a Kafka client's properties file, in Java's
// dialect or librdkafka's. It ignores the rest, such as a producer's settings.
package properties

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lagquery/lagquery/kafkaclient/security"
)

// Client is what a file says about reaching its cluster.
type Client struct {
	// Brokers is empty if the file names none.
	Brokers  []string
	Prefixes Prefixes
	Security security.Config
	// Warnings name the lines that are likely mistakes. Read gives them with an error too, as they may be its cause.
	Warnings []string
}

// Read reads a file. Paths in it are relative to its folder.
func Read(path string) (Client, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Client{}, err
	}
	f := &file{path: path, config: security.Config{}}
	if err := f.readEntries(decode(content)); err != nil {
		return Client{}, err
	}
	name := serversKey
	if f.entries[name].value == "" {
		name = librdkafkaServersKey
	}
	servers := f.entries[name].value
	if strings.Contains(servers, "=") { // what follows may be a password
		return Client{}, fmt.Errorf("%s: another setting has run into its value: remove the backslash that ends its line", f.origin(name))
	}
	err = cmp.Or(refuseProviders(servers, f.origin(name)), f.readSecurity(servers))
	f.warnOfIgnored()
	return Client{Brokers: SplitBrokers(servers), Prefixes: PrefixesOf(servers), Security: f.config, Warnings: f.warnings}, err
}

type file struct {
	path     string
	entries  map[string]entry
	config   security.Config
	warnings []string
}

func (f *file) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func (f *file) readEntries(text string) (err error) {
	if f.entries, err = parse(f.path, text, isLibrdkafkas(text)); err != nil || !f.respellsProtocol() {
		return err
	}
	// The keys that tell the dialect are likely respelt too.
	f.entries, err = parse(f.path, text, isLibrdkafkas(strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(text))))
	f.adoptSpellings()
	return err
}

func (f *file) origin(name string) string {
	if e, found := f.entries[name]; found {
		return fmt.Sprintf("%s:%d: %s", f.path, e.line, name)
	}
	return f.path + ": " + name
}

func (f *file) readSecurity(servers string) error {
	protocol := f.entries[protocolKey].value
	if prefix := protocolPrefix.FindStringSubmatch(servers); prefix != nil {
		protocol = cmp.Or(protocol, prefix[1])
	}
	switch strings.ToUpper(protocol) {
	case "":
		return f.checkNothingSecured()
	case "PLAINTEXT":
		if name := f.firstOf(isSecured); name != "" {
			f.warn("%s has no effect, as the protocol is PLAINTEXT: remove it, or write SSL, SASL_SSL or SASL_PLAINTEXT", f.origin(name))
		}
		return nil
	case "SSL":
		if name := f.firstOf(isForSASL); name != "" {
			f.warn("%s has no effect, as the protocol is SSL: remove it, or write SASL_SSL", f.origin(name))
		}
		return f.readTLS()
	case "SASL_PLAINTEXT":
		return f.readSASL()
	case "SASL_SSL":
		return cmp.Or(f.readTLS(), f.readSASL())
	default:
		return fmt.Errorf("%s: write PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, with no quotes or comment", f.origin(protocolKey))
	}
}

// checkNothingSecured refuses credentials that Kafka's own clients would silently leave unused.
func (f *file) checkNothingSecured() error {
	if name := f.firstOf(isSecured); name != "" {
		return fmt.Errorf("%s has no effect without security.protocol: add it, as SSL, SASL_SSL or SASL_PLAINTEXT", f.origin(name))
	}
	return nil
}

func isForSASL(name string) bool { return name == jaasKey || saslProperties[name] != "" }
func isSecured(name string) bool { return isForSASL(name) || tlsProperties[name] != "" }

// firstOf names a setting of some kind, if there is one.
func (f *file) firstOf(kind func(name string) bool) string {
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		if f.entries[name].value != "" && kind(name) {
			return name
		}
	}
	return ""
}

func (f *file) readTLS() error {
	f.config[security.TLS] = security.Setting{Origin: f.origin(protocolKey)}
	if e, found := f.entries[hostCheckKey]; found && slices.Contains([]string{"", `""`, "none"}, strings.ToLower(e.value)) {
		f.config[security.SkipHostNameCheck] = security.Setting{Text: "true", Origin: f.origin(hostCheckKey)}
	}
	if strings.EqualFold(f.entries[verificationKey].value, "false") {
		return fmt.Errorf("%s: certificates are always verified: remove it, and set ssl.ca.location", f.origin(verificationKey))
	}
	if err := f.copyProperties(tlsProperties); err != nil {
		return err
	}
	if f.entries["ssl.ca.location"].value == "probe" { // librdkafka's word for the system's authorities
		delete(f.config, security.CA)
	}
	return nil
}

func (f *file) readSASL() error {
	f.config[security.Mechanism] = security.Setting{Text: security.Kerberos, Origin: f.origin("sasl.mechanism") + " (not set, so GSSAPI)"}
	if err := cmp.Or(f.copyProperties(saslProperties), f.readJAAS()); err != nil {
		return err
	}
	mechanism := f.config[security.Mechanism].Text
	maps.DeleteFunc(f.config, func(key security.Key, _ security.Setting) bool {
		return key.Block() == security.Mechanism.Block() && !security.Uses(mechanism, key)
	})
	return f.checkLogin(mechanism)
}

// checkLogin names a missing user name or password as a properties file spells it.
func (f *file) checkLogin(mechanism string) error {
	for _, key := range []security.Key{security.Username, security.Password} {
		if security.Uses(mechanism, security.Username) && !f.config.Has(key) {
			return fmt.Errorf("%s: %s needs a %s: put it in %s, or set sasl.%[3]s", f.config[security.Mechanism].Origin, mechanism, key.Name(), jaasKey)
		}
	}
	return nil
}

func (f *file) readJAAS() error {
	text, origin := f.entries[jaasKey].value, f.origin(jaasKey)
	if text == "" {
		return nil
	}
	login, err := parseJAAS(text)
	if err != nil {
		return cmp.Or(refuseProviders(text, origin), fmt.Errorf("%s: %w", origin, err))
	}
	if strings.Contains(login.module+f.entries["sasl.client.callback.handler.class"].value+f.entries["sasl.login.callback.handler.class"].value, "msk.auth.iam") {
		f.config[security.Mechanism] = security.Setting{Text: security.MSKIAM, Origin: origin}
	}
	if f.config[security.Mechanism].Text == security.Kerberos && login.options["password"] != "" && !strings.Contains(login.module, "Krb5") {
		f.warn("%s is not Kerberos's login module, but the mechanism is GSSAPI: set sasl.mechanism, as to SCRAM-SHA-512 or PLAIN", origin)
	}
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(login.options)) {
		if meant := meantAs(name, slices.Sorted(maps.Keys(jaasOptions))); meant != "" {
			f.warn("%s: %q is ignored: did you mean %s?", origin, name, meant)
		} else if jaasOptions[name] != "" {
			f.warnOfValue(origin+": "+name, login.options[name])
		}
		if extension, found := strings.CutPrefix(name, "extension_"); found {
			extensions = append(extensions, extension+"="+login.options[name])
		} else if name == "awsRoleAccessKeyId" {
			return fmt.Errorf("%s: %s is not supported: put the keys in a profile, and name it with awsProfileName", origin, name)
		} else if err := f.set(jaasOptions[name], name, login.options[name], origin+": "+name); err != nil {
			return err
		}
	}
	return f.set(security.Extensions, "", strings.Join(extensions, ","), origin)
}

func (f *file) copyProperties(table map[string]security.Key) error {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if err := f.set(table[name], name, f.entries[name].value, f.origin(name)); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) set(key security.Key, name, value, origin string) error {
	if key == "" || value == "" {
		return nil
	}
	if slices.Contains(security.Documents, key) && !slices.Contains(inlinePEM, name) {
		if strings.Contains(value, "-----BEGIN") { // an error about such a path would quote the key
			return fmt.Errorf("%s: it takes a path: save the PEM in a file", origin)
		}
		f.config[key] = security.Setting{File: Beside(f.path, value), Origin: origin}
	} else {
		f.config[key] = security.Setting{Text: value, Origin: origin}
	}
	return refuseProviders(value, origin)
}

var providerReference = regexp.MustCompile(`\$\{[^}:]*:[^}]*\}`)

// refuseProviders does not look for config.providers, which is often declared in another file.
func refuseProviders(value, origin string) error {
	if providerReference.MatchString(value) {
		return fmt.Errorf("%s: config providers are not supported: write the value itself", origin)
	}
	return nil
}

// Beside resolves a path that the file at naming gives.
func Beside(naming, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(naming), path)
}
