package scenario

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/server"
)

// vendor is an HTTP API and an MCP server that answer as real ones do, and count what they receive.
type vendor struct {
	mu       sync.Mutex
	received map[string]int
}

func (v *vendor) count(what string) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.received[what]
}

func (v *vendor) note(what string) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.received[what]++
	return v.received[what]
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch nth := v.note(r.URL.Path); r.URL.Path {
	case "/mcp":
		v.serveMCP(w, r)
	case "/chat":
		fmt.Fprint(w, `{"ok":false,"error":"channel_not_found"}`)
	case "/charge":
		fmt.Fprint(w, `{"state":"declined"}`)
	case "/odd":
		fmt.Fprint(w, `{"iban":"DE02","rate":NaN}`)
	case "/deep":
		fmt.Fprint(w, strings.Repeat("[", 64)+strings.Repeat("]", 64))
	case "/lost":
		w.WriteHeader(499)
	case "/limited":
		if nth == 1 {
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusForbidden)
		}
	case "/contents/src/main.go":
		w.Header().Set("ETag", `"v1"`)
		if r.Method == http.MethodPut && r.Header.Get("If-Match") != `"v1"` {
			w.WriteHeader(http.StatusPreconditionFailed)
		}
		fmt.Fprint(w, `{"text":"package main"}`)
	default:
		http.NotFound(w, r)
	}
}

func (v *vendor) serveMCP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := gjson.ParseBytes(body)
	name := request.Get("params.name").Str
	v.note(name)
	reply, known := map[string]string{
		"initialize":     `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`,
		"tools/list":     `"result":{"nextCursor":"again","tools":[{"name":"pay","inputSchema":{}},{"name":"odd","inputSchema":{}},{"name":"nan","inputSchema":{"default":NaN}}]}`,
		"tools/call pay": `"error":{"code":-32602,"message":"Invalid tools/call result"}`,
		"tools/call odd": `"result":{"structuredContent":{"id":1,"id":2}}`,
	}[strings.TrimSpace(request.Get("method").Str+" "+name)]
	if !known {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.Get("id").Raw, reply)
}

const vendorConfig = `
hold: 0s
connectors:
  tools:
    mcp: {url: $VENDOR/mcp}
    operations:
      pay: {cost: {amount: 100, unit: EUR}}
  api:
    http: {url: $VENDOR}
    operations:
      chat: {method: POST, path: /chat}
      charge: {method: POST, path: /charge, fails_when: 'body.state != "paid"'}
      odd_write: {method: POST, path: /odd}
      odd_read: {method: GET, path: /odd, effect: read}
      deep: {method: POST, path: /deep, response_headers: ETag}
      lost: {method: POST, path: /lost}
      limited: {method: GET, path: /limited, effect: read}
      get: {method: GET, path: "/contents/{+path}", effect: read, response_headers: [ETag]}
      put: {method: PUT, path: "/contents/{+path}", input: {If-Match: {type: string}}, headers: [If-Match]}
`

func vendorHouse(t *testing.T) (h *house, v *vendor, config string) {
	v = &vendor{received: map[string]int{}}
	upstream := httptest.NewServer(v)
	t.Cleanup(upstream.Close)
	h = emptyHouse(t)
	config = strings.ReplaceAll(vendorConfig, "$VENDOR", upstream.URL)
	h.configureAll(config)
	h.start(server.Options{})
	return h, v, config
}

func TestAnMCPErrorAfterTheWorkKeepsItsCharges(t *testing.T) {
	h, v, _ := vendorHouse(t)
	a := h.open("otherwise: deny\nbudget: {EUR: 100}\npermits: [{op: tools.pay}]")
	h.want(a.call("tools_pay", `{"n":1}`), "state", "failed", "text", "Invalid tools/call result")
	h.want(a.call("tools_pay", `{"n":2}`), "state", "denied")
	if paid := v.count("pay"); paid != 1 {
		t.Errorf("it paid %d times under a budget for one", paid)
	}
}

func TestAnHTTPCallIsRecordedAsItsAnswerSays(t *testing.T) {
	h, v, _ := vendorHouse(t)
	a := h.open(`permits: [{op: "api.*"}]`)
	h.want(a.call("api_chat", `{}`), "state", "failed", "value.body.error", "channel_not_found")
	h.want(a.call("api_charge", `{}`), "state", "failed", "text", "~fails_when holds")
	// With its headers, this result nests deeper than the tests' parser reads.
	if deep := a.call("api_deep", `{}`).String(); !strings.Contains(deep, `"state":"done"`) {
		t.Errorf("the deepest body gives %s", deep)
	}
	h.want(a.call("api_lost", `{}`), "state", "in_doubt")

	held := h.want(a.call("api_limited", `{}`), "state", "waiting", "codes", `["throttled"]`)
	h.pass(2 * time.Minute)
	h.until(a.run, func(doc) bool { return a.wait(held.get("effect")).get("state") == "done" })
	if lost, limited := v.count("/lost"), v.count("/limited"); lost != 1 || limited != 2 {
		t.Errorf("the write in doubt was sent %d times, and the throttled read %d", lost, limited)
	}
}

func TestAWriteWithAnOddAnswerIsDoneAndGivesNoFields(t *testing.T) {
	h, v, _ := vendorHouse(t)
	a := h.open("otherwise: deny\npermits: [{op: api.odd_write}, {op: tools.odd}]")
	h.want(a.call("api_odd_write", `{}`), "state", "done", "value.$unreadable.text", `{"iban":"DE02","rate":NaN}`, "value.iban", "null")
	h.want(a.call("tools_odd", `{}`), "state", "done", "text", "~cannot be read", "value.id", "null")

	h.want(h.run(`
permits: [{op: api.odd_write}, {op: api.chat}]
steps:
  first: {call: {op: api.odd_write}}
  second: {if: 'steps.first.iban == "DE02"', call: {op: api.chat}}
`), "state", "failed")
	if v.count("/odd") != 2 || v.count("/chat") != 0 {
		t.Errorf("the vendor received %v", v.received)
	}
}

func TestAReadWithAnOddAnswerFailsOnce(t *testing.T) {
	h, v, _ := vendorHouse(t)
	h.want(h.open("permits: [{op: api.odd_read}]").call("api_odd_read", `{}`), "state", "failed", "text", "~the upstream must correct it")
	if sends := v.count("/odd"); sends != 1 {
		t.Errorf("it was sent %d times", sends)
	}
}

func TestAnETagGoesFromAReadToAWrite(t *testing.T) {
	h, _, _ := vendorHouse(t)
	h.want(h.run(`
permits: [{op: api.get}, {op: api.put}]
steps:
  file: {call: {op: api.get, args: {path: src/main.go}}}
  saved: {call: {op: api.put, args: {path: src/main.go, If-Match: "${{ steps.file.headers.etag }}"}}}
output: ${{ steps.file.body.text }}
`), "state", "done", "output", "package main")
}

func TestSettingsForRepliesApplyAtOnceAndAreNoAccountEvent(t *testing.T) {
	h, _, config := vendorHouse(t)
	a := h.open(`permits: [{op: "api.*"}]`)
	h.want(a.call("api_get", `{"path":"src/main.go"}`), "state", "done")
	h.configureAll(strings.Replace(config, "http: {", `http: {fails_when: "has(body.text)", `, 1))
	h.want(a.call("api_get", `{"path":"src/main.go"}`), "state", "failed", "text", "~fails_when holds")
}

func TestBytesThatAreNoTextHideNoCredential(t *testing.T) {
	h := emptyHouse(t)
	// This is a page in Latin-1 that quotes a header as a URL would have it.
	h.bank.mux.HandleFunc("POST /echo/{kind}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/"+r.PathValue("kind"))
		fmt.Fprintf(w, "{\"page\":\"caf\xe9\",\"retry\":\"?key=%s\"}", url.QueryEscape(r.Header.Get("X-Key")))
	})
	h.configure(`  shop: {http: {url: $BANK, headers: {X-Key: "credential://shop"}}, operations: {echo: {method: POST, path: "/echo/{kind}"}}}`)
	h.start(server.Options{})
	h.must("PUT /credentials/shop", object{"secret": "pass/word+of=the/shop"})
	a := h.open("permits: [{op: shop.echo}]")

	binary := a.call("shop_echo", `{"kind":"xml"}`)
	page, err := base64.StdEncoding.DecodeString(binary.get("value.base64"))
	if err != nil || string(page) != "{\"page\":\"caf\xe9\",\"retry\":\"?key=[secret shop]\"}" {
		t.Errorf("the agent can decode %q, %v", page, err)
	}
	h.want(binary, "value.size", fmt.Sprint(len(page)))
	h.want(a.call("shop_echo", `{"kind":"json"}`), "value.$unreadable.text", `{"page":"caf\xe9","retry":"?key=[secret shop]"}`)
}
