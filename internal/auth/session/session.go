// Package session keeps who is logged in to the console, and the one-time links that log them in. Only a hash of each
// secret is stored, in a row that counts only with its tag. Neither kind passes for the other, or for a token of the
// API. Start at [Store].
package session

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// LinkLife is how long a link can wait to be used.
const LinkLife = 10 * time.Minute

// The kinds of row.
const (
	link    = "link"
	session = "session"
)

// ErrEnded marks a secret that is unknown, used or past its time.
var ErrEnded = problem.Unauthenticated.Errorf("this link has been used or has expired; `behest console` makes another")

// Store is a home's links and sessions.
type Store struct {
	store  *store.Store
	ledger *ledger.Ledger
	key    keys.Key
}

// New opens the links and sessions in a store. Their rows are tagged under the key.
func New(s *store.Store, l *ledger.Ledger, key keys.Key) Store {
	return Store{store: s, ledger: l, key: key}
}

// Ticket is a link or a session as it was made.
type Ticket struct {
	Secret string
	Until  time.Time
}

// Link makes a one-time link's secret for a person.
func (s Store) Link(ctx context.Context, name string) (Ticket, error) {
	return s.issue(ctx, func(tx *ledger.Tx) (Ticket, error) { return s.mint(tx, link, name, LinkLife) })
}

// Redeem uses up a link, and opens a session for its person.
func (s Store) Redeem(ctx context.Context, secret string, life time.Duration) (Ticket, error) {
	return s.issue(ctx, func(tx *ledger.Tx) (Ticket, error) {
		p, err := s.holder(tx, tx.Tags(), link, secret, tx.Now)
		if err != nil {
			return Ticket{}, err
		}
		tx.Exec(`DELETE FROM sessions WHERE secret = $1`, people.Hash(secret))
		return s.open(tx, p.Name, link, life)
	})
}

// Open opens a session for a person whom an identity provider has vouched for.
func (s Store) Open(ctx context.Context, name, provider string, life time.Duration) (Ticket, error) {
	return s.issue(ctx, func(tx *ledger.Tx) (Ticket, error) { return s.open(tx, name, provider, life) })
}

// issue runs fn in a transaction that knows of every node's changes to people.
func (s Store) issue(ctx context.Context, fn func(*ledger.Tx) (Ticket, error)) (Ticket, error) {
	if _, err := s.ledger.Tags(); err != nil {
		return Ticket{}, err
	}
	var ticket Ticket
	err := s.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) (err error) {
		ticket, err = fn(tx)
		return err
	})
	return ticket, err
}

func (s Store) open(tx *ledger.Tx, name, with string, life time.Duration) (Ticket, error) {
	ticket, err := s.mint(tx, session, name, life)
	if err != nil {
		return Ticket{}, err
	}
	tx.Append(entry.Subject{Kind: entry.HomePerson, By: name}, map[string]any{"logged_in": name, "with": with})
	return ticket, nil
}

func (s Store) mint(tx *ledger.Tx, kind, name string, life time.Duration) (Ticket, error) {
	account, err := people.FindAccount(tx, tx.Tags(), name)
	if err != nil {
		return Ticket{}, err
	}
	if account.Problem != "" {
		return Ticket{}, problem.Forbidden.Errorf("%s", account.Problem)
	}
	if account.Role == "" || account.Disabled {
		return Ticket{}, problem.Forbidden.Errorf("%q is not a person here, or is disabled; an owner adds one with `behest person add`", name)
	}
	ticket := Ticket{Secret: strings.ToLower(rand.Text()), Until: tx.Now.Add(life)}
	r := row{secretHash: people.Hash(ticket.Secret), kind: kind, person: name, tokenHash: account.TokenHash, until: store.Micros(ticket.Until)}
	tx.Exec(`DELETE FROM sessions WHERE until <= $1`, store.Micros(tx.Now))
	tx.Exec(`INSERT INTO sessions (secret, kind, person, token, until, tag) VALUES ($1, $2, $3, $4, $5, $6)`,
		r.secretHash, r.kind, r.person, r.tokenHash, r.until, s.tagOf(r))
	return ticket, nil
}

// Invited says whom a link would log in, and leaves it unused.
func (s Store) Invited(secret string) (people.Person, error) { return s.lookUp(link, secret) }

// Person says whose session this is, with the role that they have now.
func (s Store) Person(secret string) (people.Person, error) { return s.lookUp(session, secret) }

func (s Store) lookUp(kind, secret string) (people.Person, error) {
	tags, err := s.ledger.Tags()
	if err != nil {
		return people.Person{}, err
	}
	return s.holder(s.store, tags, kind, secret, s.ledger.Now())
}

// holder gives the person whom a link or a session stands for. It ends with the token that they had when it was made.
func (s Store) holder(q store.Querier, tags *ledger.Tags, kind, secret string, now time.Time) (people.Person, error) {
	hash := people.Hash(secret)
	found, err := readRows(q, `secret = $1`, hash)
	if err != nil {
		return people.Person{}, err
	}
	if len(found) == 0 {
		return people.Person{}, ErrEnded
	}
	r := found[0]
	if !s.genuine(r) || r.secretHash != hash || r.kind != kind || r.until <= store.Micros(now) {
		return people.Person{}, ErrEnded
	}
	account, err := people.FindAccount(q, tags, r.person)
	if err != nil {
		return people.Person{}, err
	}
	if account.Disabled || account.TokenHash != r.tokenHash {
		return people.Person{}, ErrEnded
	}
	return account.Person, nil
}

// End ends one session.
func (s Store) End(ctx context.Context, secret string) error {
	return s.remove(ctx, `DELETE FROM sessions WHERE secret = $1`, people.Hash(secret))
}

// EndAll ends every session and link of a person.
func (s Store) EndAll(ctx context.Context, name string) error {
	return s.remove(ctx, `DELETE FROM sessions WHERE person = $1`, name)
}

func (s Store) remove(ctx context.Context, statement, arg string) error {
	return s.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		tx.Exec(statement, arg)
		return nil
	})
}
