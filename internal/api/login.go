package api

import "context"

// Logins makes the logins of OAuth connectors. No token passes through it.
type Logins interface {
	Begin(ctx context.Context, connector, redirect string) (url string, err error)
	Finish(ctx context.Context, by, connector, address string) error
}

// Visit is an address for a person's browser.
type Visit struct {
	URL string `json:"url" maxLength:"16384"`
}

func (p *Parts) loginRoutes() {
	type visit struct {
		ByName
		Body Visit
	}
	route(p, owners, "POST /connectors/{name}/login", "begin-login", "Take a redirect on loopback, and give the page at which to log in", func(c caller, in *visit) (Visit, error) {
		page, err := p.Logins.Begin(c, in.Name, in.Body.URL)
		return Visit{page}, err
	})
	route(p, owners, "PUT /connectors/{name}/login", "finish-login", "Finish a login with the address that the browser was sent to", func(c caller, in *visit) (Named, error) {
		return Named{in.Name}, p.Logins.Finish(c, c.Name, in.Name, in.Body.URL)
	})
}
