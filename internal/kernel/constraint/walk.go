package constraint

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Walk visits every constraint in f, at any depth.
func (f *Fields) Walk(visit func(*Constraint)) {
	if f == nil {
		return
	}
	for i := range f.Named {
		f.Named[i].Walk(visit)
	}
	f.Rest.Walk(visit)
}

// Walk visits c and every constraint inside it.
func (c *Constraint) Walk(visit func(*Constraint)) {
	if c == nil {
		return
	}
	visit(c)
	c.Each.Walk(visit)
	c.Not.Walk(visit)
	c.Fields.Walk(visit)
	for _, choice := range slices.Concat(c.AnyOf, c.AllOf) {
		choice.Walk(visit)
	}
}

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
		return fmt.Errorf("the key %q differs from %q only by case", found, name)
	}
	return nil
}

// Prepare returns object with each path that an `under` tests made absolute,
// starting at dir. It refuses a [Lookalike] of a named field.
func (f *Fields) Prepare(object map[string]any, dir string) (out map[string]any, err error) {
	if f == nil {
		return object, nil
	}
	for i := range f.Named {
		if err := Lookalike(object, f.Named[i].Name); err != nil {
			return nil, err
		}
	}
	out = maps.Clone(object)
	for key, v := range object {
		c := f.Find(key)
		if c == nil {
			c = f.Rest
		}
		if out[key], err = c.prepare(v, dir); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (c *Constraint) prepare(v any, dir string) (_ any, err error) {
	if c == nil {
		return v, nil
	}
	switch given := v.(type) {
	case string:
		if c.Under != nil && given != "" {
			v = Absolute(dir, given)
		}
	case map[string]any:
		v, err = c.Fields.Prepare(given, dir)
	case []any:
		if c.Each != nil {
			list := make([]any, len(given))
			for i := 0; i < len(list) && err == nil; i++ {
				list[i], err = c.Each.prepare(given[i], dir)
			}
			v = list
		}
	}
	for _, inner := range slices.Concat(c.AnyOf, c.AllOf) {
		if err == nil {
			v, err = inner.prepare(v, dir)
		}
	}
	if err != nil {
		return nil, err
	}
	return c.Not.prepare(v, dir)
}
