package api

import (
	"context"
	"time"
)

// Logins makes and ends the logins of OAuth connectors. No token passes through it.
type Logins interface {
	Begin(ctx context.Context, connector, redirect string) (url string, err error)
	Finish(ctx context.Context, by, connector, address string, rotation bool) (Login, error)
	End(ctx context.Context, by, connector string) (Logout, error)
}

// Visit is an address for a person's browser.
type Visit struct {
	URL string `json:"url" maxLength:"16384"`
}

// Arrival is the address that a person's browser was sent to.
type Arrival struct {
	Visit
	Rotation bool `json:"rotation,omitempty" doc:"The login is to the same account as the one it replaces, and suspends no permit."`
}

// Login is one that has just been made.
type Login struct {
	Name string    `json:"name"`
	Ends time.Time `json:"ends,omitzero" doc:"Set only if the provider gave a token that expires, and no refresh token."`
}

// Logout says what became of a login's tokens. Behest no longer has them, whatever the provider did.
type Logout struct {
	Name         string `json:"name"`
	Provider     string `json:"provider" enum:"stopped,open,failed" doc:"Open means that the provider offers no revocation."`
	Detail       string `json:"detail"`
	LoansRevoked int    `json:"loans_revoked" doc:"Tokens of single grants that the provider revoked."`
	LoansLeft    int    `json:"loans_left" doc:"Those that it did not. Each is tried again when its run ends."`
}

func (p *Parts) loginRoutes() {
	type visit struct {
		ByName
		Body Visit
	}
	route(p, "POST /connectors/{name}/login", "begin-login", "Take a redirect on loopback, and give the page at which to log in", func(c caller, in *visit) (Visit, error) {
		page, err := p.Logins.Begin(c, in.Name, in.Body.URL)
		return Visit{page}, err
	})
	type arrival struct {
		ByName
		Body Arrival
	}
	route(p, "PUT /connectors/{name}/login", "finish-login", "Finish a login with the address that the browser was sent to", func(c caller, in *arrival) (Login, error) {
		return p.Logins.Finish(c, c.Name, in.Name, in.Body.URL, in.Body.Rotation)
	})
	route(p, "DELETE /connectors/{name}/login", "end-login", "Remove a login, suspend the permits on its connector, and revoke its tokens", func(c caller, in *ByName) (Logout, error) {
		return p.Logins.End(c, c.Name, in.Name)
	})
}
