package permit

import (
	"cmp"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/syntax"
)

// position is where a constraint stands.
type position struct {
	// path says that the value is one that the gate makes absolute.
	path bool
	// negations counts each `not` around it, and an ask permit. Under an odd count, fitting less allows more.
	negations int
	// recorded is set for the arguments of an earlier call.
	recorded bool
}

// Args reads constraints on the arguments of calls to op.
func (r *Reader) Args(n *syntax.Node, op string) *constraint.Fields {
	return r.fields(n, PathArguments(op), position{})
}

// RecordedArgs is Args for a call that has been made. Only its values are known, so from and origin are refused.
func (r *Reader) RecordedArgs(n *syntax.Node, op string) *constraint.Fields {
	return r.fields(n, PathArguments(op), position{recorded: true})
}

// PathArguments names the arguments of op that the gate makes absolute.
func PathArguments(op string) []string {
	if connector, _ := operation.Split(op); connector == Files {
		return []string{"path", "from", "to"}
	}
	return nil
}

// fields reads a constraint for each field of an object. Paths names the fields that are paths.
func (r *Reader) fields(n *syntax.Node, paths []string, at position) *constraint.Fields {
	if n == nil {
		return nil
	}
	fields := &constraint.Fields{Named: []constraint.Named{}}
	for _, field := range r.file.Pairs(n) {
		at.path = slices.Contains(paths, field.Name)
		c := r.constraint(field, at)
		if field.Name == "*" {
			fields.Rest = c
		} else {
			fields.Named = append(fields.Named, constraint.Named{Name: field.Name, Constraint: *c})
		}
	}
	return fields
}

var constraintKeys = []string{
	"eq", "in", "min", "max", "glob", "match", "max_length", "under", "url", "email", "links",
	"each", "fields", "any_of", "not", "from", "origin", "optional",
}

func (r *Reader) constraint(n *syntax.Node, at position) *constraint.Constraint {
	c := &constraint.Constraint{}
	switch {
	case n.IsList():
		r.file.Fail(n, "write {in: […]} for one of them, or {eq: […]} for the list itself", "the constraint on %s is a bare list", n.Name)
		return c
	case n.Value == nil:
		r.file.Fail(n, "write {} to admit anything, or {eq: null}", "the constraint on %s is empty", n.Name)
		return c
	case !n.IsMap():
		c.Eq = r.literal(n, at)
		return c
	}
	r.file.Object(n, constraintKeys...)
	at.path = at.path || n.Has("under")
	c.Optional = r.file.Flag(n.Get("optional"))
	r.valueTests(n, at, c)
	r.innerTests(n, at, c)
	c.Origin = r.file.Choices(n.Get("origin"), origin.Names[:]...)
	for _, key := range []string{"under", "url", "email", "any_of", "origin"} {
		if n.Has(key) && len(r.file.Several(n.Get(key))) == 0 {
			r.file.Fail(n.Get(key), "list at least one", "%s is an empty list, which nothing fits", key)
		}
	}
	if c.Origin != nil && at.negations > 0 {
		r.file.Fail(n, "name the origins that are allowed, in a permit without ask",
			"under not or ask, origin would let a less trusted value do more")
	}
	if at.recorded && (c.Origin != nil || n.Has("from")) {
		r.file.Fail(n, "use constraints on the value alone", "from and origin cannot be used here")
		return c
	}
	c.From = r.source(n.Get("from"))
	if c.From != nil && at.negations%2 == 1 {
		r.file.Warn(n, "use from for the values that are allowed",
			"under not or ask, this from holds nothing back until the run reads %s", c.From.Op)
	}
	return c
}

// valueTests reads into c the parts of a constraint that look at the value as a whole.
func (r *Reader) valueTests(n *syntax.Node, at position, c *constraint.Constraint) {
	c.Eq = r.literal(n.Get("eq"), at)
	c.In = r.options(n.Get("in"), at)
	c.Min = r.bound(n.Get("min"))
	c.Max = r.bound(n.Get("max"))
	if c.Min != nil && c.Max != nil && !c.Min.Admits(c.Max) {
		r.file.Fail(n, "give two of one kind, the lower as min", "nothing is from %s to %s", c.Min, c.Max)
	}
	if r.file.Fill(n.Get("max_length")) != nil {
		c.MaxLength = new(r.file.Count(n.Get("max_length"), 0, 1<<30))
	}
	c.Glob = r.glob(n.Get("glob"), at)
	c.Match = r.match(n.Get("match"))
	c.Under = r.folders(n.Get("under"))
	c.URL = r.urls(n.Get("url"))
	c.Links = r.urls(n.Get("links"))
	c.Email = r.addresses(n.Get("email"))
}

// innerTests reads into c the parts of a constraint that hold other constraints.
func (r *Reader) innerTests(n *syntax.Node, at position, c *constraint.Constraint) {
	c.Fields = r.fields(n.Get("fields"), nil, at)
	if each := n.Get("each"); each != nil {
		item := at
		item.path = false
		c.Each = r.constraint(each, item)
	}
	for _, choice := range r.file.List(n.Get("any_of")) {
		c.AnyOf = append(c.AnyOf, r.constraint(choice, at))
	}
	if not := n.Get("not"); not != nil {
		negated := at
		negated.negations++
		c.Not = r.constraint(not, negated)
	}
}

// literal gives a list of the one value in n.
func (r *Reader) literal(n *syntax.Node, at position) []any {
	n = r.file.Fill(n)
	if n == nil {
		return nil
	}
	return r.anchored([]any{n.Value}, at)
}

func (r *Reader) options(n *syntax.Node, at position) []any {
	n = r.file.Fill(n)
	if n == nil {
		return nil
	}
	list, ok := n.Value.([]any)
	if !ok {
		r.file.Wrong(n, "a list", "[a, b]")
	}
	return r.anchored(list, at)
}

// anchored makes paths absolute, as the gate will the value that they are compared with.
func (r *Reader) anchored(values []any, at position) []any {
	values = slices.Clone(values)
	for i, v := range values {
		if path, ok := v.(string); ok && at.path {
			values[i] = constraint.Absolute(r.file.Dir(), path)
		}
	}
	return values
}

func (r *Reader) bound(n *syntax.Node) *constraint.Bound {
	n = r.file.Fill(n)
	if n == nil {
		return nil
	}
	b, err := constraint.NewBound(n.Value)
	if err != nil {
		r.file.Wrong(n, "a number, a date or a time", `900.50, 2031-01-31, "17:00" or 2031-01-31T17:00:00Z`)
	}
	return b
}

// Field reads the place of a field in a result.
func (r *Reader) Field(n *syntax.Node) value.Field {
	field := value.Field(r.file.Text(n))
	if field != "" && !field.Valid() {
		r.file.Wrong(n, "the place of a field", `"suppliers[].iban"`)
	}
	return field
}

// source reads a `from`.
func (r *Reader) source(n *syntax.Node) *constraint.Source {
	if !r.file.Object(n, "op!", "field!", "args", "where", "within", "after_writes", "link") {
		return nil
	}
	s := &constraint.Source{
		Op:          r.file.Text(n.Get("op")),
		Field:       r.Field(n.Get("field")),
		Within:      r.file.Period(n.Get("within")),
		AfterWrites: r.file.Flag(n.Get("after_writes")),
		Link:        r.file.Flag(n.Get("link")),
		Where:       r.file.Condition(n.Get("where"), r.callScope().With("row", nil)),
	}
	op := r.Operation(cmp.Or(n.Get("op"), n), s.Op)
	s.Args = r.RecordedArgs(n.Get("args"), s.Op)
	connector, _ := operation.Split(s.Op)
	isModel := op != nil && op.Price != nil
	switch {
	case connector == Memory || isModel:
		r.file.Fail(n, "read the value from the system that answers for it",
			"what %s gives confers nothing, so from cannot rest on it", s.Op)
	case op != nil:
		r.CheckArgs(n.Get("args"), op)
		r.checkSource(n, s, op)
		r.sources = append(r.sources, Source{At: n, Op: op.Name})
	}
	return s
}
