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

func fetchAll(t *testing.T) map[string]*httptest.ResponseRecorder {
	t.Helper()
	files, err := web.Files()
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
