package wire

import "time"

// BrowserAddress is an address for a person's browser.
type BrowserAddress struct {
	URL string `json:"url" maxLength:"16384"`
}

// LoginRedirect is the address that a person's browser was sent to.
type LoginRedirect struct {
	BrowserAddress
	Rotation bool `json:"rotation,omitempty" doc:"The login is to the same account as the one it replaces, and suspends no permit."`
}

// Login is one that has just been made.
type Login struct {
	Name string    `json:"name"`
	Ends time.Time `json:"ends,omitzero" doc:"Set only if the provider gave a token that expires, and no refresh token."`
}

// Logout says what became of a login's tokens. Behest has dropped them, whatever the provider did.
type Logout struct {
	Name         string `json:"name"`
	Provider     string `json:"provider" enum:"stopped,open,failed" doc:"Open means that the provider offers no revocation."`
	Detail       string `json:"detail"`
	LoansRevoked int    `json:"loans_revoked" doc:"Tokens of single grants that the provider revoked."`
	LoansLeft    int    `json:"loans_left" doc:"Those that it did not. Each is tried again when its run ends."`
}

// LoginTimeout is how long the server waits for a login that it has begun.
const LoginTimeout = 10 * time.Minute
