package authz_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lagquery/lagquery/internal/authz"
)

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tokenFile(t *testing.T, text string) string {
	return save(t, filepath.Join(t.TempDir(), "token"), text)
}

func TestATokenIsReadHoweverAnEditorSavedIt(t *testing.T) {
	for _, text := range []string{"s3cret", "s3cret\n", "\ufeffs3cret\r\n"} {
		if token, err := authz.ReadToken(tokenFile(t, text)); token != "s3cret" || err != nil {
			t.Errorf("%q gave %q and %v", text, token, err)
		}
	}
}

func TestUnusableTokensAreRefusedAtTheStartWithoutBeingQuoted(t *testing.T) {
	for name, c := range map[string]struct {
		token authz.Token
		words string
	}{
		"empty":     {authz.Token{}, "printable ASCII"},
		"two lines": {authz.Token{File: tokenFile(t, "s3cret\ns3cret")}, "one line"},
		"not ASCII": {authz.Token{Secret: "s3creté"}, "printable ASCII"},
		"no file":   {authz.Token{File: filepath.Join(t.TempDir(), "absent")}, "absent"},
		"shared":    {authz.Token{Secret: "s3cret"}, "the same token"},
	} {
		c.token.Name = "portal"
		_, err := authz.NewAuthenticator(authz.Config{Tokens: []authz.Token{{Caller: named("ci"), Secret: "s3cret"}, c.token}}, false, quiet)
		if err == nil || !strings.Contains(err.Error(), c.words) || !strings.Contains(err.Error(), "portal") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestATokenFollowsItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		file := tokenFile(t, "first")
		a := authenticator(t, authz.Config{Tokens: []authz.Token{{Caller: named("ci"), File: file}, {Caller: named("portal"), Secret: "fixed"}}},
			false, slog.New(slog.NewTextHandler(&logged, nil)))
		change := func(text string) {
			save(t, file, text)
			time.Sleep(authz.RereadInterval)
		}

		change("second")
		wantCaller(t, a, bearer("second"), "ci", nil)
		wantCaller(t, a, bearer("first"), "", authz.ErrUnknownToken)

		for range 3 {
			change("")
			wantCaller(t, a, bearer("second"), "", authz.ErrUnknownToken)
			wantCaller(t, a, bearer("fixed"), "portal", nil)
		}
		if lines := strings.Count(logged.String(), "\n"); lines != 1 {
			t.Errorf("one problem was logged %d times", lines)
		}

		change("fixed") // a token that two callers share is neither's
		wantCaller(t, a, bearer("fixed"), "", authz.ErrUnknownToken)

		change("third")
		wantCaller(t, a, bearer("third"), "ci", nil)
	})
}

func TestARotatingValueIsLoadedOnceAnIntervalFromTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loads, err := authz.NewRotating(func(last int) (int, error) { return last + 1, nil }, quiet)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []int{1, 1, 2, 2, 3} {
			if got := loads.Get(); got != want {
				t.Fatalf("got load %d, want %d", got, want)
			}
			time.Sleep(authz.RereadInterval / 2)
		}
	})
}
