package scenario

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"behest/internal/connector/model/modeltest"
)

// wiretap stands before a provider, and keeps what it was sent and how it answered.
type wiretap struct {
	url string

	mu       sync.Mutex
	bodies   []string
	statuses []int
}

func tapProvider(t testing.TB, provider string) *wiretap {
	behind, _ := url.Parse(provider)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: behind.Host})
	tap := &wiretap{}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		proxy.ServeHTTP(answer, r)
		tap.mu.Lock()
		tap.bodies = append(tap.bodies, string(body))
		tap.statuses = append(tap.statuses, answer.Code)
		tap.mu.Unlock()
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}))
	t.Cleanup(front.Close)
	tap.url = front.URL + behind.Path
	return tap
}

func (w *wiretap) seen() (bodies []string, statuses string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.bodies), fmt.Sprint(w.statuses)
}

func (w *wiretap) last() string {
	bodies, _ := w.seen()
	return bodies[len(bodies)-1]
}

// providerHouse has a scripted model with the given settings, and a wiretap before it.
func providerHouse(t *testing.T, settings, more string) (*house, *script, *wiretap) {
	s := &script{}
	tap := tapProvider(t, modeltest.Serve(t, func(r modeltest.Request) modeltest.Reply {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked = append(s.asked, r)
		return s.replies[min(len(s.asked), len(s.replies))-1]
	}))
	return newHouse(t, fmt.Sprintf("  llm: {model: {%s, url: %q, key: test-key, price: {input: 2, output: 10, unit: USD}}}\n", settings, tap.url)+more), s, tap
}

func TestEachVendorsModelUsesToolsAcrossARestart(t *testing.T) {
	for settings, want := range map[string]struct {
		statuses string
		// sealed counts the thoughts in the last request.
		sealed int
	}{
		// It learns max_completion_tokens, and then responses. After the restart, the conversation says which.
		"api: openai, name: gpt-x":                      {"[400 400 200 200 200]", 2},
		"api: openai, name: gpt-x, format: responses":   {"[200 200 200]", 2},
		"api: openai, name: earlier, format: responses": {"[400 200 200 400 200]", 0},
		"api: openai, name: gemini-x":                   {"[200 200 200]", 2},
		"api: anthropic, name: claude-x":                {"[200 200 200]", 2},
	} {
		t.Run(settings, func(t *testing.T) {
			h, model, tap := providerHouse(t, settings, `policy: [{ask: 'op == "bank.transfer"'}]`)
			both := modeltest.Reply{Text: "Looking", Calls: []modeltest.Call{{Name: "bank_echo"}, {Name: "bank.echo me"}}, Input: 100, Output: 10, Thinking: 500}
			model.says(both, uses("bank_transfer", `{"iban":"GB1","amount":7}`), text("paid"))
			run := h.run(strings.Replace(withModel, "unlimited", "100000", 1) + fmt.Sprintf(payer, ""))
			h.restart()
			h.approve(run.get("requests.0.id"))
			h.want(h.ended(run.get("run")), "output", "paid", "budget.3.spent", "830")
			h.wantJournal("echo {}", paid("GB1", 7))
			if _, statuses := tap.seen(); statuses != want.statuses || strings.Count(tap.last(), `"sealed`) != want.sealed {
				t.Errorf("the provider answered %s, and was last sent %s", statuses, tap.last())
			}
		})
	}
}

func TestAConversationGoesOnOnceItsHistoryHasBeenShortened(t *testing.T) {
	for _, settings := range []string{"api: anthropic, name: claude-x", "api: openai, name: gemini-x", "api: openai, name: gpt-x"} {
		t.Run(settings, func(t *testing.T) {
			h, model, _ := providerHouse(t, settings, "")
			h.write("page.txt", strings.Repeat("filler ", 250))
			model.says(append(slices.Repeat([]modeltest.Reply{uses("files_read", `{"path":"page.txt"}`)}, 6), text("done"))...)
			h.want(h.run(`
budget: {USD: 1}
permits: [{op: files.read}, {op: llm.chat}]
steps: {a: {model: {connector: llm, prompt: Read., context: 3000}, permits: [{op: files.read}]}}
output: ${{ steps.a.text }}`), "output", "done")
			if !strings.Contains(model.asked[6].Messages[2].Content, `"handle"`) {
				t.Errorf("the first result is still %s", model.asked[6].Messages[2].Content)
			}
		})
	}
}

func TestTheDefaultMaximumRisesForAModelThatReasons(t *testing.T) {
	const task = withModel + "steps: {a: {model: {connector: llm, prompt: Think.%s}}}\noutput: ${{ steps.a.text }}"
	limits := func(model *script) (all []int) {
		for _, r := range model.asked {
			all = append(all, r.MaxTokens)
		}
		return all
	}
	for _, settings := range []string{"api: anthropic, name: claude-x", "api: openai, name: gemini-x", "api: openai, name: gpt-x, format: responses"} {
		t.Run(settings, func(t *testing.T) {
			h, model, _ := providerHouse(t, settings, "")
			model.says(modeltest.Reply{Text: "42", Input: 100, Output: 10, Thinking: 3000})
			h.want(h.run(fmt.Sprintf(task, "")), "output", "42", "budget.3.spent", fmt.Sprint(100+1024+100+3010))
			h.want(h.run(fmt.Sprintf(task, ", max_tokens: 2000")), "state", "failed", "error.message", "~counts the model's reasoning")
			model.says(modeltest.Reply{Input: 100, Thinking: 20_000})
			h.want(h.run(fmt.Sprintf(task, "")), "state", "failed")
			if got := limits(model); !slices.Equal(got, []int{1024, 4096, 16384}) {
				t.Errorf("max_tokens was %v", got)
			}
		})
	}
	t.Run("a thinking budget", func(t *testing.T) {
		h, model, tap := providerHouse(t, "api: anthropic, name: claude-x, body: {thinking: {type: enabled, budget_tokens: 2048}}", "")
		model.says(text("42"))
		h.want(h.run(fmt.Sprintf(task, "")), "output", "42", "budget.3.spent", "110")
		if _, statuses := tap.seen(); statuses != "[200]" || !slices.Equal(limits(model), []int{4096}) {
			t.Errorf("%s, with max_tokens %v", statuses, limits(model))
		}
	})
}

// inOrder reports whether each word first appears in text after the one before it.
func inOrder(text string, words ...string) bool {
	at := -1
	for _, word := range words {
		next := strings.Index(text, word)
		if next <= at {
			return false
		}
		at = next
	}
	return true
}

func TestAnActsOutputGoesOutInItsAuthorsOrder(t *testing.T) {
	for settings, path := range map[string]string{
		"api: openai, name: test":                     `"response_format"`,
		"api: openai, name: gpt-x, format: responses": `"text":{"format"`,
		"api: anthropic, name: test":                  `"output_config"`,
	} {
		t.Run(settings, func(t *testing.T) {
			h, model, tap := providerHouse(t, settings, "")
			model.says(text(`{"working": [{"why": "a", "claim": "b"}], "answer": 1}`))
			h.want(h.run(withModel+`
steps:
  a:
    model: {connector: llm, prompt: Go.}
    output:
      working: {type: array, items: {type: object, properties: {why: {type: string}, claim: {type: string}}, required: [claim, why]}}
      answer: {type: number}`), "state", "done")
			_, enforced, _ := strings.Cut(tap.last(), path)
			for _, written := range []string{enforced, model.asked[0].System} {
				if !inOrder(written, `"working":`, `"why":`, `"claim":`, `"answer":`) {
					t.Errorf("the provider was sent %s", written)
				}
			}
		})
	}
}
