package web_test

import (
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/lagquery/lagquery/server/web"
)

func fetchAll(t *testing.T, frameOrigins ...string) map[string]*httptest.ResponseRecorder {
	t.Helper()
	files, err := web.Files(frameOrigins...)
	if err != nil {
		t.Fatal(err)
	}
	replies := map[string]*httptest.ResponseRecorder{}
	for urlPath, handler := range files {
		replies[urlPath] = httptest.NewRecorder()
		handler.ServeHTTP(replies[urlPath], httptest.NewRequestWithContext(t.Context(), http.MethodGet, urlPath, nil))
	}
	if replies["/"] == nil {
		t.Fatal("there is no page at /")
	}
	return replies
}

func TestEveryFileHasATypeAndAStrictPolicy(t *testing.T) {
	for urlPath, reply := range fetchAll(t) {
		if reply.Header().Get("Content-Type") == "" {
			t.Errorf("%s has no content type", urlPath)
		}
		policy := reply.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", urlPath, policy)
		}
	}
}

func TestThePageLoadsAllOfItsOwnFilesAndNoOthers(t *testing.T) {
	reference := regexp.MustCompile(`(?:src=|href=|\bfrom )"([^"#]+)"`)
	replies, loaded := fetchAll(t), map[string]bool{"/": true}
	for urlPath, reply := range replies {
		for _, match := range reference.FindAllStringSubmatch(reply.Body.String(), -1) {
			target := path.Join(path.Dir(urlPath), match[1])
			loaded[target] = true
			if replies[target] == nil {
				t.Errorf("%s refers to %s, which is not served", urlPath, match[1])
			}
		}
	}
	for urlPath := range replies {
		if !loaded[urlPath] {
			t.Errorf("%s is served, but nothing refers to it", urlPath)
		}
	}
}

func TestOnlyTheNamedOriginsMayFrameThePage(t *testing.T) {
	for want, origins := range map[string][]string{
		"'none'": nil, "https://portal.example.com http://127.0.0.1:3000": {"https://portal.example.com", "http://127.0.0.1:3000"},
	} {
		if policy := fetchAll(t, origins...)["/"].Header().Get("Content-Security-Policy"); !strings.HasSuffix(policy, "; frame-ancestors "+want) {
			t.Errorf("%q gives the policy %q", origins, policy)
		}
	}
}

func TestWhatIsNotOneSiteIsRefusedAsAFrameOrigin(t *testing.T) {
	for _, origin := range []string{
		"", "*", "https:", "'self'", "portal.example.com", "https://*.example.com", "https://a.example;sandbox", "https://a.example,b",
		"https://a.example *", "https://a.example\n", "https://a.example/lag", "http://[::1]:3000", "ftp://a.example",
	} {
		if _, err := web.Files(origin); err == nil {
			t.Errorf("%q was taken", origin)
		}
	}
}
