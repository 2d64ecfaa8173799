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
	"behest/internal/upstream"
)

// follow decides and records where a call in flight is being sent on to. No approval of the call covers that.
func (f *flight) follow(ctx context.Context, target string) (literal bool, _ error) {
	g := f.gate
	var hop *Attempt
	err := g.limits.Retry(ctx, func() error {
		set := g.upstreams.Current()
		return g.ledger.UpdateRun(ctx, f.effect.Run, func(tx *ledger.Tx, _ *tree.Run) error {
			var err error
			hop, err = f.decideHop(tx, set, g.scrub(target))
			if err != nil {
				return err
			}
			literal = hop.literal()
			subject := About(entry.CallRedirected, hop.effect)
			subject.State = string(hop.Decided.Verdict)
			subject.Codes = codes(hop.Decided.Reasons)
			tx.Append(subject, hop.Decided)
			return nil
		})
	})
	if err != nil {
		return false, err
	}
	if !hop.Allowed() || g.scrub(target) != target {
		return false, errors.New("it is not allowed: " + decision.Explain(hop.Decided.Reasons))
	}
	return literal, nil
}

// decideHop decides the call as if it had been made with another URL, which came from outside.
func (f *flight) decideHop(tx *ledger.Tx, set *upstream.Set, target string) (*Attempt, error) {
	// A pause lets a call in flight go on.
	if err := set.Confirm(tx); errors.Is(err, upstream.ErrOutdated) {
		return nil, err
	}
	call := &entry.Call{Args: map[string]any{"url": target}, Origins: &origin.Label{Own: origin.Of(origin.External, tx.Tree.Seq+1)}}
	hop := f.effect.With(call)
	hop.Approvals = nil
	a, err := f.gate.attempt(tx, set, hop, f.op, false)
	if err != nil {
		return nil, err
	}
	a.Case.Redirect = true
	a.Decided = a.Case.Decide()
	a.Decided.Call = call
	return a, nil
}

// literal reports whether a person has named the host that a call reaches: by approving this very call, or in the permit that allows it.
// The guard then lets it reach a private address, if that host is itself an IP address or localhost.
func (a *Attempt) literal() bool {
	if len(a.Case.Approvals) > 0 {
		return true
	}
	arg := "url"
	if a.op.Bridged {
		arg = "host"
	}
	uses := a.Decided.Uses
	if a.Case.Resend {
		uses = a.Case.Charged
	}
	root := a.run.Chain()[0]
	use := slices.IndexFunc(uses, func(u decision.Use) bool { return u.Link == root.ID && u.Permit != "" })
	host := hostIn(arg, a.Case.Call.Args[arg])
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
