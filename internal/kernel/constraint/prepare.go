package constraint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/work"
)

// Lookalike refuses a key of object that differs from name only by case. A
// server that folds case would act on a value that was never checked.
func Lookalike(object map[string]any, name string) error {
	found := ""
	for key := range object {
		if key != name && strings.EqualFold(key, name) {
			found = max(found, key)
		}
	}
	if found != "" {
		return fmt.Errorf("the key %.200q differs from %.200q only by case", found, name)
	}
	return nil
}

// CostOfLookalike is the steps that [Lookalike] takes.
func CostOfLookalike(object map[string]any, name string) int {
	return 10 + work.Times(len(object), 4+len(name)/4)
}

// Prepare returns object with each path that an `under` tests made absolute, starting at dir.
// It refuses a [Lookalike] of a named field. Only what it changes is copied.
func (f *Fields) Prepare(object map[string]any, dir string, budget *work.Budget) (map[string]any, error) {
	prepared, _, err := preparer{dir: dir, budget: budget}.fields(f, object)
	return prepared, err
}

// preparer is one call of [Fields.Prepare]. Each of its methods gives a value, and whether that differs from the one it was given.
type preparer struct {
	dir    string
	budget *work.Budget
}

func (p preparer) fields(f *Fields, object map[string]any) (map[string]any, bool, error) {
	if f == nil {
		return object, false, nil
	}
	for i := range f.Named {
		name := f.Named[i].Name
		if !p.budget.Spend(CostOfLookalike(object, name)) {
			return nil, false, p.budget.Err()
		}
		if err := Lookalike(object, name); err != nil {
			return nil, false, err
		}
	}
	if !p.budget.Spend(4 * len(object)) {
		return nil, false, p.budget.Err()
	}
	out, copied := object, false
	for key, v := range object {
		c := f.Find(key)
		if c == nil {
			c = f.Rest
		}
		prepared, changed, err := p.value(c, v)
		if err != nil {
			return nil, false, err
		}
		if changed && !copied {
			p.budget.Spend(40 + 10*len(object))
			out, copied = maps.Clone(object), true
		}
		if changed {
			out[key] = prepared
		}
	}
	return out, copied, nil
}

func (p preparer) value(c *Constraint, v any) (any, bool, error) {
	if c == nil {
		return v, false, nil
	}
	if !p.budget.Spend(8) {
		return nil, false, p.budget.Err()
	}
	v, anyChanged, err := p.own(c, v)
	if err != nil {
		return nil, false, err
	}
	for _, group := range [][]*Constraint{c.AnyOf, c.AllOf, {c.Not}} {
		for _, inner := range group {
			prepared, changed, err := p.value(inner, v)
			if err != nil {
				return nil, false, err
			}
			v = prepared
			anyChanged = anyChanged || changed
		}
	}
	return v, anyChanged, nil
}

// own goes by c's under, fields and each.
func (p preparer) own(c *Constraint, v any) (any, bool, error) {
	switch given := v.(type) {
	case string:
		if c.Under != nil && given != "" {
			return p.path(given)
		}
	case map[string]any:
		return p.fields(c.Fields, given)
	case []any:
		if c.Each != nil {
			return p.items(c.Each, given)
		}
	}
	return v, false, nil
}

func (p preparer) path(given string) (any, bool, error) {
	if !p.budget.Spend(20 + len(p.dir) + len(given)) {
		return nil, false, p.budget.Err()
	}
	absolute := Absolute(p.dir, given)
	return absolute, absolute != given, nil
}

func (p preparer) items(each *Constraint, list []any) (any, bool, error) {
	out, copied := list, false
	for i, item := range list {
		prepared, changed, err := p.value(each, item)
		if err != nil {
			return nil, false, err
		}
		if changed && !copied {
			out, copied = slices.Clone(list), true
		}
		if changed {
			out[i] = prepared
		}
	}
	return out, copied, nil
}
