// Package session keeps who is logged in to the console, and the one-time links that log them in.
// Only a hash of each secret is stored. Neither kind passes for the other, or for a token of the API.
package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// LinkLife is how long a link can wait to be used.
const LinkLife = 10 * time.Minute

const link, session = "link", "session"

// ErrEnded marks a secret that is unknown, used or past its time.
var ErrEnded = problem.Unauthenticated.Errorf("this link has been used or has expired; `behest console` makes another")

// Store is a home's links and sessions.
type Store struct {
	Store  *store.Store
	Ledger *ledger.Ledger
}

// Ticket is a link or a session as it was made.
type Ticket struct {
	Secret string
	Until  time.Time
}

// Link makes a one-time link's secret for a person.
func (b Store) Link(ctx context.Context, name string) (t Ticket, err error) {
	err = b.Ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		t, err = mint(tx, link, name, LinkLife)
		return err
	})
	return t, err
}

// Redeem uses up a link, and opens a session for its person.
func (b Store) Redeem(ctx context.Context, secret string, life time.Duration) (t Ticket, err error) {
	err = b.Ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		p, err := holder(tx, link, secret, tx.Now)
		if err == nil {
			tx.Exec(`DELETE FROM sessions WHERE secret = $1`, people.Hash(secret))
			t, err = open(tx, p.Name, link, life)
		}
		return err
	})
	return t, err
}

// Open opens a session for a person whom an identity provider has vouched for.
func (b Store) Open(ctx context.Context, name, provider string, life time.Duration) (t Ticket, err error) {
	err = b.Ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		t, err = open(tx, name, provider, life)
		return err
	})
	return t, err
}

func open(tx *ledger.Tx, name, with string, life time.Duration) (Ticket, error) {
	t, err := mint(tx, session, name, life)
	if err == nil {
		tx.Append(entry.Subject{Kind: entry.HomePerson, By: name}, map[string]any{"logged_in": name, "with": with})
	}
	return t, err
}

func mint(tx *ledger.Tx, kind, name string, life time.Duration) (Ticket, error) {
	var token string
	if found, err := store.One(tx, `SELECT token FROM people WHERE name = $1 AND NOT disabled`, []any{name}, &token); !found {
		return Ticket{}, cmp.Or(err, problem.Forbidden.Errorf("%q is not a person here, or is disabled; an owner adds one with `behest person add`", name))
	}
	t := Ticket{strings.ToLower(rand.Text()), tx.Now.Add(life)}
	tx.Exec(`DELETE FROM sessions WHERE until <= $1`, store.Micros(tx.Now))
	tx.Exec(`INSERT INTO sessions (secret, kind, person, token, until) VALUES ($1, $2, $3, $4, $5)`, people.Hash(t.Secret), kind, name, token, store.Micros(t.Until))
	return t, nil
}

// Invited says whom a link would log in, and leaves it unused.
func (b Store) Invited(secret string) (people.Person, error) {
	return holder(b.Store, link, secret, b.Ledger.Now())
}

// Person says whose session this is, with the role that they have now.
func (b Store) Person(secret string) (people.Person, error) {
	return holder(b.Store, session, secret, b.Ledger.Now())
}

func holder(q store.Querier, kind, secret string, now time.Time) (p people.Person, err error) {
	found, err := store.One(q, `SELECT name, role FROM sessions JOIN people ON name = person AND people.token = sessions.token
		WHERE secret = $1 AND kind = $2 AND until > $3 AND NOT disabled`, []any{people.Hash(secret), kind, store.Micros(now)}, &p.Name, &p.Role)
	if !found {
		err = cmp.Or(err, ErrEnded)
	}
	return p, err
}

// End ends one session.
func (b Store) End(ctx context.Context, secret string) error {
	return b.remove(ctx, `DELETE FROM sessions WHERE secret = $1`, people.Hash(secret))
}

// EndAll ends every session and link of a person.
func (b Store) EndAll(ctx context.Context, name string) error {
	return b.remove(ctx, `DELETE FROM sessions WHERE person = $1`, name)
}

func (b Store) remove(ctx context.Context, statement, arg string) error {
	return b.Ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error { tx.Exec(statement, arg); return nil })
}
