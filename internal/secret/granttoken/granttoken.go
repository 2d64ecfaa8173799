// Package granttoken keeps the tokens that a provider issues for one tree: one for each set of
// scopes that the tree's calls need. Start at [Book.Token] and [Book.Recall].
package granttoken

import (
	"encoding/hex"
	"math"
	"sync"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/secret/keys"
	"behest/internal/secret/oauth"
	"behest/internal/store"
)

// Parts are what a book needs.
type Parts struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	Keeper *oauth.Keeper
	Key    keys.Key
	// Hide has a token removed from every result until a time, or for good if that is zero.
	Hide func(token string, until time.Time)
}

// Store holds a home's loans, in its database.
type Store struct {
	Parts
	box     keys.Box
	digests keys.Key

	mu sync.Mutex
	// learnt is the ledger's time at the last [Book.Learn], and looked the system's.
	learnt, looked time.Time
}

// New makes a book.
func New(p Parts) *Store {
	return &Store{Parts: p, box: p.Key.For("records").Box(), digests: p.Key.For("digests")}
}

// Terms say how a connector lends.
type Terms struct {
	Upstream     oauth.Upstream
	By, Audience string
	// Scopes holds those of each operation; "*" holds those of every operation not named.
	Scopes map[string][]string
	// Probe is the whole name of a read that does no harm, or empty.
	Probe     string
	ProbeArgs map[string]any
}

// Loan is what may be told of a loan.
type Loan struct {
	ID        string `json:"id"`
	Connector string `json:"connector"`
	// Ops holds the whole names of the operations that it has been handed out for.
	Ops       []string       `json:"ops"`
	Probe     string         `json:"probe,omitempty"`
	ProbeArgs map[string]any `json:"probe_args,omitempty"`
}

type record struct {
	Loan
	// Tokens holds those that may still be valid, the newest last.
	Tokens  []oauth.Token `json:"tokens"`
	Revoker oauth.Revoker `json:"revoker"`

	tree string
}

func (r *record) newest() oauth.Token { return r.Tokens[len(r.Tokens)-1] }

// until is when the last of its tokens ends, as a column holds it.
func (r *record) until() (last int64) {
	for _, t := range r.Tokens {
		if last = max(last, store.Micros(t.Until)); t.Until.IsZero() {
			return math.MaxInt64
		}
	}
	return last
}

func (b *Store) digest(parts ...any) string {
	return hex.EncodeToString(b.digests.Sum([]byte(value.Text(parts))))
}

func (b *Store) seal(r *record) []byte {
	return b.box.Seal(boxName(r.tree, r.ID), []byte(value.Text(r)))
}

func boxName(tree, id string) string { return "loan " + id + " of tree " + tree }

func (b *Store) each(q store.Querier, where string, args []any, found func(*record)) error {
	var tree, id string
	var sealed []byte
	return store.Each(q, `SELECT tree, id, record FROM loans WHERE `+where, args, []any{&tree, &id, &sealed}, func() error {
		r := &record{tree: tree}
		plain, err := b.box.Open(boxName(tree, id), sealed)
		if err == nil {
			err = value.Decode(plain, r)
		}
		if err == nil {
			found(r)
		}
		return err
	})
}

// one is nil if there is no such loan.
func (b *Store) one(q store.Querier, where string, args ...any) (r *record, err error) {
	err = b.each(q, where, args, func(found *record) { r = found })
	return r, err
}

// Of lists a tree's loans, recalled or not.
func (b *Store) Of(q store.Querier, tree string) (loans []Loan, err error) {
	err = b.each(q, `tree = $1 ORDER BY issued_at, id`, []any{tree}, func(r *record) { loans = append(loans, r.Loan) })
	return loans, err
}

// Forget deletes a loan.
func (b *Store) Forget(tx *store.Tx, tree, id string) {
	tx.Exec(`DELETE FROM loans WHERE tree = $1 AND id = $2`, tree, id)
}

// Learn hides the tokens that an earlier process or another node was given. It looks at most once a second.
func (b *Store) Learn() error {
	// overlap covers a commit that was under way at the last look, and nodes whose clocks differ.
	const overlap = 5 * time.Second
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.looked) < time.Second {
		return nil
	}
	now := b.Ledger.Now()
	err := b.each(b.Store, `issued_at >= $1 AND until > $2`, []any{store.Micros(b.learnt), store.Micros(now)}, func(r *record) {
		for _, t := range r.Tokens {
			b.Hide(t.Access, t.Until)
		}
	})
	if err == nil {
		b.learnt, b.looked = now.Add(-overlap), time.Now()
	}
	return err
}
