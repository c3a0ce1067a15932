// Package web serves the page at /. Its files are the same for everyone and hold no data: the
// browser asks the API for that, as any other caller does.
package web

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
)

//go:embed static/index.html static/assets
var embedded embed.FS

// policy allows the page's own files and the API, and has the browser refuse markup made from strings.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'; frame-ancestors "

// frameOrigin is what a policy can name. It has no room for an IPv6 address, nor for what would end the directive.
var frameOrigin = regexp.MustCompile(`^https?://[a-z\d-]+(\.[a-z\d-]+)*(:\d{1,5})?$`)

// CheckFrameOrigin says why an origin cannot be allowed to frame the page.
func CheckFrameOrigin(origin string) error {
	if !frameOrigin.MatchString(origin) {
		return fmt.Errorf("%q cannot be allowed to frame the page: write one site as http[s]://host[:port], "+
			"such as https://portal.example.com, with no path, wildcard or IPv6 address", origin)
	}
	return nil
}

// contentTypes stands in for the mime package, whose answers vary with the host's own tables.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Files returns a handler for each of the page's files, by its exact URL path. Only frameOrigins may put the page in a frame.
func Files(frameOrigins ...string) (map[string]http.Handler, error) {
	for _, origin := range frameOrigins {
		if err := CheckFrameOrigin(origin); err != nil {
			return nil, err
		}
	}
	ancestors := cmp.Or(strings.Join(frameOrigins, " "), "'none'")
	files := map[string]http.Handler{}
	err := fs.WalkDir(embedded, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		body, err := embedded.ReadFile(name)
		urlPath := strings.TrimSuffix(strings.TrimPrefix(name, "static"), "index.html")
		files[urlPath] = file{contentType: contentTypes[path.Ext(name)], policy: policy + ancestors, body: body}
		return err
	})
	return files, err
}

type file struct {
	contentType, policy string
	body                []byte
}

func (f file) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", f.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(f.body)))
	w.Header().Set("Content-Security-Policy", f.policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	_, _ = w.Write(f.body) // fails only once the browser has gone
}
