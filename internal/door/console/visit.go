package console

import (
	"context"
	"crypto/hmac"
	"encoding/hex"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"behest/internal/auth/people"
	"behest/internal/door/api"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/problem"
)

// visit is one request of a browser.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// api acts as the person.
	api *client.Client
	// person has no name until they are authenticated.
	person people.Person
	// status and refusal are those of a form that is shown again, since the API would not take it.
	status  int
	refusal string
	// inbox is set once the page has read it, which spares the frame from doing so.
	inbox *wire.Inbox
}

func (c *console) newVisit(w http.ResponseWriter, r *http.Request) *visit {
	v := &visit{console: c, w: w, r: r, status: http.StatusOK}
	asPerson := func() context.Context { return api.As(r.Context(), v.person) }
	v.api = client.New(client.Options{
		Find:      client.At(client.Server{URL: "http://" + r.Host}),
		Transport: client.InProcess(c.API, asPerson),
	})
	return v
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
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, problem.Usage.Errorf("the number of uses is a whole number from 1 up")
	}
	return n, nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// showRefused shows a page once more, with why its form was refused.
func (v *visit) showRefused(err error, page func(*visit) error) error {
	v.status = wire.ErrorOf(err).Status
	v.refusal = err.Error()
	return page(v)
}

// safeAddress gives an address if it is a page of the console, and otherwise the inbox.
func safeAddress(address string) string {
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, root+"/") {
		return root + "/"
	}
	if u.Path != path.Clean(u.Path) || strings.Contains(u.Path, `\`) || strings.HasPrefix(u.Path, root+"/login") {
		return root + "/"
	}
	return u.RequestURI()
}

func (v *visit) download(name string, content any) error {
	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = v.w.Write([]byte(value.Text(content) + "\n"))
	return nil
}
