package scenario

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"behest/internal/server"
)

// letter is a request that reached a postbox.
type letter struct {
	doc
	path   string
	header http.Header
	body   []byte
}

// postbox keeps all that is posted to it, and answers with status.
type postbox struct {
	url    string
	status atomic.Int32

	mu      sync.Mutex
	letters []letter
}

func newPostbox(t testing.TB) *postbox {
	p := &postbox{}
	p.status.Store(http.StatusOK)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := int(p.status.Load())
		p.mu.Lock()
		p.letters = append(p.letters, letter{parse(body), r.URL.Path, r.Header, body})
		p.mu.Unlock()
		if r.URL.Path == "/slow" {
			<-r.Context().Done()
		}
		w.Header().Set("Location", "/elsewhere")
		if w.WriteHeader(status); status != http.StatusOK {
			_, _ = w.Write(body)
		}
	}))
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	p.url = web.URL
	return p
}

func (p *postbox) at(path string) []letter {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.letters), func(l letter) bool { return l.path != path })
}

// soon waits until something holds. The ledger is sealed meanwhile, which saves waiting for that.
func (h *house) soon(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if h.must("GET /checkpoint", nil); time.Now().After(deadline) {
			h.Fatalf("%s never came", what)
		}
	}
}

// delivered waits until nothing is due, and checks the types of all that a path has had.
func (h *house) delivered(p *postbox, path string, types ...string) []letter {
	h.Helper()
	h.soon(fmt.Sprint(types, " at ", path), func() bool {
		return len(p.at(path)) >= len(types) && strings.Trim(h.must("GET /notify", nil).get("*.backlog"), "[0,]") == ""
	})
	var got []string
	for _, l := range p.at(path) {
		got = append(got, l.get("type"))
	}
	if !slices.Equal(got, types) {
		h.Fatalf("%s had %v, want %v", path, got, types)
	}
	return p.at(path)
}

func notifying(t *testing.T, receivers string) (*house, *postbox) {
	p := newPostbox(t)
	return newHouse(t, strings.ReplaceAll(receivers, "$BOX", p.url)), p
}

const asksToPay = "budget: {EUR: 1000}\npermits: [{op: bank.transfer, ask: true}]\n"

func (h *house) verified(secret string, letters ...letter) {
	h.Helper()
	verifier, err := webhooks.NewWebhook(secret)
	for i := 0; i < len(letters) && err == nil; i++ {
		err = verifier.Verify(letters[i].body, letters[i].header)
		h.want(letters[i].doc, "id", letters[i].header.Get("Webhook-Id"))
	}
	if err != nil {
		h.Fatal(err)
	}
}

func TestNotifyTellsOfARequestItsAnswerAndTheEnd(t *testing.T) {
	h, box := notifying(t, `
public_url: https://behest.example
notify:
  - {webhook: $BOX/plain}
  - {webhook: $BOX/full, secret: "credential://hook", include: [purpose, args, reasons], on: request}
  - {webhook: $BOX/failures, only: {state: failed, op: "erp.*"}}
  - {webhook: $BOX/others, only: {issuer: nobody}}
  - {webhook: $BOX/questions, only: {kind: question}, on: [request, answer]}`)
	const own = "whsec_c2lnbmVkIGJ5IHRoZSBvcGVyYXRvcidzIG93bg=="
	h.must("PUT /credentials/hook", object{"secret": own})
	a := h.open(asksToPay)
	id := a.pay("GB-PRIVATE", 12).get("request")
	full := h.delivered(box, "/full", "request.opened")[0]
	h.want(full.doc, "data.args.iban", "GB-PRIVATE", "data.purpose", "A test", "data.reasons.#", "1")
	h.delivered(box, "/plain", "request.opened")
	h.approve(id)
	h.must("POST /runs/"+a.run+"/finish", nil)

	plain := h.delivered(box, "/plain", "request.opened", "request.answered", "run.ended")
	h.want(plain[0].doc, "data.url", "https://behest.example/console/requests/"+id, "data.kind", "approval", "data.op", "bank.transfer", "data.state", "open")
	h.want(plain[1].doc, "data.state", "approved", "data.by", plain[0].get("data.issuer"))
	h.want(plain[2].doc, "data.url", "https://behest.example/console/runs/"+a.run, "data.state", "done")
	for _, l := range plain {
		if text := string(l.body); strings.Contains(text, "PRIVATE") || strings.Contains(text, "A test") {
			t.Errorf("a payload was sent unasked: %s", text)
		}
	}
	h.verified(h.must("GET /notify/secret", nil).get("secret"), plain...)
	h.verified(own, full)
	for _, filtered := range []string{"/failures", "/others", "/questions"} {
		h.delivered(box, filtered)
	}
	h.want(h.person("ana", "owner").api("POST /notify/test?name=webhok", nil), "error", `~"webhook"`)
}

func TestNotifyRemindsAndEscalates(t *testing.T) {
	h, box := notifying(t, `
notify:
  - {webhook: $BOX/team, on: [request, answer], remind: {every: 1h, times: 2}}
  - {webhook: $BOX/boss, after: 90m}`)
	a := h.open(asksToPay + "answer_within: 5h")
	quick, slow := a.pay("GB1", 1).get("request"), a.pay("GB1", 2).get("request")
	h.approve(quick)
	types := []string{"request.opened", "request.opened", "request.answered"}
	h.delivered(box, "/team", types...)
	for round := range 2 {
		h.delivered(box, "/boss")
		h.pass(61 * time.Minute)
		types = append(types, "request.reminder")
		h.want(h.delivered(box, "/team", types...)[3+round].doc, "data.request", slow, "data.reminder", fmt.Sprint(round+1))
	}
	h.want(h.delivered(box, "/boss", "request.escalated")[0].doc, "data.request", slow)
	h.pass(2 * time.Hour)
	h.delivered(box, "/team", types...)
	h.pass(2 * time.Hour)
	h.want(h.delivered(box, "/boss", "request.escalated", "request.closed")[1].doc, "data.state", "lapsed")
}

func TestNotifyStartsWithNoHistoryAndWarnsOfEachExpiry(t *testing.T) {
	h, box := newHouse(t, ""), newPostbox(t)
	h.open(asksToPay).pay("GB1", 1)
	h.run("permits: [{op: bank.echo}]\nsteps: {a: {call: {op: bank.echo}}}")
	a := h.open("expires: 10h\npermits: [{name: brief, op: bank.echo, expires: 1h}, {name: long, op: bank.book}, {name: too, op: bank.unbook}]")
	h.configure("notify: [{webhook: " + box.url + "/all, warn: 2h}]")
	h.delivered(box, "/all")

	h.pass(31 * time.Minute)
	h.want(h.delivered(box, "/all", "grant.expiring")[0].doc, "data.permits", `["brief"]`, "data.run", a.run)
	h.pass(7 * time.Hour)
	h.delivered(box, "/all", "grant.expiring")
	h.pass(time.Hour)
	h.want(h.delivered(box, "/all", "grant.expiring", "grant.expiring")[1].doc, "data.permits", `["long","too"]`)
	h.must("POST /runs/"+a.run+"/renew", object{"permits": []string{"long"}})
	h.pass(9 * time.Hour)
	h.want(h.delivered(box, "/all", "grant.expiring", "grant.expiring", "grant.expiring")[2].doc, "data.permits", `["long"]`)
}

func TestNotifyRetriesAcrossARestartWithOneID(t *testing.T) {
	h, box := notifying(t, `notify: [{webhook: $BOX/hook, on: request, include: args}]`)
	box.status.Store(http.StatusTemporaryRedirect)
	h.open(asksToPay).pay("GB-PRIVATE", 1)
	h.soon("the failure", func() bool { return h.must("GET /notify", nil).at("0.problem").v != nil })
	if report := h.must("GET /doctor", nil); report.get("ok") != "false" || !strings.Contains(report.String(), "no redirect is followed") || strings.Contains(report.String(), "PRIVATE") {
		t.Fatalf("the doctor says %s", report)
	}
	h.stop()
	failed := len(box.at("/hook"))
	box.status.Store(http.StatusOK)
	h.start(server.Options{})
	h.pass(time.Minute)
	letters := h.delivered(box, "/hook", slices.Repeat([]string{"request.opened"}, failed+1)...)
	h.want(letters[failed].doc, "id", letters[0].get("id"))
	h.delivered(box, "/elsewhere")
	h.want(h.must("GET /doctor", nil), "ok", "true")
}

func TestNotifyKeepsNothingOfAnErasedRun(t *testing.T) {
	h, box := notifying(t, `notify: [{webhook: $BOX/hook, on: request, include: [args, purpose]}]`)
	box.status.Store(http.StatusServiceUnavailable)
	a := h.open(asksToPay)
	a.pay("GB-PRIVATE", 1)
	h.soon("the first try", func() bool { return len(box.at("/hook")) > 0 })
	h.want(box.at("/hook")[0].doc, "data.args.iban", "GB-PRIVATE")
	h.must("POST /runs/"+a.run+"/revoke", nil)
	h.must("POST /runs/"+a.run+"/erase", nil)
	h.stop()
	failed := len(box.at("/hook"))
	box.status.Store(http.StatusOK)
	h.start(server.Options{})
	h.pass(time.Minute)
	last := h.delivered(box, "/hook", slices.Repeat([]string{"request.opened"}, failed+1)...)[failed]
	h.want(last.doc, "data.args", "null", "data.purpose", "null", "data.state", "closed")
}

func TestNotifyASlowReceiverDelaysNoOther(t *testing.T) {
	h, box := notifying(t, `notify: [{webhook: $BOX/slow, timeout: 5m}, {slack: $BOX/slack, on: request, include: question}]`)
	a := h.open(asksToPay)
	for i := range 2 {
		a.callWith(context.Background(), "behest_ask", fmt.Sprintf(`{"question":"<!channel> see https://evil.example/%d"}`, i), "{}")
		h.soon("the message", func() bool { return len(box.at("/slack")) > i && len(box.at("/slow")) > 0 })
	}
	h.want(box.at("/slack")[1].doc, "text", "~`&lt;!channel&gt; see https[:]//evil[.]example/1`", "text", "~<"+h.url+"/console/requests/req_", "unfurl_links", "false")
}

func TestNotifyRunsACommand(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	h := newHouse(t, `
notify:
  - {command: [sh, -c, 'env > env; cat > part; mv part "$0"', "$HOME; event"], env: {PAGER_KEY: "credential://pager"}, on: end}
  - {name: stuck, command: [sh, -c, "sleep 600 & wait"], timeout: 100ms, on: expiry}
  - {name: broken, command: [sh, -c, "echo no pager >&2; exit 3"], on: expiry}
  - {name: absent, command: [./absent], on: expiry}`)
	h.want(h.must("GET /notify", nil), "0.problem", "~credential pager is not set", "3.problem", "~no such file")
	h.must("PUT /credentials/pager", object{"secret": "pager-key"})
	run := h.run("permits: [{op: bank.echo}]\nsteps: {a: {call: {op: bank.echo}}}").get("run")
	var event []byte
	h.soon("the event", func() bool { event, _ = os.ReadFile(h.home.Path("$HOME; event")); return event != nil })
	h.want(parse(event), "type", "run.ended", "data.run", run)
	env, _ := os.ReadFile(h.home.Path("env"))
	for _, pair := range strings.Fields(string(env)) {
		if name, _, set := strings.Cut(pair, "="); set && !slices.Contains([]string{"PATH", "HOME", "LANG", "TZ", "PAGER_KEY", "PWD", "SHLVL", "_"}, name) {
			t.Errorf("the command was given %s", name)
		}
	}
	h.want(doc{object{"env": string(env)}}, "env", "~PAGER_KEY=pager-key")
	h.want(h.must("POST /notify/test", nil), "*.ok", "[true,false,false,false]", "1.error", "~within 100ms", "2.error", "it ended with exit status 3: no pager")
}
