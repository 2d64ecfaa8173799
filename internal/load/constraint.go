package load

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// site is where a constraint stands.
type site struct {
	// paths names the arguments that the gate makes absolute; path says that this is one.
	paths []string
	path  bool
	// negations counts each `not` around it, and an ask permit. Under an odd count, fitting less allows more.
	negations int
	// recorded is set for the arguments of an earlier call.
	recorded bool
}

func (g *grants) args(n *node, at site) *constraint.Fields {
	if n == nil {
		return nil
	}
	fields := &constraint.Fields{Named: []constraint.Named{}}
	for _, field := range g.pairs(n) {
		inner := site{path: slices.Contains(at.paths, field.name), negations: at.negations, recorded: at.recorded}
		if c := g.constraint(field, inner); field.name == "*" {
			fields.Rest = c
		} else {
			fields.Named = append(fields.Named, constraint.Named{Name: field.name, Constraint: *c})
		}
	}
	return fields
}

func (g *grants) constraint(n *node, at site) *constraint.Constraint {
	c := &constraint.Constraint{}
	if _, isList := n.v.([]any); isList {
		g.fail(n, "write {in: […]} for one of them, or {eq: […]} for the list itself", "the constraint on %s is a bare list", n.name)
	} else if n.v == nil {
		g.fail(n, "write {} to admit anything, or {eq: null}", "the constraint on %s is empty", n.name)
	} else if !n.isMap() {
		c.Eq = g.literal(n, at)
	}
	if !n.isMap() {
		return c
	}
	g.object(n, "eq", "in", "min", "max", "glob", "match", "max_length", "under", "url", "email", "links", "each", "fields", "any_of", "not", "from", "origin", "optional")
	at.path = at.path || n.get("under") != nil
	c.Optional, c.Eq, c.In = g.flag(n.get("optional")), g.literal(n.get("eq"), at), g.options(n.get("in"), at)
	if c.Min, c.Max = g.bound(n.get("min")), g.bound(n.get("max")); c.Min != nil && c.Max != nil && !c.Min.Admits(c.Max) {
		g.fail(n, "give two of one kind, the lower as min", "nothing is from %s to %s", c.Min, c.Max)
	}
	if g.fill(n.get("max_length")) != nil {
		c.MaxLength = new(g.count(n.get("max_length"), 0, 1<<30))
	}
	c.Glob, c.Match, c.Under = g.glob(n.get("glob"), at), g.match(n.get("match")), g.folders(n.get("under"))
	c.URL, c.Links, c.Email = g.urls(n.get("url")), g.urls(n.get("links")), g.addresses(n.get("email"))
	c.Fields = g.args(n.get("fields"), site{negations: at.negations, recorded: at.recorded})
	if each := n.get("each"); each != nil {
		c.Each = g.constraint(each, site{negations: at.negations, recorded: at.recorded})
	}
	for _, choice := range g.list(n.get("any_of")) {
		c.AnyOf = append(c.AnyOf, g.constraint(choice, at))
	}
	if not := n.get("not"); not != nil {
		c.Not = g.constraint(not, site{path: at.path, negations: at.negations + 1, recorded: at.recorded})
	}
	for _, class := range g.several(n.get("origin")) {
		c.Origin = append(c.Origin, g.choice(class, origin.Names[:]...))
	}
	for _, key := range []string{"under", "url", "email", "any_of", "origin"} {
		if n.get(key) != nil && len(g.several(n.get(key))) == 0 {
			g.fail(n.get(key), "list at least one", "%s is an empty list, which nothing fits", key)
		}
	}
	if c.Origin != nil && at.negations > 0 {
		g.fail(n, "name the origins that are allowed, in a permit without ask", "under not or ask, origin would let a less trusted value do more")
	}
	if (c.Origin != nil || n.get("from") != nil) && at.recorded {
		g.fail(n, "use constraints on the value alone", "from and origin cannot be used here")
	} else {
		c.From = g.source(n.get("from"))
	}
	if c.From != nil && at.negations%2 == 1 {
		g.warn(n, "use from for the values that are allowed", "under not or ask, this from holds nothing back until the run reads %s", c.From.Op)
	}
	return c
}

// literal gives a list of the one value in n.
func (g *grants) literal(n *node, at site) []any {
	if n = g.fill(n); n == nil {
		return nil
	}
	return g.anchored([]any{n.v}, at)
}

func (g *grants) options(n *node, at site) []any {
	if n = g.fill(n); n == nil {
		return nil
	}
	list, ok := n.v.([]any)
	if !ok {
		g.wrong(n, "a list", "[a, b]")
	}
	return g.anchored(list, at)
}

// anchored makes paths absolute, as the gate will the value that they are compared with.
func (g *grants) anchored(values []any, at site) []any {
	values = slices.Clone(values)
	for i, v := range values {
		if path, ok := v.(string); ok && at.path {
			values[i] = constraint.Absolute(g.dir(), path)
		}
	}
	return values
}

func (g *grants) bound(n *node) *constraint.Bound {
	if n = g.fill(n); n == nil {
		return nil
	}
	b, err := constraint.NewBound(n.v)
	if err != nil {
		g.wrong(n, "a number, a date or a time", `900.50, 2031-01-31, "17:00" or 2031-01-31T17:00:00Z`)
	}
	return b
}

var globEscapes = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `,`, `\,`)

// stays reports whether text, filled into a path, cannot lead out of its place.
func stays(text string) bool {
	return !slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' }),
		func(segment string) bool { return segment == ".." || segment == "." })
}

func (g *grants) glob(n *node, at site) *string {
	glob, ok := g.pattern(n, func(text string) (string, bool) { return globEscapes.Replace(text), stays(text) })
	if !ok {
		return nil
	}
	if !doublestar.ValidatePattern(glob) {
		g.wrong(n, "a glob", `"**/*.pdf"`)
	}
	if at.path && !strings.HasPrefix(glob, "**") && !strings.HasPrefix(glob, "/") && !filepath.IsAbs(glob) {
		if !strings.Contains(glob, "/") {
			g.fail(n, `write "**/`+glob+`" for any folder, or "./`+glob+`" for this file's own`, "a glob on a path matches the whole path")
		}
		dir := g.dir()
		for glob = strings.TrimPrefix(glob, "./"); strings.HasPrefix(glob, "../"); glob = glob[3:] {
			dir = filepath.Dir(dir)
		}
		glob = strings.TrimSuffix(globEscapes.Replace(filepath.ToSlash(dir)), "/") + "/" + glob
	}
	return &glob
}

func (g *grants) match(n *node) *constraint.Pattern {
	source, ok := g.pattern(n, func(text string) (string, bool) { return "(?:" + regexp.QuoteMeta(text) + ")", true })
	if !ok {
		return nil
	}
	pattern := &constraint.Pattern{}
	if err := pattern.UnmarshalText([]byte(source)); err != nil {
		g.fail(n, "use RE2 syntax", "%v", err)
	}
	return pattern
}

func (g *grants) folders(n *node) (folders []string) {
	for _, item := range g.several(n) {
		written, _ := item.v.(string)
		whole := strings.HasPrefix(written, "${{") && strings.Count(written, "}}") == 1 && strings.HasSuffix(written, "}}")
		folder, ok := g.pattern(item, func(text string) (string, bool) { return text, whole || stays(text) && strings.Trim(text, `/\`) != "" })
		if written == "~" || strings.HasPrefix(written, "~/") {
			folder = g.home + strings.TrimPrefix(folder, "~")
		}
		if !g.data && strings.Contains(written, "*") && !strings.Contains(written, "${{") {
			g.fail(item, "name the folder alone, and put a pattern in glob", "under takes a folder, not a pattern")
		}
		if ok {
			folders = append(folders, constraint.Absolute(g.dir(), folder))
		}
	}
	return folders
}

// holeInHost finds a ${{ }} with more of the host after it, which a filled-in slash would cut off.
var holeInHost = regexp.MustCompile(`^([^/]*://)?[^/]*\}\}[^/]`)

// urls gives an empty list, not nil, for one that is written empty.
func (g *grants) urls(n *node) (patterns []constraint.URL) {
	if n != nil {
		patterns = []constraint.URL{}
	}
	for _, item := range g.several(n) {
		syntax := "*"
		if holeInHost.MatchString(expr.AsText(item.v)) {
			syntax = "*/"
		}
		text, ok := g.pattern(item, func(text string) (string, bool) { return text, !strings.ContainsAny(text, syntax) })
		var pattern constraint.URL
		if err := pattern.UnmarshalText([]byte(text)); err == nil {
			patterns = append(patterns, pattern)
		} else if ok {
			g.fail(item, "write it like https://*.example.com/docs", "%q will not do: %v", text, err)
		}
	}
	return patterns
}

func (g *grants) addresses(n *node) (listed []string) {
	for _, item := range g.several(n) {
		text, ok := g.pattern(item, func(text string) (string, bool) { return text, !strings.HasPrefix(text, "@") })
		isDomain := strings.HasPrefix(text, "@") && constraint.IsAddress("x"+text)
		if listed = append(listed, text); ok && !constraint.IsAddress(text) && !isDomain {
			g.wrong(item, "an address or an @domain", `"billing@example.com" or "@example.com"`)
		}
	}
	return listed
}

func (g *grants) field(n *node) value.Field {
	field := value.Field(g.text(n))
	if field != "" && !field.Valid() {
		g.wrong(n, "the place of a field", `"suppliers[].iban"`)
	}
	return field
}

func (g *grants) source(n *node) *constraint.Source {
	if !g.object(n, "op!", "field!", "args", "where", "within", "after_writes", "link") {
		return nil
	}
	s := &constraint.Source{Op: g.text(n.get("op")), Field: g.field(n.get("field")), Within: g.period(n.get("within")),
		AfterWrites: g.flag(n.get("after_writes")), Link: g.flag(n.get("link")), Where: g.condition(n.get("where"), g.callScope().with("row", nil))}
	op := g.operation(cmp.Or(n.get("op"), n), s.Op)
	s.Args = g.args(n.get("args"), site{paths: g.paths(s.Op), recorded: true})
	if connector, _ := operation.Split(s.Op); connector == Memory || op != nil && op.Price != nil {
		g.fail(n, "read the value from the system that answers for it", "what %s gives confers nothing, so from cannot rest on it", s.Op)
	} else if op != nil {
		g.checkArgs(n.get("args"), op)
		g.checkSource(n, s, op)
	}
	return s
}
