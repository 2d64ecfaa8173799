package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/store"
)

// An upstream lists no tools to one who is not logged in. A call to it is held
// under a request for renewal, and has its real decision once somebody has.

const codeLogin decision.Code = "login"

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

func awaitsLogin(r *tree.Request) bool {
	return r.Effect != nil && len(r.Reasons) == 1 && r.Reasons[0].Code == codeLogin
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
	reason := decision.Reason{Code: codeLogin, Message: LoginNeeded(name).Error()}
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
	held, repeat, err := g.Submit(tx, w, run, Proposal{Op: f.effect.Op, Offer: &Offer{Err: ended}, Args: origin.Value{V: call.Args, Label: call.Origins},
		Step: f.effect.Step, Key: call.Key, Claim: call.Claim})
	if errors.Is(err, ErrPaused) {
		return nil
	} else if err == nil && !repeat {
		*reply, err = replyOf(tx, held)
	}
	return err
}

// AfterLogin decides, in the background, the held calls whose connectors now have a login.
func (g *Gate) AfterLogin(ctx context.Context) error {
	trees, err := g.ledger.Asking()
	for _, id := range trees {
		err = errors.Join(err, g.ledger.Update(ctx, id, func(tx *ledger.Tx) error {
			var held []func()
			for _, r := range tree.InOrder(tx.Tree.Open) {
				if awaitsLogin(r) {
					name, _ := operation.Split(r.Effect.Op)
					held = append(held, func() { g.takeUp(r.Run, r.ID, name) })
				}
			}
			tx.After(func() {
				g.spawn(func() {
					for _, takeUp := range held {
						takeUp()
					}
				})
			})
			return nil
		}))
	}
	return err
}

// takeUp waits for the call's turn for as long as that takes, since no caller would try again.
func (g *Gate) takeUp(run, id, name string) {
	for busy := true; busy && g.ctx.Err() == nil; {
		err := g.patiently(g.ctx, func() error {
			w := g.World()
			offer := g.Offer(g.ctx, w, name)
			err := g.ledger.UpdateRun(g.ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
				r := tx.Tree.Open[id]
				if r == nil || lacksLogin(r.Effect.Op, offer.Err) || !tx.Now.Before(r.Lapses) || g.Paused.Load() {
					return nil
				}
				return g.decideHeld(tx, w, r, offer)
			})
			_, busy = errors.AsType[*Busy](err)
			return err
		})
		if err != nil && !busy && g.ctx.Err() == nil {
			slog.Error("a call that waited for a login could not be taken up", "request", id, "error", err)
		}
	}
}

func (g *Gate) decideHeld(tx *ledger.Tx, w *World, r *tree.Request, offer *Offer) error {
	closeRequest := func() {
		tx.Append(aboutRequest(entry.RequestClosed, r, tree.Closed), nil)
		g.wake(tx, tx.Tree.Runs[r.Run])
	}
	reject := func(state string, code decision.Code, cause error) error {
		closeRequest()
		drop(tx, r.Effect, state, decision.Reason{Code: code, Denies: true, Message: cause.Error()})
		return nil
	}
	op, err := offer.Find(r.Effect.Op)
	if err != nil {
		return reject(tree.Failed, decision.CodeUnavailable, fmt.Errorf("%s was not sent: %w", r.Effect.Op, err))
	}
	t, err := convene(tx, w, r.Effect, op)
	if err != nil {
		return err
	}
	if err := t.stillFits(); err != nil {
		return reject(tree.Invalid, decision.CodeInvalid, err)
	}
	t.Crowded = false // Its own request makes room.
	decided := t.decide()
	if decided.Verdict == decision.Allow {
		if err := t.queue(); err != nil {
			return err
		}
	}
	closeRequest()
	return g.enact(t, decided)
}

// stillFits checks a held call's recorded arguments against its real operation, and leaves them as they are.
func (t *trial) stillFits() error {
	recorded := t.effect.Call.Args
	err := t.prepare()
	if err == nil && value.Key(t.Call.Args) != value.Key(recorded) {
		err = errors.New("the grant now reads its arguments differently")
	}
	if t.Call.Args, t.effect.Call.Args = recorded, recorded; err != nil {
		return problem.Conflict.Errorf("%w", err)
	}
	return nil
}
