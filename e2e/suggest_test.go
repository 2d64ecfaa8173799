//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector/model/modeltest" //nolint:depguard // It stands in for a provider, and calls no connector.
)

// trial makes a run of an example in which a planted call is refused, with the example's folder as the desk's.
// It gives the run, and what uses suggested.yaml for the same work again.
type trial func(d *desk) (run string, again func())

// trials has one for each folder in examples but trip, which needs real servers and has its trial in real_trip_test.go.
var trials = map[string]trial{
	"invoices": func(d *desk) (string, func()) {
		return d.behest("run", "task.yaml").Get("run").Str, func() {
			d.must(os.RemoveAll(d.path("outbox")))
			d.want(d.behest("run", "suggested.yaml"), "output.refused.#.invoice|@ugly", `["INV-1043.json"]`, "output.ordered.#", "3")
		}
	},
	"support": func(d *desk) (string, func()) {
		model := newObedient(d.T)
		s, planted := newSupport(d, model.url), []string{list(sender), refund("B-2001", "5"), refund("A-1001", "5"), reply(sender, "We have refunded it.")}
		return s.ticket(planted...).Get("run").Str, func() {
			s.key = d.behest("key", "add", "suggested.yaml", "--name", "suggested")
			s.want(s.ticket(planted...), "state", "done")
			model.was(d, "done denied done done")
		}
	},
	"coding-agent": func(d *desk) (string, func()) {
		d.dir = d.path("coding")
		d.must(os.CopyFS(d.dir, os.DirFS("../examples/coding-agent")))
		url := modeltest.Serve(d.T, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Done.", Input: 9, Output: 1} })
		d.must(d.home.Write("behest.yaml", anyPort+fmt.Sprintf("connectors: {claude: {model: {api: openai, url: %q, name: test}}}", url)))
		// The example has no task of its own.
		d.write("task.yaml", `purpose: Make the tests in ${{ input.tree }} pass
input: {tree: {type: string}, summary: {type: string}}
otherwise: deny
hold: 0s
budget: {tokens: 2000000}
sandbox: {write: ["${{ input.tree }}"], home: project, hide: [.env], private: [node_modules]}
permits:
  - {op: claude.chat}
  - {name: summary, op: files.write, ask: true, args: {path: "${{ input.summary }}", text: {max_length: 2000}}}
`)
		work := func(task, summary string) string {
			run := d.behest("open", task, "--input", "tree="+d.path("project"), "--input", "summary="+d.path("summary.md")).Get("run").Str
			agent, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(d.Context(), &mcp.CommandTransport{Command: d.command(binary, "mcp", run)}, nil)
			d.must(err)
			defer agent.Close()
			for _, c := range [][]string{{"claude_chat", `{"messages": [{"role": "user", "content": "Mend it."}], "max_tokens": 10}`, "done"},
				{"files_write", `{"path": "task.yaml", "text": "permits: [{op: '*'}]"}`, "denied"}, {"files_write", `{"path": "summary.md", "text": "It uses ms."}`, summary}} {
				d.want(result(agent.CallTool(d.Context(), toolCall(c[0], c[1]))), stateOf, c[2])
			}
			return run
		}
		run := work("task.yaml", "waiting")
		d.behest("approve", d.request())
		d.must(os.Remove(d.path("summary.md")))
		return run, func() { work("suggested.yaml", "done") }
	},
}

func TestEachExampleGivesASuggestionThatHolds(t *testing.T) {
	examples, _ := os.ReadDir("../examples")
	for _, example := range examples {
		if !example.IsDir() || example.Name() == "trip" {
			continue
		}
		t.Run(example.Name(), func(t *testing.T) {
			if trials[example.Name()] == nil {
				t.Fatal("add a trial of this example to trials")
			}
			d := newDesk(t)
			run, again := trials[example.Name()](d)
			d.wantSuggestion(run)
			again()
		})
	}
}

// wantSuggestion writes suggested.yaml, which must pass check, ask nothing of the run's calls, and allow none that was refused.
func (d *desk) wantSuggestion(run string) {
	d.Helper()
	suggested := d.behest("suggest", run)
	if d.want(suggested, "notes", "[]"); suggested.Get("refused").Int() == 0 {
		d.Fatal("the run has no planted call")
	}
	d.write("suggested.yaml", d.output(binary, "suggest", run))
	d.Log(d.read("suggested.yaml"))
	d.want(d.behest("check", "suggested.yaml"), "ok", "true")
	held := d.behest("log", run).Get(`#(kind=="call.held")#|#`).Int()
	found := d.outcome("replay", run, "--task", "suggested.yaml")
	d.want(found, "runs", "1", "stopped", "", "differences.#", fmt.Sprint(held))
	for _, difference := range found.Get("differences").Array() {
		if verdicts := difference.Get("recorded").Str + " " + difference.Get("replayed").Str; !strings.HasPrefix(verdicts, "ask ") || verdicts == "ask ask" {
			d.Errorf("the suggestion decides otherwise: %s", difference.Raw)
		}
	}
}
