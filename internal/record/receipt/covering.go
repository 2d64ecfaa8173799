package receipt

import (
	"slices"

	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Covering finds the latest receipt that covers a permit of a run or, given "", its whole grant. It is nil if that has not ended.
func Covering(t *tree.Tree, run *tree.Run, permit string) *entry.Receipt {
	for _, r := range slices.Backward(t.Receipts) {
		if r.Run == run.ID && slices.Contains(r.Permits, permit) {
			return r
		}
	}
	for _, r := range slices.Backward(t.Receipts) {
		of := t.Runs[r.Run]
		if r.Permits == nil && of.End != nil && run.Within(of) {
			return r
		}
	}
	return nil
}
