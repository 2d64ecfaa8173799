package console

import (
	"cmp"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// The kinds of cookie.
const (
	sessionCookie = "session"
	loginCookie   = "login"
	nextCookie    = "next"
	themeCookie   = "theme"
)

// secure reports whether the browser uses https, to this server or to a proxy at its public URL.
func (v *visit) secure() bool {
	if v.r.TLS != nil {
		return true
	}
	public, _ := url.Parse(v.Config().PublicURL) // The operator's file has checked it.
	host := (&url.URL{Host: v.r.Host}).Hostname()
	return public.Scheme == "https" && strings.EqualFold(public.Hostname(), host)
}

// cookieOf names a cookie after its home, since a host's ports share their cookies.
func (v *visit) cookieOf(kind string) *http.Cookie {
	home := hex.EncodeToString(v.Key.Sum([]byte("cookies"))[:4])
	c := &http.Cookie{Name: "behest-" + home + "-" + kind, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if v.secure() {
		// The prefix keeps a sibling domain from planting one.
		c.Name = "__Host-" + c.Name
		c.Path = "/"
		c.Secure = true
	}
	return c
}

func (v *visit) cookie(kind string) string {
	// A script at another port of this host cannot replace the console's cookie, but can add one of its name with a
	// longer path. Browsers send the longest path first.
	all := v.r.CookiesNamed(v.cookieOf(kind).Name)
	if len(all) == 0 {
		return ""
	}
	text, _ := url.QueryUnescape(all[len(all)-1].Value)
	return text
}

// setCookie removes the cookie if it is given no life.
func (v *visit) setCookie(kind, text string, life time.Duration) {
	c := v.cookieOf(kind)
	c.Value = url.QueryEscape(text)
	c.MaxAge = cmp.Or(int(life.Seconds()), -1)
	http.SetCookie(v.w, c)
}
