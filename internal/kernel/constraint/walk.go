package constraint

import (
	"slices"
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
