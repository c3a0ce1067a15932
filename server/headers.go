package server

import (
	"net/http"

	"github.com/rs/cors"
)

const (
	requestIDHeader  = "X-Request-Id"
	preflightSeconds = 600
)

func withCommonHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A cached answer is a wrong one, and answers hold other people's text.
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		id := keepOrMakeID(r.Header.Values(requestIDHeader))
		w.Header().Set(requestIDHeader, id)
		next.ServeHTTP(w, r.WithContext(withRequestID(r.Context(), id)))
	})
}

// withCORS goes before authentication, because a browser's preflight has no credentials.
func withCORS(origins []string, next http.Handler) http.Handler {
	if len(origins) == 0 {
		return next // the library reads an empty list as every origin
	}
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedHeaders: []string{"Authorization", "Content-Type", requestIDHeader, traceParentKey, traceStateKey},
		ExposedHeaders: []string{"Retry-After", requestIDHeader},
		MaxAge:         preflightSeconds,
	}).Handler(next)
}
