package gate_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/gate"
	"behest/internal/gate/gatetest"
	"behest/internal/gate/request"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// terms is what can be seen of how a cause has a call decided.
type terms struct {
	charged, reusesApprovals, checksSchema bool
}

// Each row takes a call that the clerk has approved to where the cause would find it, and has it decided again.
func TestWhatEachCauseIsChargedAndKeeps(t *testing.T) {
	const (
		// deferred has been approved, and waits for its upstream.
		deferred = iota
		inFlight
		inDoubt
	)
	const billedRead = "effect: read"
	for _, row := range []struct {
		name   string
		why    gate.Why
		stands int
		traits string
		after  time.Duration
		want   terms
	}{
		{"approved", gate.Approved, deferred, "", 0, terms{charged: true, reusesApprovals: true}},
		{"renewed", gate.Renewed, deferred, "", 0, terms{charged: true, reusesApprovals: true, checksSchema: true}},
		{"resumed", gate.Resumed, deferred, "", 0, terms{charged: true, reusesApprovals: true, checksSchema: true}},
		{"a permit has ended", gate.PermitEnded, deferred, "", 0, terms{charged: true, reusesApprovals: true}},
		{"continued", gate.Continued, inFlight, "", 0, terms{reusesApprovals: true}},
		{"claimed", gate.Claimed, inFlight, "", 0, terms{reusesApprovals: true}},
		{"turned down", gate.TurnedDown, inFlight, "", 0, terms{charged: true}},
		{"a write is resent", gate.Resent, inDoubt, keyed, 0, terms{reusesApprovals: true}},
		{"a billed read is resent", gate.Resent, inDoubt, billedRead, 0, terms{charged: true}},
		{"a write with no key is retried", gate.Retried, inDoubt, "", 0, terms{charged: true}},
		{"a write is retried while its key holds", gate.Retried, inDoubt, shortKey, 0, terms{reusesApprovals: true}},
		{"a write is retried after its key's window", gate.Retried, inDoubt, shortKey, 11 * time.Minute, terms{charged: true}},
		{"a billed read is retried", gate.Retried, inDoubt, billedRead, 0, terms{charged: true}},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			h := gatetest.New(t, operatorFile(row.traits, ""))
			run := h.Open(mustAsk)
			id := h.Call(run, "bank.pay", pay100).Effect
			h.Bank.Will(gatetest.Hang)
			h.Bank.SetDown(row.stands == deferred)
			approveWithoutWaiting(t, h, run, id)
			h.Bank.SetDown(false)
			if row.stands != deferred {
				<-h.Bank.Hanging
			}
			if row.stands == inDoubt {
				// With no on_doubt that could settle it, the call stays in doubt.
				h.Configure(operatorFile("on_doubt: ask", ""))
				h.Pass(2*time.Minute + row.after)
				h.Asked(run)
				h.Configure(operatorFile(row.traits, ""))
			}
			if got := observe(t, h, row.traits, run, id, row.why); got != row.want {
				t.Errorf("got %+v, want %+v", got, row.want)
			}
		})
	}
}

const shortKey = "on_doubt: {keyed: {arg: token, window: 10m}}"

// approveWithoutWaiting returns once the clerk's yes has had the call deferred, or sent.
func approveWithoutWaiting(t *testing.T, h *gatetest.Home, run, id string) {
	asked := h.Asked(run)
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		// It waits for the outcome until the test ends. That it took effect is checked below.
		_, _ = h.Requests.Answer(t.Context(), gatetest.Clerk, asked, request.Answer{Verdict: entry.Approve})
	}()
	t.Cleanup(func() { <-answered })
	h.Until(run, "the call is approved", func(t *tree.Tree, _ *tree.Run) bool { return len(t.Effects[id].Approvals) == 1 })
}

// observe decides a call again three times: as things are, under a schema that its
// arguments do not fit, and under a role that has no room for a charge of its size.
func observe(t *testing.T, h *gatetest.Home, traits, run, id string, why gate.Why) terms {
	op, err := h.Upstreams.Catalog(t.Context(), h.Upstreams.Current(), "bank").Find("bank.pay")
	h.Must(err)
	redecide := func(op *operation.Spec) (attempt *gate.Attempt, err error) {
		set := h.Upstreams.Current()
		h.In(run, func(tx *ledger.Tx, _ *tree.Run) {
			before := tx.Tree.Seq
			effect := tx.Tree.Effects[id]
			attempt, err = h.Gate.Redecide(tx, effect, gate.Cause{Why: why, Set: set, Catalog: upstream.Only(op), Request: effect.Request})
			if tx.Tree.Seq != before {
				t.Error("to decide again recorded something")
			}
		})
		return attempt, err
	}
	var got terms

	attempt, err := redecide(op)
	h.Must(err)
	got.reusesApprovals = attempt.Allowed() // The permit asks, so only the earlier approval can allow it.

	stricter := *op
	stricter.Input, err = schema.New(map[string]any{"type": "object", "required": []any{"reference"}})
	h.Must(err)
	_, err = redecide(&stricter)
	got.checksSchema = err != nil && strings.Contains(err.Error(), "do not fit")

	h.Configure(strings.Replace(operatorFile(traits, ""), "max: 1000", "max: 50", 1))
	attempt, err = redecide(op)
	h.Must(err)
	got.charged = slices.ContainsFunc(attempt.Decided.Reasons, func(r decision.Reason) bool { return r.Code == decision.CodeOverBudget })
	return got
}
