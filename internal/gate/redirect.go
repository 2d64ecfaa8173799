package gate

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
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

// literal reports whether a person has named the host that a call reaches: by approving this very call, or in the permit that allows it.
// The guard then lets it reach a private address, if that host is itself an IP address or localhost.
func (t *trial) literal(decided *entry.Decided) bool {
	if len(t.Approvals) > 0 {
		return true
	}
	arg := "url"
	if t.Call.Op.Bridged {
		arg = "host"
	}
	uses := decided.Uses
	if t.Resend {
		uses = t.Charged
	}
	root := t.run.Chain()[0]
	use := slices.IndexFunc(uses, func(u decision.Use) bool { return u.Link == root.ID && u.Permit != "" })
	host := hostIn(arg, t.Call.Args[arg])
	if use < 0 || host == "" {
		return false
	}
	permit := root.Link.Grant.Find(uses[use].Permit)
	if permit == nil || !spellsOut(permit.Args.Find(arg), arg, host) {
		return false
	}
	// A host that a backend's key filled in was named by no person.
	return root.Origins == nil || permit.AddedBy != "" || strings.Contains(root.Source, host)
}

// hostIn gives the host in a value of the argument host or url.
func hostIn(arg string, v any) string {
	text, _ := v.(string)
	if arg == "host" {
		return text
	}
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// spellsOut reports whether an argument's limit lists a value with this very host.
func spellsOut(c *constraint.Constraint, arg, host string) bool {
	if c == nil {
		return false
	}
	return slices.ContainsFunc(slices.Concat(c.Eq, c.In), func(v any) bool { return hostIn(arg, v) == host }) ||
		slices.ContainsFunc(c.URL, func(u constraint.URL) bool { return hostIn(arg, u.String()) == host }) ||
		slices.ContainsFunc(c.AnyOf, func(choice *constraint.Constraint) bool { return spellsOut(choice, arg, host) })
}
