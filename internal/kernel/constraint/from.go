package constraint

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// Source is a `from`: the value must be a whole field of an earlier result, or with Link a whole link in one.
type Source struct {
	Op          string        `json:"op"`
	Field       value.Field   `json:"field"`
	Args        *Fields       `json:"args,omitempty"`
	Where       *expr.Expr    `json:"where,omitempty"`
	Within      time.Duration `json:"within,omitempty"`
	AfterWrites bool          `json:"after_writes,omitempty"`
	Link        bool          `json:"link,omitempty"`
	// Delegated means that an agent wrote it, and that no person approved it. What a [History] does for it is bounded.
	Delegated bool `json:"delegated,omitempty"`
}

// CostOfValues is the steps that it takes to find a field's [Source.Values], and to make their keys.
func (s *Source) CostOfValues(field any) int {
	if text, isText := field.(string); isText && s.Link {
		return linkStepsPerByte * len(text)
	}
	return 2 * work.OfValue(field)
}

// Values gives what one field of a result lets through.
func (s *Source) Values(field any) (values []any) {
	if !s.Link {
		return []any{field}
	}
	text, _ := field.(string)
	scanLinks(closer.ReplaceAllString(text, " "), func(written string, urls ...string) {
		if u, ok := parseURL(urls[0]); ok && (u.scheme == "https" || u.scheme == "http") {
			forms := slices.Compact(append([]string{written}, urls...))
			values = append(values, value.List(forms)...)
		}
	})
	return values
}

// Occurrence is one appearance of a value in a result.
type Occurrence struct {
	// Row reads the object that holds it.
	Row func() any
	At  time.Time
	// Current is false once the same call has given a later result.
	Current bool
	// Clean means that the tree had not yet written to the connector.
	Clean bool
}

// History finds where a tree has seen a value, oldest first. It gives an error if a limit keeps it from knowing.
type History interface {
	Occurrences(source *Source, v any) ([]*Occurrence, error)
}

func (s *Source) check(v any, env *Env) Result {
	if !env.Budget.Spend(40 + 2*work.OfValue(v)) {
		return Unclear
	}
	seen, err := s.lookUp(v, env.History)
	if err != nil {
		env.Err = err
		return Unclear
	}
	if !env.Budget.Spend(30 * len(seen)) {
		return Unclear
	}
	why := "no such result has it"
	var current, clean *Occurrence
	for _, occurrence := range slices.Backward(seen) {
		if s.Where != nil {
			holds, err := s.Where.HoldsWithin(env.Vars.With("row", occurrence.Row()), env.Budget)
			if err != nil {
				env.Err = err
				return Unclear
			}
			if !holds {
				why = "its row fails that condition"
				continue
			}
		}
		switch {
		case !occurrence.Current:
			why = "the latest result no longer has it"
		case s.Within > 0 && env.Now.Sub(occurrence.At) > s.Within:
			why = "that result is too old; read it again"
		case current == nil:
			current = occurrence
		}
		if clean == nil && (occurrence.Clean || (s.AfterWrites && current != nil)) {
			clean = occurrence
		}
		if current != nil && clean != nil {
			if env.Rows == nil {
				env.Rows = map[string]any{}
			}
			// The tree may have edited a row that it read after writing, so the clean one is handed on.
			row := clean.Row()
			env.Rows[env.path[0]] = row
			env.Rows[env.path[len(env.path)-1]] = row
			return Fits
		}
	}
	if current != nil {
		why = "it was first read after this run wrote there"
	}
	if env.wantsNote() {
		env.noteMiss(v, s.String()+": "+why)
	}
	return Misses
}

func (s *Source) lookUp(v any, history History) ([]*Occurrence, error) {
	if history == nil {
		return nil, nil
	}
	return history.Occurrences(s, v)
}

func (s *Source) String() string {
	var text strings.Builder
	what := "a value of"
	if s.Link {
		what = "a link in"
	}
	fmt.Fprintf(&text, "%s %s from %s", what, s.Field, s.Op)
	if s.Args != nil {
		fmt.Fprintf(&text, " %s", &Fields{Named: s.Args.Named})
	}
	if s.Where != nil {
		fmt.Fprintf(&text, " where %s", s.Where)
	}
	if s.Within > 0 {
		fmt.Fprintf(&text, ", read within %s", s.Within)
	}
	return text.String()
}
