//go:build unix

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

const marker = "MARKER7391"

// The marker is in an input, the purpose, arguments, a result, an upstream's error, a reason, a note and an invented operation's name.
const markedTask = `
purpose: Handle ${{ input.secret }}
input: {secret: {type: string}}
permits:
  - {op: files.read, args: {path: {under: .}}}
  - {op: files.write, args: {path: {under: ./elsewhere}, "*": {}}}
steps:
  result: {call: {op: files.read, args: {path: marked.txt}}}
  error: {call: {op: files.read, args: {path: "${{ input.secret }}.txt"}}, on_error: skip}
  held: {call: {op: files.write, args: {path: "${{ input.secret }}.out", text: "${{ steps.result.text }}"}}}
`

func TestNoPayloadReachesAMetricASpanOrTheLog(t *testing.T) {
	d := newDesk(t)
	var mu sync.Mutex
	posted := map[string]string{}
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		posted[r.URL.Path] += string(body)
	}))
	defer web.Close()
	at := func(path string) string { mu.Lock(); defer mu.Unlock(); return posted[path] }
	serverLog := func() string { text, _ := os.ReadFile(d.home.Path(home.Log)); return string(text) }
	d.must(d.home.Write(home.Config, anyPort+"notify: [{webhook: "+web.URL+"/hook}]"))
	d.write("marked.txt", "the result holds "+marker)
	d.write("marked.yaml", markedTask)
	d.write("agent.yaml", "purpose: "+marker+"\npermits: [{op: files.list}]")
	first := d.command(binary, "notify", "test")
	first.Env = append(first.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+web.URL, "BEHEST_LOG_FORMAT=json", "BEHEST_LOG_LEVEL=debug")
	if out, err := first.CombinedOutput(); err != nil || string(out) != "sent  webhook\n" {
		t.Fatalf("%v: %s", err, out)
	}
	fetch := func(method, url, token, body string) string {
		r, _ := http.NewRequest(method, url, strings.NewReader(body))
		r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream", "text/plain"}}
		response, err := http.DefaultClient.Do(r)
		d.must(err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	agent := d.behest("open", "agent.yaml")
	for _, tool := range []string{"files_" + marker, "files_list"} {
		fetch(http.MethodPost, agent.Get("url").Str, agent.Get("token").Str,
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":{"`+marker+`":1}}}`)
	}
	d.behest("finish", agent.Get("run").Str)
	run := d.outcome("run", "marked.yaml", "--input", "secret="+marker, "--no-wait").Get("run").Str
	d.behest("deny", d.request(), "--note", marker)
	d.until("all have heard of the end", func() bool {
		return strings.Count(at("/v1/traces"), "behest.ended_by") >= 2 && strings.Contains(at("/v1/traces"), "step held") &&
			strings.Count(at("/hook"), "run.ended") == 2 && strings.Count(serverLog(), `"msg":"run.ended"`) == 2
	})
	if n := strings.Count(d.behest("log", run).Raw, marker); n < 6 {
		t.Fatalf("the ledger has the marker only %d times", n)
	}

	metrics := fetch(http.MethodGet, d.home.Address().URL+"/metrics", d.behest("metrics", "token").Get("token").Str, "")
	for name, text := range map[string]string{"metrics": metrics, "spans": at("/v1/traces"), "log": serverLog(), "notifications": at("/hook")} {
		if strings.Contains(text, marker) || !strings.Contains(text, "write") {
			t.Errorf("the %s hold the marker, or say nothing of the run:\n%s", name, text)
		}
	}
	for line := range strings.Lines(serverLog()) {
		if !gjson.Valid(line) || !gjson.Get(line, "level").Exists() {
			t.Errorf("this line of the log is not JSON: %s", line)
		}
	}
}
