package authz

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Token is a caller known by a bearer token, which is either Secret or the contents of File.
type Token struct {
	Caller
	Secret, File string
}

// ReadToken reads a token's file, however an editor saved it. Its errors never quote the contents.
func ReadToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if err := CheckToken(token); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return token, nil
}

// CheckToken refuses a token that no header could carry.
func CheckToken(token string) error {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errors.New("a token must be one line of printable ASCII")
	}
	return nil
}

// tokenTable holds digests, so that comparing takes the same time whatever a token's length.
type tokenTable []tokenDigest

type tokenDigest struct {
	digest [sha256.Size]byte
	caller Caller
}

// loadTokens leaves out a token that cannot be read, so emptying or deleting its file revokes it.
func loadTokens(tokens []Token) (table tokenTable, _ error) {
	var problems []error
	owners := make(map[[sha256.Size]byte]string, len(tokens))
	for _, token := range tokens {
		secret, err := token.read()
		if err != nil {
			problems = append(problems, fmt.Errorf("token of %q: %w", token.Name, err))
			continue
		}
		digest := sha256.Sum256([]byte(secret))
		if other, taken := owners[digest]; taken {
			problems = append(problems, fmt.Errorf("%q and %q have the same token: give each its own", other, token.Name))
		}
		owners[digest] = token.Name
		table = append(table, tokenDigest{digest, token.Caller})
	}
	return table, errors.Join(problems...)
}

func (t Token) read() (string, error) {
	if t.File != "" {
		return ReadToken(t.File)
	}
	return t.Secret, CheckToken(t.Secret)
}

// find compares with every entry. A token that two callers share is neither's.
func (t tokenTable) find(token string) (Caller, bool) {
	digest := sha256.Sum256([]byte(token))
	matches, index := 0, 0
	for i := range t {
		same := subtle.ConstantTimeCompare(digest[:], t[i].digest[:])
		matches += same
		index = subtle.ConstantTimeSelect(same, i, index)
	}
	if matches != 1 {
		return Caller{}, false
	}
	return t[index].caller, true
}
