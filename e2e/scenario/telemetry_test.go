package scenario

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"behest/internal/record/entry"
	"behest/internal/server"
	"behest/internal/watch/telemetry"
)

func (h *house) fetch(path, token string) (status int, body string) {
	h.Helper()
	r, _ := http.NewRequest(http.MethodGet, h.url+path, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		h.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestMetricsCountWhatHappened(t *testing.T) {
	h, box := notifying(t, "roles: {clerk: {permits: [{op: bank.echo}]}}\nnotify: [{webhook: $BOX/down, on: request}]")
	box.status.Store(http.StatusBadGateway)
	a := h.open("budget: {EUR: 1000}\npermits: [{op: bank.transfer, ask: true}, {op: bank.echo}, {op: bank.book}]")
	a.call("bank_echo", `{}`)
	a.call("bank_echo", `{"fail":true}`)
	a.call("bank_invented", `{}`)
	a.pay("GB1", 1)
	a.pay("GB1", -1)
	h.bank.dropNext()
	a.call("bank_book", `{}`)
	h.soon("the failure", func() bool { return h.must("GET /notify", nil).at("0.problem").v != nil })

	token := h.must("GET /metrics/token", nil).get("token")
	_, text := h.fetch("/metrics", token)
	for _, line := range []string{
		`behest_decisions_total{connector="bank",operation="echo",verdict="allow"} 2`,
		`behest_decisions_total{connector="bank",operation="transfer",verdict="ask"} 1`,
		`behest_decisions_total{connector="bank",operation="transfer",verdict="deny"} 1`,
		`behest_calls_total{connector="bank",operation="echo",outcome="failed"} 1`,
		`behest_calls_total{connector="bank",operation="book",outcome="in_doubt"} 1`,
		`behest_call_duration_seconds_count{connector="bank",operation="echo"} 2`,
		`behest_requests_open 2`, `behest_runs{state="waiting"} 1`, `behest_runs{state="done"} 0`, `behest_runs_issued_total 1`,
		`behest_notification_failing{receiver="webhook"} 1`, `behest_uncounted_entries 0`, `behest_calls_in_doubt 1`,
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
	for _, wrong := range []string{"invented", "behest_commit_duration_seconds_count 0", `behest_notification_backlog{receiver="webhook"} 0`} {
		if strings.Contains(text, wrong) {
			t.Errorf("the metrics have %s", wrong)
		}
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 || t.Failed() {
		t.Fatal(problems, err, text)
	}

	for who, want := range map[string]int{h.token: 200, "": 401, a.runToken: 401, h.person("ana", "clerk").token: 401} {
		if status, _ := h.fetch("/metrics", who); status != want {
			t.Errorf("%.4s… got %d, want %d", who, status, want)
		}
	}
	h.want(h.as(token).api("GET /runs", nil), "status", "401")
	h.configure(`telemetry: {metrics: {token: "credential://scrape"}}`)
	h.must("PUT /credentials/scrape", object{"secret": "another token"})
	for who, want := range map[string]int{token: 401, "another token": 200} {
		if status, _ := h.fetch("/metrics", who); status != want {
			t.Errorf("%.4s… got %d, want %d", who, status, want)
		}
	}
}

func TestAPausedServerIsAliveAndNotReady(t *testing.T) {
	h := emptyHouse(t)
	h.start(server.Options{Paused: true})
	probe := func(path, want string) {
		if status, body := h.fetch(path, ""); fmt.Sprint(status, " ", body) != want+"\n" {
			t.Errorf("%s gave %d %s", path, status, body)
		}
	}
	probe("/healthz", "200 ok")
	probe("/readyz", "503 paused")
	h.must("POST /unpause", nil)
	probe("/readyz", "200 ok")
}

// spans decodes what a postbox has had as the OpenTelemetry Collector does, and gives one run's by their ids.
func (h *house) spans(p *postbox, run string) map[pcommon.SpanID]ptrace.Span {
	all := map[pcommon.SpanID]ptrace.Span{}
	decoders := map[string]ptrace.Unmarshaler{"application/x-protobuf": &ptrace.ProtoUnmarshaler{}, "application/json": &ptrace.JSONUnmarshaler{}}
	for _, l := range p.at("/v1/traces") {
		traces, err := decoders[l.header.Get("Content-Type")].UnmarshalTraces(l.body)
		if err != nil || l.header.Get("X-Key") != "collector-key" {
			h.Fatal(err, l.header)
		}
		for _, s := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			if s.TraceID().String() == telemetry.TraceID(entry.TreeOf(run)) {
				all[s.SpanID()] = s
			}
		}
	}
	return all
}

func TestARunIsOneTraceAcrossARestart(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		t.Run(protocol[5:], func(t *testing.T) {
			h, box := newHouse(t, ""), newPostbox(t)
			earlier := h.run("permits: [{op: bank.echo}]\nsteps: {a: {call: {op: bank.echo}}}").get("run")
			h.must("PUT /credentials/otel", object{"secret": "collector-key"})
			h.must("GET /checkpoint", nil)
			box.status.Store(http.StatusServiceUnavailable)
			h.configure(fmt.Sprintf(`telemetry: {traces: {endpoint: %q, protocol: %s, headers: {X-Key: "credential://otel"}}}`, box.url, protocol))
			run := h.run(`
permits: [{op: bank.echo}, {op: bank.book, ask: true}]
steps:
  look: {each: [1], steps: {echo: {call: {op: bank.echo}}}}
  pay: {needs: look, call: {op: bank.book, args: {fail: true}}}`).get("run")
			h.soon("the doctor's word", func() bool { return strings.Contains(h.must("GET /doctor", nil).String(), "collector answered 503") })
			h.stop()
			box.mu.Lock()
			box.letters = nil
			box.mu.Unlock()
			box.status.Store(http.StatusOK)
			h.start(server.Options{})
			h.soon("the first spans", func() bool { return len(h.spans(box, run)) >= 4 })
			h.restart()
			h.approve(h.must("GET /requests", nil).get("0.id"))

			var lines []string
			h.soon("the run's span", func() bool {
				spans := h.spans(box, run)
				lines = nil
				for s := range maps.Values(spans) {
					line := s.Name() + " " + s.Status().Code().String()
					if parent, known := spans[s.ParentSpanID()]; known && s.StartTimestamp() >= parent.StartTimestamp() && s.EndTimestamp() <= parent.EndTimestamp() {
						line += " in " + parent.Name()
					}
					lines = append(lines, line)
				}
				return slices.Contains(lines, "run Error")
			})
			slices.Sort(lines)
			want := []string{"call bank.book Error in step pay", "call bank.echo Unset in step look[0].echo", "request approval Unset in call bank.book", "run Error",
				"step look Unset in run", "step look[0] Unset in step look", "step look[0].echo Unset in step look[0]", "step pay Error in run"}
			if !slices.Equal(lines, want) || len(h.spans(box, earlier)) > 0 {
				t.Fatalf("the spans are\n%s", strings.Join(lines, "\n"))
			}
		})
	}
}
