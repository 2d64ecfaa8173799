//go:build real

package scenario

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// diary is a house with two connectors to one API, which asks a real OAuth server about every
// token. Runs get tokens of their own for diary, and share the login's for commons.
type diary struct {
	*house
	// issuer is a proxy before the OAuth server, and behind is that server itself.
	issuer string
	behind *url.URL
	// outage, if set, answers in the OAuth server's place.
	outage atomic.Pointer[http.HandlerFunc]
	// tokens holds the last that came to each path. A call of /slow waits for release.
	tokens  sync.Map
	release func()
}

func newDiary(t *testing.T) *diary {
	d := &diary{house: emptyHouse(t)}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if outage := d.outage.Load(); outage != nil {
			(*outage)(w, r)
		} else {
			httputil.NewSingleHostReverseProxy(d.behind).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	d.issuer = front.URL
	d.startOAuth()

	released := make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if d.scopeOf(token) == "" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if d.tokens.Store(r.URL.Path, token); r.URL.Path == "/slow" {
			<-released
		}
	}))
	d.release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(func() { d.release(); api.Close() })

	auth := fmt.Sprintf(`url: %q, auth: {issuer: %q, client_id: behest, client_secret: "credential://client", scopes: [read, write]`, api.URL, d.issuer)
	d.configure(`  diary:
    http: {` + auth + `, per_grant: {by: exchange, audience: behest, scopes: {list: read, "*": write}, probe: list}}}
    operations:
      list: {method: GET, path: /list, effect: read}
      slow: {method: POST, path: /slow}
      wipe: {method: POST, path: /wipe}
  commons:
    http: {` + auth + `}}
    operations: {list: {method: GET, path: /commons, effect: read}}
`)
	d.restart()
	d.must("PUT /credentials/client", object{"secret": "example-client-secret"})
	d.login("diary")
	d.login("commons")
	return d
}

func (d *diary) startOAuth() {
	c := exec.Command("../../.tools/oauth/oauth", "-issuer", d.issuer, "-scopes", "read,write")
	stdin, _ := c.StdinPipe()
	said, _ := c.StdoutPipe()
	if err := c.Start(); err != nil {
		d.Fatalf("%v; `make test-all` installs it", err)
	}
	d.Cleanup(func() { _ = stdin.Close(); _ = c.Wait() })
	line, _ := bufio.NewReader(said).ReadString('\n')
	d.behind, _ = url.Parse(strings.TrimSpace(line))
}

// login fills in the OAuth server's own form.
func (d *diary) login(name string) {
	browser := &http.Client{CheckRedirect: func(to *http.Request, _ []*http.Request) error {
		return map[bool]error{true: http.ErrUseLastResponse}[to.URL.Path == "/callback"]
	}}
	form, err := browser.Get(d.must("POST /connectors/"+name+"/login", object{"url": "http://127.0.0.1:1/callback"}).get("url"))
	if err != nil {
		d.Fatal(err)
	}
	defer form.Body.Close()
	back, err := browser.PostForm(d.issuer+"/login/username", url.Values{"id": {form.Request.URL.Query().Get("authRequestID")}, "username": {"test-user@127.0.0.1"}, "password": {"verysecure"}})
	if err != nil {
		d.Fatal(err)
	}
	defer back.Body.Close()
	d.must("PUT /connectors/"+name+"/login", object{"url": back.Header.Get("Location")})
}

// scopeOf asks the OAuth server itself, and gives nothing for a token that it rejects.
func (d *diary) scopeOf(token string) string {
	at := d.behind.JoinPath("oauth/introspect")
	at.User = url.UserPassword("behest", "example-client-secret")
	var answer struct {
		Active bool
		Scope  string
	}
	response, err := http.PostForm(at.String(), url.Values{"token": {token}})
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&answer)
	}
	if err != nil || response.StatusCode != http.StatusOK {
		d.Errorf("introspection failed: %v %v", err, response)
	}
	return map[bool]string{true: answer.Scope}[answer.Active]
}

// wantScopes checks pairs of a path and the scope that its last token has now.
func (d *diary) wantScopes(pairs ...string) {
	d.Helper()
	for i := 0; i < len(pairs); i += 2 {
		token, sent := d.tokens.Load(pairs[i])
		if got := d.scopeOf(fmt.Sprint(token)); !sent || got != pairs[i+1] {
			d.Fatalf("the token of %s (sent: %v) has the scope %q, want %q", pairs[i], sent, got, pairs[i+1])
		}
	}
}

// running reports whether any process has a mark in its command line.
func running(mark string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if text, _ := os.ReadFile(file); string(text) == "sleep\x00"+mark+"\x00" {
			return true
		}
	}
	return false
}

func TestRealRevocationIsTrueOfEveryPath(t *testing.T) {
	d := newDiary(t)
	mark := fmt.Sprint("600.", os.Getpid())
	run := d.must("POST /runs", d.with(`
permits: [{op: diary.list}, {op: diary.slow}, {op: diary.wipe, ask: true}, {op: commons.list}, {op: bank.echo}]
steps:
  list: {call: {op: diary.list}}
  commons: {call: {op: commons.list}}
  child: {needs: [list, commons], task: child.yaml}
  held: {needs: [list, commons], call: {op: diary.wipe}}
  timer: {needs: [list, commons], sleep: 2h}
  later: {needs: timer, call: {op: bank.echo}}
  boxed: {needs: [list, commons], `+program("sleep "+mark)+`}
  flying: {needs: [list, commons], call: {op: diary.slow}}
`, map[string]string{"child.yaml": "purpose: Wait\npermits: [{op: bank.echo}]\nsteps: {nap: {sleep: 1h}, then: {needs: nap, call: {op: bank.echo}}}"})).get("run")
	request := d.until(run, func(shown doc) bool {
		_, flying := d.tokens.Load("/slow")
		return flying && running(mark) && shown.get("requests.#") == "1" && strings.Contains(d.log(run).get("*.step"), "nap")
	}).get("requests.0.id")
	d.wantScopes("/list", "read", "/slow", "write", "/commons", "read write offline_access")

	d.want(d.must("POST /runs/"+run+"/revoke", nil), "cause", "revoked")
	receipt := d.evidence(run, "", func(r doc) bool { return r.at("retry_at").v == nil && r.get("sandboxes.result") != "open" })
	d.want(receipt, "grant.result", "stopped", "delegated.result", "stopped", "delegated.findings.#", "1",
		"queued.result", "stopped", "queued.ops", `["diary.wipe"]`, "scheduled.result", "stopped", "scheduled.detail", "~step timer", "scheduled.detail", "~step nap",
		"in_flight.result", "open", "in_flight.ops", `["diary.slow"]`, "sandboxes.result", "stopped", "cached_credentials.result", "stopped",
		"probe.result", "stopped", "probe.detail", "~diary rejected diary.list",
		"provider.result", "open", "provider.detail", "~commons", "provider.detail", "~the provider of diary revoked")
	d.wantScopes("/list", "", "/slow", "", "/commons", "read write offline_access")
	d.want(d.show(receipt.get("delegated.findings.0.about")), "state", "revoked")
	d.want(d.api("POST /requests/"+request+"/approve", nil), "status", "409")
	if running(mark) {
		t.Error("the sandbox lives on")
	}

	d.release()
	d.want(d.evidence(run, "", func(r doc) bool { return r.get("in_flight.result") != "open" }), "in_flight.detail", "~it happened")
	d.pass(3 * time.Hour)
	if _, wiped := d.tokens.Load("/wipe"); wiped {
		t.Error("the held call was sent")
	}
	d.wantJournal()
	// The login that the revoked tokens came from still serves other runs.
	d.want(d.run("permits: [{op: diary.list}]\nsteps: {list: {call: {op: diary.list}}}"), "state", "done")
}

func TestRealProviderThatIsDownIsAskedAgain(t *testing.T) {
	d := newDiary(t)
	a := d.open("permits: [{op: diary.list}]")
	d.want(a.call("diary_list", "{}"), "state", "done")

	// It first says nothing at all, and then that it is unavailable.
	asked, answer := make(chan struct{}, 10), make(chan struct{})
	speak := sync.OnceFunc(func() { close(answer) })
	defer speak()
	d.outage.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked <- struct{}{}
		<-answer
		w.WriteHeader(http.StatusServiceUnavailable)
	})))
	go d.api("POST /runs/"+a.run+"/revoke", nil)
	<-asked
	d.want(d.show(a.run), "state", "revoked")
	if got := a.call("diary_list", "{}"); got.get("state") == "done" {
		t.Fatalf("a call passed while the provider was being asked: %s", got)
	}
	speak()
	d.evidence(a.run, "", func(r doc) bool { return r.get("provider.result") == "failed" })
	d.wantScopes("/list", "read")

	d.outage.Store(nil)
	d.restart()
	d.pass(time.Minute)
	d.want(d.evidence(a.run, "", nil), "provider.result", "stopped", "probe.result", "stopped")
	d.wantScopes("/list", "")
}

func TestRealEraseRemovesTheLoans(t *testing.T) {
	d := newDiary(t)
	a := d.open("permits: [{op: diary.list}]")
	d.want(a.call("diary_list", "{}"), "state", "done")
	d.outage.Store(new(http.HandlerFunc(http.NotFoundHandler().ServeHTTP)))
	d.must("POST /runs/"+a.run+"/revoke", nil)
	d.evidence(a.run, "", func(r doc) bool { return r.get("provider.result") == "failed" })
	if d.loansKept() != 1 {
		t.Fatal("a token that is yet to be revoked is not kept")
	}
	d.outage.Store(nil)
	d.must("POST /runs/"+a.run+"/erase", nil)
	if d.wantScopes("/list", ""); d.loansKept() != 0 {
		t.Error("the loan outlives its tree")
	}
}

func TestRealLogoutAndRefresh(t *testing.T) {
	d := newDiary(t)
	a := d.open("permits: [{op: diary.list}, {op: commons.list}]")
	a.call("commons_list", "{}")
	before, _ := d.tokens.Load("/commons")
	d.ahead.Add(int64(time.Hour))
	a.call("commons_list", "{}")
	a.call("diary_list", "{}")
	if after, _ := d.tokens.Load("/commons"); after == before {
		t.Error("the login was not refreshed")
	}
	d.wantScopes("/list", "read", "/commons", "read write offline_access")
	d.want(d.must("DELETE /connectors/commons/login", nil), "provider", "stopped")
	d.want(d.must("DELETE /connectors/diary/login", nil), "provider", "stopped", "loans_revoked", "1")
	d.wantScopes("/list", "", "/commons", "")
}
