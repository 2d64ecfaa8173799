package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"behest/internal/audit/report"
)

// This file has the phrases that the outline and the graph share.

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// with is text after a lead, or nothing if there is no text.
func with(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

func short(digest string) string { return digest[:min(len(digest), 12)] }

const erasure = "The run is erased: its arguments, origins, permits and purpose are gone. Only names, states and times remain."

func (a *Explanation) title() string {
	return join("  ", a.Effect, cmp.Or(a.Op, "(no known operation)"), a.State)
}

func (a *Explanation) asker() string {
	switch a.AskedBy {
	case ByAct:
		return a.Act.title()
	case ByVerifier:
		return "the operator's on_doubt" + with(", to verify ", a.Verifies)
	}
	return "an outside agent"
}

func (in *Invocation) title() string {
	name := cmp.Or(with("the Act ", in.Name), "an inline Act")
	return join(", ", name, "version "+short(in.Version), "runner "+in.Runner, fmt.Sprint("attempt ", in.Attempt))
}

func (m *ModelName) words() string {
	if m == nil {
		return ""
	}
	return "model " + m.Connector + ", " + cmp.Or(with("which answered as ", m.Name), "which has given no name")
}

func (t Test) words() string {
	result := t.Check + " " + t.Result + with(": ", strings.Join(t.Terms, "; "))
	return join("; ", result, t.Model.words(), with("in ", t.Effect), with("it says: ", t.Reason))
}

func (s *Source) words() string { return join(", ", s.Summary, s.Effect, with("step ", s.Step)) }

func (r *Decision) title() string {
	verdict := map[string]string{"allow": "Allowed", "ask": "Held for a person", "deny": "Denied"}[r.Verdict]
	on := map[string]string{"resend": " again", "redirect": " for a redirect"}[r.On]
	return fmt.Sprintf("%s%s at entry %d, under config %s", verdict, on, r.Entry, short(r.Config))
}

func (r *Decision) facts() (facts []string) {
	reason := func(lead string, r report.Reason) {
		facts = append(facts, lead+r.Code+": "+r.Message+with("; see ", r.Line)+with("; needs ", r.Needs))
	}
	for _, p := range r.Links {
		permit := cmp.Or(with("permit ", p.Permit), "no permit was charged")
		link := p.Level + " " + strings.TrimPrefix(p.Link, "role:")
		facts = append(facts, link+": "+permit+with(" at ", p.Line)+with(", added by ", p.AddedBy)+with("; ", p.Why))
	}
	for _, stopped := range r.Reasons {
		reason("", stopped)
	}
	for _, waived := range r.Waived {
		reason("waived ", waived)
	}
	if len(r.ApprovedBy) > 0 {
		facts = append(facts, "approved by "+strings.Join(r.ApprovedBy, ", "))
	}
	for _, b := range r.Balances {
		facts = append(facts, fmt.Sprintf("%s: %s had used %s of %s, and the call costs %s", b.Meter, b.Link, b.Spent, b.Max, b.Charge))
	}
	return facts
}

func (c *Capability) title() string {
	if c.OneCall {
		return "Capability " + c.ID + ": exactly this call, once"
	}
	return "Capability " + c.ID
}

func (c *Capability) facts() (facts []string) {
	for _, p := range c.Permits {
		var limits []string
		for name, limit := range p.Args {
			limits = append(limits, name+": "+limit)
		}
		slices.Sort(limits)
		if p.Times > 0 {
			limits = append(limits, fmt.Sprint("times: ", p.Times))
		}
		terms := join("; ", strings.Join(p.Ops, ", "), strings.Join(limits, "; "), with("when ", p.When), p.Sum)
		facts = append(facts, "permit "+p.Name+": "+terms)
	}
	for _, m := range c.Budget {
		facts = append(facts, "budget: "+cmp.Or(string(m.Max), "unlimited")+" "+m.Meter+with(" per ", m.Per))
	}
	return facts
}

func (f Frame) words() string {
	text := join(", ", with("step ", f.Step)+with(" at ", f.Line), f.Run, frameKinds[f.Kind]+with(" for ", f.For), with("proposed by ", f.Proposer))
	if f.Unconfined {
		text += ", unconfined"
	}
	// The first run's purpose is shown with the mandate.
	if f.Kind != "root" {
		text += with(": ", f.Purpose)
	}
	return text
}

var frameKinds = map[string]string{
	"root":        "the first run",
	"task":        "a child task",
	"plan":        "a plan",
	"delegation":  "a delegation",
	"offered_act": "an offered Act",
}

func (m Mandate) title() string {
	return join(", ", "Mandate of "+m.Issuer, with("then in the role ", m.Role), with("through ", m.Via))
}

func (m Mandate) facts() []string {
	return []string{with("purpose: ", m.Purpose), with("task file: ", m.File)}
}

func (e Event) words() string {
	what := join(" ", strings.ReplaceAll(e.What, "_", " "), e.Step, e.Request, e.Effect, e.Op, e.State, with("by ", e.By))
	detail := cmp.Or(e.Summary, strings.Join(e.Codes, ", "))
	return fmt.Sprintf("entry %d: %s%s", e.Entry, what, with(": ", detail))
}
