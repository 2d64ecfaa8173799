// Package granttoken keeps the tokens that a provider issues for one tree: one for each set of
// scopes that the tree's calls need. Start at [Store.Token] and [Store.Recall].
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

// Parts are what a store needs.
type Parts struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	Keeper *oauth.Keeper
	Key    keys.Key
	// Hide has a token removed from every result until a time, or for good if that is zero.
	Hide func(token string, until time.Time)
}

// Store holds a home's per-grant tokens, in the table loans.
type Store struct {
	Parts
	box     keys.Box
	digests keys.Key

	mu sync.Mutex
	// learnt is the ledger's time at the last [Store.Learn], and looked the system's.
	learnt, looked time.Time
}

// New opens the tokens in a database.
func New(p Parts) *Store {
	return &Store{Parts: p, box: p.Key.For("records").Box(), digests: p.Key.For("digests")}
}

// Terms say how a connector gets a token for one tree.
type Terms struct {
	Upstream     oauth.Upstream
	By, Audience string
	// Scopes holds those of each operation; "*" holds those of every operation not named.
	Scopes map[string][]string
	// Probe is the whole name of a read that does no harm, or empty.
	Probe     string
	ProbeArgs map[string]any
}

// Loan is what may be told of a per-grant token: one id for all the renewals of it. The ledger and receipts call it a loan.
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
		if t.Until.IsZero() {
			return math.MaxInt64
		}
		last = max(last, store.Micros(t.Until))
	}
	return last
}

func (s *Store) digest(parts ...any) string {
	return hex.EncodeToString(s.digests.Sum([]byte(value.Text(parts))))
}

func (s *Store) seal(r *record) []byte {
	return s.box.Seal(boxName(r.tree, r.ID), []byte(value.Text(r)))
}

func boxName(tree, id string) string { return "loan " + id + " of tree " + tree }

func (s *Store) each(q store.Querier, where string, args []any, found func(*record)) error {
	var tree, id string
	var sealed []byte
	return store.Each(q, `SELECT tree, id, record FROM loans WHERE `+where, args, []any{&tree, &id, &sealed}, func() error {
		r := &record{tree: tree}
		plain, err := s.box.Open(boxName(tree, id), sealed)
		if err != nil {
			return err
		}
		if err := value.Decode(plain, r); err != nil {
			return err
		}
		found(r)
		return nil
	})
}

// one is nil if there is no such loan.
func (s *Store) one(q store.Querier, where string, args ...any) (r *record, err error) {
	err = s.each(q, where, args, func(found *record) { r = found })
	return r, err
}

// Of lists a tree's loans, recalled or not.
func (s *Store) Of(q store.Querier, tree string) (loans []Loan, err error) {
	err = s.each(q, `tree = $1 ORDER BY issued_at, id`, []any{tree}, func(r *record) { loans = append(loans, r.Loan) })
	return loans, err
}

// Forget deletes a loan.
func (s *Store) Forget(tx *store.Tx, tree, id string) {
	tx.Exec(`DELETE FROM loans WHERE tree = $1 AND id = $2`, tree, id)
}

// Learn hides the tokens that an earlier process or another node was given. It looks at most once a second.
func (s *Store) Learn() error {
	// overlap covers a commit that was under way at the last look, and nodes whose clocks differ.
	const overlap = 5 * time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.looked) < time.Second {
		return nil
	}
	now := s.Ledger.Now()
	err := s.each(s.Store, `issued_at >= $1 AND until > $2`, []any{store.Micros(s.learnt), store.Micros(now)}, func(r *record) {
		for _, t := range r.Tokens {
			s.Hide(t.Access, t.Until)
		}
	})
	if err != nil {
		return err
	}
	s.learnt = now.Add(-overlap)
	s.looked = time.Now()
	return nil
}
