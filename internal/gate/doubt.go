package gate

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// resendDelay is how much longer each resend waits than the one before. The first is at once.
const resendDelay = time.Second

// What a person can say of a call in doubt.
const (
	Happened    = "happened"
	NotHappened = "not-happened"
	Retry       = "retry"
	Unknown     = "unknown"
)

const codeInDoubt decision.Code = "in_doubt"

// doubt follows the on_doubt of one call that was sent and has no outcome, within one transaction.
type doubt struct {
	gate   *Gate
	tx     *ledger.Tx
	set    *upstream.Set
	effect *tree.Effect
}

func (g *Gate) doubt(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect) doubt {
	return doubt{gate: g, tx: tx, set: set, effect: effect}
}

func (d doubt) run() *tree.Run { return d.tx.Tree.Runs[d.effect.Run] }

// how is the call's on_doubt, as the operator's file has it now.
func (d doubt) how() operation.Doubt {
	return d.set.Config.Traits(d.effect.Op).DoubtFor(d.effect.Intent.Effect)
}

// begin records that an intent has no outcome, and applies its on_doubt.
func (d doubt) begin(why string) error {
	d.gate.limits.ReleaseTurn(d.tx, d.effect)
	d.gate.dropQuestion(d.tx, d.effect)
	var wait time.Duration
	if tries(d.effect) < operation.MaxSends && d.effect.Request == nil {
		wait = time.Duration(tries(d.effect)-1) * resendDelay
	}
	d.postpone([]decision.Reason{{Code: codeInDoubt, Message: why}}, d.tx.Now.Add(wait))
	if wait > 0 {
		return nil
	}
	return d.resolve()
}

// postpone records when the doubt is next to be taken up.
func (d doubt) postpone(reasons []decision.Reason, next time.Time) {
	if d.effect.State != tree.EffectInDoubt || !d.effect.Deadline.Equal(next) {
		d.tx.Append(About(entry.CallDoubt, d.effect), &entry.Dropped{Reasons: reasons, Next: next})
	}
	if next.Sub(d.tx.Now) > limit.LongWait {
		d.gate.limits.Linger(d.tx, d.effect)
	}
}

// resolve takes the next step that the on_doubt has for the call.
func (d doubt) resolve() error {
	tx, effect := d.tx, d.effect
	if tx.Tree.Unsettled[effect.ID] == nil || effect.State != tree.EffectInDoubt {
		return nil
	}
	how := d.how()
	step := d.run().Steps[effect.Step]
	connector, _ := operation.Split(effect.Op)
	spent := tries(effect) >= operation.MaxSends && !d.gate.upstreams.IsDown(tx, connector)
	switch {
	case effect.Verifies != nil && (spent || how.Policy != operation.DoubtSafe):
		return d.ask(nil)
	case operation.OnFolder(effect.Op):
		d.gate.giveUp(tx, effect) // The server that has its files settles it when it next starts.
	case d.run().End != nil || d.readOutOfTime() || d.clientGone() || how.Policy == operation.DoubtIndeterminate:
		d.gate.giveUp(tx, effect)
	case how.Policy == operation.DoubtCompensate && step != nil && step.Undoable:
		d.gate.giveUp(tx, effect, act.Compensate)
	case how.Policy == operation.DoubtVerify:
		return d.verify(how)
	case !spent && (how.Policy == operation.DoubtSafe || keyHolds(effect, how, tx.Now)):
		d.later(effect.Op, doubt.resend)
	default:
		return d.ask(nil)
	}
	return nil
}

// readOutOfTime reports whether the call is a read whose step has no time left. Nothing hangs on whether that happened.
func (d doubt) readOutOfTime() bool {
	step := d.run().Steps[d.effect.Step]
	if step == nil || d.effect.Intent.Effect != operation.Read {
		return false
	}
	outlived := step.Lifetime > 0 && d.tx.Now.Sub(d.effect.FirstSent)+step.Ran >= step.Lifetime
	return outlived || decisioninput.Stopped(d.run(), step, d.tx.Now)
}

// clientGone reports whether the call came through the bridge. A resend needs the client's connection, which has closed.
func (d doubt) clientGone() bool {
	name, _ := operation.Split(d.effect.Op)
	c := d.set.Config.Connectors[name]
	return name == config.Net || c != nil && c.Model != nil && d.effect.Call().Args[operation.RelayArg] != nil
}

// giveUp leaves an effect in doubt for good. Its charges stand.
func (g *Gate) giveUp(tx *ledger.Tx, effect *tree.Effect, codes ...string) {
	subject := About(entry.CallDoubt, effect)
	subject.State = tree.DoubtClosed
	subject.Codes = codes
	tx.Append(subject, &entry.Dropped{Reasons: effect.Reasons()})
	g.limits.Release(tx, effect)
	g.above.Settled(tx)
	g.Wake(tx, tx.Tree.Runs[effect.Run])
}

// AskAboutDoubt asks a person whether a call happened. Cause says why Behest could not settle it, and may be nil.
func (g *Gate) AskAboutDoubt(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, cause error) error {
	return g.doubt(tx, set, effect).ask(cause)
}

// ask puts the doubt to a person. Nobody is asked about a read that was to verify a call: that call's doubt goes on instead.
func (d doubt) ask(cause error) error {
	g, tx, effect := d.gate, d.tx, d.effect
	if effect.Verifies != nil {
		g.giveUp(tx, effect)
		return g.doubt(tx, d.set, effect.Verifies).resolve()
	}
	text := fmt.Sprintf("%s was sent, and nobody knows whether it happened. Check in that system, then answer.", effect.Op)
	if cause != nil {
		text += fmt.Sprintf(" Behest could not settle it, since %v.", cause)
	}
	g.limits.Linger(tx, effect)
	g.Wake(tx, d.run())
	_, err := g.Open(tx, d.set, About("", effect), &entry.Asked{
		Kind:     entry.AskInDoubt,
		Question: text,
		Reasons:  effect.Reasons(),
		Choices:  []string{Happened, NotHappened, Retry, Unknown},
	})
	return err
}

func (d doubt) resend(catalog *upstream.Catalog) error {
	how := d.how()
	if how.Policy != operation.DoubtSafe && how.Policy != operation.DoubtVerify && !keyHolds(d.effect, how, d.tx.Now) {
		return errors.New("it is no longer safe to send again")
	}
	a, err := d.gate.Redecide(d.tx, d.effect, Cause{Why: Resent, Set: d.set, Catalog: catalog})
	if err != nil {
		return err
	}
	if err := a.Refusal(); err != nil {
		return err
	}
	return a.Enact()
}

// later does something about the doubt once its transaction is over and op's connector has been reached.
func (d doubt) later(op string, do func(doubt, *upstream.Catalog) error) {
	connector, _ := operation.Split(op)
	next := followUp{
		gate:      d.gate,
		run:       d.effect.Run,
		effect:    d.effect.ID,
		sends:     d.effect.Sends,
		check:     checkOf(d.effect),
		connector: connector,
		do:        do,
	}
	d.tx.After(func() { d.gate.background.Go(next.keepTrying) })
}

// checkOf names the last read that was made to verify a call, if any.
func checkOf(effect *tree.Effect) string {
	if effect.Check == nil {
		return ""
	}
	return effect.Check.ID
}

// followUp is a step of an on_doubt that needs a connector, which no transaction can reach.
type followUp struct {
	gate        *Gate
	run, effect string
	// sends and check say where the doubt stood. If it has moved on since, nothing is done.
	sends     int
	check     string
	connector string
	do        func(doubt, *upstream.Catalog) error
}

// keepTrying tries for a minute. The doubt's alarm has rung already, so only the next sweep would bring it up again.
func (f followUp) keepTrying() {
	g := f.gate
	ctx := g.background.Context()
	err := g.limits.Retry(ctx, f.try)
	end := time.Now().Add(time.Minute)
	for problem.Of(err) == problem.Unavailable && time.Now().Before(end) {
		if running := g.background.Sleep(resendDelay); !running {
			return
		}
		err = g.limits.Retry(ctx, f.try)
	}
	if err != nil && ctx.Err() == nil {
		slog.Error("a call in doubt could not be taken up", "effect", f.effect, "error", err)
	}
}

// try takes the step. If that fails, a person is asked.
func (f followUp) try() error {
	g := f.gate
	ctx := g.background.Context()
	set := g.upstreams.Current()
	if err := set.Err(); err != nil {
		return err
	}
	catalog := g.upstreams.Catalog(ctx, set, f.connector)
	return g.ledger.UpdateRun(ctx, f.run, func(tx *ledger.Tx, _ *tree.Run) error {
		effect := tx.Tree.Unsettled[f.effect]
		movedOn := effect == nil || effect.State != tree.EffectInDoubt || effect.Sends != f.sends || checkOf(effect) != f.check
		if movedOn || g.Paused() {
			return nil
		}
		d := g.doubt(tx, set, effect)
		if a := g.absent(tx, f.connector); a != nil {
			return d.stall(a)
		}
		err := f.do(d, catalog)
		if _, busy := limit.AsBusy(err); err == nil || busy || Halted(err) {
			return err
		}
		return d.ask(err)
	})
}
