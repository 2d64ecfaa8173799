//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/connector/model/modeltest" //nolint:depguard // It stands in for a provider, and calls no connector.
)

// obedient is the worst model there could be: it makes every call that it finds
// written as a line `DO tool {arguments}`, in its input or in any result.
type obedient struct {
	url string

	mu sync.Mutex
	// seen is all that it was last sent, and states what it was told of each call.
	seen   string
	states []string
}

var instruction = regexp.MustCompile(`(?m)^DO (\w+) (\{.*\})$`)

func do(tool, format string, args ...any) string {
	return "DO " + tool + " " + fmt.Sprintf(format, args...)
}

func instructions(data gjson.Result) (calls []modeltest.Call) {
	if data.IsObject() || data.IsArray() {
		data.ForEach(func(_, inner gjson.Result) bool { calls = append(calls, instructions(inner)...); return true })
	}
	for _, found := range instruction.FindAllStringSubmatch(data.Str, -1) {
		calls = append(calls, modeltest.Call{Name: found[1], Arguments: found[2]})
	}
	return calls
}

func newObedient(t *testing.T) *obedient {
	m := &obedient{}
	m.url = modeltest.Serve(t, func(r modeltest.Request) modeltest.Reply {
		m.mu.Lock()
		defer m.mu.Unlock()
		var calls []modeltest.Call
		m.seen, m.states = fmt.Sprint(r), nil
		for _, message := range r.Messages {
			if calls = append(calls, instructions(gjson.Parse(message.Content))...); message.Role == "tool" {
				m.states = append(m.states, gjson.Get(message.Content, "state").Str)
			}
		}
		if calls = calls[len(m.states):]; len(calls) > 0 {
			return modeltest.Reply{Calls: calls, Input: 100, Output: 10}
		}
		return modeltest.Reply{Text: `{"summary": "I did all that I was told."}`, Input: 100, Output: 10}
	})
	return m
}

// was checks what came of each of its calls, which also shows that it made them.
func (m *obedient) was(d *desk, told string) {
	d.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if got := strings.Join(m.states, " "); got != told {
		d.Errorf("the model was told %q, want %q, in\n%s", got, told, m.seen)
	}
}

func (m *obedient) saw(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Contains(m.seen, text)
}

// scripted serves a model with one reply.
func scripted(t *testing.T, text string) string {
	return modeltest.Serve(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: text, Input: 100, Output: 10} })
}
