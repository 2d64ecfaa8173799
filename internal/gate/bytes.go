package gate

import (
	"context"
	"fmt"
	"io"
	"maps"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// checkBytes refuses content that the run was never given, or whose size, type or name is not as stated.
// So what a permit tests and an approver reads is what is sent.
func (a *Attempt) checkBytes(args map[string]any) error {
	values := a.op.BytesIn(args)
	if len(values) > operation.MaxBytesValues {
		return fmt.Errorf("a call sends at most %d bytes values, and this one has %d", operation.MaxBytesValues, len(values))
	}
	for _, b := range values {
		if !a.run.Holds(b) {
			return fmt.Errorf("this run was given no bytes value %s; pass one exactly as a call of this run gave it", value.Brief(b))
		}
	}
	return nil
}

// closedBytes says why an outside agent may no longer have some content of its call sent.
func (g *Gate) closedBytes(ctx context.Context, run string, s Submission) ([]decision.Reason, error) {
	args, _ := s.Args.V.(map[string]any)
	// An Act, or an operation that cannot be listed yet, may turn out to send any of them.
	if name, _ := operation.Split(s.Op); name != Offered {
		if op, err := s.Catalog.Find(s.Op); err == nil {
			return g.access.BytesClosed(ctx, run, op.BytesIn(args))
		}
	}
	return g.access.BytesClosed(ctx, run, value.FindBytes(args))
}

// rejectClosed is [Gate.reject] for a call that [Gate.closedBytes] has given reasons against.
func (g *Gate) rejectClosed(tx *ledger.Tx, effect *tree.Effect, closed []decision.Reason) (*tree.Effect, bool, error) {
	cause := fmt.Errorf("its bytes come from a result that is withheld, because %s", decision.Explain(closed))
	return g.reject(tx, effect, tree.EffectDenied, closed[0].Code, cause)
}

// content lets a connector read what the call's arguments send, and nothing else of the tree. It gives nil if that is nothing.
func (a *Attempt) content() func(w io.Writer, digest string) error {
	values := a.op.BytesIn(a.Case.Call.Args)
	if len(values) == 0 {
		return nil
	}
	sent := map[string]entry.Received{}
	for _, b := range values {
		if h, _ := a.run.Holding(b.Digest); a.run.Holds(b) {
			sent[b.Digest] = h.Received
		}
	}
	l := a.gate.ledger
	id := a.tx.Tree.ID
	return func(w io.Writer, digest string) error {
		received, allowed := sent[digest]
		if !allowed {
			return fmt.Errorf("bytes %.64q are not among the call's arguments", digest)
		}
		return l.CopyBytes(w, id, received)
	}
}

// cleanAttachment takes the attachment out of a result, and cleans it. Only a success with fields can have one.
func (f *flight) cleanAttachment(result *operation.Result) *operation.Attachment {
	given := result.Attachment
	result.Attachment = nil
	if _, hasFields := result.Structured.(map[string]any); given == nil || result.IsError || !hasFields {
		return nil
	}
	return new(given.Cleaned(f.gate.scrub))
}

// disarmed keeps an upstream or a file from naming content. Memory and a model give back what a run put in.
func (f *flight) disarmed(structured any) any {
	if f.op.Price != nil || f.connector() == config.Memory {
		return structured
	}
	return value.DisarmBytes(structured)
}

// prepareBytes readies a finding's attachment to be stored, and adds its value to the result.
func (f *flight) prepareBytes(found *finding) error {
	if found.attachment == nil {
		return nil
	}
	incoming, err := f.gate.ledger.PrepareBytes(entry.TreeOf(f.effect.Run), *found.attachment)
	if err != nil {
		return err
	}
	if holdsSecret(string(found.attachment.Data)) {
		origins := origin.Named(1, found.outcome.Origins...).Union(origin.Of(origin.Credential, 1))
		found.outcome.Origins = origins.Classes()
	}
	fields := maps.Clone(found.outcome.Result.Structured.(map[string]any))
	fields[operation.BytesField] = incoming.Value.Value()
	found.outcome.Result.Structured = fields
	found.attachment = nil
	found.incoming = incoming
	return nil
}

// PassBytes records that a run is given the bytes values in v, which is its input or a child's output.
func PassBytes(tx *ledger.Tx, from, to *tree.Run, v any) {
	if digests := from.Passes(v, to); len(digests) > 0 {
		tx.Append(entry.Subject{Kind: entry.BytesPassed, Run: to.ID}, &entry.Passed{From: from.ID, Digests: digests})
	}
}
