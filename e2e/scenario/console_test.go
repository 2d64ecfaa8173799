package scenario

import (
	"cmp"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// visitor is a browser with no script. Like any other, it sends a host's cookies to each of its ports.
type visitor struct {
	*house
	client *http.Client
	header http.Header
}

// screen is a page as it was served.
type screen struct {
	*visitor
	status  int
	address *url.URL
	html    string
}

func (h *house) stranger() *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{h, &http.Client{Jar: jar}, http.Header{}}
}

func (h *house) link() string { h.Helper(); return h.must("POST /console/links", nil).get("url") }

func (h *house) visitor() *visitor {
	h.Helper()
	v := h.stranger()
	v.get(h.link()).submit("/console/login").is(200, "Inbox")
	return v
}

// with gives the same browser, sending one more header.
func (v *visitor) with(name, text string) *visitor {
	return &visitor{v.house, v.client, http.Header{name: {text}}}
}

func (v *visitor) send(method, address string, form url.Values) *screen {
	v.Helper()
	if strings.HasPrefix(address, "/") {
		address = v.url + address
	}
	r, _ := http.NewRequest(method, address, strings.NewReader(form.Encode()))
	r.Header, r.Host = v.header.Clone(), cmp.Or(v.header.Get("Host"), r.Host)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(r)
	if err != nil {
		v.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return &screen{v, response.StatusCode, response.Request.URL, string(text)}
}

func (v *visitor) get(address string) *screen {
	v.Helper()
	return v.send(http.MethodGet, address, nil)
}

var (
	hiddenField = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)
	markup      = regexp.MustCompile(`<[^>]*>`)
)

// form gives the hidden fields of the form that posts to an address, with pairs of a name and a value set over them.
func (s *screen) form(action string, pairs ...string) url.Values {
	s.Helper()
	_, rest, found := strings.Cut(s.html, `method="post" action="`+html.EscapeString(action)+`"`)
	if !found {
		s.Fatalf("%s has no form for %s: %.2000s", s.address, action, s.text())
	}
	rest, _, _ = strings.Cut(rest, "</form>")
	form := url.Values{}
	for _, field := range hiddenField.FindAllStringSubmatch(rest, -1) {
		form.Add(field[1], html.UnescapeString(field[2]))
	}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return form
}

func (s *screen) submit(action string, pairs ...string) *screen {
	s.Helper()
	return s.send(http.MethodPost, action, s.form(action, pairs...))
}

// act opens a page, and submits the form that posts to that same address.
func (v *visitor) act(address string, pairs ...string) *screen {
	v.Helper()
	return v.get(address).submit(address, pairs...)
}

func (s *screen) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(s.html, " "))), " ")
}

// is wants a status and some words. Words that begin with ! must be absent.
func (s *screen) is(status int, words ...string) *screen {
	s.Helper()
	text := s.text()
	for _, w := range append(words, "") {
		if w, absent := strings.CutPrefix(w, "!"); s.status != status || strings.Contains(text, w) == absent {
			s.Fatalf("%s: want %d and %q (absent: %v), got %d: %.3000s", s.address, status, w, absent, s.status, text)
		}
	}
	return s
}

const loggedOut = "Log in to the console"

func requestPage(id string) string { return "/console/requests/" + id }

func TestALinkLogsInOnceAndLookingAtItUsesNothing(t *testing.T) {
	h := newHouse(t, "")
	link := h.link()
	var looks []*screen
	for range 6 {
		looks = append(looks, h.stranger().get(link).is(200, "Log in as"))
	}
	looks[0].get("/console/").is(200, loggedOut)
	var admitted atomic.Int32
	var all sync.WaitGroup
	for _, look := range looks {
		all.Go(func() {
			if look.submit("/console/login").status == 200 {
				admitted.Add(1)
			}
		})
	}
	if all.Wait(); admitted.Load() != 1 {
		t.Errorf("one link let %d browsers in", admitted.Load())
	}
	h.stranger().get(link).is(401, "has been used or has expired")
	late := h.stranger().get(h.link())
	h.drift(11 * time.Minute)
	late.submit("/console/login").is(401, "has been used or has expired")
}

func TestASessionEnds(t *testing.T) {
	h := newHouse(t, "console: {session: 1h}\nroles: {clerk: {permits: [{op: 'bank.*'}]}}")
	clerk := h.person("clerk", "clerk")
	for _, c := range []struct {
		with string
		end  func(*visitor)
	}{
		{"logging out", func(v *visitor) { v.get("/console/").submit("/console/logout") }},
		{"--logout", func(*visitor) { clerk.must("DELETE /console/sessions", nil) }},
		{"time", func(*visitor) { h.drift(time.Hour) }},
		{"disabling, even if that is undone", func(*visitor) {
			h.must("POST /people/clerk/disable", nil)
			h.must("POST /people/clerk/enable", nil)
		}},
	} {
		v := clerk.visitor()
		site, _ := url.Parse(h.url + "/console/")
		kept := v.client.Jar.Cookies(site)
		c.end(v)
		v.client.Jar.SetCookies(site, kept)
		if !strings.Contains(v.get("/console/runs").text(), loggedOut) {
			t.Errorf("a session outlives %s", c.with)
		}
	}
}

func TestNoSecretPassesForAnother(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(payTask)
	id, owner := a.pay("XX1", 5).get("request"), h.visitor()
	site, _ := url.Parse(h.url + "/console/")
	session := owner.client.Jar.Cookies(site)[0]
	link, _ := url.Parse(h.link())
	for _, secret := range []string{a.runToken, h.token, link.Query().Get("code")} {
		h.stranger().with("Authorization", "Bearer "+secret).get(requestPage(id)).is(401, "!XX1")
		h.stranger().with("Cookie", session.Name+"="+secret).get(requestPage(id)).is(200, loggedOut, "!XX1")
	}
	for _, secret := range []string{a.runToken, h.token, session.Value} {
		h.stranger().send(http.MethodPost, "/console/login", url.Values{"code": {secret}}).is(401)
	}
	h.want(h.as(session.Value).api("GET /runs", nil), "status", "401")
	h.stranger().with("Cookie", session.String()).get("/v1/runs").is(401)
}

func TestANotificationsLinkLeadsToTheRequestAndApprovesNothing(t *testing.T) {
	h := newHouse(t, "")
	page := requestPage(h.open(payTask).pay("XX1", 5).get("request"))
	v := h.stranger()
	v.get(page).is(200, loggedOut, "behest console req_")
	shown := v.get(h.link()).submit("/console/login").is(200, "XX1", "this one call")
	if shown.address.Path != page {
		t.Errorf("the login led to %s", shown.address)
	}
	v.get(page+"?"+shown.form(page, "verdict", "approve").Encode()).is(200, "!Approved")
	h.wantJournal()
	shown.submit(page, "verdict", "approve").is(200, "Approved by", "The call is done")
	shown.submit(page, "verdict", "approve").is(409)
	h.wantJournal(paid("XX1", 5))
}

func TestAFormWorksOnlyFromItsOwnPageAndSession(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(payTask)
	page, other := requestPage(a.pay("XX1", 5).get("request")), requestPage(a.pay("XX2", 6).get("request"))
	v := h.visitor()
	shown := v.get(page)
	form := shown.form(page, "verdict", "approve")
	v.with("Sec-Fetch-Site", "same-site").send(http.MethodPost, page, form).is(403, "another site")
	v.with("Origin", "http://elsewhere.example").send(http.MethodPost, page, form).is(403, "another site")
	otherPort := v.with("Sec-Fetch-Site", "same-site")
	otherPort.header.Set("Sec-Fetch-Dest", "image")
	otherPort.get(page).is(403, "another site")
	otherPort.header.Set("Sec-Fetch-Dest", "document")
	otherPort.get(page).is(200)
	for _, own := range v.client.Jar.Cookies(shown.address) {
		v.client.Jar.SetCookies(shown.address, []*http.Cookie{{Name: own.Name, Value: "planted", Path: page}})
	}
	v.get(page).is(200, "XX1")
	v.with("Host", "elsewhere.example").get(page).is(421, "public_url")
	h.visitor().send(http.MethodPost, page, form).is(403, "does not belong to your session")
	h.stranger().send(http.MethodPost, page, form).is(401)
	shown.submit(page, "verdict", "approve", "token", "").is(403)
	v.send(http.MethodPost, other, form).is(409, "nothing was done")
	h.wantJournal()
}

func TestTheConsoleGivesAPersonNoMoreThanTheAPI(t *testing.T) {
	h := newHouse(t, `roles: {clerk: {permits: [{op: "files.*"}]}, controller: {permits: [{op: "bank.*"}]}}
policy: [{name: four-eyes, ask: 'op == "bank.transfer"', approvers: [controller], not_issuer: true}]`)
	a := h.open(payTask)
	held := a.pay("GB1", 5)
	page, run := requestPage(held.get("request")), "/console/runs/"+a.run
	clerk, controller := h.person("clerk", "clerk").visitor(), h.person("checker", "controller").visitor()
	clerk.get("/console/").is(200, "Nothing waits for you", "!GB1")
	for _, address := range []string{page, run, run + "/replay", run + "/permits", run + "/receipts", run + "/revoke", "/console/effects/" + held.get("effect"), "/console/fleet"} {
		clerk.get(address).is(403, "!GB1", "!A test")
	}
	clerk.send(http.MethodPost, run+"/revoke", clerk.get("/console/").form("/console/logout")).is(403)
	h.visitor().act(page, "verdict", "approve").is(403, "controller")
	h.wantJournal()
	controller.get("/console/").is(200, "1 open", "GB1").submit(page, "verdict", "approve").is(200, "Approved by checker")
	h.wantJournal(paid("GB1", 5))
}

func TestTheInboxFollowsItsRequests(t *testing.T) {
	h := newHouse(t, "")
	v := h.visitor()
	first := h.open("answer_within: 1h\n"+payTask).pay("XX1", 1).get("request")
	order := h.order("")
	order["text"], order["agent"], order["input"] = "purpose: Pay for ${{ input.month }}\ninput: {month: {type: string}}"+payTask, true, object{"month": "March"}
	issued := h.must("POST /runs", order)
	b := &agent{h, issued.get("run"), issued.get("token")}
	second, third := b.pay("XX2", 2).get("request"), b.pay("XX3", 3).get("request")
	was := h.want(h.must("GET /inbox", nil), "requests.*.id", `["`+first+`","`+second+`","`+third+`"]`, "requests.1.gist", `amount 2, iban "XX2"`)
	h.want(h.must("GET /inbox?limit=2&around="+third, nil), "open", "3", "offset", "2", "requests.#", "1")
	h.deny(second)
	h.must("POST /runs/"+b.run+"/amend", object{"input": object{"month": "April"}})
	h.restart()
	h.drift(2 * time.Hour)
	if now := h.want(h.must("GET /inbox", nil), "requests.*.id", `["`+third+`"]`, "requests.0.purpose", "Pay for April"); now.get("stamp") == was.get("stamp") {
		t.Error("the stamp has not changed")
	}
	v.get(requestPage(first)).is(200, "It lapsed")
	v.get("/console/runs/"+b.run+"?did=revoke").is(200, "!Revoked.")
	v.act("/console/runs/"+b.run+"/revoke").is(200, "Revoked.", "The whole grant")
	v.get("/console/").is(200, "Nothing waits for you")
	v.act("/console/runs/"+b.run+"/erase").is(200, "An erased run", "!XX3")
	v.get("/console/runs/"+b.run+"/replay").is(200, "Nothing is left to replay")
}

func TestEachKindOfRequestIsAnsweredInTheConsole(t *testing.T) {
	h := newHouse(t, "")
	v, a := h.visitor(), h.open(payTask)
	page := requestPage(a.pay("XX1", 5).get("request"))
	v.act(page, "verdict", "approve", "times", "2").is(400, "Those limits are for an added permit")
	v.act(page, "verdict", "approve", "always", "on", "free", "0", "times", "1").is(200, "Approved by")
	a.want(a.pay("XX1", 6), "state", "done")
	a.want(a.pay("XX1", 7), "state", "waiting")

	wider := a.call("behest_ask", `{"question":"May I book?","permits":[{"op":"bank.book"}]}`).get("request")
	v.get(requestPage(wider)).is(200, "A wider grant", "Unchecked May I book?").submit(requestPage(wider), "verdict", "approve")
	h.bank.dropNext()
	doubt := a.want(a.call("bank_book", "{}"), "state", "in_doubt").get("request")
	v.act(requestPage(doubt), "verdict", "answer").is(400, "Choose one")
	v.act(requestPage(doubt), "verdict", "answer", "choice", "0", "result", `{"seat": 4}`).is(200, "The call is done")

	run := h.run("steps: {s: {person: 'How much?', output: {amount: {type: number}, sure: {type: boolean}}}}\noutput: ${{ steps.s }}")
	page = requestPage(run.get("requests.0.id"))
	if refused := v.act(page, "verdict", "answer", "field0", "plenty", "field1", "1").is(400); !strings.Contains(refused.html, `value="plenty"`) {
		t.Error("a refused form lost what was written in it")
	}
	v.act(page, "verdict", "answer", "field0", "12.50", "field1", "1").is(200, "Answered by")
	h.want(h.ended(run.get("run")), "output.sure", "false", "output.amount", "~12.5")
}

func TestTheReplayPageStepsThroughALongRun(t *testing.T) {
	h := newHouse(t, "")
	v, a := h.visitor(), h.open(payTask)
	for i := range 20 {
		a.pay("GB1", i+1)
	}
	// Entry 50 ends the first page of frames, and 53 is the eighteenth payment.
	page := "/console/runs/" + a.run + "/replay?at="
	v.get(page+"50").is(200, "up to entry 50 was made again", "Decided again: Allow", "pay changed Active 17", "EUR 153 of 5000")
	v.get(page+"51").is(200, "Outcome of bank.transfer", "pay Active 17", "!up to entry")
	v.get(page+"53").is(200, "pay changed Active 18", "EUR 171 of 5000")
	v.get(page+"-4").is(200, "Entry 1 of")
	v.get(page+"99999").is(200, "EUR 210 of 5000")
}

func TestWhyKeepsUpWithItsRun(t *testing.T) {
	h := newHouse(t, "")
	v, a := h.visitor(), h.open(payTask)
	held := a.pay("XX1", 5)
	page := "/console/effects/" + held.get("effect")
	v.get(page).is(200, "Effect · Waiting", "XX1")
	h.approve(held.get("request"))
	v.get(page).is(200, "Effect · Done", "approved by")
	h.must("POST /runs/"+a.run+"/revoke", nil)
	h.must("POST /runs/"+a.run+"/erase", nil)
	v.get(page).is(200, "The run is erased", "!XX1")
}

func TestAProposalIsAcceptedInTheConsole(t *testing.T) {
	h := newHouse(t, "")
	v, a := h.visitor(), h.open(payTask)
	v.get("/console/proposals").is(200, "Nothing is proposed")
	for _, amount := range []int{5, 6, 7} {
		h.approve(a.pay("XX1", amount).get("request"))
	}
	action := "/console/proposals/" + h.must("GET /proposals", nil).get("0.id")
	shown := v.get("/console/proposals").is(200, "Permit bank.transfer", "XX1", "approved 3 times")
	shown.submit(action, "verdict", "accept", "run", a.run).is(200, "It now holds in "+a.run, "XX1")
	a.want(a.pay("XX1", 6.5), "state", "done")
	shown.submit(action, "verdict", "accept", "run", a.run).is(404, "Nothing is proposed")
}

func TestTheFleetPageChartsEachDay(t *testing.T) {
	h := newHouse(t, "console: {session: 30d}")
	v := h.visitor()
	v.get("/console/fleet").is(200, "No runs in these 30 days")
	for _, amount := range []int{1500, 250} {
		h.drift(24 * time.Hour)
		h.approve(h.open(payTask).pay("XX1", amount).get("request"))
	}
	days := h.must("GET /stats?days=7", nil).at("days")
	page := v.get("/console/fleet?days=7").is(200, "EUR 1,750 over the period", "Approval 2")
	for i := range 7 {
		day, _ := time.Parse(time.DateOnly, days.get(strconv.Itoa(i)+".day"))
		page.is(200, day.Format("2 Jan: ")+map[string]string{"1500": "1,500", "250": "250", "null": "0"}[days.get(strconv.Itoa(i)+".spend.EUR")]+" EUR")
	}
}

func TestASessionHoldsOnEveryNode(t *testing.T) {
	first := newFleet(t, "")
	second := first.node()
	page := requestPage(first.open(payTask).pay("XX1", 5).get("request"))
	link := first.link()
	v := second.stranger()
	v.get(strings.Replace(link, first.url, second.url, 1)).submit("/console/login").is(200, "1 open", "XX1")
	first.stranger().get(link).is(401)
	v.send(http.MethodPost, first.url+page, v.get(page).form(page, "verdict", "approve")).is(200, "The call is done")
	v.get("/console/").is(200, "Nothing waits for you")
	first.must("DELETE /console/sessions", nil)
	v.get("/console/").is(200, loggedOut)
}
