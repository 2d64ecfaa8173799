package server

import (
	"context"
	"net/http"

	"behest/internal/door/api"
	"behest/internal/door/console"
	"behest/internal/kernel/credential"
	"behest/internal/load"
)

// serveConsole adds the console beside the API that it calls.
func (s *Server) serveConsole(mux *http.ServeMux) {
	mux.Handle(api.ConsolePath+"/", console.New(console.Parts{API: mux, Sessions: s.sessions, Now: s.ledger.Now, Key: s.consoleKey,
		Config: func() *load.Operator { return s.settings.Config() },
		Secret: func(ctx context.Context, reference string) (string, error) {
			return s.vault.Resolver(credential.Named(reference))(ctx, reference)
		}}))
	mux.Handle("GET /{$}", http.RedirectHandler(api.ConsolePath+"/", http.StatusSeeOther))
}
