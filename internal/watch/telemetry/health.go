// Package telemetry tells monitoring systems how Behest is doing: [Metrics], a [Tracer], health routes
// and logs. It reads entries and never their payloads, and it reads them from the ledger's feed,
// so a call neither waits for it nor shows it a value.
package telemetry

import (
	"fmt"
	"net/http"
)

// Health adds /healthz, which answers while the process serves, and /readyz, which
// answers 503 while unready gives a reason. Anyone may ask, so a reason must tell no more than a word.
func Health(mux *http.ServeMux, unready func() string) {
	answer := func(w http.ResponseWriter, status int, word string) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(status)
		fmt.Fprintln(w, word)
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := unready(); reason != "" {
			answer(w, http.StatusServiceUnavailable, reason)
		} else {
			answer(w, http.StatusOK, "ok")
		}
	})
}
