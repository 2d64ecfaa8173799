package scenario

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector/model/modeltest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// billingHouse has a model with the given settings, whose provider answers every request with one usage.
func billingHouse(t *testing.T, settings, usage string) (*house, *wiretap) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, `{"type":"message","stop_reason":"end_turn","choices":[{"finish_reason":"stop","message":{}}],"usage":%s}`, usage)
	}))
	t.Cleanup(provider.Close)
	tap := tapProvider(t, provider.URL)
	return newHouse(t, fmt.Sprintf("  llm: {model: {%s, name: small, url: %q}}\n", settings, tap.url)), tap
}

func (a *agent) wantSpent(meter, spent string) {
	a.Helper()
	budget := a.show(a.run).at("budget")
	row := slices.Index(budget.at("*.meter").v.([]any), any(meter))
	got, _ := value.ParseDecimal(budget.get(fmt.Sprint(row, ".spent")))
	if want, _ := value.ParseDecimal(spent); got.Cmp(want) != 0 {
		a.Errorf("%s %s were spent, and not %s", got, meter, spent)
	}
}

const (
	anyModelCall = "otherwise: deny\npermits: [{op: llm.chat}, {op: net.provider_tool}]\n"
	dollarPrices = "price: {input: 1, output: 10, unit: USD"
)

func TestReasoningThatOnlyTheTotalCountsIsCharged(t *testing.T) {
	h, tap := billingHouse(t, "api: openai", `{"prompt_tokens":10,"completion_tokens":10,"total_tokens":4020}`)
	a := h.open(anyModelCall + "budget: {tokens: 9000}")
	for range 5 {
		a.prompt(chatPath, `{"max_tokens":4100,"messages":[]}`)
	}
	a.wantTokens("8040")
	if bodies, _ := tap.seen(); len(bodies) != 2 {
		t.Errorf("the provider billed %d requests of 4020 tokens", len(bodies))
	}
}

func TestCachedTokensHaveTheirOwnPrices(t *testing.T) {
	const (
		anthropic = `{"input_tokens":1,"output_tokens":0,"cache_read_input_tokens":1000,"cache_creation_input_tokens":110,
			"cache_creation":{"ephemeral_5m_input_tokens":100,"ephemeral_1h_input_tokens":10}}`
		openAI = `{"input_tokens":1111,"output_tokens":0,"input_tokens_details":{"cached_tokens":1000,"cache_write_tokens":110,
			"cache_write_tokens_details":{"ttl_30m_tokens":100,"ttl_12h_tokens":10}}}`
	)
	for name, test := range map[string]struct{ api, prices, path, body, usage, spent string }{
		"Anthropic's ratios": {"anthropic", "", messagesPath, "{}", anthropic, "0.000246"},
		"OpenAI's ratios":    {"openai", "", responsePath, "{}", openAI, "0.000251"},
		"the operator's":     {"anthropic", ", cache_read: 0, cache_write: 2, cache_write_1h: 7", messagesPath, "{}", anthropic, "0.000271"},
		"a write of unknown length": {"anthropic", "", messagesPath, `{"cache_control":{"ttl":"1h"}}`,
			`{"input_tokens":0,"output_tokens":0,"cache_creation_input_tokens":10}`, "0.000020"},
	} {
		t.Run(name, func(t *testing.T) {
			h, _ := billingHouse(t, "api: "+test.api+", "+dollarPrices+test.prices+"}", test.usage)
			a := h.open(anyModelCall + "budget: {USD: 1}")
			h.want(a.prompt(test.path, test.body), "status", "200")
			a.wantSpent("USD", test.spent)
		})
	}
}

func TestAReservationCoversTheDearestCaching(t *testing.T) {
	h, _ := billingHouse(t, "api: anthropic, price: {input: 1000, output: 0, unit: USD}", `{"input_tokens":1,"output_tokens":1}`)
	// The prompt may be 10,000 tokens: 10 USD as it is, 12.50 written for minutes, and 20 for an hour.
	for _, test := range []struct{ budget, control, status string }{
		{"11", "null", "200"}, {"12", `{"type":"ephemeral"}`, "402"}, {"13", `{"type":"ephemeral"}`, "200"},
		{"19", `{"ttl":"1h"}`, "402"}, {"21", `{"ttl":"1h"}`, "200"},
	} {
		body := fmt.Sprintf(`{"max_tokens":1,"system":[{"text":%q,"cache_control":%s}]}`, strings.Repeat("x", 10_000), test.control)
		h.want(h.open(anyModelCall+"budget: {USD: "+test.budget+"}").prompt(messagesPath, body), "status", test.status)
	}
}

func TestAnAdvisorIsTheOperatorsChoiceAndIsCharged(t *testing.T) {
	const usage = `{"input_tokens":10,"output_tokens":10,"iterations":[{"type":"message","input_tokens":10,"output_tokens":10},
		{"type":"advisor_message","input_tokens":3000,"output_tokens":1000}]}`
	for advisor, want := range map[string]struct{ model, spent string }{
		"": {"small", "0.013110"},
		", advisor: {name: large, price: {input: 5, output: 50}}": {"large", "0.065110"},
	} {
		t.Run(want.model, func(t *testing.T) {
			h, tap := billingHouse(t, "api: anthropic, "+dollarPrices+"}"+advisor, usage)
			a := h.open(anyModelCall + "budget: {USD: 100, tokens: 10000000}")
			h.want(a.prompt(messagesPath, `{"max_tokens":2000,"tools":[{"type":"advisor_20260301","name":"advisor","model":"dearest","max_uses":2}]}`), "status", "200")
			h.want(parse([]byte(tap.last())), "tools.0.model", want.model, "tools.0.max_uses", "2", "tools.0.max_tokens", "2000")
			a.wantTokens("4020")
			a.wantSpent("USD", want.spent)
		})
	}
}

func TestAProvidersToolIsHeldToTheUsesThatABudgetLeaves(t *testing.T) {
	for api, test := range map[string]struct{ path, body, limit string }{
		"openai":    {responsePath, `{"max_output_tokens":100,"tools":[{"type":"web_search"}]}`, "max_tool_calls"},
		"anthropic": {messagesPath, `{"max_tokens":100,"tools":[{"type":"web_search_20250305"}]}`, "tools.0.max_uses"},
	} {
		t.Run(api, func(t *testing.T) {
			h, tap := billingHouse(t, "api: "+api, `{"input_tokens":1,"output_tokens":1}`)
			for budget, uses := range map[string]string{"1000000": "8", "30000": "2", "12000": "1"} {
				h.want(h.open(anyModelCall+"budget: {tokens: "+budget+"}").prompt(test.path, test.body), "status", "200")
				h.want(parse([]byte(tap.last())), test.limit, uses)
			}
			h.want(h.open(anyModelCall+"budget: {tokens: 5000}").prompt(test.path, test.body), "status", "402")
		})
	}
}

func TestAClientsKeysKeepTheirOrderWhenHeldAndLowered(t *testing.T) {
	tap := tapProvider(t, modeltest.ServeAgent(t, func(modeltest.Request) modeltest.Reply { return text("ok") }))
	h := relayHouse(t, tap.url, "")
	const rest = `{"tools":[{"type":"function","function":{"parameters":{"type":"object","properties":{"z":{},"a":{}}},"name":"f"}}],"model":"gpt-x",` +
		`"response_format":{"type":"json_schema","json_schema":{"schema":{"properties":{"reasoning":{},"answer":{"b":1.50,"a":2}}},"name":"r"}},` +
		`"messages":[{"role":"user","content":"<hi>"}],"max_tokens":`
	a := h.open("hold: 1m\npermits: [{op: gpt.chat, ask: true}]\nbudget: {tokens: 3000}")
	answered := make(chan doc)
	go func() { answered <- a.prompt(chatPath, rest+"128000}") }()
	h.approve(h.until(a.run, func(d doc) bool { return d.get("requests.#") == "1" }).get("requests.0.id"))
	h.want(<-answered, "status", "200")
	if lowered, same := strings.CutPrefix(tap.last(), rest); !same || len(lowered) != len("2500}") {
		t.Errorf("the provider was sent %s", tap.last())
	}
}

func TestBodyAddsFieldsAndAllowAdmitsThem(t *testing.T) {
	h, tap := billingHouse(t, "api: openai, allow: [repeat_penalty, chat_template_kwargs], body: {temperature: 0, chat_template_kwargs: {think: false, also: 1}}",
		`{"prompt_tokens":1,"completion_tokens":1}`)
	a := h.open(anyModelCall)
	h.want(a.prompt(chatPath, `{"temperature":1,"repeat_penalty":1.1,"chat_template_kwargs":{"tone":"dry","think":true}}`), "status", "200")
	h.want(parse([]byte(tap.last())), "temperature", "0", "repeat_penalty", "1.1")
	if !strings.Contains(tap.last(), `{"tone":"dry","think":false,"also":1}`) {
		t.Errorf("the provider was sent %s", tap.last())
	}
	h.want(a.prompt(chatPath, `{"mirostat":1}`), "status", "400", "body.error.message", "~allow under the connector llm")
	h.want(h.run("permits: [{op: llm.chat}]\nsteps: {a: {model: {connector: llm, prompt: Greet.}}}"), "state", "done")
	h.want(parse([]byte(tap.last())), "chat_template_kwargs.think", "false", "max_tokens", "1024")
}

func TestASpentQuotaIsNamedAtOnceWithTheProvidersHeaders(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		w.Header().Set("X-Ratelimit-Remaining-Tokens", "0")
		w.Header().Set("Anthropic-Organization-Id", "private")
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"type":"error","error":{"type":"rate_limit_error","message":"over the cap","details":{"error_code":"enforced_spend_limit_reached"}}}`)
	}))
	t.Cleanup(provider.Close)
	h := relayHouse(t, provider.URL, "")
	a := h.open(bothModels + "budget: {tokens: 10000}")
	for range 2 {
		response := a.begin(messagesPath, streamedHi)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		got := response.Header
		if response.StatusCode != http.StatusTooManyRequests || !strings.Contains(string(body), "enforced_spend_limit_reached") || got.Get("X-Should-Retry") != "false" ||
			got.Get("Anthropic-Ratelimit-Unified-Status") != "rejected" || got.Get("X-Ratelimit-Remaining-Tokens") != "0" || got.Get("Anthropic-Organization-Id") != "" {
			t.Errorf("%d %v %s", response.StatusCode, got, body)
		}
	}
	a.wantTokens("0")
	h.want(h.run(bothModels+"steps: {a: {model: {connector: claude, prompt: Greet.}}}"), "state", "failed", "error.message", "~quota is spent: the provider answered 429: over the cap")
}

func TestAClientIsRefusedAtOnceWhileItsProviderAsksForALongPause(t *testing.T) {
	var sent atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if sent.Add(1) > 1 {
			fmt.Fprint(w, `{"usage":{"input_tokens":1,"output_tokens":2}}`)
			return
		}
		w.Header().Set("Retry-After", "280000")
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"type":"error","error":{"type":"rate_limit_error","message":"weekly quota"}}`)
	}))
	t.Cleanup(provider.Close)
	h := relayHouse(t, provider.URL, "")
	a := h.open(bothModels + "expires: 24h\nbudget: {tokens: 10000}")
	h.want(a.prompt(messagesPath, streamedHi), "status", "429", "retry", "false", "body.error.message", "weekly quota")

	h.pass(20 * time.Minute)
	h.want(a.prompt(messagesPath, streamedHi), "status", "429", "retry", "false",
		"body.error.type", "rate_limit_error", "body.error.message", "~claude has asked for no calls until")
	response := a.begin(messagesPath, streamedHi)
	response.Body.Close()
	// The pause is cut to an hour, of which 40 minutes are left.
	if wait, _ := strconv.Atoi(response.Header.Get("Retry-After")); wait <= 30*60 || wait > 40*60 {
		t.Errorf("Retry-After is %q", response.Header.Get("Retry-After"))
	}
	if sent.Load() != 1 {
		t.Errorf("the provider got %d requests during its pause", sent.Load()-1)
	}
	a.wantTokens("0")

	h.pass(40 * time.Minute)
	h.want(a.prompt(messagesPath, streamedHi), "status", "200")
	a.wantTokens("3")
}

func TestAModelCallThatIsLostIsChargedForEachSend(t *testing.T) {
	// Input is free, so a lost send keeps the price of max_tokens, 1 USD, and the reply costs 0.10.
	const task = "otherwise: deny\nbudget: {USD: %s}\npermits: [{op: llm.chat}]\nsteps: {a: {model: {connector: llm, prompt: Greet., max_tokens: 100}}}"
	for budget, want := range map[string]struct {
		sends        int32
		state, spent string
	}{
		"10":  {3, "done", "2.1"},
		"2.5": {2, "waiting", "2"},
	} {
		t.Run(budget, func(t *testing.T) {
			var sent atomic.Int32
			provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPost {
					return
				}
				_, _ = io.Copy(io.Discard, r.Body)
				if sent.Add(1) < operation.MaxSends {
					panic(http.ErrAbortHandler)
				}
				fmt.Fprint(w, `{"choices":[{"finish_reason":"stop","message":{"content":"hi"}}],"usage":{"prompt_tokens":5,"completion_tokens":10}}`)
			}))
			t.Cleanup(provider.Close)
			h := newHouse(t, fmt.Sprintf("  llm: {model: {api: openai, name: m, url: %q, price: {input: 0, output: 10000, unit: USD}}}\n", provider.URL))
			run := h.issue(fmt.Sprintf(task, budget))
			h.until(run, func(d doc) bool { return d.get("state") == "done" || d.get("requests.#") != "0" })
			h.want(h.settled(run), "state", want.state)
			(&agent{house: h, run: run}).wantSpent("USD", want.spent)
			if sent.Load() != want.sends {
				t.Errorf("the provider got %d requests", sent.Load())
			}
		})
	}
}

func TestAClientIsToldOfOllamasCut(t *testing.T) {
	const rest = `"system_fingerprint":"fp_ollama","usage":{"prompt_tokens":500,"completion_tokens":1}}`
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"stream":true`) {
			fmt.Fprint(w, `{`+rest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: {"+rest+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(provider.Close)
	h := relayHouse(t, provider.URL, "")
	a := h.open(bothModels + "budget: {tokens: 100000}")
	long := fmt.Sprintf(`"messages":[{"role":"user","content":%q}]}`, strings.Repeat("word ", 1000))
	h.want(a.prompt(chatPath, `{`+long), "status", "400", "body.error.code", "context_length_exceeded")
	if streamed := a.prompt(chatPath, `{"stream":true,`+long).get("body"); !strings.Contains(streamed, "OLLAMA_CONTEXT_LENGTH") || strings.Contains(streamed, "[DONE]") {
		t.Error(streamed)
	}
	a.wantTokens("1002")
}

func TestAClientIsSparedTheRenamingOfItsMaximum(t *testing.T) {
	h, model, tap := providerHouse(t, "api: openai, name: gpt-x", "")
	model.says(text("ok"))
	h.want(h.open(withModel).prompt(chatPath, `{"max_completion_tokens":50,"messages":[{"role":"user","content":"hi"}]}`), "status", "200")
	h.want(parse([]byte(tap.last())), "max_completion_tokens", "50")
}
