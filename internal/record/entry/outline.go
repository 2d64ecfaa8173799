package entry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// Outline gives a copy of a payload without the values that may be large: arguments, results, inputs and a signal's data.
// It gives nil for a payload that is of no use without its values.
func Outline(kind Kind, payload any) any {
	switch p := payload.(type) {
	case *Decided:
		outline := *p
		if p.Call != nil {
			outline.Call = &Call{Key: p.Call.Key, Claim: p.Call.Claim, Verifies: p.Call.Verifies}
		}
		return &outline
	case *Outcome:
		outline := *p
		outline.Result.Content = nil
		outline.Result.Structured = nil
		return &outline
	case *Started:
		outline := *p
		outline.Input = origin.Value{}
		return &outline
	case *Asked:
		outline := *p
		outline.Input = origin.Value{}
		return &outline
	case *Signalled:
		outline := *p
		outline.Data = nil
		return &outline
	case *Ended:
		if kind != RunStopping {
			return p.outline()
		}
	}
	return nil
}

func (e Ended) outline() *Ended {
	if e.Result != nil {
		e.Result = &origin.Value{}
	}
	if e.Undo != nil {
		e.Undo = new(*e.Undo)
		e.Undo.Input = origin.Value{}
	}
	return &e
}

// Brief is what a list of entries shows of the values that [Outline] leaves out: a call's arguments, or the start of an error.
func Brief(payload any) string {
	switch p := payload.(type) {
	case *Decided:
		if p.Call != nil {
			return BriefArgs(p.Call.Args)
		}
	case *Outcome:
		if p.Result.IsError {
			return fmt.Sprintf("%.500s", p.Result.Text())
		}
	}
	return ""
}

// maxBriefArgs is how many arguments [BriefArgs] shows.
const maxBriefArgs = 50

// BriefArgs puts a call's arguments on one line, each shortened.
func BriefArgs(args map[string]any) string {
	var pairs []string
	names := slices.Sorted(maps.Keys(args))
	for _, name := range names[:min(len(names), maxBriefArgs)] {
		pairs = append(pairs, fmt.Sprintf("%.200s=%s", name, value.Brief(args[name])))
	}
	if len(names) > maxBriefArgs {
		pairs = append(pairs, fmt.Sprintf("… (%d more)", len(names)-maxBriefArgs))
	}
	return strings.Join(pairs, " ")
}
