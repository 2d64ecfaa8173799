package tree

import (
	"fmt"
	"slices"

	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// Estimates of memory, for [Tree.Size].
const (
	contentBytes = 500
	holdingBytes = 100
)

// Content is a bytes value as the tree first received it.
type Content struct {
	entry.Received
	// Entry recorded it, for a call or a program of Run.
	Entry             int64
	Run, Step, Effect string
}

// Holding is a run's right to a bytes value, with how the run last came by it: as the result of an Effect,
// in the output of a Child, or else in its own input or from its own program.
type Holding struct {
	*Content
	Effect, Child string
	fromInput     bool
}

// Holding finds a value that the run has been given, by its digest. To know a digest gives no right to it.
func (r *Run) Holding(digest string) (Holding, bool) {
	h, held := r.holdings[digest]
	return h, held
}

// Holds reports whether the run has been given b, and b says nothing but the truth of its content.
func (r *Run) Holds(b value.Bytes) bool {
	h, held := r.holdings[b.Digest]
	return held && h.Value == b
}

// Passes gives the digests of those bytes values in v that pass with it to another run: the child whose input it is, or
// the run above whose result it is. One that came from above does not pass back, so that a round trip cannot renew access to it.
func (r *Run) Passes(v any, to *Run) []string {
	if len(r.holdings) == 0 {
		return nil
	}
	var digests []string
	for _, b := range value.FindBytes(v) {
		returning := to == r.Above && r.holdings[b.Digest].fromInput
		if r.Holds(b) && !returning {
			digests = append(digests, b.Digest)
		}
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

func (t *Tree) hold(run *Run, h Holding) {
	if run.holdings == nil {
		run.holdings = map[string]Holding{}
	}
	if _, held := run.holdings[h.Value.Digest]; !held {
		t.bytes += holdingBytes
	}
	run.holdings[h.Value.Digest] = h
}

func (t *Tree) receive(run *Run, e *entry.Entry, received *entry.Received) {
	content := t.Contents[received.Value.Digest]
	if content == nil {
		content = &Content{Received: *received, Entry: e.Seq, Run: e.Run, Step: e.Step, Effect: e.Effect}
		t.Contents[received.Value.Digest] = content
		t.bytes += contentBytes
	}
	t.hold(run, Holding{Content: content, Effect: e.Effect})
}

func (t *Tree) pass(to *Run, e *entry.Entry, passed *entry.Passed) error {
	for _, digest := range passed.Digests {
		h := Holding{Content: t.Contents[digest], fromInput: to.Parent == passed.From}
		if h.Content == nil {
			return fmt.Errorf("entry %d passes on bytes that were never received", e.Seq)
		}
		if !h.fromInput {
			h.Child = passed.From
		}
		t.hold(to, h)
	}
	return nil
}
