//go:build unix && real

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"behest/internal/connector/model/modeltest" //nolint:depguard // It stands in for a provider, and is no connector.
	"behest/internal/server/home"
)

// toolResults gives what an agent has told its model of the calls so far.
func toolResults(r modeltest.Request) (results []string) {
	for _, m := range r.Messages {
		if m.Role == "tool" {
			results = append(results, m.Content)
		}
	}
	return results
}

func TestRealFrameworksCompleteAHeldCall(t *testing.T) {
	// The OpenAI Agents SDK gives up after 5 s unless it is set up as the docs say.
	const longerThanItsDefault = 6 * time.Second
	for script, held := range map[string]time.Duration{"openai_agents.py": longerThanItsDefault, "langchain_tools.py": 0} {
		t.Run(script, func(t *testing.T) {
			d := newDesk(t)
			args := fmt.Sprintf(`{"path": %q, "text": "paid"}`, d.path("note.txt"))
			model := modeltest.ServeAgent(t, func(r modeltest.Request) modeltest.Reply {
				if results := toolResults(r); results != nil {
					return modeltest.Reply{Text: results[0], Input: 10, Output: 5}
				}
				return modeltest.Reply{Calls: []modeltest.Call{{Name: "files_write", Arguments: args}}, Input: 10, Output: 5}
			})
			d.must(d.home.Write(home.Config, anyPort+fmt.Sprintf("connectors: {gpt: {model: {api: openai, url: %q, name: scripted}}}", model)))
			d.write("agent.yaml", "purpose: Keep a note\notherwise: deny\npermits: [{op: gpt.chat}, {op: files.write, ask: true, args: {path: ./note.txt, text: {}}}]")
			opened := d.behest("open", "agent.yaml")
			a := d.agent(d.part(".tools/python-v1/bin/python"), d.part("e2e/clients/"+script), opened.Get("url").Str, opened.Get("token").Str, callOf("files_write", "%s", args))

			request := d.request()
			if time.Sleep(held); d.read("note.txt") != "" {
				t.Fatal("a held call ran")
			}
			d.behest("approve", request)
			if said := a.next().Get("text").Str; !strings.Contains(said, `"size":4`) || d.read("note.txt") != "paid" {
				t.Fatalf("the agent was told %q, and the note is %q", said, d.read("note.txt"))
			}
			d.sentOnce(opened.Get("run").Str, "files.write")
		})
	}
}
