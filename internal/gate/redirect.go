package gate

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
)

// follow decides and records where a call in flight is being sent on to. No approval of the call covers that.
func (g *Gate) follow(ctx context.Context, f *flight, target string) (literal bool, err error) {
	var decided *entry.Decided
	var w *World
	decide := func(tx *ledger.Tx, _ *tree.Run) error {
		// A pause lets a call in flight go on.
		if err := w.Confirm(tx); errors.Is(err, ErrOutdated) {
			return err
		}
		hop := f.effect
		hop.Approvals, hop.Call = nil, &entry.Call{Args: map[string]any{"url": g.scrub(target)}, Origins: &origin.Label{Own: origin.Of(origin.External, tx.Tree.Seq+1)}}
		t, err := convene(tx, w, &hop, f.op)
		if err != nil {
			return err
		}
		t.Redirect = true
		decided = t.decide()
		subject := about(entry.CallRedirected, &hop)
		decided.Call, subject.State, subject.Codes, literal = hop.Call, string(decided.Verdict), codes(decided.Reasons), t.literal(decided)
		tx.Append(subject, decided)
		return nil
	}
	err = g.patiently(ctx, func() error { w = g.World(); return g.ledger.UpdateRun(ctx, f.effect.Run, decide) })
	if err == nil && (decided.Verdict != decision.Allow || g.scrub(target) != target) {
		err = errors.New("it is not allowed: " + decision.Explain(decided.Reasons))
	}
	return literal, err
}

// literal reports whether the permit that a person gave for the call spells out its host, or that of its url.
func (t *trial) literal(decided *entry.Decided) (named bool) {
	arg := map[bool]string{true: "host", false: "url"}[t.Call.Op.Bridged]
	hostOf := func(v any) string {
		text, _ := v.(string)
		if arg == "host" {
			return text
		}
		if u, err := url.Parse(text); err == nil {
			return strings.ToLower(u.Hostname())
		}
		return ""
	}
	root, host := t.run.Chain()[0], hostOf(t.Call.Args[arg])
	use := slices.IndexFunc(decided.Uses, func(u decision.Use) bool { return u.Link == root.ID && u.Permit != "" })
	if use < 0 || host == "" {
		return false
	}
	permits := root.Link.Grant.Permits
	permit := permits[slices.IndexFunc(permits, func(p *grant.Permit) bool { return p.Name == decided.Uses[use].Permit })]
	var look func(c *constraint.Constraint)
	look = func(c *constraint.Constraint) {
		named = named || slices.ContainsFunc(slices.Concat(c.Eq, c.In), func(v any) bool { return hostOf(v) == host }) ||
			slices.ContainsFunc(c.URL, func(u constraint.URL) bool { return hostOf(u.String()) == host })
		for _, choice := range c.AnyOf {
			look(choice)
		}
	}
	if c := permit.Args.Find(arg); c != nil {
		look(c)
	}
	// A host that a backend's key filled in was named by no person.
	return named && (root.Origins == nil || permit.AddedBy != "" || strings.Contains(root.Source, host))
}
