package load

import (
	"cmp"
	"fmt"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
)

func (g *grants) policy(n *node) (rules []*decision.Rule) {
	for i, item := range g.list(n) {
		if item.name = "a rule"; !g.object(item, "name", "why", "deny", "ask", "approvers", "not_issuer") {
			continue
		}
		rule := &decision.Rule{Name: cmp.Or(g.text(item.get("name")), fmt.Sprintf("rule-%d", i+1)), Why: g.text(item.get("why")), Line: g.at(item),
			Deny: item.get("deny") != nil, Approvers: g.texts(item.get("approvers")), NotIssuer: g.flag(item.get("not_issuer"))}
		if slices.ContainsFunc(rules, func(other *decision.Rule) bool { return other.Name == rule.Name }) {
			g.fail(item, "rename one", "two rules are named %q", rule.Name)
		}
		if rule.Deny && (rule.Approvers != nil || rule.NotIssuer) {
			g.fail(item, "make it an ask rule, or remove them", "nobody can approve a deny rule, so approvers and not_issuer mean nothing")
		}
		if approvers := item.get("approvers"); approvers != nil && rule.Approvers == nil {
			g.fail(approvers, "name a role or a person, or remove approvers", "approvers is an empty list")
		}
		s, condition := g.callScope(), g.oneKey(item, "deny", "ask")
		if g.live {
			s["input"] = nil
		}
		if rule.When = g.condition(condition, s); rule.When != nil {
			g.checkRule(condition, rule.When)
		}
		rules = append(rules, rule)
	}
	return rules
}

// checkRule finds names that nothing will ever match. A rule with one would never fire.
func (g *grants) checkRule(n *node, when *expr.Expr) {
	for path, known := range map[string][]string{
		"effect": effects, "run.origins": origin.Names[:], "run.domains": g.config.domains(), "connector": g.config.ConnectorNames(),
	} {
		for _, word := range when.Tested(path) {
			if !slices.Contains(known, word) {
				g.fail(n, Suggest(word, known), "%s is never %q", path, word)
			}
		}
	}
	var ops []*operation.Spec
	known := true
	for _, name := range when.Tested("op") {
		op := g.operation(n, name)
		ops, known = append(ops, op), known && op != nil
	}
	var read []expr.Ref
	for _, ref := range when.Refs() {
		if ref.Root == "args" || ref.Root == "origins" || ref.Root == "cost" {
			read = append(read, ref)
		}
	}
	s := scope{"args": nil, "origins": nil, "cost": g.config.meters()}
	if known && ops != nil && slices.ContainsFunc(read, func(ref expr.Ref) bool { return ref.Root != "cost" }) {
		s["args"] = argumentsOf(ops)
	}
	// A rule may name one operation and read the arguments of others.
	if known && !onlyForNamed(when) && slices.ContainsFunc(read, func(ref expr.Ref) bool { return ref.Root != "cost" && !slices.Contains(s["args"], ref.Key(0)) }) {
		if s["args"] = nil; g.catalog != nil {
			s["args"] = argumentsOf(g.everyOperation())
		}
	}
	s["origins"] = s["args"]
	g.checkRefs(n, read, s)
}

// onlyForNamed reports whether a condition is false for every operation but those that it names.
func onlyForNamed(when *expr.Expr) bool {
	reads := slices.DeleteFunc(slices.Clone(when.Refs()), func(ref expr.Ref) bool { return ref.Root != "op" })
	holds, err := when.Holds(expr.Vars(nil).With("op", ""))
	return err == nil && !holds && len(reads) == 1 && when.Tested("op") != nil
}
