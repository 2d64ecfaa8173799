// Package people knows who may act, and the tokens that prove it. A person's
// token and a run's token are different things, and neither passes for the other.
package people

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

const (
	personPrefix = "behest_person_"
	runPrefix    = "behest_"
)

// ValidName matches the name of a person or a role.
var ValidName = regexp.MustCompile(`^[\pL\pN][\pL\pN._@-]{0,63}$`)

// Person is someone whose token has been checked.
type Person struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Disabled bool   `json:"disabled,omitempty"`
}

// Bearer gives the token in an Authorization header, if it is of that scheme.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// Registry is a home's people.
type Registry struct {
	store  *store.Store
	ledger *ledger.Ledger
	runs   keys.Key
}

// New opens the registry in a store.
func New(s *store.Store, l *ledger.Ledger, master keys.Key) *Registry {
	return &Registry{s, l, master.For("run tokens")}
}

// NewToken makes a token for a person.
func NewToken() string { return personPrefix + strings.ToLower(rand.Text()) }

// Hash is what is kept of a token.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// Add registers a person. Only a hash of the token is kept.
func (r *Registry) Add(ctx context.Context, by string, p Person, token string) error {
	if !ValidName.MatchString(p.Name) {
		return problem.Usage.Errorf("a person's name is 1 to 64 letters, digits or . _ @ -")
	}
	if p.Role == "" || token == "" {
		return problem.Usage.Errorf("a person needs a role and a token")
	}
	return r.ledger.Note(ctx, entry.HomePerson, by, map[string]any{"added": p.Name, "role": p.Role}, func(tx *ledger.Tx) error {
		if role, err := RoleOf(tx, p.Name); err != nil {
			return err
		} else if role != "" {
			return problem.Conflict.Errorf("%s is already a person here; `behest person set` changes a role or a token", p.Name)
		}
		tx.Exec(`INSERT INTO people (name, role, token) VALUES ($1, $2, $3)`, p.Name, p.Role, Hash(token))
		return nil
	})
}

// Change gives a person another role, another token, or both. What is empty stays.
func (r *Registry) Change(ctx context.Context, by string, p Person, token string) (Person, error) {
	record := map[string]any{"changed": p.Name, "new_token": token != ""}
	err := r.ledger.Note(ctx, entry.HomePerson, by, record, func(tx *ledger.Tx) error {
		role, err := RoleOf(tx, p.Name)
		if err != nil {
			return err
		} else if role == "" {
			return unknown(p.Name)
		}
		p.Role = cmp.Or(p.Role, role)
		record["role"] = p.Role
		if tx.Exec(`UPDATE people SET role = $1 WHERE name = $2`, p.Role, p.Name); token != "" {
			tx.Exec(`UPDATE people SET token = $1 WHERE name = $2`, Hash(token), p.Name)
		}
		return keepAnOwner(tx, p.Name)
	})
	return p, err
}

func keepAnOwner(tx *ledger.Tx, changed string) error {
	owners, err := store.Strings(tx, `SELECT name FROM people WHERE role = $1 AND NOT disabled`, decision.Owner)
	if err == nil && len(owners) == 0 {
		err = problem.Conflict.Errorf("%s is the last owner; add another first", changed)
	}
	return err
}

// Disable ends a person's token and keys and suspends their grants, or else enables them again, which renews nothing.
func (r *Registry) Disable(ctx context.Context, by, name string, disabled bool) (p Person, err error) {
	err = r.ledger.Note(ctx, entry.HomePerson, by, map[string]any{"changed": name, "disabled": disabled}, func(tx *ledger.Tx) (err error) {
		if p, err = Find(tx, name); p.Role == "" {
			return cmp.Or(err, unknown(name))
		}
		if tx.Exec(`UPDATE people SET disabled = $1 WHERE name = $2`, disabled, name); disabled && !p.Disabled {
			tx.Announce(by, entry.Notice{Person: name, Kind: "person_disabled", Source: "by " + by})
			tx.Exec(`DELETE FROM sessions WHERE person = $1`, name)
		}
		p.Disabled = disabled
		return keepAnOwner(tx, name)
	})
	return p, err
}

func unknown(name string) error {
	return problem.NotFound.Errorf("there is no person %q; `behest person list` names them", name)
}

// List gives everyone, by name.
func (r *Registry) List() (all []Person, err error) {
	var p Person
	err = store.Each(r.store, `SELECT name, role, disabled FROM people ORDER BY name`, nil, []any{&p.Name, &p.Role, &p.Disabled},
		func() error { all = append(all, p); return nil })
	return all, err
}

// Find gives a person, whose role is "" if there is none of that name.
func Find(q store.Querier, name string) (p Person, err error) {
	p.Name = name
	_, err = store.One(store.Settled(q), `SELECT role, disabled FROM people WHERE name = $1`, []any{name}, &p.Role, &p.Disabled)
	return p, err
}

// RoleOf gives a person's role, or "" if there is no such person.
func RoleOf(q store.Querier, name string) (string, error) {
	p, err := Find(q, name)
	return p.Role, err
}

// Authenticate finds whose token this is.
func (r *Registry) Authenticate(token string) (p Person, err error) {
	if _, isRun := r.RunOf(token); isRun {
		return p, problem.Forbidden.Errorf("that is a run's token, which opens only the run's MCP endpoint")
	}
	found, err := store.One(r.store, `SELECT name, role, disabled FROM people WHERE token = $1`, []any{Hash(token)}, &p.Name, &p.Role, &p.Disabled)
	if err == nil && !found {
		err = problem.Unauthenticated.Errorf("the token is missing or unknown; an owner gives one with `behest person add`")
	} else if p.Disabled {
		return Person{}, problem.Unauthenticated.Errorf("%s is disabled; an owner can undo that with `behest person enable`", p.Name)
	}
	return p, err
}

// RunToken is the token with which an agent acts in a run.
func (r *Registry) RunToken(run string) string {
	return runPrefix + run + "_" + hex.EncodeToString(r.runs.Sum([]byte(run))[:20])
}

// RunOf gives the run that a token belongs to.
func (r *Registry) RunOf(token string) (run string, ok bool) {
	run = strings.TrimPrefix(token[:max(0, strings.LastIndexByte(token, '_'))], runPrefix)
	if !hmac.Equal([]byte(token), []byte(r.RunToken(run))) {
		return "", false
	}
	return run, true
}
