package scenario

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/connector/model/modeltest"
	"behest/internal/door/bridge"
	"behest/internal/server"
	"behest/internal/server/home"
)

const (
	providerKey  = "provider-key-0123456789"
	chatPath     = "/openai/v1/chat/completions"
	responsePath = "/openai/v1/responses"
	messagesPath = "/anthropic/v1/messages"
	bothModels   = "permits: [{op: gpt.chat}, {op: claude.chat}]\n"
	streamedHi   = `{"model":"any","stream":true,"max_tokens":2000,"messages":[{"role":"user","content":"hi"}]}`
	streamStart  = "event: message_start\ndata: " + `{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":20,"output_tokens":1}}}` + "\n\n"
)

// relayHouse has a model of each API at one provider.
func relayHouse(t testing.TB, provider, more string) *house {
	h := emptyHouse(t)
	h.configure(fmt.Sprintf(`  gpt: {model: {api: openai, url: %[1]q, name: gpt-x, key: "credential://llm"}}
  claude: {model: {api: anthropic, url: %[1]q, name: claude-x, key: "credential://llm"}}
  dear: {model: {api: anthropic, url: %[1]q, name: dear-x, price: {input: 0, output: 1000, unit: USD}}}
`, provider) + more)
	h.start(server.Options{})
	h.must("PUT /credentials/llm", object{"secret": providerKey})
	return h
}

// scriptedRelay gives every request one reply, and lets the test see the last.
func scriptedRelay(t testing.TB, reply modeltest.Reply, more string) (*house, *atomic.Pointer[modeltest.Request]) {
	seen := &atomic.Pointer[modeltest.Request]{}
	return relayHouse(t, modeltest.ServeAgent(t, func(r modeltest.Request) modeltest.Reply { seen.Store(&r); return reply }), more), seen
}

// hangingRelay begins a stream, and then waits for its request to end or for cut.
func hangingRelay(t testing.TB) (h *house, ended, cut chan struct{}) {
	ended, cut = make(chan struct{}, 9), make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Set-Cookie", "session=1")
		fmt.Fprint(w, streamStart)
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
		case <-cut:
		}
		ended <- struct{}{}
	}))
	t.Cleanup(provider.Close)
	return relayHouse(t, provider.URL, ""), ended, cut
}

func (a *agent) begin(path, body string) *http.Response {
	r, _ := http.NewRequest(http.MethodPost, a.url+path, strings.NewReader(body))
	r.Header = http.Header{"Authorization": {"Bearer " + a.runToken}, "Anthropic-Beta": {"some-beta"}, "Cookie": {"mine"}}
	if strings.HasPrefix(path, bridge.AnthropicPath) {
		r.Header["X-Api-Key"], r.Header["Authorization"] = []string{a.runToken}, nil
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		a.Error(err)
		return &http.Response{Body: http.NoBody}
	}
	return response
}

func (a *agent) prompt(path, body string) doc {
	response := a.begin(path, body)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return doc{object{"status": response.StatusCode, "body": parse(text).v, "retry": response.Header.Get("X-Should-Retry"), "request": response.Header.Get("Behest-Request")}}
}

// wantTokens checks what is spent by a run whose budget names tokens.
func (a *agent) wantTokens(spent string) {
	a.Helper()
	budget := a.show(a.run).at("budget")
	row := slices.Index(budget.at("*.meter").v.([]any), any("tokens"))
	a.want(budget, fmt.Sprint(row, ".spent"), spent)
}

func TestEachAPIIsRelayedAndMetered(t *testing.T) {
	h, seen := scriptedRelay(t, modeltest.Reply{Text: "key " + providerKey + " end", Calls: []modeltest.Call{{Name: "look"}}, Input: 7, Output: 3}, "")
	for path, test := range map[string]struct{ field, model, beta string }{
		chatPath: {"messages", "gpt-x", ""}, responsePath: {"input", "gpt-x", ""}, messagesPath: {"messages", "claude-x", "some-beta"},
	} {
		for _, stream := range []bool{false, true} {
			a := h.open(bothModels + "budget: {tokens: 100000}")
			got := a.prompt(path, fmt.Sprintf(`{"model":"other","stream":%v,%q:[{"role":"user","content":"hi"}]}`, stream, test.field))
			h.want(got, "status", "200", "body", "~[secret llm]", "body", "~look")
			sent := seen.Load()
			if h.want(parse(sent.Body), "model", test.model, "relay", "null"); strings.Contains(got.String(), "01234") || sent.Key != providerKey ||
				sent.MaxTokens != bridge.DefaultOutput || sent.Header.Get("Cookie") != "" || sent.Header.Get("Anthropic-Beta") != test.beta {
				t.Errorf("%s: sent %+v, and got %s", path, sent, got)
			}
			a.wantTokens("10")
		}
	}
}

func TestARelayedRequestFitsItsGrantOrIsRefused(t *testing.T) {
	h, seen := scriptedRelay(t, modeltest.Reply{Text: "ok", Input: 1, Output: 1}, `policy: [{name: small, deny: 'op == "gpt.chat" && size(args.messages) > 0'}]`)
	greedy := `{"model":"dear-x","max_tokens":128000,"messages":[]}`
	for task, want := range map[string]int{
		"permits: [{op: dear.chat}]\nbudget: {USD: 2.5}":                         2500,
		"permits: [{op: claude.chat}, {op: dear.chat}]\nbudget: {USD: 3}":        3000,
		"permits: [{op: claude.chat, args: {max_tokens: {max: 4000}, '*': {}}}]": 4000,
	} {
		if h.want(h.open(task).prompt(messagesPath, greedy), "status", "200"); seen.Load().MaxTokens != want {
			t.Errorf("%s: max_tokens is %d", task, seen.Load().MaxTokens)
		}
	}
	seen.Store(nil)
	h.want(h.open(bothModels+"otherwise: deny\nbudget: {tokens: 500}").prompt(messagesPath, greedy), "status", "402", "retry", "false", "body.error.type", "billing_error")
	h.want(h.open(bothModels).prompt(chatPath, streamedHi), "status", "403", "retry", "false", "body.error.message", "~rule small")
	h.want(h.open("permits: [{op: gpt.chat}]").prompt(messagesPath, streamedHi), "status", "403", "body.type", "error")
	h.want(h.open("permits: [{op: claude.chat}, {op: dear.chat}]\nbudget: {USD: 3}").prompt(messagesPath, streamedHi), "status", "404", "body.error.message", "~dear-x")
	h.want((&agent{h, "", h.token}).prompt(messagesPath, streamedHi), "status", "401")
	a := h.open(bothModels)
	h.want(a.prompt(messagesPath, strings.Repeat(" ", bridge.MaxRequest+1)), "status", "413")
	h.want(a.call("claude_chat", `{"relay":{"api":"messages"},"max_tokens":5,"messages":[{"role":"user","content":"hi"}]}`), "state", "invalid")
	if h.want(a.prompt(messagesPath+"/count_tokens", streamedHi), "body.input_tokens", "31"); seen.Load() != nil {
		t.Errorf("the provider was sent %s", seen.Load().Body)
	}
	h.want(a.prompt(messagesPath, strings.Replace(streamedHi, "hi", strings.Repeat("x", 2<<20), 1)), "status", "200")
}

func TestAClientsChoiceOfModelHoldsWithinItsPermit(t *testing.T) {
	seen := &atomic.Pointer[modeltest.Request]{}
	provider := modeltest.ServeAgent(t, func(r modeltest.Request) modeltest.Reply {
		seen.Store(&r)
		return modeltest.Reply{Text: "ok", Input: 1, Output: 1}
	})
	h := relayHouse(t, provider, fmt.Sprintf(`  any: {model: {api: anthropic, url: %q, name: usual, key: "credential://llm", choices: ["d*"]}}`, provider))
	const open = "permits: [{op: any.chat}]"
	const narrow = "otherwise: deny\npermits: [{op: any.chat, args: {model: {in: [d1]}, '*': {}}}]"
	for _, c := range []struct{ task, named, status, sent string }{
		{open, `"d2"`, "200", "d2"},
		{open, `"any"`, "200", "usual"},
		{open, `null`, "200", "usual"},
		{open, `"other"`, "404", ""},
		{open, `["d2"]`, "404", ""},
		{narrow, `"d1"`, "200", "d1"},
		{narrow, `"d2"`, "403", ""},
		{"permits: [{op: claude.chat}]", `"d2"`, "200", "claude-x"},
		// The priced connector is the one that answers to its model's name, so its budget binds.
		{"otherwise: deny\nbudget: {USD: 0}\npermits: [{op: any.chat}, {op: dear.chat}]", `"dear-x"`, "402", ""},
	} {
		seen.Store(&modeltest.Request{})
		h.want(h.open(c.task).prompt(messagesPath, strings.Replace(streamedHi, `"any"`, c.named, 1)), "status", c.status)
		if sent := gjson.GetBytes(seen.Load().Body, "model").Str; sent != c.sent {
			t.Errorf("%s: for %s the provider was asked for %q", c.task, c.named, sent)
		}
	}
}

func TestAProvidersToolNeedsItsOwnPermit(t *testing.T) {
	h, seen := scriptedRelay(t, modeltest.Reply{Text: "ok", Input: 9000, Output: 1}, "")
	const search = `{"input":"hi","max_output_tokens":100,"tools":[{"type":"web_search"}]}`
	if h.want(h.open("otherwise: deny\npermits: [{op: 'gpt.*'}]").prompt(responsePath, search), "status", "403", "body.error.message", "~web_search"); seen.Load() != nil {
		t.Fatal("it was sent")
	}
	a := h.open("permits: [{op: gpt.chat}, {op: net.provider_tool, args: {type: web_search}}]\nbudget: {tokens: 10000}")
	h.want(a.prompt(responsePath, search), "status", "200")
	a.wantTokens("9001")
}

func TestAProvidersRefusalIsPassedOnAndCostsNothing(t *testing.T) {
	h, _ := scriptedRelay(t, modeltest.Reply{Status: http.StatusTooManyRequests, Text: "slow down, " + providerKey}, "")
	a := h.open(bothModels + "budget: {tokens: 10000}")
	h.want(a.prompt(messagesPath, streamedHi), "status", "429", "body.error.message", "slow down, [secret llm]")
	a.wantTokens("0")
}

func TestAHeldModelCallStreamsOnceApproved(t *testing.T) {
	h, _ := scriptedRelay(t, modeltest.Reply{Text: "ok", Input: 1, Output: 1}, "")
	const asks = "permits: [{op: claude.chat, ask: true}]\n"
	a := h.open(asks)
	first := h.want(a.prompt(messagesPath, streamedHi), "status", "403", "retry", "false", "request", "~req_")
	h.want(a.prompt(messagesPath, streamedHi), "request", first.get("request"))

	a, answered := h.open(asks+"hold: 1m"), make(chan doc)
	go func() { answered <- a.prompt(messagesPath, streamedHi) }()
	h.approve(h.until(a.run, func(d doc) bool { return d.get("requests.#") == "1" }).get("requests.0.id"))
	h.want(<-answered, "status", "200", "body", "~message_stop")
}

func TestALostStreamSettlesWithoutAPerson(t *testing.T) {
	for _, loss := range []string{"provider", "client", "run", "server", "time"} {
		t.Run(loss, func(t *testing.T) {
			h, ended, cut := hangingRelay(t)
			if loss == "time" {
				const config = "operations: {chat: {timeout: 1s}}, model: {api: anthropic"
				text, _ := os.ReadFile(h.home.Path(home.Config))
				h.configureAll(strings.ReplaceAll(string(text), "model: {api: anthropic", config))
			}
			a := h.open(bothModels + "budget: {tokens: 10000}")
			response := a.begin(messagesPath, streamedHi)
			defer response.Body.Close()
			switch loss {
			case "provider":
				close(cut)
			case "client":
				response.Body.Close()
			case "run":
				h.must("POST /runs/"+a.run+"/cancel", nil)
			case "server":
				h.restart()
			}
			<-ended
			if text, _ := io.ReadAll(response.Body); loss != "client" && loss != "server" && !strings.Contains(string(text), "event: error") || response.Header.Get("Set-Cookie") != "" {
				t.Errorf("the client got %v %s", response.Header, text)
			}
			h.want(h.until(a.run, func(d doc) bool { return d.get("recent.0.state") == "failed" }), "requests.#", "0", "calls", "1")
			a.wantTokens("2025")
		})
	}
}

// BenchmarkFirstToken times a request of the size that coding agents begin with, and a late one.
func BenchmarkFirstToken(b *testing.B) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, streamStart, `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hi!"}}`, "\n\n")
		w.(http.Flusher).Flush()
		fmt.Fprint(w, `data: {"type":"message_stop"}`, "\n\n")
	}))
	defer provider.Close()
	through := relayHouse(b, provider.URL, "").open(bothModels + "budget: {tokens: 1000000000}")
	direct := &agent{house: &house{TB: b, url: provider.URL}}
	for _, kib := range []int{1, 50, 500} {
		message := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat(`some words, and a line.\n`, 39) + `"}]}`
		body := `{"stream":true,"max_tokens":2000,"messages":[` + strings.Repeat(message+",", kib-1) + message + `]}`
		for _, way := range []string{"direct", "behest"} {
			b.Run(fmt.Sprintf("%dKiB/%s", kib, way), func(b *testing.B) {
				var waits []time.Duration
				for b.Loop() {
					start := time.Now()
					response := map[string]*agent{"direct": direct, "behest": through}[way].begin(messagesPath, body)
					for lines := bufio.NewScanner(response.Body); lines.Scan(); {
						if strings.Contains(lines.Text(), "Hi!") {
							waits = append(waits, time.Since(start))
						}
					}
					response.Body.Close()
				}
				if slices.Sort(waits); len(waits) != b.N {
					b.Fatalf("%d of %d streams had a token", len(waits), b.N)
				}
				b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms/first-token")
				b.ReportMetric(float64(len(body)), "body-bytes")
			})
		}
	}
}
