package ledger

import (
	"slices"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// An event marks each tree that it concerns in its own transaction, and a marked tree takes
// it in before anything else. So no call slips through while a thousand grants are being suspended.

// The kinds of account event.
const (
	CredentialReset    = "credential_reset"
	OwnershipChange    = "ownership_change"
	Recovery           = "recovery"
	RelationshipChange = "relationship_change"
)

// AccountEvents lists them.
var AccountEvents = []string{CredentialReset, OwnershipChange, Recovery, RelationshipChange}

const personMark = "@"

// Announce records an event in the home's tree, and has it suspend the permits that it concerns.
func (tx *Tx) Announce(by string, n entry.Notice) {
	tx.Append(entry.Subject{Kind: entry.HomeEvent, By: by, State: n.Kind}, n)
	name := n.Connector
	if n.Person != "" {
		name = personMark + n.Person
	}
	tx.Exec(`DELETE FROM reach WHERE name = $1 AND until BETWEEN 1 AND $2`, name, store.Micros(tx.Now))
	tx.Exec(`INSERT INTO notices SELECT tree, CAST($2 AS BIGINT), CAST($3 AS TEXT) FROM reach WHERE name = $1`, name, tx.Tree.Seq, value.Text(n))
	tx.Exec(`UPDATE trees SET unheard = TRUE, due = 1 WHERE id IN (SELECT tree FROM reach WHERE name = $1)`, name)
	tx.Alarm("", tx.Now)
}

// Reaching lists up to most of the live trees whose grants name a connector.
func Reaching(q store.Querier, connector string, most int) ([]string, error) {
	return store.Strings(q, `SELECT tree FROM reach WHERE name = $1 AND until = 0 ORDER BY tree LIMIT $2`, connector, most)
}

// hear suspends what the tree's notices concern. Every call in a tree passes its first run's grant, so that one is enough.
func (tx *Tx) hear() error {
	notices, err := store.Strings(tx, `SELECT notice FROM notices WHERE tree = $1 ORDER BY seq`, tx.Tree.ID)
	run := tx.Tree.Runs[entry.RunID(tx.Tree.ID)]
	for i := 0; i < len(notices) && err == nil; i++ {
		var n entry.Notice
		err = value.Decode([]byte(notices[i]), &n)
		stopped := &entry.Stopped{Whole: n.Person == run.Issuer, Why: n.Kind + " on " + n.Connector + " (" + n.Source + ")"}
		if n.Person != "" {
			stopped.Why = n.Person + " was disabled (" + n.Source + ")"
		}
		for _, p := range run.Link.Grant.Permits {
			concerned := stopped.Whole || n.Person != "" && p.AddedBy == n.Person || slices.Contains(p.Connectors(), n.Connector)
			if concerned && !run.Link.RevokedByName(p) && (!run.Link.Over(p) || run.Lingers(p)) {
				stopped.Permits = append(stopped.Permits, p.Name)
			}
		}
		if err == nil && (stopped.Whole || stopped.Permits != nil) {
			tx.Append(entry.Subject{Kind: entry.GrantSuspended, Run: run.ID, Codes: []string{n.Kind}}, stopped)
		}
	}
	tx.Exec(`DELETE FROM notices WHERE tree = $1`, tx.Tree.ID)
	tx.Exec(`UPDATE trees SET unheard = FALSE WHERE id = $1`, tx.Tree.ID)
	return err
}

// index keeps the tree's rows in reach true after an entry.
func (tx *Tx) index(e *entry.Entry) {
	if e.Kind != entry.RunIssued && e.Kind != entry.GrantWidened && e.Kind != entry.RunResumed && e.Kind != entry.RunEnded || e.Run != entry.RunID(e.Tree) {
		return
	}
	if e.Kind != entry.RunIssued {
		tx.Local().Exec(`DELETE FROM reach WHERE tree = $1`, e.Tree)
	}
	run := tx.Tree.Runs[e.Run]
	var until time.Time
	if run.End != nil && run.State() != tree.Failed {
		return
	} else if run.End != nil {
		// Once resumed, a compensation goes by older clocks, and a permit that starts gets a fresh one.
		revives := run.Compensates || slices.ContainsFunc(run.Link.Grant.Permits, func(p *grant.Permit) bool { return p.StartsOn != "" })
		if until = tx.Now.AddDate(100, 0, 0); !revives {
			until = grant.Earliest(run.Link.Dormant(), until)
		}
	}
	names := append(run.Link.Grant.Connectors(), personMark+run.Issuer)
	for _, p := range run.Link.Grant.Permits {
		if p.AddedBy != "" && !slices.Contains(names, personMark+p.AddedBy) {
			names = append(names, personMark+p.AddedBy)
		}
	}
	for _, name := range names {
		tx.Local().Exec(`INSERT INTO reach VALUES ($1, $2, $3)`, name, e.Tree, store.Micros(until))
	}
}
