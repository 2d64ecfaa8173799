package gate

import (
	"cmp"
	"errors"
	"fmt"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// An upstream lists no tools to one who is not logged in. A call to it is held
// under a request for renewal, and has its real decision once somebody has.

// LoginNeeded is the error that a connector gives, unwrapped, while it has no login.
func LoginNeeded(name string) error { return loginError(name) }

type loginError string

func (name loginError) Error() string {
	return fmt.Sprintf("%s needs a login: an owner must run `behest login %[1]s`", string(name))
}

// lacksLogin compares text, since an offer keeps no more of a connector's error.
func lacksLogin(op string, err error) bool {
	name, _ := operation.Split(op)
	return err != nil && err.Error() == LoginNeeded(name).Error()
}

// standIn is an operation that its upstream once listed, with the operator's traits and any arguments.
func (g *Gate) standIn(tx *ledger.Tx, w *World, op string) (*operation.Spec, error) {
	name, short := operation.Split(op)
	var version string
	if known, err := store.One(tx, `SELECT recorded FROM operations WHERE name = $1`, []any{op}, &version); !known {
		return nil, cmp.Or(err, LoginNeeded(name))
	}
	c, properties := w.Config.Connectors[name], map[string]any{}
	if key := c.Traits(short).OnDoubt.Arg; key != "" {
		properties[key] = map[string]any{}
	}
	definition := value.Text(map[string]any{"inputSchema": map[string]any{"properties": properties}})
	tool := connector.Tool{Name: short, Definition: []byte(definition)}
	if operation.IsMethod(op) {
		tool.Effect = operation.Read
	}
	spec, err := g.compile(name, c, tool)
	spec.Version = version
	return spec, err
}

// holdForLogin troubles nobody for a call that no login could let through.
func (g *Gate) holdForLogin(t *trial, decided *entry.Decided) error {
	name, _ := operation.Split(t.effect.Op)
	reason := decision.Reason{Code: decision.CodeLogin, Message: LoginNeeded(name).Error()}
	switch {
	case decided.Verdict == decision.Deny:
		drop(t.tx, t.effect, tree.Denied, decision.Reason{Code: decided.Reasons[0].Code, Denies: true, Message: decision.Explain(decided.Reasons)})
		return nil
	case t.Crowded:
		drop(t.tx, t.effect, tree.Failed, decision.Reason{Code: decision.CodeUnavailable, Denies: true, Message: reason.Message})
		return nil
	}
	decided.Decision = decision.Decision{Verdict: decision.Ask, Reasons: []decision.Reason{reason}}
	subject := about(entry.CallHeld, t.effect)
	subject.Codes = codes(decided.Reasons)
	t.tx.Append(subject, decided)
	id, err := g.Open(t.tx, t.world, subject, &entry.Asked{Kind: entry.Renewal, Reasons: decided.Reasons, Claim: t.effect.Call.Claim})
	// The login may have come since the connector was asked.
	t.tx.After(func() { g.spawn(func() { g.takeUp(t.effect.Run, id, name) }) })
	return err
}

// holdAgain proposes anew a call that was turned away because its login had just ended, and
// makes that the reply. A model or a program is told of the failure, and chooses for itself.
func (g *Gate) holdAgain(tx *ledger.Tx, w *World, f *flight, cause error, reply *Reply) error {
	run, call := tx.Tree.Runs[f.effect.Run], f.effect.Call
	ended, ok := errors.AsType[loginError](cause)
	if step := run.Steps[f.effect.Step]; !ok || call.Verifies != "" || step != nil && step.Chooses() {
		return nil
	}
	held, repeat, err := g.Submit(tx, w, run, Submission{Op: f.effect.Op, Offer: &Offer{Err: ended}, Args: origin.Value{V: call.Args, Label: call.Origins},
		Step: f.effect.Step, Key: call.Key, Claim: call.Claim})
	if errors.Is(err, ErrPaused) {
		return nil
	} else if err == nil && !repeat {
		*reply, err = replyOf(tx, held)
	}
	return err
}
