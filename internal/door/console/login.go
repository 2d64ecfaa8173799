package console

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"regexp"

	"behest/internal/auth/session"
	"behest/internal/door/api/wire"
	"behest/internal/problem"
)

type loginPage struct {
	// Code is a link's secret, and Invited the person whom it logs in.
	Code, Invited string
	Next          string
	// ID is what Next is about, if anything. Provider is the host of the identity provider, if there is one.
	ID, Provider string
}

func (c *console) loginRoutes() {
	c.public("GET /login", showLogin)
	c.public("POST /login", redeem)
	c.public("GET /login/oidc", beginOIDC)
	c.public("GET /login/callback", finishOIDC)
	c.private("POST /logout", func(v *visit) error {
		if err := v.Sessions.End(v.r.Context(), v.cookie(sessionCookie)); err != nil {
			return err
		}
		v.setCookie(sessionCookie, "", 0)
		return v.redirect(root + "/login")
	})
}

// toLogin remembers the page that was wanted, since the link that logs its reader in comes from elsewhere.
func (v *visit) toLogin() error {
	if v.r.Method != http.MethodGet || v.r.Header.Get("Behest-Live") != "" {
		return problem.Unauthenticated.Errorf("your session has ended, so nothing was done; log in again")
	}
	next := safeAddress(v.r.URL.RequestURI())
	v.setCookie(nextCookie, next, session.LinkLife)
	return v.redirect(root + "/login?" + url.Values{"next": {next}}.Encode())
}

func (v *visit) next() string { return safeAddress(cmp.Or(v.r.Form.Get("next"), v.cookie(nextCookie))) }

// plainID keeps a stranger's link from putting words on the page.
var plainID = regexp.MustCompile(`^[a-z0-9_]*$`)

// showLogin uses nothing up, so a chat's preview of a link does no harm.
func showLogin(v *visit) error {
	page := loginPage{Next: v.next()}
	if id := path.Base(page.Next); wire.PageOf(id) == page.Next && plainID.MatchString(id) {
		page.ID = id
	}
	if provider := v.Config().Console.OIDC; provider != nil {
		issuer, _ := url.Parse(provider.Issuer)
		page.Provider = issuer.Host
	}
	code := v.query("code")
	switch {
	case v.refusal != "":
	case code != "":
		invited, err := v.Sessions.Invited(code)
		if err != nil {
			return v.showRefused(err, showLogin)
		}
		page.Code = code
		page.Invited = invited.Name
	case v.loggedIn():
		return v.redirect(page.Next)
	}
	return v.show("login", "Log in", page)
}

func (v *visit) loggedIn() bool {
	_, err := v.Sessions.Person(v.cookie(sessionCookie))
	return err == nil
}

func redeem(v *visit) error {
	ticket, err := v.Sessions.Redeem(v.r.Context(), v.field("code"), v.Config().Console.Session)
	if err != nil {
		return v.showRefused(err, showLogin)
	}
	return v.admit(ticket, v.next())
}

func (v *visit) admit(ticket session.Ticket, next string) error {
	v.setCookie(sessionCookie, ticket.Secret, ticket.Until.Sub(v.Now()))
	v.setCookie(nextCookie, "", 0)
	return v.redirect(next)
}
