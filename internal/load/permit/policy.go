package permit

import (
	"cmp"
	"fmt"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/load/syntax"
)

// Policy reads a list of rules.
func (r *Reader) Policy(n *syntax.Node) []*decision.Rule {
	var rules []*decision.Rule
	for i, item := range r.file.List(n) {
		item.Name = "a rule"
		if !r.file.Object(item, "name", "why", "deny", "ask", "approvers", "not_issuer") {
			continue
		}
		rule := &decision.Rule{
			Name:      cmp.Or(r.file.Text(item.Get("name")), fmt.Sprintf("rule-%d", i+1)),
			Why:       r.file.Text(item.Get("why")),
			Line:      r.file.Place(item),
			Deny:      item.Has("deny"),
			Approvers: r.file.Texts(item.Get("approvers")),
			NotIssuer: r.file.Flag(item.Get("not_issuer")),
		}
		if slices.ContainsFunc(rules, func(other *decision.Rule) bool { return other.Name == rule.Name }) {
			r.file.Fail(item, "rename one", "two rules are named %q", rule.Name)
		}
		if rule.Deny && (rule.Approvers != nil || rule.NotIssuer) {
			r.file.Fail(item, "make it an ask rule, or remove them",
				"nobody can approve a deny rule, so approvers and not_issuer mean nothing")
		}
		if item.Has("approvers") && rule.Approvers == nil {
			r.file.Fail(item.Get("approvers"), "name a role or a person, or remove approvers", "approvers is an empty list")
		}
		rule.When = r.ruleCondition(r.file.OneKey(item, "deny", "ask"))
		rules = append(rules, rule)
	}
	return rules
}

// ruleCondition also finds names that nothing will ever match. A rule with one would never fire.
func (r *Reader) ruleCondition(n *syntax.Node) *expr.Expr {
	s := r.callScope()
	if r.holder == Operator {
		s["input"] = nil // The rule binds every task, whatever its inputs.
	}
	when := r.file.Condition(n, s)
	if when == nil {
		return nil
	}
	r.checkWords(n, when, "effect", effects)
	r.checkWords(n, when, "run.origins", origin.Names[:])
	r.checkWords(n, when, "run.domains", r.home.Domains())
	r.checkWords(n, when, "connector", r.home.ConnectorNames())
	r.checkRuleFields(n, when)
	return when
}

// checkWords refuses a comparison of the variable at path with a word that it never holds.
func (r *Reader) checkWords(n *syntax.Node, when *expr.Expr, path string, known []string) {
	for _, word := range when.Tested(path) {
		if !slices.Contains(known, word) {
			r.file.Fail(n, r.file.Suggest(word, known), "%s is never %q", path, word)
		}
	}
}

// checkRuleFields refuses an operation, an argument or a meter that does not exist.
func (r *Reader) checkRuleFields(n *syntax.Node, when *expr.Expr) {
	var ops []*operation.Spec
	for _, name := range when.Tested("op") {
		op := operation.FolderSpec(name)
		if op == nil {
			op = r.Operation(n, name)
		}
		ops = append(ops, op)
	}
	var refs []expr.Ref
	var read []string
	for _, ref := range when.Refs() {
		switch ref.Root {
		case "args", "origins":
			refs = append(refs, ref)
			read = append(read, ref.Key(0))
		case "cost":
			refs = append(refs, ref)
		}
	}
	args := r.ruleArguments(when, ops, read)
	r.file.CheckRefs(n, refs, syntax.Scope{"args": args, "origins": args, "cost": r.home.Meters()})
}

// ruleArguments lists the arguments that a rule may read, or gives nil if that cannot be told.
// Ops are those that it names, with nil for one that is not known, and read the arguments that it does read.
func (r *Reader) ruleArguments(when *expr.Expr, ops []*operation.Spec, read []string) []string {
	if slices.Contains(ops, nil) || len(read) == 0 {
		return nil
	}
	own := ArgumentsOf(ops)
	// A rule may name one operation and read the arguments of others.
	readsOthers := slices.ContainsFunc(read, func(name string) bool { return !slices.Contains(own, name) })
	if readsOthers && !onlyForNamed(when) {
		every := ArgumentsOf(r.everyOperation())
		if every == nil {
			return nil
		}
		return append(every, own...)
	}
	return own
}

// onlyForNamed reports whether a condition is false for every operation but those that it names.
func onlyForNamed(when *expr.Expr) bool {
	reads := slices.DeleteFunc(slices.Clone(when.Refs()), func(ref expr.Ref) bool { return ref.Root != "op" })
	if len(reads) != 1 || when.Tested("op") == nil {
		return false
	}
	holds, err := when.Holds(expr.Vars(nil).With("op", ""))
	return err == nil && !holds
}
