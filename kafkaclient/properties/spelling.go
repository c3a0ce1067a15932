package properties

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/lagquery/lagquery/internal/pasted"
)

// Kafka's clients ignore a key that they do not know, so a misspelt one silently costs its protection.

// usedKeys are all that are read here.
var usedKeys = slices.Concat(
	[]string{serversKey, librdkafkaServersKey, protocolKey, jaasKey, hostCheckKey, verificationKey},
	slices.Sorted(maps.Keys(tlsProperties)), slices.Sorted(maps.Keys(saslProperties)),
)

// lookalikes are real keys of no use here, which are close to one that is used.
var lookalikes = []string{"ssl.crl.location"}

// fold makes SECURITY_PROTOCOL, securityProtocol and “security.protocol” equal.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// meantAs gives the known name that a name is another spelling of, or is at most two letters from.
// It is empty for a known name, and for an unrelated one.
func meantAs(name string, known []string) (meant string) {
	if slices.Contains(known, name) || slices.Contains(lookalikes, name) || isComment(name) {
		return ""
	}
	folded, least := fold(name), 3
	for _, other := range known {
		if target := fold(other); len(folded) <= len(target)+2 {
			if distance := levenshtein.ComputeDistance(folded, target); distance < least && distance <= len(target)/6 {
				meant, least = other, distance
			}
		}
	}
	return meant
}

// isComment takes in the marks of other formats, which Kafka reads as the start of an unknown key.
func isComment(key string) bool { return strings.IndexAny(pasted.Clean(key), ";/#!") == 0 }

// respellsProtocol reports whether the file asks for protection only under a key that Kafka would ignore.
func (f *file) respellsProtocol() bool {
	return f.entries[protocolKey].value == "" && slices.ContainsFunc(f.keys(), func(key string) bool {
		return meantAs(key, usedKeys) == protocolKey && protectedProtocol.MatchString(fold(f.entries[key].value))
	})
}

// adoptSpellings reads each key as it was meant, unless the file has that key too. It is for a file that
// respells its protocol. Any other has worked without those keys, and might not with them.
func (f *file) adoptSpellings() {
	for _, key := range f.keys() {
		meant := meantAs(key, usedKeys)
		if meant == "" || f.entries[meant].value != "" || fold(key) != fold(meant) && meant != protocolKey {
			continue
		}
		f.warn("%s:%d: %+q is read as %s: write it so, as Kafka's own clients ignore it", f.path, f.entries[key].line, quotable.FindString(key), meant)
		f.entries[meant] = f.entries[key]
		delete(f.entries, key)
	}
}

var (
	// quotable ends where a value may have run into the key.
	quotable          = regexp.MustCompile(`^\PL*[\pL._\p{Cf}\p{Pd}\p{Pf}]*`)
	protectedProtocol = regexp.MustCompile(`^(ssl|saslssl|saslplaintext)$`)
	// protocolInLine finds it behind a prefix, an export or a separator that the dialect lacks.
	protocolInLine = regexp.MustCompile(`securityprotocol(ssl|sasl)|protocol(ssl|saslssl|saslplaintext)$`)
)

// warnOfIgnored names the lines that were likely meant to have an effect. It quotes no value, and no key but a near miss.
func (f *file) warnOfIgnored() {
	for _, key := range f.keys() {
		e := f.entries[key]
		switch meant := meantAs(key, usedKeys); {
		case meant != "":
			f.warn("%s:%d: %+q is ignored: did you mean %s?", f.path, e.line, quotable.FindString(key), meant)
		case key == protocolKey && e.value == "" && len(f.config) == 0: // as a template leaves it for want of a variable
			f.warn("%s is blank, so the connection is plaintext: write the protocol, even if it is PLAINTEXT", f.origin(key))
		case slices.Contains(usedKeys, key):
			if e.replaces > 0 {
				f.warn("%s replaces another value on line %d, as it does for Kafka's clients: remove one", f.origin(key), e.replaces)
			}
			if key != jaasKey { // whose options are taken one by one
				f.warnOfValue(f.origin(key), e.value)
			}
		case len(f.config) == 0 && f.entries[protocolKey].value == "" && !isComment(key) && protocolInLine.MatchString(fold(key+e.value)):
			f.warn("%s:%d: this line is ignored, so the connection is plaintext: to set the protocol, start a line with %s=", f.path, e.line, protocolKey)
		}
	}
}

var (
	straightQuoted = regexp.MustCompile(`^(".+"|'.+')$`)
	shellVariable  = regexp.MustCompile(`^\$(\{\w+\}|[A-Z_][A-Z0-9_]*)$`)
)

// warnOfValue leaves the value as it is: Kafka's clients do, and it may be a secret.
func (f *file) warnOfValue(origin, value string) {
	leftover := pasted.Leftover(value)
	if straightQuoted.MatchString(value) {
		leftover = "a quote at each end"
	}
	if shellVariable.MatchString(value) {
		f.warn("%s looks like a variable, and none is expanded: write the value itself", origin)
	}
	if leftover != "" {
		f.warn("%s has %s, which counts as part of it: type it again, unless that is meant", origin, leftover)
	}
}

// keys are in the order of their lines.
func (f *file) keys() []string {
	return slices.SortedFunc(maps.Keys(f.entries), func(a, b string) int { return f.entries[a].line - f.entries[b].line })
}
