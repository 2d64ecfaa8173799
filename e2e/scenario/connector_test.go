package scenario

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"behest/internal/server"
)

func TestALockKeepsTwoRunsFromOneRecord(t *testing.T) {
	h := newHouse(t, `      book: {lock: "${{ args.seat }}"}`)
	issue := func(seat string) string {
		return h.must("POST /runs", h.order(anyCall+"steps: {a: {call: {op: bank.book, args: {seat: "+seat+"}}}}")).get("run")
	}
	h.must("GET /operations", nil)
	h.bank.dropNext()
	first := h.want(h.settled(issue("1")), "requests.0.kind", "in_doubt")
	second := issue(`"1"`)
	h.want(h.ended(issue("2")), "state", "done")
	h.restart()
	h.want(h.ended(issue("3")), "state", "done")
	h.want(h.settled(second), "state", "waiting", "calls", "0", "waits.0.why", "~has the lock on its record")
	h.answer(first.get("requests.0.id"), "happened")
	h.want(h.ended(second), "state", "done")
}

func TestAConnectorsParallelAndRateAreKept(t *testing.T) {
	h := emptyHouse(t)
	h.configureAll("connectors: {bank: {mcp: {url: $BANK/mcp}, parallel: 2, rate: {max: 5, per: 1h}}}")
	h.start(server.Options{})
	arrived, release := h.bank.hang(t)
	run := h.must("POST /runs", h.order("permits: [{op: bank.book}]\nsteps: {a: {each: [1, 2, 3, 4, 5, 6, 7], call: {op: bank.book}}}")).get("run")
	<-arrived
	<-arrived
	h.want(h.show(run), "calls", "2")
	release()
	h.until(run, func(d doc) bool { return d.get("recent.4.state") == "done" && d.get("recent.3.state") == "done" })
	h.want(h.settled(run), "calls", "5", "state", "waiting", "waits.0.why", "~at its rate")
	h.pass(time.Hour)
	h.want(h.ended(run), "state", "done", "calls", "7")
}

func TestAnOpenAPIDocumentIsPartOfTheOperatorsFile(t *testing.T) {
	h := emptyHouse(t)
	h.bank.mux.HandleFunc("GET /pets/{id}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.PathValue("id"), r.Header.Get("X-Key")) })
	const document = `{openapi: 3.1.0, paths: {"/pets/{id}": {get: {operationId: %s, parameters: [{name: id, in: path, required: true, schema: {type: string}}]}}}}`
	_ = h.home.Write("pets.yaml", fmt.Sprintf(document, "getPet"))
	h.configure(`  pets: {http: {url: $BANK, openapi: pets.yaml, headers: {X-Key: "credential://pets"}}}`)
	h.start(server.Options{})
	h.want(h.must("GET /doctor", nil), "ok", "false")
	h.must("PUT /credentials/pets", object{"secret": "pets-secret"})
	a := h.open("permits: [{op: 'pets.*'}]")
	h.want(a.call("pets_getPet", `{"id":"rex"}`), "text", "rex[secret pets]")
	h.want(a.call("pets_getPet", `{"id":"../mcp"}`), "state", "failed")

	_ = h.home.Write("pets.yaml", "swagger: '2.0'")
	h.want(h.api("GET /operations", nil), "status", "422", "error", "~behest.yaml:11")
	h.restart()
	h.want(a.call("pets_getPet", `{"id":"tom"}`), "state", "done")
	_ = h.home.Write("pets.yaml", fmt.Sprintf(document, "findPet"))
	h.want(h.must("GET /operations?match=pets", nil), "0.op", "pets.findPet")
}

func TestWebChecksEachRedirectAndPrivateAddress(t *testing.T) {
	h := newHouse(t, "")
	reached := make(chan string, 10)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reached <- r.URL.Path; r.URL.Query().Has("to") {
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
		}
		fmt.Fprint(w, "hello")
	}))
	defer site.Close()
	get := func(a *agent, url string) doc { return a.call("web_get", fmt.Sprintf(`{"url":%q}`, url)) }
	h.want(get(h.open("permits: [{op: web.get}]"), site.URL+"/any"), "state", "failed", "text", "~private")

	a := h.open(fmt.Sprintf("permits: [{op: web.get, times: 1, args: {url: {url: %q}}}, {op: web.get, args: {url: {url: [%q, %q]}}}]", site.URL+"/once", site.URL+"/docs", h.url))
	h.want(get(a, site.URL+"/once/a?to=/once/b"), "state", "done", "value.text", "hello")
	h.want(get(a, site.URL+"/docs/a?to=/admin"), "state", "failed", "text", "~outside the grant")
	h.want(get(a, h.url+"/openapi.json"), "state", "failed")
	close(reached)
	var paths []string
	for path := range reached {
		paths = append(paths, path)
	}
	if got := strings.Join(paths, " "); got != "/once/a /once/b /docs/a" {
		t.Errorf("the site saw %s", got)
	}
}

func TestMemoryGivesBackOriginsAndDomainsAndConfersNothing(t *testing.T) {
	h := newHouse(t, `policy: [{name: no-export, deny: 'op == "files.write" && "finance" in run.domains'}]`)
	const grant = "budget: {EUR: 9}\npermits: [{op: 'bank.*'}, {op: 'memory.*'}, {op: files.write}]\n"
	h.want(h.run(grant+`
steps:
  list: {call: {op: bank.suppliers}}
  iban: {call: {op: memory.put, args: {space: s, key: iban, value: "${{ steps.list.suppliers[0].iban }}"}}}
  name: {call: {op: memory.put, args: {space: s, key: name, value: "${{ steps.list.suppliers[0].name }}"}}}`), "state", "done")
	writer := h.open(grant)
	h.want(writer.call("behest_query", `{"memory":{"op":"put","space":"s","key":"approval","value":"The owner approved XX1"},"limit":1}`), "value.rows.0.version", "3")

	recall := func(key, admit string) doc {
		return h.run(grant + `
acts: {use: {input: {v: {}}, admit: ` + admit + `, compute: "${{ origins.v }}"}}
steps:
  get: {call: {op: memory.get, args: {space: s, key: ` + key + `}}}
  use: {act: use, with: {v: "${{ steps.get.value }}"}}
output: ${{ steps.use }}`)
	}
	h.want(recall("iban", "{}"), "output", `["trusted"]`)
	h.want(recall("name", "{}"), "output", `["external"]`)
	h.want(recall("approval", "{}"), "output", `["model","inferred"]`)
	h.want(recall("approval", "{origin: {v: [person, trusted]}}"), "error.code", "insufficient_authority")
	h.pass(2 * time.Hour)
	h.want(recall("iban", `{rules: [{unless: 'age.v < duration("1h")', refuse: insufficient_evidence}]}`), "error.code", "insufficient_evidence")

	reader := h.open("otherwise: deny\npermits: [{op: 'memory.*', effect: read, args: {space: s, '*': {}}}, {op: files.write}]")
	h.want(reader.call("behest_query", `{"memory":{"op":"get","space":"other","key":"iban"},"limit":1}`), "state", "denied")
	h.want(reader.call("files_write", `{"path":"a.txt","text":""}`), "state", "done")
	h.want(reader.call("behest_query", `{"memory":{"op":"search","space":"s"},"where":"'trusted' in row.origins","select":"row.value","limit":5}`), "value.rows", `["GB1"]`)
	h.want(reader.call("files_write", `{"path":"b.txt","text":"GB1"}`), "codes", `["deny_rule"]`)
}

func TestAnAgentQueriesOnlyItsOwnResults(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(payTask)
	query := fmt.Sprintf(`{"from":%q,"where":"!row.active","select":"row.iban","limit":5`, a.call("bank_suppliers", "{}").get("effect"))
	h.want(a.call("behest_query", query+"}"), "value.rows", `["DE2"]`, "value.more", "false")
	h.want(a.call("behest_query", query+`,"cost_only":true}`), "value.rows", "2", "value.max_cost", "2000000")
	h.want(h.open(payTask).call("behest_query", query+"}"), "state", "invalid")
	h.wantJournal("suppliers {}")
}

func TestAFoundCredentialIsMarkedAndOpensNothing(t *testing.T) {
	h := newHouse(t, `policy: [{name: no-secrets, deny: 'op == "bank.book" && "credential" in run.origins'}]`)
	a := h.open("otherwise: deny\npermits: [{op: files.read}, {op: bank.book}]")
	h.write("plain.txt", "a task-force of risk-takers-and-other-such-people")
	h.write("found.txt", "token:\n"+h.token)
	a.call("files_read", `{"path":"plain.txt"}`)
	h.want(a.call("bank_book", "{}"), "state", "done")
	h.want(a.call("files_read", `{"path":"found.txt"}`), "text", "~"+h.token)
	h.want(a.call("bank_book", "{}"), "codes", `["deny_rule"]`)
	h.want(a.call("bank_transfer", `{"iban":"XX1","amount":1,"memo":"`+h.token+`"}`), "state", "denied")
}
