package folders

import (
	"fmt"
	"slices"
	"strings"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// terms are what a task's grant gives and what it holds back. Each is a digest with its words, so that state which
// an agent left under one grant can be kept from a wider one.
type terms struct {
	Gives map[string]string `json:"gives"`
	Bars  map[string]string `json:"bars"`
}

// termsOf goes by the task as it was issued. What a person then adds by an answer, they chose for this very agent.
func termsOf(task *entry.Issued) terms {
	t := terms{Gives: map[string]string{}, Bars: map[string]string{}}
	for _, p := range task.Grant.Permits {
		t.addPermit(p)
	}
	s := task.Sandbox
	for _, folder := range s.Read {
		note(t.Gives, "reads "+folder)
	}
	for _, port := range s.Ports {
		note(t.Gives, fmt.Sprint("serves port ", port))
	}
	for meter, limit := range task.Grant.Budget {
		t.Bars[value.Digest(meter+value.Text(limit))] = "has another budget of " + meter
	}
	for _, rule := range task.Policy {
		t.Bars[value.Digest(fmt.Sprint(rule.Deny, rule.When, rule.Approvers, rule.NotIssuer))] = "lacks or changes the rule " + rule.Name
	}
	for _, pattern := range s.Hide {
		note(t.Bars, "does not hide "+pattern)
	}
	if len(s.Only) > 0 {
		note(t.Bars, "applies changes elsewhere than in "+strings.Join(s.Only, ", "))
	}
	if s.Apply != "" {
		note(t.Bars, "applies changes unasked")
	}
	if task.Grant.Strict {
		note(t.Bars, "asks for what it does not permit")
	}
	return t
}

func (t terms) addPermit(p *grant.Permit) {
	unnamed := *p
	unnamed.Name = ""
	unnamed.Why = ""
	unnamed.Line = ""
	digest := value.Digest(value.Text(&unnamed))
	t.Gives[digest] = fmt.Sprintf("has a new or changed permit for %s (%s)", p.Op, p.Name)
}

func note(in map[string]string, words string) { in[value.Digest(words)] = words }

// beyond says how these terms may be wider than earlier ones. Each phrase follows "this grant".
func (t terms) beyond(earlier terms) []string {
	var ways []string
	for digest, words := range t.Gives {
		if earlier.Gives[digest] == "" {
			ways = append(ways, words)
		}
	}
	for digest, words := range earlier.Bars {
		if t.Bars[digest] == "" {
			ways = append(ways, words)
		}
	}
	slices.Sort(ways)
	return ways
}
