package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// Limits on one template, in bytes.
const (
	MaxText = 8 << 20 // a string that it builds
	// These are for all that its holes give, if there are several: as JSON, and by [value.Footprint].
	MaxFilled          = 64 << 20
	maxFilledFootprint = 2 * value.MaxFootprint
)

// Part is a piece of a string: literal text, or one ${{ }}.
type Part struct {
	Text string
	Expr *Expr
}

// Split cuts an author's string at its ${{ }} holes.
func Split(text string) ([]Part, error) { return split(text, Compile) }

// SplitWithin is Split, and charges budget as [CompileWithin] does.
func SplitWithin(text string, budget *work.Budget) ([]Part, error) {
	return split(text, func(source string) (*Expr, error) { return CompileWithin(source, budget) })
}

func split(text string, compile func(source string) (*Expr, error)) ([]Part, error) {
	var parts []Part
	for text != "" {
		before, rest, found := strings.Cut(text, "${{")
		if before != "" {
			parts = append(parts, Part{Text: before})
		}
		if !found {
			break
		}
		end := closing(rest)
		if end < 0 {
			return nil, errors.New("a ${{ is not closed by }}")
		}
		e, err := compile(rest[:end])
		if err != nil {
			return nil, err
		}
		parts = append(parts, Part{Expr: e})
		text = rest[end+len("}}"):]
	}
	return parts, nil
}

// closing finds the }} that is in no string and closes no object.
func closing(text string) int {
	var quote byte
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			depth++
		case depth == 0 && strings.HasPrefix(text[i:], "}}"):
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

// Scope holds labelled variables.
type Scope struct {
	Values map[string]origin.Value
	// Author is the origin of literals.
	Author origin.Set
	// Missing, if set, names the refs whose failure makes a string null, not an error.
	Missing func(Ref) bool
	// Budget is charged for all that is evaluated in the scope. If it is nil, each expression or template has its own.
	Budget *work.Budget
}

// Vars shows the scope's values to an expression.
func (s Scope) Vars(name string) (any, bool) {
	v, ok := s.Values[name]
	return v.V, ok
}

// Read is the union of the labels under refs.
func (s Scope) Read(refs []Ref) *origin.Label {
	var read origin.Label
	for _, r := range refs {
		reached, _ := s.Values[r.Root].At(r.Path)
		read.Absorb(reached.Label)
	}
	if read.Own == (origin.Set{}) {
		read.Own = s.Author
	}
	return &read
}

// Eval computes e. A bare path hands on the exact value with its own label;
// anything else carries the origins of all that it read.
func (s Scope) Eval(e *Expr) (origin.Value, error) {
	if e.bare {
		if root, ok := s.Values[e.refs[0].Root]; ok {
			if v, ok := root.At(e.refs[0].Path); ok {
				return v, nil
			}
		}
	}
	v, err := e.EvalWithin(s.Vars, s.budgeted().Budget)
	return origin.Value{V: v, Label: s.Read(e.refs)}, err
}

// budgeted is s with a budget.
func (s Scope) budgeted() Scope {
	if s.Budget == nil {
		s.Budget = NewBudget()
	}
	return s
}

// Template is an author's value whose strings may hold ${{ }}. What fills a
// hole is never read for more holes.
type Template struct {
	source any
	parts  map[string][]Part
	refs   []Ref
	holes  int
}

// NewTemplate compiles every hole in source.
func NewTemplate(source any) (*Template, error) {
	t := &Template{source: source, parts: map[string][]Part{}}
	return t, t.compile(source)
}

func (t *Template) compile(v any) (err error) {
	switch v := v.(type) {
	case string:
		t.parts[v], err = Split(v)
		for _, part := range t.parts[v] {
			t.refs = append(t.refs, part.Expr.Refs()...)
			if part.Expr != nil {
				t.holes++
			}
		}
	case []any:
		for _, item := range v {
			err = errors.Join(err, t.compile(item))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			err = errors.Join(err, t.compile(v[key]))
		}
	}
	return err
}

// Refs lists what t reads. A nil Template reads nothing.
func (t *Template) Refs() []Ref {
	if t == nil {
		return nil
	}
	return t.refs
}

// Fill computes t. A nil Template gives an empty object.
func (t *Template) Fill(s Scope) (origin.Value, error) {
	if t == nil {
		return origin.Object(nil, s.Author), nil
	}
	f := filling{Template: t, scope: s.budgeted()}
	return f.fill(t.source)
}

// filling is one call of [Template.Fill] under way.
type filling struct {
	*Template
	scope Scope
	// size and footprint are those of what the holes have given.
	size, footprint int
}

func (f *filling) fillString(parts []Part) (origin.Value, error) {
	s := f.scope
	out, err := s.join(parts)
	// Going past a limit is never taken for a missing value.
	if err != nil && !errors.Is(err, work.ErrLimit) && s.readsMissing(parts) {
		return origin.Value{Label: &origin.Label{Own: s.Author}}, nil
	}
	// One hole alone repeats nothing, and so hands on a large value without walking it.
	if err != nil || f.holes < 2 {
		return out, err
	}
	f.size += value.EncodedSize(out.V, MaxFilled-f.size)
	if f.size > MaxFilled {
		return origin.Value{}, fmt.Errorf("the value is larger than the limit of %d MiB", MaxFilled>>20)
	}
	f.footprint += value.Footprint(out.V)
	if f.footprint > maxFilledFootprint {
		return origin.Value{}, fmt.Errorf("the value is past the limit of %d MiB of memory", maxFilledFootprint>>20)
	}
	return out, nil
}

func (f *filling) fill(v any) (origin.Value, error) {
	s := f.scope
	switch v := v.(type) {
	case string:
		return f.fillString(f.parts[v])
	case []any:
		items := make([]origin.Value, len(v))
		for i, item := range v {
			filled, err := f.fill(item)
			if err != nil {
				return origin.Value{}, err
			}
			items[i] = filled
		}
		return origin.List(items, s.Author), nil
	case map[string]any:
		fields := make(map[string]origin.Value, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			filled, err := f.fill(v[key])
			if err != nil {
				return origin.Value{}, err
			}
			fields[key] = filled
		}
		return origin.Object(fields, s.Author), nil
	}
	return origin.Value{V: v, Label: &origin.Label{Own: s.Author}}, nil
}

func (s Scope) readsMissing(parts []Part) bool {
	if s.Missing == nil {
		return false
	}
	return slices.ContainsFunc(parts, func(p Part) bool { return slices.ContainsFunc(p.Expr.Refs(), s.Missing) })
}

var errLongText = fmt.Errorf("a text may be at most %d bytes", MaxText)

func (s Scope) join(parts []Part) (origin.Value, error) {
	if len(parts) == 1 && parts[0].Expr != nil {
		return s.Eval(parts[0].Expr)
	}
	var text strings.Builder
	label := &origin.Label{Own: s.Author}
	for _, part := range parts {
		if part.Expr != nil {
			v, err := s.Eval(part.Expr)
			if err != nil {
				return v, err
			}
			if v.V == nil {
				return v, fmt.Errorf("%s: is null, and null cannot be part of a text", part.Expr)
			}
			label.Absorb(v.Label)
			if _, isText := v.V.(string); !isText && value.EncodedSize(v.V, MaxText) > MaxText {
				return origin.Value{}, errLongText
			}
			part.Text = AsText(v.V)
		}
		if text.Len()+len(part.Text) > MaxText {
			return origin.Value{}, errLongText
		}
		text.WriteString(part.Text)
	}
	return origin.Value{V: text.String(), Label: label}, nil
}

// AsText is how a value reads inside a string.
func AsText(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return value.Text(v)
}

// MarshalJSON writes the source.
func (t *Template) MarshalJSON() ([]byte, error) { return value.Encode(t.source) }

// UnmarshalJSON compiles the source.
func (t *Template) UnmarshalJSON(data []byte) error {
	var source any
	if err := value.Decode(data, &source); err != nil {
		return err
	}
	out, err := NewTemplate(source)
	if err != nil {
		return err
	}
	*t = *out
	return nil
}
