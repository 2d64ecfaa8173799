package api

import (
	"context"

	"behest/internal/door/api/wire"
)

// Logins makes and ends the logins of OAuth connectors. No token passes through it.
type Logins interface {
	Begin(ctx context.Context, connector, redirect string) (url string, err error)
	Finish(ctx context.Context, by, connector, address string, rotation bool) (wire.Login, error)
	End(ctx context.Context, by, connector string) (wire.Logout, error)
}

func (p *Parts) loginRoutes() {
	route(p, "POST /connectors/{name}/login", "begin-login",
		"Take a redirect on loopback, and give the page at which to log in", p.beginLogin)
	route(p, "PUT /connectors/{name}/login", "finish-login", "Finish a login with the address that the browser was sent to", p.finishLogin)
	route(p, "DELETE /connectors/{name}/login", "end-login",
		"Remove a login, suspend the permits on its connector, and revoke its tokens", p.endLogin)
}

func (p *Parts) beginLogin(c caller, in *nameAndBody[wire.BrowserAddress]) (wire.BrowserAddress, error) {
	page, err := p.Logins.Begin(c, in.Name, in.Body.URL)
	return wire.BrowserAddress{URL: page}, err
}

func (p *Parts) finishLogin(c caller, in *nameAndBody[wire.LoginRedirect]) (wire.Login, error) {
	return p.Logins.Finish(c, c.Name, in.Name, in.Body.URL, in.Body.Rotation)
}

func (p *Parts) endLogin(c caller, in *ByName) (wire.Logout, error) {
	return p.Logins.End(c, c.Name, in.Name)
}
