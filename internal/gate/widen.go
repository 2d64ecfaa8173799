package gate

import (
	"context"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/tree"
)

// Widen adds written permits to a live run in a person's name, as an answer to a request can. Relative paths start beside its task.
func (g *Gate) Widen(ctx context.Context, by people.Person, id string, permits []byte) (err error) {
	a := &answering{by: by, world: g.World(), request: &tree.Request{}}
	if a.written, err = g.readWidening(ctx, a.world, id, load.File{Text: permits}, false); err != nil {
		return err
	}
	return g.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		if err := access.MayGovern(by, run.Issuer, id); err != nil {
			return err
		} else if g.Abandon(tx, run); run.End != nil {
			return problem.Conflict.Errorf("%s has already ended as %s", id, run.State())
		} else if err := Answerable(tx, run); err != nil {
			return err
		}
		a.tx, a.run = tx, run
		return a.widen()
	})
}
