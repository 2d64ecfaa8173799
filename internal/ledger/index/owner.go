package index

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// Owner is a part of Behest that has tables of its own, and may touch no other. Only this package can make one.
type Owner struct {
	// name keys its position in the feed, and lock its transactions. The database knows both, so neither may change.
	name, lock string
	tables     []string
	// notes are the kinds of entry that it may add to the home's tree.
	notes []entry.Kind
	// page is about how many entries it takes in one transaction.
	page int
	// payloads means that it is shown the entries' payloads too.
	payloads bool
	// optIn means that it reads nothing until [Tx.Follow]. Any other begins at the first entry.
	optIn bool
}

// rowForEach is the page of an owner that writes a row for most entries. It is short, since calls wait while SQLite writes those.
const rowForEach = 200

// This is all that the packages outside the trusted part may write.
var (
	Stats       = Owner{name: "stats", lock: "projection stats", tables: []string{"tallies", "tallying", "answers"}, page: 5000, payloads: true}
	Invocations = Owner{name: "invocations", lock: "projection invocations", tables: []string{"invocations"}, page: rowForEach}
	Drills      = Owner{
		name:   "drills",
		lock:   "projection drills",
		tables: []string{"drills", "drill_sources"},
		notes:  []entry.Kind{entry.HomeDrilled},
		page:   1000,
	}
	Proposals = Owner{name: "proposals", tables: []string{"verdicts"}, notes: []entry.Kind{entry.HomeProposal}}
	Notify    = Owner{name: "notify", lock: "notify", tables: []string{"receivers", "outbox"}, page: 2000, optIn: true}
	Traces    = Owner{name: "traces", lock: "traces", page: 1000, optIn: true}

	effectList = Owner{name: "effects", lock: "projection effects", page: rowForEach}
)

// CheckNote refuses an entry that is not the owner's to add to the home's tree.
func (o Owner) CheckNote(kind entry.Kind) error {
	if !slices.Contains(o.notes, kind) {
		return fmt.Errorf("the keeper of %s may not record %s", o.name, kind)
	}
	return nil
}

var (
	// plainStatement has one statement with no comment and no quoted name, so that tableNames finds all its tables.
	plainStatement = regexp.MustCompile(`^(SELECT|INSERT INTO|UPDATE|DELETE FROM)\s`)
	notPlain       = regexp.MustCompile("[;\"`\\[]|--|/\\*")
	// tableNames matches a keyword, what follows it, and a comma that would bring in another table.
	tableNames = regexp.MustCompile(`(?i)\b(FROM|JOIN|INTO|(?:DO\s+)?UPDATE|USING|TABLE)\b\s*(\(\s*SELECT\b|[^\s(),]*)((?:\s+AS)?(?:\s+\w+)?\s*,)?`)
)

// check refuses a statement that names another's table. It stops a mistake; it is no sandbox for hostile code.
func (o Owner) check(query string) error {
	if !plainStatement.MatchString(query) || notPlain.MatchString(query) {
		return fmt.Errorf("the keeper of %s may run only one plain statement at a time: %s", o.name, query)
	}
	for _, match := range tableNames.FindAllStringSubmatch(query, -1) {
		keyword, name, more := strings.ToUpper(match[1]), match[2], match[3]
		if strings.HasPrefix(keyword, "DO") || strings.HasPrefix(name, "(") {
			continue // These name no table.
		}
		if !slices.Contains(o.tables, name) || more != "" {
			return fmt.Errorf("the keeper of %s may use only its own tables: %s", o.name, query)
		}
	}
	return nil
}

// Tables reads what has been committed to an owner's tables.
type Tables struct {
	db    store.Querier
	owner Owner
}

// NewTables narrows a database to the reading of one owner's tables.
func NewTables(db store.Querier, owner Owner) Tables { return Tables{db, owner} }

// Query runs a SELECT.
func (t Tables) Query(query string, args ...any) (store.Rows, error) {
	if !strings.HasPrefix(query, "SELECT") {
		return nil, fmt.Errorf("the keeper of %s may write only in a transaction: %s", t.owner.name, query)
	}
	if err := t.owner.check(query); err != nil {
		return nil, err
	}
	return t.db.Query(query, args...)
}

// Tx is a transaction that reaches only one owner's tables. A statement that names another fails all of it.
type Tx struct {
	inner   *store.Tx
	owner   Owner
	refusal error
}

// Within runs fn as a part of a transaction, narrowed to an owner's tables. On an error the caller must fail the transaction.
func Within(inner *store.Tx, owner Owner, fn func(*Tx) error) error {
	tx := &Tx{inner: inner, owner: owner}
	err := fn(tx)
	if tx.refusal != nil {
		return tx.refusal
	}
	return err
}

func (tx *Tx) allows(query string) bool {
	if tx.refusal == nil {
		tx.refusal = tx.owner.check(query)
	}
	return tx.refusal == nil
}

// Exec is [store.Tx.Exec].
func (tx *Tx) Exec(query string, args ...any) {
	if tx.allows(query) {
		tx.inner.Exec(query, args...)
	}
}

// Query is [store.Tx.Query].
func (tx *Tx) Query(query string, args ...any) (store.Rows, error) {
	if !tx.allows(query) {
		return nil, tx.refusal
	}
	return tx.inner.Query(query, args...)
}

// TreesUnderWay lists the trees whose first run is running or waiting.
func (tx *Tx) TreesUnderWay() ([]string, error) {
	return store.Strings(tx.inner, `SELECT tree FROM runs WHERE state IN ($1, $2)`, string(tree.RunRunning), string(tree.RunWaiting))
}
