package why

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// The results of a test.
const (
	passed    = "passed"
	refused   = "refused"
	undecided = "undecided"
)

// invocation describes an attempt, with what its model or program had been given before an entry.
func (rd *reading) invocation(attempt []*entry.Entry, before int64) *Invocation {
	start := attempt[0]
	started := wholePayload[entry.Started](rd, start)
	w := cmp.Or(rd.issued(start.Run).Workflow, &act.Workflow{Root: &act.Step{}})
	// An Act with no name makes an effect only by being a call.
	contract := cmp.Or(w.Acts[started.Act], &act.Contract{Call: &act.Call{}, Line: stepAt(w, start.Step).Line})
	in := &Invocation{
		Name:      started.Act,
		Version:   started.Version,
		Runner:    runner(contract),
		Attempt:   started.Attempt + 1,
		Line:      contract.Line,
		Entry:     start.Seq,
		Input:     rd.data(started.Input),
		DecidedBy: origins(started.DecidedBy),
		Admission: []Test{},
	}
	if started.Act != "" {
		rd.admission(in, contract, started, attempt)
	}
	if contract.Model != nil {
		in.Model = &ModelName{Connector: contract.Model.Connector}
	} else if contract.Program == nil {
		return in
	}
	admitted := slices.Index(attempt, first(attempt, entry.StepAdmitted))
	if admitted < 0 {
		return in
	}
	var replies []*entry.Entry
	begunBefore := map[string]bool{}
	for _, e := range attempt[admitted+1:] {
		if rd.begins(e) && e.Seq <= before {
			begunBefore[e.Effect] = true
		}
		ofModel := contract.Model != nil && e.Op == contract.Model.Op()
		switch {
		case e.Kind == entry.CallOutcome && ofModel && begunBefore[e.Effect]:
			replies = append(replies, e)
		case e.Seq > before:
		case e.Kind == entry.CallOutcome, e.Kind == entry.RequestAnswered && rd.firstAbout(e.Request).Effect == "":
			in.Read = append(in.Read, e.Seq)
		}
	}
	for _, reply := range slices.Backward(replies) {
		in.Model.Name = rd.said(reply, "model")
		if in.Model.Name != "" {
			break
		}
	}
	return in
}

func runner(c *act.Contract) string {
	switch {
	case c.Model != nil:
		return "model"
	case c.Program != nil:
		return "program"
	case c.Person != nil:
		return "person"
	case c.Pick != nil:
		return "pick"
	case c.Call != nil:
		return "call"
	}
	return "compute"
}

// said is a field of a model's reply.
func (rd *reading) said(outcome *entry.Entry, field string) string {
	fields, _ := wholePayload[entry.Outcome](rd, outcome).Result.Structured.(map[string]any)
	text, _ := fields[field].(string)
	return text
}

// admission says how each part went. The ledger has one fault for them all, so a refusal is placed by testing the recorded input again.
func (rd *reading) admission(in *Invocation, c *act.Contract, started *entry.Started, attempt []*entry.Entry) {
	reached := started.Fault == nil || started.Fault.Kind == act.Refusal
	test := func(check string, part *act.Contract, terms []string) {
		t := Test{Check: check, Result: passed, Terms: terms}
		if !reached {
			t.Result = undecided
		} else if started.Fault != nil && (part == nil || part.Admit(started.Input, nil) != nil) {
			t.Result = refused
			reached = false
		}
		in.Admission = append(in.Admission, t)
	}
	var classes, rules []string
	for _, name := range slices.Sorted(maps.Keys(c.Origins)) {
		classes = append(classes, fmt.Sprintf("%s only from %s", name, strings.Join(c.Origins[name], " or ")))
	}
	for _, rule := range c.Rules {
		rules = append(rules, rule.Unless.String())
	}
	test("schema", &act.Contract{Input: c.Input}, nil)
	if classes != nil {
		test("origins", &act.Contract{Input: c.Input, Origins: c.Origins}, classes)
	}
	if rules != nil {
		test("rules", nil, rules)
	}
	fault := started.Fault
	if c.Judge != nil {
		if first(attempt, entry.StepAdmitted) == nil {
			fault = cmp.Or(fault, payload[entry.Ended](rd, first(attempt, entry.StepFaulted, entry.StepEnded)).Fault)
		}
		in.Admission = append(in.Admission, rd.judge(c.Judge, attempt, fault))
	}
	if fault != nil {
		in.Refusal = cmp.Or(fault.Code, fault.Kind) + ": " + fault.Message
	}
}

// judge reads the verdict of an attempt's first call. Fault is what kept the attempt from being admitted.
func (rd *reading) judge(j *act.Judge, attempt []*entry.Entry, fault *act.Fault) Test {
	t := Test{Check: "judge", Result: undecided, Terms: []string{j.Prompt}, Model: &ModelName{Connector: j.Connector}}
	i := slices.IndexFunc(attempt, rd.begins)
	if i < 0 {
		return t
	}
	t.Effect = attempt[i].Effect
	outcome := first(rd.about(t.Effect), entry.CallOutcome)
	var verdict struct {
		Admit  bool
		Reason string
	}
	if _, rest, found := strings.Cut(rd.said(outcome, "text"), "{"); found {
		_ = json.NewDecoder(strings.NewReader("{" + rest)).Decode(&verdict) // A reply that is no verdict gives no reason.
	}
	t.Model.Name = rd.said(outcome, "model")
	t.Reason = verdict.Reason
	switch {
	// After a yes, an input can still be refused for giving no capability.
	case first(attempt, entry.StepAdmitted) != nil, verdict.Admit && fault != nil && fault.Code == act.InappropriateInput:
		t.Result = passed
	case fault != nil && fault.Kind == act.Refusal:
		t.Result = refused
	}
	return t
}

// capability is the one under which an attempt made a call. A judge's call comes before any is minted.
func (rd *reading) capability(attempt []*entry.Entry, call *entry.Entry) *Capability {
	admitted := first(attempt, entry.StepAdmitted)
	minted := payload[entry.Admitted](rd, admitted).Grant
	if minted == nil || admitted.Seq > call.Seq {
		return &Capability{ID: tree.CapabilityID(call.Effect), OneCall: true}
	}
	link := &grant.Link{Grant: minted, Usage: &grant.Usage{}, Since: admitted.At}
	return &Capability{
		ID:      fmt.Sprint("act:", admitted.Seq),
		OneCall: len(minted.Permits) == 0,
		Permits: report.Permits(link, admitted.At),
		Budget:  report.Budget(link, admitted.At),
	}
}

func origins(set origin.Set) []Origin {
	list := []Origin{}
	for class, seq := range set {
		if seq != 0 {
			list = append(list, Origin{origin.Names[class], seq})
		}
	}
	return list
}
