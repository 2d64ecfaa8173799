package api

import (
	"testing"

	"behest/internal/auth/session"
	"behest/internal/door/api/wire"
	"behest/internal/door/mcp"
	"behest/internal/secret/oauth"
)

// Clients import no trusted package, so wire repeats these constants.
func TestWireAgreesWithTheServer(t *testing.T) {
	for name, agrees := range map[string]bool{
		"ConsoleLinkLife": wire.ConsoleLinkLife == session.LinkLife,
		"LoginTimeout":    wire.LoginTimeout == oauth.Patience,
		"StillWanted":     wire.StillWanted == mcp.StillWanted,
	} {
		if !agrees {
			t.Errorf("wire.%s differs from the server's", name)
		}
	}
}
