package server

import (
	"net/http"
	"strings"
	"testing"
)

func TestThePageIsOpenButNothingBesideIt(t *testing.T) {
	h := start(t, Config{Auth: twoTokens}, echoCaller)
	for path, contentType := range map[string]string{"/": "text/html", "/assets/main.js": "text/javascript"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, h.baseURL+path, nil)
		must(t, err)
		resp, err := h.web.Do(req)
		must(t, err)
		must(t, resp.Body.Close())
		if resp.StatusCode != http.StatusOK || !strings.HasPrefix(resp.Header.Get("Content-Type"), contentType) {
			t.Errorf("%s: status %d, headers %v", path, resp.StatusCode, resp.Header)
		}
	}
	for _, path := range []string{"/assets/", "/assets/missing.js", "/assets/../v1/groups", "/v1/groups"} {
		h.get(path).wantError(t, http.StatusUnauthorized, "NO_CREDENTIALS")
	}
	h.send(http.MethodPost, "/", nil).wantError(t, http.StatusUnauthorized, "NO_CREDENTIALS")
}
