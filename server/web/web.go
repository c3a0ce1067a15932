// Package web serves the page at /. Its files are the same for everyone and hold no data: the
// browser asks the API for that, as any other caller does.
package web

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
)

//go:embed static/index.html static/assets
var embedded embed.FS

// policy allows the page's own files and the API, and has the browser refuse markup made from strings.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes stands in for the mime package, whose answers vary with the host's own tables.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Files returns a handler for each of the page's files, by its exact URL path.
func Files() (map[string]http.Handler, error) {
	files := map[string]http.Handler{}
	err := fs.WalkDir(embedded, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		body, err := embedded.ReadFile(name)
		urlPath := strings.TrimSuffix(strings.TrimPrefix(name, "static"), "index.html")
		files[urlPath] = file{contentType: contentTypes[path.Ext(name)], body: body}
		return err
	})
	return files, err
}

type file struct {
	contentType string
	body        []byte
}

func (f file) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", f.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(f.body)))
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	_, _ = w.Write(f.body) // fails only once the browser has gone
}
