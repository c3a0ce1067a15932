package properties

import (
	"regexp"
	"strings"
	"unicode"
)

const (
	serversKey           = "bootstrap.servers"
	librdkafkaServersKey = "metadata.broker.list"
)

var protocolPrefix = regexp.MustCompile(`(?i)\b((?:SASL_)?(?:PLAINTEXT|SSL))://`)

// SplitBrokers splits lists such as bootstrap.servers, and drops prefixes such as SASL_SSL://.
func SplitBrokers(lists ...string) []string {
	list := protocolPrefix.ReplaceAllString(strings.Join(lists, ","), "")
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Prefixes is the protection that brokers' prefixes ask for.
type Prefixes struct{ TLS, SASL bool }

// PrefixesOf reads the prefixes that SplitBrokers drops.
func PrefixesOf(lists ...string) (p Prefixes) {
	for _, prefix := range protocolPrefix.FindAllString(strings.ToUpper(strings.Join(lists, ",")), -1) {
		p.TLS = p.TLS || strings.HasSuffix(prefix, "SSL://")
		p.SASL = p.SASL || strings.HasPrefix(prefix, "SASL_")
	}
	return p
}

// Protocol is the security.protocol that gives the protection.
func (p Prefixes) Protocol() string {
	protocol := "PLAINTEXT"
	if p.TLS {
		protocol = "SSL"
	}
	if p.SASL {
		return "SASL_" + protocol
	}
	return protocol
}
