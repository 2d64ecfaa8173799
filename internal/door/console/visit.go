package console

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"encoding/hex"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"behest/internal/auth/people"
	"behest/internal/door/api"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/problem"
)

// visit is one request of a browser.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// person has no name until they are authenticated.
	person people.Person
	// status and refusal are those of a form that is shown again, since the API would not take it.
	status  int
	refusal string
	// inbox is set once the page has read it, which spares the frame from doing so.
	inbox *wire.Inbox
}

const sessionCookie, loginCookie, nextCookie, themeCookie = "session", "login", "next", "theme"

func (v *visit) secure() bool {
	public, _ := url.Parse(v.Config().PublicURL)
	return v.r.TLS != nil || public.Scheme == "https" && strings.EqualFold(public.Hostname(), (&url.URL{Host: v.r.Host}).Hostname())
}

// cookieOf names a cookie after its home, since a host's ports share their cookies. The prefix keeps a sibling domain from planting one.
func (v *visit) cookieOf(kind string) *http.Cookie {
	c := &http.Cookie{Name: "behest-" + hex.EncodeToString(v.Key.Sum([]byte("cookies"))[:4]) + "-" + kind, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if v.secure() {
		c.Name, c.Path, c.Secure = "__Host-"+c.Name, "/", true
	}
	return c
}

func (v *visit) cookie(kind string) string {
	c, err := v.r.Cookie(v.cookieOf(kind).Name)
	if err != nil {
		return ""
	}
	text, _ := url.QueryUnescape(c.Value)
	return text
}

// setCookie removes the cookie if it is given no life.
func (v *visit) setCookie(kind, text string, life time.Duration) {
	c := v.cookieOf(kind)
	c.Value, c.MaxAge = url.QueryEscape(text), cmp.Or(int(life.Seconds()), -1)
	http.SetCookie(v.w, c)
}

func (v *visit) authenticate() error {
	p, err := v.Sessions.Person(v.cookie(sessionCookie))
	if err == nil {
		v.person = p
	}
	return err
}

// token is what each of a session's forms carries.
func (v *visit) token() string {
	return hex.EncodeToString(v.Key.Sum([]byte("form " + v.cookie(sessionCookie))))
}

func (v *visit) signed() bool { return hmac.Equal([]byte(v.field("token")), []byte(v.token())) }

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

// number reads a count from the query, or gives 0.
func (v *visit) number(name string) int64 {
	n, _ := strconv.ParseInt(v.query(name), 10, 48)
	return max(n, 0)
}

// field reads a form's. Browsers send each line break as CRLF.
func (v *visit) field(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}

// times reads the form's limit of uses, which may be left empty.
func (v *visit) times() (int, error) {
	text := strings.TrimSpace(v.field("times"))
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 1) {
		return 0, problem.Usage.Errorf("the number of uses is a whole number from 1 up")
	}
	return n, nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// again shows a page once more, with why its form was refused.
func (v *visit) again(err error, page func(*visit) error) error {
	v.status, v.refusal = wire.ErrorOf(err).Status, err.Error()
	return page(v)
}

// within gives an address if it is a page of the console, and otherwise the inbox.
func within(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, root+"/") || u.Path != path.Clean(u.Path) || strings.Contains(u.Path, `\`) || strings.HasPrefix(u.Path, root+"/login") {
		return root + "/"
	}
	return u.RequestURI()
}

// answer holds what the API wrote.
type answer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }

// ask makes a request of the API, such as "POST /runs", as the person.
func ask[Out any](v *visit, request string, in any) (out Out, err error) {
	var body []byte
	if in != nil {
		body = []byte(value.Text(in))
	}
	method, route, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(api.As(v.r.Context(), v.person), method, "http://"+v.r.Host+"/v1"+route, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	r.Header.Set("Content-Type", "application/json")
	a := &answer{header: http.Header{}, status: http.StatusOK}
	if v.API.ServeHTTP(a, r); a.status == http.StatusOK {
		return out, value.Decode(a.Bytes(), &out)
	}
	failure := &wire.Error{}
	_ = value.Decode(a.Bytes(), failure)
	failure.Status, failure.Message = max(a.status, http.StatusBadRequest), cmp.Or(failure.Message, http.StatusText(a.status))
	return out, failure
}

var segmentEscapes = strings.NewReplacer("+", "%20", ".", "%2E")

// at fills each %s of an address with a name, as one segment or one value of a query.
func at(address string, names ...string) string {
	for _, name := range names {
		address = strings.Replace(address, "%s", segmentEscapes.Replace(url.QueryEscape(name)), 1)
	}
	return address
}

func (v *visit) download(name string, content any) error {
	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = v.w.Write([]byte(value.Text(content) + "\n"))
	return nil
}
