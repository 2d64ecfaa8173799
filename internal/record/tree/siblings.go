package tree

import (
	"crypto/sha256"

	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// The runs that the items of an `each` start differ in little but their input, so they share the rest of their task.

// shareTask gives a copy of what a step's run was issued with, whose larger parts are those of any run that is like it.
func (t *Tree) shareTask(issued *entry.Issued) *entry.Issued {
	alike := *issued
	alike.Source = sharePart(t, issued.Source)
	alike.Workflow = sharePart(t, issued.Workflow)
	alike.Policy = sharePart(t, issued.Policy)
	alike.Grant = new(*issued.Grant)
	alike.Grant.Permits = sharePart(t, issued.Grant.Permits)
	return &alike
}

func sharePart[T any](t *Tree, part T) T {
	text, err := value.Encode(part)
	if err != nil {
		return part
	}
	key := sha256.Sum256(text)
	if alike, found := t.shared.parts[key].(T); found {
		t.shared.bytes += value.FootprintOfJSON(text)
		return alike
	}
	if len(t.shared.parts) == maxShared {
		clear(t.shared.parts)
	}
	t.shared.parts[key] = part
	return part
}

// Shared is the memory of those parts of the payloads that the fold [Holds] which it has only once.
func (t *Tree) Shared() int { return t.shared.bytes }
