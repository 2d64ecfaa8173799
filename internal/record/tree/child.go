package tree

import (
	"cmp"
	"fmt"

	"behest/internal/kernel/decision"
	"behest/internal/record/entry"
)

const (
	// maxRuns bounds one tree.
	maxRuns = 100_000
	// maxNesting leaves room in a call's chain for a role and a capability.
	maxNesting = decision.MaxChain - 2
)

// CanSpawn says why a run may start no child, if it may not.
func (t *Tree) CanSpawn(above *Run) error {
	switch {
	case above.End != nil:
		return fmt.Errorf("%s has ended", above.ID)
	case len(above.Chain()) >= maxNesting || len(t.Runs) >= maxRuns:
		return fmt.Errorf("runs may nest %d deep, and a tree may have %d", maxNesting, maxRuns)
	}
	return nil
}

// Inherit gives a child run what it leaves to the run above it.
func Inherit(issued *entry.Issued, above *Run) {
	issued.Parent = above.ID
	issued.Via = above.Via
	issued.AnswerWithin = cmp.Or(issued.AnswerWithin, above.AnswerWithin)
	issued.Abandon = cmp.Or(issued.Abandon, above.Abandon)
	issued.File = cmp.Or(issued.File, above.File)
	issued.Dir = cmp.Or(issued.Dir, above.Dir)
	issued.Hold = cmp.Or(issued.Hold, above.Hold)
}
