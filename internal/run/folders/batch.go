package folders

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/workspace"
)

// The most that one call carries.
const (
	maxPaths     = 1000
	maxPathBytes = 128 << 10
)

// A batch is changes to one folder, for one call.
type batch struct {
	op      string
	folder  *folder
	changes []workspace.Change
}

// batchesOf splits changes so that each batch can be carried out after those before it.
func batchesOf(op string, f *folder, changes []workspace.Change) []batch {
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b workspace.Change) int { return inOrder(op, a, b) })
	var batches []batch
	for len(changes) > 0 {
		n, size := 0, 0
		for n < len(changes) && n < maxPaths && size < maxPathBytes {
			size += len(changes[n].Path)
			n++
		}
		batches = append(batches, batch{op: op, folder: f, changes: changes[:n:n]})
		changes = changes[n:]
	}
	return batches
}

// inOrder has what goes first, from the inside out, then what comes, from the outside in, and git's changes last.
func inOrder(op string, a, b workspace.Change) int {
	if isGits(a) || isGits(b) {
		return cmp.Compare(rank(isGits(a)), rank(isGits(b)))
	}
	if removes(op, a) && removes(op, b) {
		return cmp.Compare(b.Path, a.Path)
	}
	return cmp.Or(cmp.Compare(rank(removes(op, b)), rank(removes(op, a))), cmp.Compare(a.Path, b.Path))
}

func rank(last bool) int {
	if last {
		return 1
	}
	return 0
}

func isGits(c workspace.Change) bool {
	return c.Kind == workspace.Branch || c.Kind == workspace.Setting
}

// removes reports whether an operation on a change leaves nothing at its path.
func removes(op string, c workspace.Change) bool {
	if op == operation.Undo {
		return c.Before.Type == workspace.None
	}
	return c.After.Type == workspace.None
}

func (b batch) of(changes []workspace.Change) batch {
	b.changes = changes
	return b
}

// call is what the gate decides and records of a batch.
func (b batch) call(approvals []decision.Approval) gate.FolderCall {
	paths, deleted, held := []any{}, []any{}, []any{}
	for _, c := range b.changes {
		path := named(c.Path)
		paths = append(paths, path)
		if removes(b.op, c) {
			deleted = append(deleted, path)
		}
		if b.op == operation.Apply && c.State != workspace.Ready && c.Why.Code != heldByRule {
			held = append(held, path)
		}
	}
	args := map[string]any{
		operation.FolderArg:  b.folder.path,
		operation.PathsArg:   paths,
		operation.DeletedArg: deleted,
		operation.HeldArg:    held,
		operation.DigestArg:  digestOf(b),
	}
	return gate.FolderCall{Op: b.op, Args: args, Approvals: approvals}
}

// named gives a path as JSON can hold it. One that is not UTF-8 is quoted, with escapes.
func named(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return strconv.Quote(path)
}

// digestOf identifies changes by their paths, what they put there, and what of the person's they would replace.
func digestOf(batches ...batch) string {
	sum := sha256.New()
	version := func(v *workspace.Version) {
		if v != nil {
			fmt.Fprintf(sum, " %q %o %d %q %q", v.Type, v.Mode, v.Size, v.Digest, v.Target)
		}
	}
	for _, b := range batches {
		for _, c := range b.changes {
			fmt.Fprintf(sum, "\n%q %q", b.folder.path, c.Path)
			version(&c.After)
			version(c.Theirs)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
