package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/door/api/wire"
)

//go:embed static pages
var files embed.FS

// pages are parsed at their first use, so that no other command pays for it.
// A file whose name begins with "parts" is shared by all.
var pages = sync.OnceValue(func() map[string]*template.Template {
	all := map[string]*template.Template{}
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "pages/parts*.html"))
	names, _ := fs.Glob(files, "pages/*.html")
	for _, name := range names {
		if page := strings.TrimSuffix(path.Base(name), ".html"); !strings.HasPrefix(page, "parts") {
			all[page] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
		}
	}
	return all
})

// staticVersion changes with the static files, so that a browser may keep them for good.
var staticVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		text, _ := files.ReadFile(name)
		sum.Write(text)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

// The system's own table of types is not asked, since a wrong one would keep the browser from running the script.
var mediaTypes = map[string]string{
	".css":   "text/css; charset=utf-8",
	".js":    "text/javascript; charset=utf-8",
	".svg":   "image/svg+xml",
	".woff2": "font/woff2",
	".txt":   "text/plain; charset=utf-8",
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	text, err := files.ReadFile("static/" + r.PathValue("file"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaTypes[path.Ext(r.PathValue("file"))])
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	_, _ = w.Write(text)
}

// frame is what every page is given.
type frame struct {
	Page          any
	Name, Title   string
	Person        people.Person
	Token, Theme  string
	StaticVersion string
	// Here is the page's address, and Run the run whose growth refreshes it.
	Here, Run string
	Now       time.Time
	Pulse     pulse
	Paused    bool
	Refusal   string
	// Form is what was sent, for a form that is shown again.
	Form url.Values
}

// Ago says how long ago a time was, or how far off it is.
func (f *frame) Ago(t time.Time) template.HTML { return timeTag(t, "", distance(t, f.Now)) }

// Sent reports whether the form that was refused had chosen the option at a place.
func (f *frame) Sent(name string, place int) bool {
	return slices.Contains(f.Form[name], strconv.Itoa(place))
}

// show answers with a page.
func (v *visit) show(name, title string, page any) error {
	f := &frame{
		Page:          page,
		Name:          name,
		Title:         title,
		Person:        v.person,
		Theme:         v.cookie(themeCookie),
		StaticVersion: staticVersion(),
		Here:          v.r.URL.RequestURI(),
		Now:           v.Now(),
		Refusal:       v.refusal,
		Form:          v.r.PostForm,
	}
	if v.person.Name != "" {
		if name != "error" {
			f.Run = v.r.PathValue("run")
		}
		// The frame does without these if they fail, since it may be showing that very failure.
		status, _ := v.api.Status()
		f.Pulse, _ = v.pulse(f.Run)
		f.Paused = status.Paused
		f.Token = v.token()
	}
	var out bytes.Buffer
	if err := pages()[name].ExecuteTemplate(&out, "frame", f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = v.w.Write(unhide(out.Bytes()))
	return nil
}

func (v *visit) fail(err error) {
	failure := wire.ErrorOf(err)
	if failure.Status == http.StatusInternalServerError && v.r.Context().Err() == nil {
		slog.Error("a page failed", "route", v.r.Pattern, "error", err)
	}
	v.status = failure.Status
	v.refusal = ""
	if err := v.show("error", http.StatusText(failure.Status), failure); err != nil {
		http.Error(v.w, failure.Message, failure.Status)
	}
}

// May reports whether the person may take an action on the home, so that a page offers only what would work.
func (f *frame) May(action access.Action) bool { return access.May(f.Person, action, "") }

// ListsAll reports whether the person's lists have everyone's runs.
func (f *frame) ListsAll() bool { return f.May(access.ListAll) }
