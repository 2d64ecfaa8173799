package ledger

import (
	"errors"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Walk folds a tree afresh, without its lock, and shows its state after each entry until visit has seen enough.
func (v *View) Walk(id string, visit func(t *tree.Tree, e *entry.Entry, payload any) (more bool)) error {
	h, err := v.head(v.db, id)
	if err != nil {
		return err
	}
	t, enough := tree.New(id), errors.New("enough has been seen")
	err = h.records(v.db, id, 1, h.seq, func(r *Record) error {
		if r.Digest != "" && r.Payload == nil {
			return problem.Conflict.Errorf("run %s: %w", entry.RunID(id), ErrErased)
		}
		payload, err := decode(r.Kind, r.Payload)
		if err == nil {
			err = t.Apply(&r.Entry, payload)
		}
		if err == nil && !visit(t, &r.Entry, payload) {
			err = enough
		}
		return err
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}
