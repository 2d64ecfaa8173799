package why

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// The bounds of one explanation.
const (
	maxSources = 50
	maxFields  = 50 // of one call or envelope
	maxValue   = 4 << 10
	maxEvents  = 200
)

// data lists an object's fields, and goes into those whose own fields have origins of their own.
func (rd *reading) data(object origin.Value) []Datum {
	all := []Datum{}
	var list func(prefix string, object origin.Value)
	list = func(prefix string, object origin.Value) {
		fields, _ := object.V.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			field, _ := object.At([]any{name})
			if inner, _ := field.V.(map[string]any); len(inner) > 0 && field.Label != nil && field.Label.Parts != nil {
				list(prefix+name+".", field)
			} else if len(all) < maxFields {
				all = append(all, datum(prefix+name, field))
			} else {
				rd.truncated = true
			}
		}
	}
	list("", object)
	return all
}

func datum(name string, v origin.Value) Datum {
	flat := v.Label.Flat()
	d := Datum{Name: name, Brief: value.Brief(v.V), Origins: origins(flat.Own), DecidedBy: origins(flat.DecidedBy)}
	if text := value.Text(v.V); len(text) <= maxValue {
		d.Value = json.RawMessage(text)
	}
	return d
}

// cited lists the entries that some data, and an invocation if there is one, came from.
func cited(data []Datum, in *Invocation) (entries []int64) {
	in = cmp.Or(in, &Invocation{})
	all := slices.Clone(in.DecidedBy)
	for _, d := range slices.Concat(data, in.Input) {
		all = append(all, d.Origins...)
		all = append(all, d.DecidedBy...)
	}
	for _, o := range all {
		entries = append(entries, o.Entry)
	}
	return append(entries, in.Read...)
}

// sources follows origins back breadth first, so that what the bound leaves out is the most remote.
func (rd *reading) sources(a *Explanation) []Source {
	found := []Source{}
	seen := map[int64]bool{}
	for queue := cited(a.Args, a.Act); len(queue) > 0; queue = queue[1:] {
		switch seq := queue[0]; {
		case seen[seq] || seq > int64(len(rd.marks)):
		case len(found) == maxSources:
			rd.truncated = true
		default:
			s := rd.source(rd.entry(seq), a.Entry)
			seen[seq] = true
			found = append(found, s)
			queue = append(queue, cited(s.Args, s.Act)...)
		}
	}
	return found
}

// source says what an entry supplied to an effect that begins at another.
func (rd *reading) source(e *entry.Entry, effect int64) Source {
	s := Source{Entry: e.Seq, At: e.At, Run: e.Run, Step: e.Step, Effect: e.Effect, Op: e.Op, By: e.By}
	switch {
	case e.Seq == 1:
		issued := rd.issued(e.Run)
		s.Kind = "task"
		s.Summary = "the task file, or an input that " + cmp.Or(issued.Via, e.By) + " gave"
	case e.Kind == entry.RunSignalled:
		signal := wholePayload[entry.Signalled](rd, e)
		s.Kind = "signal"
		s.Summary = fmt.Sprintf("the signal %s from %s: %s", signal.Name, cmp.Or(signal.Via, e.By), value.Brief(signal.Data))
	case e.Kind == entry.ProcessStarted && e.Step == "":
		s.Kind = "agent"
		s.Summary = "the folders of the agent " + value.Brief(payload[entry.Process](rd, e).Command)
	case e.Kind == entry.ProcessStarted:
		process := payload[entry.Process](rd, e)
		s.Kind = "program"
		s.Summary = "the program " + value.Brief(process.Command)
		if process.Digest != "" {
			s.Summary += ", of sha256 " + process.Digest
		}
	case e.Kind == entry.RequestAnswered:
		asked := payload[entry.Asked](rd, rd.firstAbout(e.Request))
		question := value.Brief(cmp.Or(asked.Question, asked.Claim))
		answered := payload[entry.Answered](rd, e)
		s.Kind = "answer"
		s.Summary = fmt.Sprintf("the answer of %s to %s: %s", e.By, question, value.Brief(answered.Value))
	case e.Kind == entry.CallOutcome || e.Kind == entry.CallLate:
		rd.result(&s, e, effect)
	// A verifying read's literals name the intent that it is to settle.
	case e.Kind == entry.CallIntent && rd.verifies(rd.entry(effect)) == e.Effect:
		s.Kind = "policy"
		s.Summary = "the operator's on_doubt for " + e.Op
	default:
		s.By = ""
		s.Kind = "agent"
		s.Summary = "the outside agent, which may have used anything that its tree had read"
	}
	return s
}

// verifies names the effect that the read which begins at an entry was to settle, if any.
func (rd *reading) verifies(begun *entry.Entry) string {
	return cmp.Or(payload[entry.Decided](rd, begun).Call, &entry.Call{}).Verifies
}

// result describes an outcome. A model's leads on to its Act's input, and any other to its call's arguments.
func (rd *reading) result(s *Source, outcome *entry.Entry, effect int64) {
	s.Kind = "effect"
	s.Summary = "the result of " + outcome.Op
	if outcome.By != "" {
		s.Summary += ", as " + outcome.By + " settled it"
	}
	if begun := rd.firstAbout(outcome.Effect); begun.Step != "" {
		attempt := rd.attempt(begun)
		if model := payload[entry.Started](rd, attempt[0]).Model; model != "" && outcome.Op == model+".chat" {
			s.Kind = "model"
			s.Summary = "a reply of the model " + model
			s.Act = rd.invocation(attempt, effect)
			return
		}
	}
	if call := rd.call(outcome.Effect); call != nil {
		s.Args = rd.data(origin.Value{V: call.Args, Label: call.Origins})
	}
}
