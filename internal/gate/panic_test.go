package gate_test

import (
	"strings"
	"testing"

	"behest/internal/gate/gatetest"
	"behest/internal/record/tree"
)

func TestAConnectorsPanicFailsAReadAndLeavesAWriteInDoubt(t *testing.T) {
	h := gatetest.New(t, operatorFile("", ""))
	run := h.Open(mayPay)
	h.Bank.Will(gatetest.Panic, gatetest.Panic)
	read := h.Call(run, "bank.look", `{}`)
	if read.State != tree.EffectFailed || !strings.Contains(read.Result.Text(), "panic in gatetest.(*Witness).Do") {
		t.Errorf("the read gave %+v", read)
	}
	if write := h.Call(run, "bank.pay", pay100); write.State != tree.EffectInDoubt {
		t.Errorf("the write gave %+v", write)
	}
	if other := h.Call(h.Open(mayPay), "bank.note", `{}`); other.State != tree.EffectDone {
		t.Errorf("another run's call gave %+v", other)
	}
	wantSendsAndSpent(t, h, 3, "100")
}

func TestAPanicInAMoveFailsThatStepAlone(t *testing.T) {
	h := gatetest.New(t, operatorFile("", ""))
	h.PanicNext.Store(true)
	run, err := h.Runs.Issue(t.Context(), gatetest.Clerk, gatetest.Order(mayPay+`steps:
  first: {call: {op: bank.pay, args: {amount: 1}}, on_error: {failure: note}}
acts:
  note: {call: {op: bank.note, args: {}}}`))
	h.Must(err)
	h.Until(run, "it has ended", func(_ *tree.Tree, r *tree.Run) bool { return r.End != nil })
	if seen := strings.Join(h.Bank.Seen(), " "); seen != "note" {
		t.Errorf("the bank saw %q, and not only the step's handler", seen)
	}
}
