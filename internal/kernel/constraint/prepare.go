package constraint

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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
		return fmt.Errorf("the key %q differs from %q only by case", found, name)
	}
	return nil
}

// Prepare returns object with each path that an `under` tests made absolute,
// starting at dir. It refuses a [Lookalike] of a named field.
func (f *Fields) Prepare(object map[string]any, dir string) (map[string]any, error) {
	if f == nil {
		return object, nil
	}
	for i := range f.Named {
		if err := Lookalike(object, f.Named[i].Name); err != nil {
			return nil, err
		}
	}
	out := maps.Clone(object)
	for key, v := range object {
		c := f.Find(key)
		if c == nil {
			c = f.Rest
		}
		prepared, err := c.prepare(v, dir)
		if err != nil {
			return nil, err
		}
		out[key] = prepared
	}
	return out, nil
}

func (c *Constraint) prepare(v any, dir string) (any, error) {
	if c == nil {
		return v, nil
	}
	v, err := c.prepareOwn(v, dir)
	if err != nil {
		return nil, err
	}
	for _, inner := range slices.Concat(c.AnyOf, c.AllOf) {
		v, err = inner.prepare(v, dir)
		if err != nil {
			return nil, err
		}
	}
	return c.Not.prepare(v, dir)
}

// prepareOwn goes by c's under, fields and each.
func (c *Constraint) prepareOwn(v any, dir string) (any, error) {
	switch given := v.(type) {
	case string:
		if c.Under != nil && given != "" {
			return Absolute(dir, given), nil
		}
	case map[string]any:
		return c.Fields.Prepare(given, dir)
	case []any:
		if c.Each == nil {
			return v, nil
		}
		list := make([]any, len(given))
		for i, item := range given {
			prepared, err := c.Each.prepare(item, dir)
			if err != nil {
				return nil, err
			}
			list[i] = prepared
		}
		return list, nil
	}
	return v, nil
}
