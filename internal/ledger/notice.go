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

// personMark begins the name of a person in the table reach, where any other name is a connector's.
const personMark = "@"

// Announce records an event in the home's tree, and has it suspend the permits that it concerns.
func (tx *Tx) Announce(by string, n entry.Notice) {
	tx.Append(entry.Subject{Kind: entry.HomeEvent, By: by, State: n.Kind}, n)
	name := n.Connector
	if n.Person != "" {
		name = personMark + n.Person
	}
	tx.Exec(`DELETE FROM reach WHERE name = $1 AND until BETWEEN 1 AND $2`, name, store.Micros(tx.Now))
	tx.Exec(`INSERT INTO notices SELECT tree, CAST($2 AS BIGINT), CAST($3 AS TEXT) FROM reach WHERE name = $1`,
		name, tx.Tree.Seq, value.Text(n))
	tx.Exec(`UPDATE trees SET unheard = TRUE, due = 1 WHERE id IN (SELECT tree FROM reach WHERE name = $1)`, name)
	tx.Alarm("", tx.Now)
}

// Reaching lists up to most of the live trees whose grants name a connector.
func Reaching(q store.Querier, connector string, most int) ([]string, error) {
	return store.Strings(q, `SELECT tree FROM reach WHERE name = $1 AND until = 0 ORDER BY tree LIMIT $2`, connector, most)
}

// applyNotices suspends what the tree's notices concern, and removes them.
func (tx *Tx) applyNotices() error {
	notices, err := store.Strings(tx, `SELECT notice FROM notices WHERE tree = $1 ORDER BY seq`, tx.Tree.ID)
	if err != nil {
		return err
	}
	// Every call in a tree passes its first run's grant, so to suspend that one is enough.
	run := tx.Tree.Runs[entry.RunID(tx.Tree.ID)]
	for _, text := range notices {
		var n entry.Notice
		if err := value.Decode([]byte(text), &n); err != nil {
			return err
		}
		stopped := suspension(run, n)
		if stopped.Whole || stopped.Permits != nil {
			tx.Append(entry.Subject{Kind: entry.GrantSuspended, Run: run.ID, Codes: []string{n.Kind}}, stopped)
		}
	}
	tx.Exec(`DELETE FROM notices WHERE tree = $1`, tx.Tree.ID)
	tx.Exec(`UPDATE trees SET unheard = FALSE WHERE id = $1`, tx.Tree.ID)
	return nil
}

// suspension says what a notice suspends of a run's grant.
func suspension(run *tree.Run, n entry.Notice) *entry.Stopped {
	stopped := &entry.Stopped{Whole: n.Person == run.Issuer, Why: n.Kind + " on " + n.Connector + " (" + n.Source + ")"}
	if n.Person != "" {
		stopped.Why = n.Person + " was disabled (" + n.Source + ")"
	}
	for _, p := range run.Link.Grant.Permits {
		addedByThem := n.Person != "" && p.AddedBy == n.Person
		concerned := stopped.Whole || addedByThem || slices.Contains(p.Connectors(), n.Connector)
		if concerned && !run.Link.RevokedByName(p) && (!run.Link.Over(p) || run.MayStillCompensate(p)) {
			stopped.Permits = append(stopped.Permits, p.Name)
		}
	}
	return stopped
}

// reachChanges holds the kinds of entry after which other events may concern a tree.
var reachChanges = []entry.Kind{entry.RunIssued, entry.GrantWidened, entry.RunResumed, entry.RunEnded}

// updateReach keeps true, after an entry, the connectors and people whose events reach the tree.
func (tx *Tx) updateReach(e *entry.Entry) {
	if !slices.Contains(reachChanges, e.Kind) || e.Run != entry.RunID(e.Tree) {
		return
	}
	if e.Kind != entry.RunIssued {
		tx.Local().Exec(`DELETE FROM reach WHERE tree = $1`, e.Tree)
	}
	run := tx.Tree.Runs[e.Run]
	var until time.Time
	if run.End != nil {
		if run.State() != tree.RunFailed {
			return
		}
		until = resumableUntil(run, tx.Now)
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

// resumableUntil is when a failed run, if it were resumed, would need a renewal whatever had happened meanwhile.
func resumableUntil(run *tree.Run, now time.Time) time.Time {
	never := now.AddDate(100, 0, 0)
	// Once resumed, a compensation goes by older clocks, and a permit that starts gets a fresh one.
	startsLater := func(p *grant.Permit) bool { return p.StartsOn != "" }
	if run.Compensates || slices.ContainsFunc(run.Link.Grant.Permits, startsLater) {
		return never
	}
	return grant.Earliest(run.Link.Dormant(), never)
}
