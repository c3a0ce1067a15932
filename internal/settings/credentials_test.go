package settings

import (
	"os"
	"testing"
)

// Only the decision is tested: nothing is dialled.
func TestATokenLeavesLoopbackInPlaintextOnlyWhenAllowed(t *testing.T) {
	for _, tc := range []struct {
		address, flag string
		sent          bool
	}{
		{"localhost:1", "--tls=false", true},
		{"[::1]:1", "--tls=false", true},
		{"lagquery.example:1", "--tls=false", false},
		{"192.0.2.1:1", "--tls=false", false},
		{"lagquery.example:1", "--tls", true},
		{"lagquery.example:1", "--allow-plaintext-token", true},
	} {
		flags := askingFlags()
		must(t, flags.Parse([]string{tc.flag, "--token-file", writeFile(t, "abc")}))
		from, err := bindSources(flags)
		must(t, err)
		if _, token, err := from.serverCredentials(tc.address); (token != nil && token() == "abc") != tc.sent || (err == nil) != tc.sent {
			t.Errorf("%s %s: got a token: %t, and %v", tc.address, tc.flag, token != nil, err)
		}
	}
}

func TestATokensFileIsFollowedAsItRotates(t *testing.T) {
	path := writeFile(t, "first")
	token, err := followToken(path)
	must(t, err)
	for _, step := range [][2]string{{"second\n", "second"}, {"", "second"}, {"third", "third"}} {
		must(t, os.WriteFile(path, []byte(step[0]), 0o600))
		if got := token(); got != step[1] {
			t.Errorf("with %q in the file, got %q", step[0], got)
		}
	}
}
