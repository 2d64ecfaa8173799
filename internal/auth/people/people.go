// Package people knows who may act, and the tokens that prove it. A person's token and a run's token are different
// things, and neither passes for the other. A person's row counts only with its tag. Start at [Registry].
package people

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// ValidName matches the name of a person or a role.
var ValidName = regexp.MustCompile(`^[\pL\pN][\pL\pN._@-]{0,63}$`)

// Person is someone whose token has been checked.
type Person struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Disabled bool   `json:"disabled,omitempty"`
}

// Registry is a home's people.
type Registry struct {
	store     *store.Store
	ledger    *ledger.Ledger
	runTokens keys.Key
}

// New opens the registry in a store. Runs' tokens derive from the key.
func New(s *store.Store, l *ledger.Ledger, runTokens keys.Key) *Registry {
	return &Registry{store: s, ledger: l, runTokens: runTokens}
}

// Add registers a person. Only a hash of the token is kept.
func (r *Registry) Add(ctx context.Context, by string, p Person, token string) error {
	if !ValidName.MatchString(p.Name) {
		return problem.Usage.Errorf("a person's name is 1 to 64 letters, digits or . _ @ -")
	}
	if p.Role == "" || token == "" {
		return problem.Usage.Errorf("a person needs a role and a token")
	}
	record := map[string]any{"added": p.Name, "role": p.Role}
	return r.ledger.Note(ctx, entry.HomePerson, by, record, func(tx *ledger.Tx) error {
		earlier, err := FindAccount(tx, tx.Tags(), p.Name)
		if err != nil {
			return err
		}
		if earlier.Problem != "" {
			return problem.Conflict.Errorf("%s", earlier.Problem)
		}
		if earlier.exists() {
			return problem.Conflict.Errorf("%s is already a person here; `behest person set` changes a role or a token", p.Name)
		}
		save(tx, record, Account{Person: Person{Name: p.Name, Role: p.Role}, TokenHash: Hash(token)})
		return nil
	})
}

// Change gives a person another role, another token, or both. What is empty stays.
// A new token also mends a row that is not believed: all else is then taken from the home's log.
func (r *Registry) Change(ctx context.Context, by string, p Person, token string) (Person, error) {
	recorded, err := r.recordedIfDistrusted(p.Name)
	if err != nil {
		return p, err
	}
	record := map[string]any{"changed": p.Name, "new_token": token != ""}
	err = r.ledger.Note(ctx, entry.HomePerson, by, record, func(tx *ledger.Tx) error {
		account, err := findExisting(tx, p.Name)
		if err != nil {
			return err
		}
		if account.Problem != "" {
			if token == "" || recorded.Role == "" {
				return problem.Conflict.Errorf("%s", account.Problem)
			}
			account = Account{Person: recorded}
		}
		p.Role = cmp.Or(p.Role, account.Role)
		account.Role = p.Role
		if token != "" {
			account.TokenHash = Hash(token)
		}
		record["role"] = p.Role
		save(tx, record, account)
		return keepAnOwner(tx, p.Name)
	})
	return p, err
}

// Disable ends a person's token and keys and suspends their grants, or else enables them again, which renews nothing.
// To disable someone whose row is not believed leaves them no token, or removes the row if nobody ever added them.
// EndSessions runs in the same transaction, so that to enable them again revives no session.
func (r *Registry) Disable(ctx context.Context, by, name string, disabled bool, endSessions func(*ledger.Tx, string)) (Person, error) {
	recorded, err := r.recordedIfDistrusted(name)
	if err != nil {
		return Person{}, err
	}
	record := map[string]any{"changed": name, "disabled": disabled}
	var account Account
	err = r.ledger.Note(ctx, entry.HomePerson, by, record, func(tx *ledger.Tx) error {
		account, err = findExisting(tx, name)
		if err != nil {
			return err
		}
		if account.Problem != "" {
			if !disabled {
				return problem.Conflict.Errorf("%s", account.Problem)
			}
			if recorded.Role == "" {
				tx.Exec(`DELETE FROM people WHERE name = $1`, name)
				tx.Untag(record, table, name)
				return nil
			}
			account = Account{Person: recorded, TokenHash: Hash(NewToken())}
		}
		if disabled && !account.Disabled {
			tx.Announce(by, entry.Notice{Person: name, Kind: "person_disabled", Source: "by " + by})
			endSessions(tx, name)
		}
		account.Disabled = disabled
		save(tx, record, account)
		return keepAnOwner(tx, name)
	})
	return account.Person, err
}

// recordedIfDistrusted reads the home's whole log only for a row that is not believed. For any other it gives no role.
func (r *Registry) recordedIfDistrusted(name string) (Person, error) {
	account, err := r.Account(name)
	if err != nil || account.Problem == "" {
		return Person{}, err
	}
	return r.lastRecorded(name)
}

func findExisting(tx *ledger.Tx, name string) (Account, error) {
	account, err := FindAccount(tx, tx.Tags(), name)
	if err != nil {
		return account, err
	}
	if !account.exists() {
		return account, problem.NotFound.Errorf("there is no person %q; `behest person list` names them", name)
	}
	return account, nil
}

func keepAnOwner(tx *ledger.Tx, changed string) error {
	owners, err := readAccounts(tx, tx.Tags(), `role = $1`, decision.Owner)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(owners, func(a Account) bool { return !a.Disabled }) {
		return problem.Conflict.Errorf("%s is the last owner; add another first", changed)
	}
	return nil
}

// List gives everyone, by name.
func (r *Registry) List() ([]Person, error) {
	accounts, err := r.Accounts()
	if err != nil {
		return nil, err
	}
	var all []Person
	for _, a := range accounts {
		all = append(all, a.Person)
	}
	return all, nil
}

// Account is [FindAccount] outside a transaction.
func (r *Registry) Account(name string) (Account, error) {
	tags, err := r.ledger.Tags()
	if err != nil {
		return Account{}, err
	}
	return FindAccount(r.store, tags, name)
}

// Find gives a person, whose role is "" if there is none of that name, or their row is not believed.
func Find(tx *ledger.Tx, name string) (Person, error) {
	account, err := FindAccount(tx, tx.Tags(), name)
	return account.Person, err
}

// RoleOf gives the role of the person whom [Find] gives.
func RoleOf(tx *ledger.Tx, name string) (string, error) {
	p, err := Find(tx, name)
	return p.Role, err
}
