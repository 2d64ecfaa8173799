package run

import (
	"context"
	"slices"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// maxRunsNamed bounds the runs that the answer to an account event names. The event reaches all.
const maxRunsNamed = 1000

// AccountEvent is a person's word that the account behind a connector has changed.
type AccountEvent struct {
	Connector string
	// Kind is one of [ledger.AccountEvents].
	Kind string
	Note string
}

// ReportAccountEvent records an event, which suspends every permit on its connector. It names live runs that have such permits.
func (c *Coordinator) ReportAccountEvent(ctx context.Context, by people.Person, e AccountEvent) ([]string, error) {
	known := c.upstreams.Current().Config.ConnectorNames()
	if !slices.Contains(known, e.Connector) {
		return nil, problem.NotFound.Errorf("there is no connector %q; %s", e.Connector, syntax.Suggest(e.Connector, known))
	}
	source := "reported by " + by.Name
	if e.Note != "" {
		source += ": " + e.Note
	}
	var trees []string
	err := c.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		tx.Announce(by.Name, entry.Notice{Connector: e.Connector, Kind: e.Kind, Source: source})
		var err error
		trees, err = ledger.Reaching(tx, e.Connector, maxRunsNamed)
		return err
	})
	if err != nil {
		return nil, err
	}
	runs := []string{}
	for _, id := range trees {
		runs = append(runs, entry.RunID(id))
	}
	return runs, nil
}
