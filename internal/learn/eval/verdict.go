package eval

import (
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
	turned := map[string]string{Right: Worse, Wrong: Better}[label]
	through := after.Outcome == Done || after.Outcome == admitted
	switch {
	case after.Outcome == Untested:
		return Untested
	case before.Outcome == Done && after.Outcome == Done:
		if value.Equal(before.Output, after.Output) {
			return Same
		} else if label == Right && !keeps(before.Output, after.Output, byModel) {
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
		for key, field := range was {
			other, present := now[key]
			ok = ok && present && keeps(field, other, byModel)
		}
		return ok
	case []any:
		now, ok := after.([]any)
		ok = ok && len(now) == len(was)
		for i := 0; ok && i < len(was); i++ {
			ok = keeps(was[i], now[i], byModel)
		}
		return ok
	case string:
		if _, isText := after.(string); isText && byModel && len(strings.Fields(was)) > proseWords {
			return true
		}
	}
	return value.Equal(before, after)
}
