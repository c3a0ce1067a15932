package server

import (
	"fmt"
	"net/http"

	"github.com/lagquery/lagquery/server/web"
)

// addPage serves the page's files to anyone: a browser cannot send a token until the page has asked for one.
func (g *gateway) addPage() error {
	files, err := web.Files()
	if err != nil {
		return fmt.Errorf("reading the page's files: %w", err)
	}
	g.guard.pageRoutes = map[string]bool{}
	for path, file := range files {
		serve := func(w http.ResponseWriter, r *http.Request, _ map[string]string) { file.ServeHTTP(w, r) }
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			if err := g.mux.HandlePath(method, path, serve); err != nil {
				return err
			}
			g.guard.pageRoutes[method+" "+path] = true
		}
	}
	return nil
}
