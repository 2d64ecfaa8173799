package replay

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
)

// Behest's own wording is not compared, so that a later version can replay what an earlier one recorded.

func sameDecision(a, b *decision.Decision) bool {
	return a.Verdict == b.Verdict &&
		slices.EqualFunc(a.Reasons, b.Reasons, sameReason) &&
		slices.EqualFunc(a.Waived, b.Waived, sameReason) &&
		slices.EqualFunc(a.Charges, b.Charges, sameCharge) &&
		slices.EqualFunc(a.Uses, b.Uses, sameUse) &&
		slices.EqualFunc(a.Balances, b.Balances, sameBalance)
}

func sameReason(a, b decision.Reason) bool {
	sameApprovers := a.NotIssuer == b.NotIssuer && slices.Equal(a.Approvers, b.Approvers)
	return a.Key() == b.Key() && a.Denies == b.Denies && a.AnswerWithin == b.AnswerWithin && sameApprovers
}

func sameCharge(a, b operation.Charge) bool { return a.Meter == b.Meter && a.Amount.Cmp(b.Amount) == 0 }

func sameUse(a, b decision.Use) bool {
	if a.Link != b.Link || a.Permit != b.Permit || a.SumKey != b.SumKey {
		return false
	}
	if a.Sum == nil || b.Sum == nil {
		return a.Sum == b.Sum
	}
	return a.Sum.Cmp(*b.Sum) == 0
}

func sameBalance(a, b decision.Balance) bool {
	return a.Link == b.Link && a.Meter == b.Meter && a.Spent.Cmp(b.Spent) == 0 && a.Max.Cmp(b.Max) == 0
}

func sameLabel(a, b *origin.Label) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Own == b.Own && a.DecidedBy == b.DecidedBy && maps.EqualFunc(a.Parts, b.Parts, sameLabel)
}

// unworded copies a decision without its messages and lines.
func unworded(d decision.Decision) decision.Decision {
	d.Reasons = slices.Clone(d.Reasons)
	d.Waived = slices.Clone(d.Waived)
	for _, reasons := range [][]decision.Reason{d.Reasons, d.Waived} {
		for i := range reasons {
			reasons[i].Message = ""
			reasons[i].Line = ""
		}
	}
	return d
}

// gist is what is compared of a move's payload.
// Under a change that is only what the work comes to, and not how it is labelled or bounded.
func gist(payload any, changed bool) any {
	fault := func(f *act.Fault) *act.Fault {
		if f == nil {
			return nil
		}
		return &act.Fault{Kind: f.Kind, Code: f.Code, Step: f.Step}
	}
	bare := func(v origin.Value) origin.Value {
		if changed {
			v.Label = nil
		}
		return v
	}
	switch p := payload.(type) {
	case *entry.Started:
		s := *p
		s.Fault = fault(s.Fault)
		if changed {
			return entry.Started{Act: s.Act, Attempt: s.Attempt, Until: s.Until, Signal: s.Signal, Input: bare(s.Input), Fault: s.Fault}
		}
		return s
	case *entry.Ended:
		e := *p
		e.Fault = fault(e.Fault)
		e.Note = ""
		if e.Result != nil {
			e.Result = new(bare(*e.Result))
		}
		if e.Undo != nil {
			e.Undo = new(*e.Undo)
			e.Undo.Fault = fault(e.Undo.Fault)
			e.Undo.Input = bare(e.Undo.Input)
		}
		return e
	case *entry.Asked:
		// The gate sets when it lapses. A question with choices is in Behest's words.
		a := entry.Asked{Kind: p.Kind, Claim: p.Claim, Choices: p.Choices, Form: p.Form, Input: bare(p.Input)}
		if p.Choices == nil {
			a.Question = p.Question
		}
		return a
	case *entry.Call:
		return bare(origin.Value{V: p.Args, Label: p.Origins})
	case *entry.Admitted, *entry.Issued:
		if changed {
			return nil
		}
	}
	return payload
}

// contrast says where two records first differ, or is empty if they do not.
func contrast(recorded, replayed any) string {
	a, b := value.Text(recorded), value.Text(replayed)
	if a == b {
		return ""
	}
	var x, y any
	if value.Decode([]byte(a), &x) != nil || value.Decode([]byte(b), &y) != nil {
		return "they cannot be compared"
	}
	return contrastAt(nil, x, y)
}

func contrastAt(path []string, x, y any) string {
	switch x := x.(type) {
	case map[string]any:
		if y, ok := y.(map[string]any); ok {
			return contrastFields(path, x, y)
		}
	case []any:
		if y, ok := y.([]any); ok && len(x) == len(y) {
			for i := range x {
				if found := contrastAt(append(path, strconv.Itoa(i)), x[i], y[i]); found != "" {
					return found
				}
			}
			return ""
		}
	}
	if value.Equal(x, y) {
		return ""
	}
	return fmt.Sprintf("%s was %s, and is now %s", strings.Join(path, "."), value.Brief(x), value.Brief(y))
}

func contrastFields(path []string, x, y map[string]any) string {
	both := maps.Clone(x)
	maps.Copy(both, y)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		_, inX := x[key]
		_, inY := y[key]
		if inX != inY && both[key] == nil {
			return strings.Join(append(path, key), ".") + " is null in one, and absent in the other"
		}
		if found := contrastAt(append(path, key), x[key], y[key]); found != "" {
			return found
		}
	}
	return ""
}
