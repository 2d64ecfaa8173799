package ledger_test

import (
	"errors"
	"testing"

	"behest/internal/ledger"
)

func TestAGuardThatRefusesLeavesNoRunAndNoUsedKey(t *testing.T) {
	h := newHome(t)
	refusal := errors.New("the issuer is disabled")
	refuse := func(*ledger.Tx) error { return refusal }
	if _, _, err := h.Issue(t.Context(), "clerk", "march", task("pay"), refuse); !errors.Is(err, refusal) {
		t.Fatalf("got %v", err)
	}
	h.whole(0)
	if _, fresh, err := h.Issue(t.Context(), "clerk", "march", task("pay")); err != nil || !fresh {
		t.Fatalf("the key cannot be used afterwards: fresh %v, %v", fresh, err)
	}
}
