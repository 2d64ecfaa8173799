package tree

import (
	"behest/internal/kernel/decision"
	"behest/internal/kernel/origin"
	"behest/internal/record/entry"
)

// What the parts of a fold take on the heap, in bytes, with their places in its maps and lists.
const (
	treeBytes    = 2000
	entryBytes   = 16
	runBytes     = 2000
	effectBytes  = 350 // with its charges
	stepBytes    = 200
	detailsBytes = 600 // of an effect or a step that shares them with no other
	requestBytes = 300
	itemBytes    = 150 // a signal or an item of a trail
	undoBytes    = 300 // a compensation
	sightedBytes = 110 // one occurrence in an index
)

// Size estimates the bytes of memory that the fold takes, but for the payloads that it [Holds].
func (t *Tree) Size() int {
	counted := len(t.times)*entryBytes + len(t.Runs)*runBytes + len(t.Effects)*effectBytes + len(t.Requests)*requestBytes
	return treeBytes + counted + t.bytes + t.history.bytes
}

// Holds reports whether the fold holds on to all of an entry's payload, or of its [entry.Outline] where it has one.
func Holds(e *entry.Entry) bool {
	switch e.Kind {
	case entry.RunIssued, entry.RunStopping, entry.StepAdmitted, entry.RequestOpened, entry.RequestAnswered, entry.CallHeld, entry.CallDoubt,
		entry.GrantWidened, entry.GrantRenewed, entry.GrantAmended, entry.GrantSuspended, entry.GrantReceipt:
		return true
	case entry.RunEnded:
		return RunState(e.State) != RunDone
	}
	return e.Fault != ""
}

func labelBytes(l *origin.Label) int {
	const ownBytes, partBytes = 144, 60
	if l == nil {
		return 0
	}
	bytes := ownBytes
	for _, part := range l.Parts {
		bytes += partBytes + labelBytes(part)
	}
	return bytes
}

func reasonBytes(reasons []decision.Reason) (bytes int) {
	const ownBytes = 200
	for _, r := range reasons {
		bytes += ownBytes + len(r.Message)
	}
	return bytes
}
