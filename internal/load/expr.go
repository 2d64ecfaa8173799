package load

import (
	"maps"
	"slices"
	"strings"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
)

// scope holds the variables that an expression may read, each with its fields; nil means any.
type scope map[string][]string

func (s scope) with(name string, fields []string) scope {
	out := scope{name: fields}
	for other, known := range s {
		if other != name {
			out[other] = known
		}
	}
	return out
}

// callScope is for a condition on a call.
func (r *reader) callScope() scope {
	return scope(decision.Variables).with("input", append([]string{}, r.inputScope()["input"]...))
}

func (r *reader) checkRefs(n *node, refs []expr.Ref, s scope) bool {
	before := len(r.problems)
	for _, ref := range refs {
		fields, known := s[ref.Root]
		switch key := ref.Key(0); {
		case !known:
			r.fail(n, Suggest(ref.Root, slices.Collect(maps.Keys(s)))+" (text needs quotes)", "there is no variable %q here", ref.Root)
		case key == "" && (ref.Root == "steps" || ref.Root == "errors"):
			r.fail(n, "write "+ref.Root+".NAME", "a step must be named outright")
		case key != "" && fields != nil && !slices.Contains(fields, key):
			hint := Suggest(key, fields)
			if i := slices.IndexFunc(fields, func(f string) bool { return strings.HasPrefix(f, key+"-") }); i >= 0 {
				hint = "a name with a hyphen is written " + ref.Root + "['" + fields[i] + "']"
			}
			r.fail(n, hint, "%s has no field %q", ref.Root, key)
		case r.shape != nil:
			r.checkShape(n, ref)
		}
	}
	return len(r.problems) == before
}

// expression reads CEL whose ${{ }} is optional.
func (r *reader) expression(n *node, s scope) *expr.Expr {
	if n == nil {
		return nil
	}
	source, isText := n.v.(string)
	if kind := value.Kind(n.v); kind == "a number" || kind == "a boolean" {
		source = value.Text(n.v)
	} else if !isText {
		r.wrong(n, "an expression", `"args.amount > 500"`)
		return nil
	} else if r.data {
		r.fail(n, "use constraints on the arguments", "%s is an expression, and only a file's author may write one", n.name)
		return nil
	}
	if inner, braced := strings.CutPrefix(strings.TrimSpace(source), "${{"); braced {
		source = strings.TrimSuffix(inner, "}}")
	}
	e, err := expr.Compile(source)
	if err != nil {
		r.fail(n, "see docs/expressions.md", "the expression in %s is wrong: %v", n.name, err)
		return nil
	}
	if !r.checkRefs(n, e.Refs(), s) {
		return nil
	}
	return e
}

func (r *reader) condition(n *node, s scope) *expr.Expr {
	e := r.expression(n, s)
	if e != nil && !e.MayBeBoolean() {
		r.fail(n, "compare it with something", "%s must be true or false, and %s never is", n.name, e)
	}
	return e
}

// template reads a value with ${{ }} in its strings.
func (r *reader) template(n *node, s scope) *expr.Template {
	if n == nil {
		return nil
	}
	before := len(r.problems)
	var check func(*node)
	check = func(n *node) {
		if text, ok := n.v.(string); ok {
			parts, err := expr.Split(text)
			if err != nil {
				r.fail(n, "see docs/expressions.md", "the expression in %s is wrong: %v", n.name, err)
			}
			for _, part := range parts {
				r.checkRefs(n, part.Expr.Refs(), s)
			}
		}
		for _, child := range slices.Concat(n.items, slices.Collect(maps.Values(n.fields))) {
			check(child)
		}
	}
	if check(n); len(r.problems) > before {
		return nil
	}
	t, _ := expr.NewTemplate(n.v)
	if n.v == nil {
		// A template of null would be read back from the ledger as no template.
		t, _ = expr.NewTemplate("${{ null }}")
	}
	return t
}
