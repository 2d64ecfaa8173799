package run

import (
	"context"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/record/entry"
)

// mostAnnounced bounds the runs that [Coordinator.Announce] names. The event reaches all of them.
const mostAnnounced = 1000

// Announce records an event on a connector's account, which suspends every permit on that connector. It names the live runs that have one.
func (c *Coordinator) Announce(ctx context.Context, by people.Person, event entry.Notice) (runs []string, err error) {
	err = c.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		tx.Announce(by.Name, event)
		trees, err := ledger.Reaching(tx, event.Connector, mostAnnounced)
		for _, id := range trees {
			runs = append(runs, entry.RunID(id))
		}
		return err
	})
	return runs, err
}
