package gate

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"behest/internal/gate/limit"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// RedecideHeld decides again, once tx is over, the tree's held calls whose permits have been renewed or whose connectors may have a login.
func (g *Gate) RedecideHeld(tx *ledger.Tx) {
	held := slices.DeleteFunc(tree.InOrder(tx.Tree.Open), func(r *tree.Request) bool { return !tx.Tree.MayNeedNoAnswer(r) })
	if len(held) == 0 {
		return
	}
	tx.After(func() {
		g.background.Go(func() {
			for _, r := range held {
				name, _ := operation.Split(r.Effect.Op)
				g.redecideLater(r.Run, r.ID, name)
			}
		})
	})
}

// RedecideAllHeld is RedecideHeld for every tree that has such a call.
func (g *Gate) RedecideAllHeld(ctx context.Context) error {
	trees, err := g.ledger.Loose()
	errs := []error{err}
	for _, id := range trees {
		err := g.ledger.Update(ctx, id, func(tx *ledger.Tx) error {
			g.RedecideHeld(tx)
			return nil
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// redecideLater waits for a held call's turn for as long as that takes, since no caller would try again.
func (g *Gate) redecideLater(run, request, connector string) {
	ctx := g.background.Context()
	for ctx.Err() == nil {
		var busy bool
		err := g.limits.Retry(ctx, func() error {
			err := g.tryRedecide(ctx, run, request, connector)
			_, busy = limit.AsBusy(err)
			return err
		})
		if busy {
			continue
		}
		if err != nil && ctx.Err() == nil {
			slog.Error("a held call could not be taken up", "request", request, "error", err)
		}
		return
	}
}

func (g *Gate) tryRedecide(ctx context.Context, run, request, connector string) error {
	set := g.upstreams.Current()
	catalog := g.upstreams.Catalog(ctx, set, connector)
	return g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
		r := tx.Tree.Open[request]
		if r == nil || !tx.Now.Before(r.Lapses) || g.Paused() {
			return nil
		}
		if upstream.LacksLogin(r.Effect.Op, catalog.Err) || catalog.Err != nil && !r.AwaitsLogin() {
			return nil
		}
		return g.goOn(tx, r.Effect, Cause{Why: Renewed, Set: set, Catalog: catalog, Request: r}, func() {
			tx.Append(AboutRequest(entry.RequestClosed, r, tree.RequestClosed), nil)
			g.Wake(tx, tx.Tree.Runs[r.Run])
		})
	})
}
