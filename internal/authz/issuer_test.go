package authz_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/authz/testissuer"
)

// serving keeps its keys fresh, as in a server, and has read them once.
func serving(t *testing.T, issuer *testissuer.Issuer, log *slog.Logger) *authz.Authenticator {
	a := authenticator(t, withIssuers(trusting(issuer)), false, log)
	go a.KeepKeysFresh(t.Context())
	synctest.Wait()
	return a
}

func TestANewKeyWorksAtOnceAndAWithdrawnOneStops(t *testing.T) {
	issuer := testissuer.Start(t)
	synctest.Test(t, func(t *testing.T) {
		a, old := serving(t, issuer, quiet), issuer.Token(nil)
		wantCaller(t, a, bearer(old), "ci", nil)
		issuer.AddKey()
		wantCaller(t, a, bearer(issuer.Token(nil)), "ci", nil)
		wantCaller(t, a, bearer(old), "ci", nil)

		issuer.WithdrawOldKeys()
		time.Sleep(authz.KeyRefreshInterval)
		synctest.Wait()
		wantRefusal(t, a, old, "not signed by")
		wantCaller(t, a, bearer(issuer.Token(nil)), "ci", nil)
	})
}

func TestATokenThatWorkedStopsWhenItExpires(t *testing.T) {
	issuer := testissuer.Start(t)
	synctest.Test(t, func(t *testing.T) {
		a, token := serving(t, issuer, quiet), issuer.Token(claims{"exp": time.Now().Add(time.Minute).Unix()})
		wantCaller(t, a, bearer(token), "ci", nil)
		time.Sleep(time.Minute + time.Millisecond)
		wantRefusal(t, a, token, "expired")
	})
}

func TestAnIssuerThatIsDownCostsOnlyTokensWithUnknownKeys(t *testing.T) {
	issuer := testissuer.Start(t)
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		issuer.SetDown(true)
		a, token := serving(t, issuer, slog.New(slog.NewTextHandler(&log, nil))), issuer.Token(nil)
		for range 600 {
			wantCaller(t, a, bearer(token), "", authz.ErrIssuerUnavailable)
			wantCaller(t, a, bearer("static"), "static", nil)
			time.Sleep(100 * time.Millisecond)
		}
		synctest.Wait()
		if asked := issuer.Requests(); asked > 20 || strings.Count(log.String(), "level=ERROR") != 1 || !strings.Contains(log.String(), "503") {
			t.Errorf("in a minute it was asked %d times, and the log is %s", asked, &log)
		}

		issuer.SetDown(false)
		time.Sleep(authz.IssuerRetryInterval)
		wantCaller(t, a, bearer(token), "ci", nil)

		issuer.SetDown(true)
		time.Sleep(2 * authz.KeyRefreshInterval)
		wantCaller(t, a, bearer(issuer.Token(claims{"sub": "never seen"})), "ci", nil)
		wantRefusal(t, a, token[:strings.LastIndex(token, ".")+1], "not signed by")
		issuer.AddKey()
		wantCaller(t, a, bearer(issuer.Token(nil)), "", authz.ErrIssuerUnavailable)
	})
}

func TestKeysDoNotOutlastTheirIssuerForEver(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(*testissuer.Issuer)
		after time.Duration
	}{
		"it withdraws every key": {(*testissuer.Issuer).WithdrawAllKeys, authz.KeyRefreshInterval},
		"it stays down":          {func(i *testissuer.Issuer) { i.SetDown(true) }, authz.MaxKeyAge},
	} {
		t.Run(name, func(t *testing.T) {
			issuer := testissuer.Start(t)
			synctest.Test(t, func(t *testing.T) {
				a, token := serving(t, issuer, quiet), issuer.Token(claims{"exp": time.Now().Add(2 * c.after).Unix()})
				c.end(issuer)
				time.Sleep(c.after - time.Minute)
				wantCaller(t, a, bearer(token), "ci", nil)
				time.Sleep(2 * time.Minute)
				wantCaller(t, a, bearer(token), "", authz.ErrIssuerUnavailable)
			})
		})
	}
}

func TestUnknownKeysCannotMakeTheServerHammerTheIssuer(t *testing.T) {
	issuer := testissuer.Start(t)
	synctest.Test(t, func(t *testing.T) {
		a, good := serving(t, issuer, quiet), issuer.Token(nil)
		for i, began := 0, time.Now(); time.Since(began) < time.Minute; i++ {
			unknown := issuer.Sign(jose.RS256, jose.JSONWebKey{Key: issuer.Key().Key, KeyID: fmt.Sprint(i)}, nil)
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					if _, err := a.Identify(t.Context(), bearer(unknown)); err == nil || errors.Is(err, authz.ErrIssuerUnavailable) {
						t.Errorf("an unknown key got %v", err)
					}
				})
			}
			callers.Wait()
			wantCaller(t, a, bearer(good), "ci", nil)
			time.Sleep(time.Second)
		}
		if readings := issuer.Requests() / 2; readings > 16 {
			t.Errorf("the keys were read %d times in a minute", readings)
		}
		issuer.AddKey() // while the allowance is spent
		wantCaller(t, a, bearer(issuer.Token(nil)), "ci", nil)
	})
}

func TestASilentIssuerHoldsUpNobodyElse(t *testing.T) {
	asked := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	issuer := testissuer.Start(t)
	a := authenticator(t, withIssuers(authz.Issuer{URL: silent.URL, Audience: testissuer.Audience}, trusting(issuer)), false, quiet)
	go a.KeepKeysFresh(t.Context())
	<-asked
	wantCaller(t, a, bearer("static"), "static", nil)
	wantCaller(t, a, bearer(issuer.Token(nil)), "ci", nil)
	gone, leave := context.WithCancel(t.Context())
	leave()
	if _, err := a.Identify(gone, bearer(issuer.Token(claims{"iss": silent.URL}))); !errors.Is(err, authz.ErrIssuerUnavailable) {
		t.Errorf("a caller who gave up got %v", err)
	}
}

func wantNoKeys(t *testing.T, issuer authz.Issuer, phrase string) {
	t.Helper()
	if _, err := issuer.CountKeys(t.Context()); err == nil || !strings.Contains(err.Error(), phrase) || len(err.Error()) > 500 {
		t.Errorf("got %.600v, want a short error with %q", err, phrase)
	}
}

func TestKubernetesIsAskedWithItsAuthorityAndARotatingToken(t *testing.T) {
	issuer := testissuer.StartLikeKubernetes(t)
	a := authenticator(t, withIssuers(trusting(issuer)), false, quiet)
	wantCaller(t, a, bearer(issuer.Token(nil)), "ci", nil)
	if err := os.WriteFile(issuer.TokenFile, []byte("rotated"), 0o600); err != nil {
		t.Fatal(err)
	}
	issuer.AddKey()
	wantCaller(t, a, bearer(issuer.Token(nil)), "ci", nil)

	wantNoKeys(t, authz.Issuer{URL: issuer.URL, TokenFile: issuer.TokenFile}, "ca_file must hold")
	wantNoKeys(t, authz.Issuer{URL: issuer.URL, CAFile: issuer.CAFile}, "token_file must hold")
}

// answering is an issuer with one answer for discovery and one for its keys. SELF stands for its URL.
func answering(t *testing.T, discovery, keys string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text := discovery
		if r.URL.Path == "/keys" {
			text = keys
		}
		if to, moved := strings.CutPrefix(text, "moved to "); moved {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, strings.ReplaceAll(text, "SELF", "http://"+r.Host))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnIssuersOddAnswersAreNamed(t *testing.T) {
	const discovery = `{"issuer":"SELF","jwks_uri":"SELF/keys"}`
	elsewhere := testissuer.Start(t)
	for _, c := range []struct{ discovery, keys, phrase string }{
		{`{"issuer":"SELF/"}`, "", "calls itself"},
		{`{"issuer":"SELF"}`, "", "no jwks_uri"},
		{`{"issuer":"SELF","jwks_uri":"file:///keys"}`, "", "only over https"},
		{"<html>" + strings.Repeat("x", 5000), "", "decode"},
		{"moved to " + elsewhere.URL, "", "302"},
		{discovery, "moved to " + elsewhere.URL + "/keys", "302"},
		{discovery, `{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}`, "no public key"},
		{discovery, strings.Repeat(" ", 2<<20), "too large"},
	} {
		wantNoKeys(t, authz.Issuer{URL: answering(t, c.discovery, c.keys)}, c.phrase)
	}
	if elsewhere.Requests() > 0 {
		t.Error("a redirect was followed")
	}

	key := elsewhere.Key()
	usable, _ := json.Marshal(key.Public())
	mixed := authz.Issuer{URL: answering(t, discovery, `{"keys":[{"kty":"new"},`+string(usable)+`]}`)}
	if count, err := mixed.CountKeys(t.Context()); count != 1 {
		t.Errorf("beside a key of an unknown kind: %d, %v", count, err)
	}
}

func TestTheTokenForAnIssuerGoesToAnotherHostOnlyUnderItsAuthority(t *testing.T) {
	apiServer := testissuer.StartLikeKubernetes(t)
	keysAt := func(host string) string { return answering(t, `{"issuer":"SELF","jwks_uri":"`+host+`/keys"}`, "") }
	if _, err := (authz.Issuer{URL: keysAt(apiServer.URL), CAFile: apiServer.CAFile, TokenFile: apiServer.TokenFile}).CountKeys(t.Context()); err != nil {
		t.Error(err)
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("another host got the token")
		}
		w.WriteHeader(http.StatusTeapot)
	}))
	defer other.Close()
	wantNoKeys(t, authz.Issuer{URL: keysAt(other.URL), TokenFile: apiServer.TokenFile}, "418")
}
