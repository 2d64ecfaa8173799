package eval

import (
	"slices"
	"strings"

	"behest/internal/kernel/value"
)

// What a change does to one labelled envelope.
const (
	Better   = "better"
	Worse    = "worse"
	Changed  = "changed"
	Same     = "same"
	Untested = "untested"
)

// admitted is the outcome of an envelope that now gets to a runner which an eval may not run.
const admitted = "admitted"

// proseWords is the most words of a model's that are expected to come out the same twice.
const proseWords = 5

// verdict judges a new result by the label of the old one.
func verdict(label string, before, after Result, byModel bool) string {
	// Turned is the verdict where the Act now does the opposite.
	var turned string
	switch label {
	case Right:
		turned = Worse
	case Wrong:
		turned = Better
	}
	through := after.Outcome == Done || after.Outcome == admitted
	switch {
	case after.Outcome == Untested:
		return Untested
	case before.Outcome == Done && after.Outcome == Done:
		if value.Equal(before.Output, after.Output) {
			return Same
		}
		if label == Right && !keeps(before.Output, after.Output, byModel) {
			return Worse
		}
		// The label says that the old output was wrong, not what is right.
		return Changed
	case before.Outcome == after.Outcome:
		return Same
	case before.Outcome == Done:
		return turned
	case before.Outcome == Refused && (through || label == Right):
		return turned
	case before.Outcome == Failed && through:
		return turned
	case before.Outcome != Failed && after.Outcome == Refused:
		// It was admitted, and only the gate or a person stopped it.
		return turned
	}
	return Changed
}

// keeps reports whether an output still has all that an earlier one had. A model may put its prose differently.
func keeps(before, after any, byModel bool) bool {
	switch was := before.(type) {
	case map[string]any:
		now, ok := after.(map[string]any)
		if !ok {
			return false
		}
		for key, field := range was {
			other, present := now[key]
			if !present || !keeps(field, other, byModel) {
				return false
			}
		}
		return true
	case []any:
		now, ok := after.([]any)
		return ok && slices.EqualFunc(was, now, func(a, b any) bool { return keeps(a, b, byModel) })
	case string:
		if _, isText := after.(string); isText && byModel && len(strings.Fields(was)) > proseWords {
			return true
		}
	}
	return value.Equal(before, after)
}
