package origin

import (
	"encoding/json"
	"strconv"

	"behest/internal/kernel/value"
)

// Label gives the origins of each part of a value. A nil Label has none.
type Label struct {
	// Own covers every part that has no label below.
	Own Set `json:"own,omitzero"`
	// Parts labels fields by key, items by index, and all items by [value.EachItem].
	Parts map[string]*Label `json:"parts,omitempty"`
	// DecidedBy is what chose this value or its branch without supplying it.
	DecidedBy Set `json:"decided_by,omitzero"`

	// ofItems gathers the origins of a long list's items, which a step for each of them would otherwise walk again.
	ofItems *Label
}

// longList is the count of items from which their origins are gathered in advance.
const longList = 64

// gatherItems is for a label whose parts are final.
func (l *Label) gatherItems() {
	if _, isList := l.Parts["0"]; isList && len(l.Parts) >= longList {
		l.ofItems = new((&Label{Parts: l.Parts}).Flat())
	}
}

// UnmarshalJSON reads a label's fields.
func (l *Label) UnmarshalJSON(data []byte) error {
	// The fields of a type with no methods are read at every depth in one pass.
	var read storedLabel
	if err := json.Unmarshal(data, &read); err != nil {
		return err
	}
	*l = *read.label()
	return nil
}

type storedLabel struct {
	Own       Set                     `json:"own"`
	Parts     map[string]*storedLabel `json:"parts"`
	DecidedBy Set                     `json:"decided_by"`
}

func (s *storedLabel) label() *Label {
	if s == nil {
		return nil
	}
	l := &Label{Own: s.Own, DecidedBy: s.DecidedBy}
	if s.Parts != nil {
		l.Parts = make(map[string]*Label, len(s.Parts))
	}
	for key, part := range s.Parts {
		l.Parts[key] = part.label()
	}
	l.gatherItems()
	return l
}

// Size counts the labels that [Label.Flat] looks at.
func (l *Label) Size() int {
	if l == nil || l.ofItems != nil {
		return 1
	}
	size := 1
	for _, part := range l.Parts {
		size += part.Size()
	}
	return size
}

// Value is a value with its label.
type Value struct {
	V     any    `json:"value"`
	Label *Label `json:"origins,omitempty"`
}

// Field is the label of an object's field.
func (l *Label) Field(key string) *Label {
	if l == nil || l.Parts == nil {
		return l
	}
	if part, ok := l.Parts[key]; ok {
		return part.Decided(l.DecidedBy)
	}
	return &Label{Own: l.Own, DecidedBy: l.DecidedBy}
}

// Item is the label of a list's item.
func (l *Label) Item(index int) *Label {
	if l == nil || l.Parts == nil {
		return l
	}
	if l.Parts[value.EachItem] != nil {
		return l.Field(value.EachItem)
	}
	return l.Field(strconv.Itoa(index))
}

// Flat gathers the origins of all parts into one label.
func (l *Label) Flat() (flat Label) {
	if l == nil {
		return flat
	}
	flat = Label{Own: l.Own, DecidedBy: l.DecidedBy}
	if l.ofItems != nil {
		flat.Absorb(l.ofItems)
		return flat
	}
	for _, part := range l.Parts {
		flat.Absorb(part)
	}
	return flat
}

// Absorb adds everything in other to l itself.
func (l *Label) Absorb(other *Label) {
	flat := other.Flat()
	l.Own = l.Own.Union(flat.Own)
	l.DecidedBy = l.DecidedBy.Union(flat.DecidedBy)
}

// All is every origin of the value.
func (l *Label) All() Set { return l.Flat().Own }

// Influence is all that supplied or chose the value.
func (l *Label) Influence() Set {
	flat := l.Flat()
	return flat.Own.Union(flat.DecidedBy)
}

// Decided is l, chosen by more.
func (l *Label) Decided(by Set) *Label {
	if by == (Set{}) {
		return l
	}
	var out Label
	if l != nil {
		out = *l
	}
	out.DecidedBy = out.DecidedBy.Union(by)
	return &out
}

// OfResult labels a result recorded at entry: from, but for the trusted fields.
func OfResult(entry int64, from Set, result any, trusted []value.Field) *Label {
	root := &Label{Own: from}
	for _, field := range trusted {
		present := false
		field.Visit(result, func(_, _ any) { present = true })
		if !present {
			continue
		}
		at := root
		for _, step := range field.Steps() {
			if at.Parts == nil {
				at.Parts = map[string]*Label{}
			}
			if at.Parts[step] == nil {
				at.Parts[step] = &Label{Own: at.Own}
			}
			at = at.Parts[step]
		}
		*at = Label{Own: Of(Trusted, entry)}
	}
	return root
}

// At follows keys and indexes into v as far as they exist, and reports whether all did.
func (v Value) At(path []any) (Value, bool) {
	for _, step := range path {
		switch step := step.(type) {
		case string:
			object, _ := v.V.(map[string]any)
			child, ok := object[step]
			if !ok {
				return v, false
			}
			v = Value{child, v.Label.Field(step)}
		case int:
			list, _ := v.V.([]any)
			if step < 0 || step >= len(list) {
				return v, false
			}
			v = Value{list[step], v.Label.Item(step)}
		}
	}
	return v, true
}

// Object joins labelled fields; an empty one has the origins in empty.
func Object(fields map[string]Value, empty Set) Value {
	object := make(map[string]any, len(fields))
	label := &Label{Own: empty}
	if len(fields) > 0 {
		label = &Label{Parts: make(map[string]*Label, len(fields))}
	}
	for key, field := range fields {
		object[key] = field.V
		label.Parts[key] = field.Label
	}
	return Value{object, label}
}

// List joins labelled items; an empty one has the origins in empty.
func List(items []Value, empty Set) Value {
	list := make([]any, len(items))
	label := &Label{Own: empty}
	if len(items) > 0 {
		label = &Label{Parts: make(map[string]*Label, len(items))}
	}
	for i, item := range items {
		list[i] = item.V
		label.Parts[strconv.Itoa(i)] = item.Label
	}
	label.gatherItems()
	return Value{list, label}
}
