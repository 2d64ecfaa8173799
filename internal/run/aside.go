package run

import (
	"context"
	"errors"
	"log/slog"

	"behest/internal/auth/people"
	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// codeAside is the reason of a notice about a tree that is set aside.
const codeAside decision.Code = "set_aside"

// TellOfAside opens a notice for the owners in each tree that has just been set aside, unless reading it is what ends the server.
func (c *Coordinator) TellOfAside(ctx context.Context, aside []index.Crash) error {
	var errs []error
	for _, crash := range aside {
		id := entry.RunID(crash.Tree)
		why := index.WhyAside(crash.Tree, crash.Aside)
		slog.Error("a run is set aside", "run", id, "why", why)
		if crash.Aside == index.Reading {
			continue
		}
		set := c.upstreams.Current()
		err := c.ledger.Update(ledger.Insisting(ctx), crash.Tree, func(tx *ledger.Tx) error {
			_, err := c.gate.Open(tx, set, entry.Subject{Run: id}, &entry.Asked{
				Kind:     entry.AskNotice,
				Reasons:  []decision.Reason{{Code: codeAside, AnswerWithin: gate.NoticeLasts, Message: id + " may be what ends the server"}},
				Choices:  []string{gate.Seen},
				Question: id + " cannot go on: " + why + ".",
			})
			return err
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// takeBack lets a tree that is set aside go on, once a person has resumed or ended its first run. It does nothing for any other.
func (c *Coordinator) takeBack(ctx context.Context, by people.Person, run string) error {
	id := entry.TreeOf(run)
	if run != entry.RunID(id) || !c.isSetAside(id) {
		return nil
	}
	err := c.govern(ctx, &by, run, func(tx *ledger.Tx, _ *tree.Run, _ string) error {
		for _, notice := range tree.InOrder(tx.Tree.Notices) {
			if len(notice.Reasons) > 0 && notice.Reasons[0].Code == codeAside {
				c.gate.Drop(tx, notice)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.ledger.TakeBack(ctx, by.Name, id); err != nil {
		return err
	}
	return c.look(ctx, id)
}

// isSetAside goes by the database, which another node may just have changed, or else by what this one last read.
func (c *Coordinator) isSetAside(id string) bool {
	if c.ledger.Shared() {
		_ = c.ledger.ReadCrashes()
	}
	return c.ledger.IsSetAside(id)
}
