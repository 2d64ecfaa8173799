package run_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate/gatetest"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run"
)

const operatorFile = `
connectors:
  bank:
    mcp: {command: bank}
    operations: {look: {effect: read}}
roles:
  clerk: {permits: [{op: "bank.*"}]}
`

const (
	permits = "permits: [{op: bank.pay}, {op: bank.note}, {op: bank.look}]\n"
	pay     = "call: {op: bank.pay, args: {amount: 1}}"
	look    = "call: {op: bank.look, args: {}}"
	undone  = "compensate: {call: {op: bank.note, args: {}}}"
)

var clerk = gatetest.Clerk

// action is something done to a run that has come to rest.
type action func(ctx context.Context, h *gatetest.Home, id string) error

func pass(d time.Duration) action {
	return func(_ context.Context, h *gatetest.Home, _ string) error {
		h.Pass(d)
		return nil
	}
}

func answer(words string) action {
	return func(_ context.Context, h *gatetest.Home, id string) error {
		_, err := h.Answer(clerk, id, words)
		return err
	}
}

func signal(name string) action {
	return func(ctx context.Context, h *gatetest.Home, id string) error {
		return h.Runs.Signal(ctx, clerk, id, entry.Signalled{Name: name})
	}
}

func cancel(by people.Person, force bool) action {
	return func(ctx context.Context, h *gatetest.Home, id string) error {
		return h.Runs.Cancel(ctx, by, id, "", force)
	}
}

func revoke(r run.Revocation) action {
	return func(ctx context.Context, h *gatetest.Home, id string) error { return h.Runs.Revoke(ctx, clerk, id, r) }
}

func resume(ctx context.Context, h *gatetest.Home, id string) error {
	return h.Runs.Resume(ctx, clerk, id)
}

func erase(ctx context.Context, h *gatetest.Home, id string) error {
	return h.Runs.Erase(ctx, clerk, id)
}

func finish(ctx context.Context, h *gatetest.Home, id string) error {
	return h.Runs.Finish(ctx, &clerk, id, nil)
}

func suspend(ctx context.Context, h *gatetest.Home, id string) error {
	return h.Runs.Suspend(ctx, clerk, id, nil, "")
}

func renew(ctx context.Context, h *gatetest.Home, id string) error {
	var seen int64
	h.In(id, func(_ *ledger.Tx, r *tree.Run) { seen = r.GrantEntry })
	return h.Runs.Renew(ctx, clerk, id, run.Renewal{Seen: seen})
}

// start issues a workflow, and waits until it has ended or only waits.
func start(t *testing.T, h *gatetest.Home, steps string) string {
	t.Helper()
	id, err := h.Runs.Issue(t.Context(), clerk, gatetest.Order(permits+"steps: {"+steps+"}"))
	h.Must(err)
	h.Until(id, "it rests", func(_ *tree.Tree, r *tree.Run) bool { return r.End != nil || r.State() == tree.RunWaiting })
	return id
}

func TestHowARunIsDriven(t *testing.T) {
	const (
		payThenWait = "a: {" + pay + ", " + undone + "}, b: {needs: a, signal: go}"
		waitThenPay = "a: {signal: go}, b: {needs: a, " + pay + "}"
		lookThenPay = "a: {" + look + "}, b: {needs: a, " + pay + "}"
	)
	type script = []gatetest.Behaviour
	for _, row := range []struct {
		name, steps string
		bank        script
		then        []action
		state       tree.RunState
		calls       string
	}{
		{name: "steps follow their needs", steps: lookThenPay, state: "done", calls: "look pay"},
		{name: "a failure stops what needs it", steps: lookThenPay, bank: script{gatetest.Fail}, state: "failed", calls: "look"},
		{
			name:  "a failure undoes what came before",
			steps: "a: {" + pay + ", " + undone + "}, b: {needs: a, " + look + "}",
			bank:  script{gatetest.Succeed, gatetest.Fail}, state: "failed", calls: "pay look note",
		},
		{
			name:  "resuming repeats only what failed",
			steps: "a: {" + pay + "}, b: {needs: a, " + look + "}",
			bank:  script{gatetest.Succeed, gatetest.Fail}, then: []action{resume}, state: "done", calls: "pay look look",
		},
		{name: "a sleep lasts its time", steps: "a: {sleep: 10m}, b: {needs: a, " + pay + "}", then: []action{pass(11 * time.Minute)}, state: "done", calls: "pay"},
		{name: "a signal lets it go on", steps: waitThenPay, then: []action{signal("go")}, state: "done", calls: "pay"},
		{name: "a doubt waits for a person", steps: "a: {" + pay + "}", bank: script{gatetest.Lose}, state: "waiting", calls: "pay"},
		{name: "and goes on at their word", steps: "a: {" + pay + "}", bank: script{gatetest.Lose}, then: []action{answer("happened")}, state: "done", calls: "pay"},
		{name: "a throttled read is made later", steps: "a: {" + look + "}", bank: script{gatetest.Throttle}, then: []action{pass(time.Minute)}, state: "done", calls: "look look"},

		{name: "cancelling compensates", steps: payThenWait, then: []action{cancel(clerk, false)}, state: "cancelled", calls: "pay note"},
		{name: "unless it is forced", steps: payThenWait, then: []action{cancel(clerk, true)}, state: "cancelled", calls: "pay"},
		{name: "revoking does not", steps: payThenWait, then: []action{revoke(run.Revocation{})}, state: "revoked", calls: "pay"},
		{name: "unless it is asked to", steps: payThenWait, then: []action{revoke(run.Revocation{Compensate: true})}, state: "revoked", calls: "pay note"},
		{name: "a suspended grant sends nothing", steps: waitThenPay, then: []action{suspend, signal("go"), answer("deny")}, state: "failed"},
		{name: "until it is renewed", steps: waitThenPay, then: []action{suspend, signal("go"), renew}, state: "done", calls: "pay"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile)
			h.Bank.Will(row.bank...)
			id := start(t, h, row.steps)
			for _, do := range row.then {
				h.Must(do(t.Context(), h, id))
			}
			h.Until(id, "it is "+string(row.state), func(_ *tree.Tree, r *tree.Run) bool { return r.State() == row.state })
			if got := strings.Join(h.Bank.Seen(), " "); got != row.calls {
				t.Errorf("the bank saw %q, want %q", got, row.calls)
			}
		})
	}
}

func TestWhatIsRefusedOfARun(t *testing.T) {
	const waits, ends = "a: {signal: go}", "a: {" + look + "}"
	stranger := people.Person{Name: "sam", Role: "clerk"}
	for _, row := range []struct {
		name, steps string
		do          action
		want        problem.Kind
	}{
		{"a stranger's cancelling", waits, cancel(stranger, false), problem.Forbidden},
		{"cancelling one that is done", ends, cancel(clerk, false), problem.Conflict},
		{"finishing a workflow", waits, finish, problem.Conflict},
		{"resuming one that has not failed", waits, resume, problem.Conflict},
		{"erasing one that is live", waits, erase, problem.Conflict},
		{"renewing what has not stopped", waits, renew, problem.Conflict},
		{"suspending one that is done", ends, suspend, problem.Conflict},
		{"a signal that it does not name", waits, signal("stop"), problem.Usage},
		{"revoking a permit that it lacks", waits, revoke(run.Revocation{Permits: []string{"none"}}), problem.Usage},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile)
			id := start(t, h, row.steps)
			length := func() (seq int64) {
				h.In(id, func(tx *ledger.Tx, _ *tree.Run) { seq = tx.Tree.Seq })
				return seq
			}
			before := length()
			if err := row.do(t.Context(), h, id); problem.Of(err) != row.want {
				t.Errorf("got %v, want a problem of kind %d", err, row.want)
			}
			if length() != before {
				t.Error("something was recorded")
			}
		})
	}
}

func TestAnOrderWithAKeyIsIssuedOnce(t *testing.T) {
	h := gatetest.New(t, operatorFile)
	issue := func(steps string) (string, error) {
		order := gatetest.Order(permits + "steps: {" + steps + "}")
		order.Key = "invoice-7"
		return h.Runs.Issue(t.Context(), clerk, order)
	}
	first, err := issue("a: {" + pay + "}")
	h.Must(err)
	again, err := issue("a: {" + pay + "}")
	h.Must(err)
	if again != first {
		t.Errorf("the key gave %s and then %s", first, again)
	}
	if other, err := issue("a: {" + look + "}"); err == nil {
		t.Errorf("the key gave %s for another task", other)
	}
	h.Until(first, "it is done", func(_ *tree.Tree, r *tree.Run) bool { return r.State() == tree.RunDone })
	if seen := h.Bank.Seen(); !slices.Equal(seen, []string{"pay"}) {
		t.Errorf("the bank saw %v", seen)
	}
}
