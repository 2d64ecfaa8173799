package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// MaxText bounds the string that one template builds.
const MaxText = 8 << 20

// Part is a piece of a string: literal text, or one ${{ }}.
type Part struct {
	Text string
	Expr *Expr
}

// Split cuts an author's string at its ${{ }} holes.
func Split(text string) ([]Part, error) {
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
		e, err := Compile(rest[:end])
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
	v, err := e.Eval(s.Vars)
	return origin.Value{V: v, Label: s.Read(e.refs)}, err
}

// Template is an author's value whose strings may hold ${{ }}. What fills a
// hole is never read for more holes.
type Template struct {
	source any
	parts  map[string][]Part
	refs   []Ref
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
	return t.fill(t.source, s)
}

func (t *Template) fill(v any, s Scope) (origin.Value, error) {
	switch v := v.(type) {
	case string:
		out, err := s.join(t.parts[v])
		if err != nil && s.readsMissing(t.parts[v]) {
			return origin.Value{Label: &origin.Label{Own: s.Author}}, nil
		}
		return out, err
	case []any:
		items := make([]origin.Value, len(v))
		for i, item := range v {
			filled, err := t.fill(item, s)
			if err != nil {
				return origin.Value{}, err
			}
			items[i] = filled
		}
		return origin.List(items, s.Author), nil
	case map[string]any:
		fields := make(map[string]origin.Value, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			filled, err := t.fill(v[key], s)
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
			part.Text = AsText(v.V)
		}
		text.WriteString(part.Text)
		if text.Len() > MaxText {
			return origin.Value{}, fmt.Errorf("a text may be at most %d bytes", MaxText)
		}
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
