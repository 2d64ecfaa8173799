// Package console is the web console: pages rendered on the server, with nothing loaded from outside.
// It has no authority of its own. Each page reads and acts through the API's client, as the person who is logged in.
// Start at [New], which lists the routes. A page is a function of a visit; its template is under pages/.
package console

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"behest/internal/auth/session"
	"behest/internal/door/api/wire"
	"behest/internal/door/intake"
	"behest/internal/gate/inflight"
	"behest/internal/load/config"
	"behest/internal/problem"
	"behest/internal/secret/keys"
)

const root = wire.ConsolePath

// Parts is what the console needs from above.
type Parts struct {
	// API serves the routes under /v1.
	API      http.Handler
	Sessions session.Store
	Budget   *inflight.Budget
	Config   func() *config.Config
	Now      func() time.Time
	// Key is the same on every node. It seals a login under way, and signs forms.
	Key keys.Key
	// Secret resolves the client secret of the identity provider.
	Secret func(ctx context.Context, reference string) (string, error)
}

type console struct {
	Parts
	mux *http.ServeMux
}

// New makes the handler of all that lies under [wire.ConsolePath].
func New(parts Parts) http.Handler {
	c := &console{Parts: parts, mux: http.NewServeMux()}
	c.mux.HandleFunc("GET "+root+"/static/{file}", serveStatic)
	c.loginRoutes()
	c.inboxRoutes()
	c.runRoutes()
	c.actionRoutes()
	c.drillRoutes()
	c.proposalRoutes()
	c.private("GET /fleet", showFleet)
	c.private("GET /effects/{id}", showEffect)
	c.private("GET /go", goTo)
	c.private("POST /theme", setTheme)
	c.private("/", func(*visit) error { return problem.NotFound.Errorf("there is no such page") })
	return c
}

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; " +
		"connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
	"X-Frame-Options":              "DENY",
	"X-Content-Type-Options":       "nosniff",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	// With no-referrer, a form's Origin would be null.
	"Referrer-Policy": "same-origin",
	"Cache-Control":   "no-store",
}

// maxForm bounds what a person's form may send. Anyone else's may send [intake.SmallBody].
const maxForm = 1 << 20

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, text := range headers {
		w.Header().Set(name, text)
	}
	public := c.Config().PublicURL
	sameSite := http.NewCrossOriginProtection()
	if public != "" {
		_ = sameSite.AddTrustedOrigin(public) // The operator's file has checked it.
	}
	switch {
	case !knownHost(r.Host, public):
		const advice = "Set public_url in behest.yaml to the address at which people reach it."
		http.Error(w, "The console does not answer to this name. "+advice, http.StatusMisdirectedRequest)
	case sameSite.Check(r) != nil, isForeignFetch(r):
		http.Error(w, "This request came from another site, so nothing was done.", http.StatusForbidden)
	default:
		c.mux.ServeHTTP(w, r)
	}
}

// isForeignFetch reports whether a page of another origin asks for anything but to go to the console.
// One at another port of this host, such as an agent's, is of the same site, and its requests carry the cookies.
func isForeignFetch(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	destination := r.Header.Get("Sec-Fetch-Dest")
	return (site == "same-site" || site == "cross-site") && destination != "" && destination != "document"
}

// knownHost refuses every name that a stranger's DNS could have pointed here. An address cannot be rebound.
func knownHost(host, public string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil || strings.EqualFold(name, "localhost") {
		return true
	}
	u, err := url.Parse(public)
	return err == nil && name != "" && strings.EqualFold(name, u.Hostname())
}

// page adds a page that reads its own form, if it has one.
func (c *console) page(pattern string, handle func(*visit) error) {
	c.mux.HandleFunc(strings.Replace(pattern, "/", root+"/", 1), func(w http.ResponseWriter, r *http.Request) {
		v := c.newVisit(w, r)
		if err := handle(v); err != nil {
			v.fail(err)
		}
	})
}

// public adds a page that needs no login.
func (c *console) public(pattern string, handle func(*visit) error) {
	c.page(pattern, func(v *visit) error {
		if err := v.parseForm(http.MaxBytesReader(v.w, v.r.Body, intake.SmallBody)); err != nil {
			return err
		}
		return handle(v)
	})
}

// readForm reads the form of a person who is logged in, within the budget.
func (v *visit) readForm(ticket *inflight.Ticket) error {
	body, refusal := intake.ReadText(v.r, ticket, intake.Limits{Size: maxForm, Copies: 3})
	if refusal != nil {
		refusal.Prepare(v.w, v.r)
		return &wire.Error{Status: refusal.Status, Message: "the form could not be read: " + refusal.Message}
	}
	// The API reserves for what it is sent of the form, and must not wait for this ticket.
	defer ticket.Adjust(inflight.Text, 0)
	return v.parseForm(io.NopCloser(bytes.NewReader(body)))
}

func (v *visit) parseForm(body io.ReadCloser) error {
	v.r.Body = body
	if err := v.r.ParseForm(); err != nil {
		return problem.Usage.Errorf("the form could not be read: %w", err)
	}
	return nil
}

// private adds a page for someone who is logged in. Any method but GET and HEAD needs the session's token as well.
func (c *console) private(pattern string, handle func(*visit) error) {
	c.page(pattern, func(v *visit) error {
		if v.r.Header.Get("Authorization") != "" && v.cookie(sessionCookie) == "" {
			return problem.Unauthenticated.Errorf("no token or key opens the console; a person logs in with `behest console`")
		}
		person, err := v.Sessions.Person(v.cookie(sessionCookie))
		if errors.Is(err, session.ErrEnded) {
			return v.toLogin()
		}
		if err != nil {
			return err
		}
		v.person = person
		ticket := intake.AdmitPerson(c.Budget, v.r, person.Name)
		defer ticket.Close()
		if err := v.readForm(ticket); err != nil {
			return err
		}
		if v.r.Method != http.MethodGet && v.r.Method != http.MethodHead && !v.signed() {
			return problem.Forbidden.Errorf("this form does not belong to your session, so nothing was done; load the page again")
		}
		return handle(v)
	})
}

func goTo(v *visit) error {
	page := wire.PageOf(strings.TrimSpace(v.query("id")))
	if page == "" {
		return problem.NotFound.Errorf("give the id of a run, a request or an effect, which begins with run_, req_ or eff_")
	}
	return v.redirect(page)
}

func setTheme(v *visit) error {
	if theme := v.field("theme"); theme == "light" || theme == "dark" {
		v.setCookie(themeCookie, theme, 365*24*time.Hour)
	} else {
		v.setCookie(themeCookie, "", 0)
	}
	return v.redirect(safeAddress(v.field("next")))
}
