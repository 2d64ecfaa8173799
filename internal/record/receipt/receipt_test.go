package receipt_test

import (
	"testing"

	"behest/internal/record/entry"
	"behest/internal/record/receipt"
)

func TestAReceiptHasNoRowForAPathThatItsVersionDidNotLookAt(t *testing.T) {
	recorded := &entry.Receipt{Findings: []entry.Finding{{Path: receipt.Grant, Result: receipt.Stopped}}}
	rows := receipt.Of(recorded).Paths
	if last := rows[len(rows)-1]; len(rows) != 10 || last.Path != receipt.OtherGrants {
		t.Errorf("it has %d rows, and the last is %+v", len(rows), last)
	}
}
