package people

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/store"
)

const table = "people"

// Account is a person with the hash of their token.
type Account struct {
	Person
	TokenHash string
	// Problem says why their row is not believed, and how to mend it. Such a person has no role, and counts as disabled.
	Problem string
}

func (a Account) row() ledger.Row {
	return ledger.Row{Table: table, Name: a.Name, Values: []string{a.Role, a.TokenHash, strconv.FormatBool(a.Disabled)}}
}

// Deleted reports whether the home's log has the person, and the table has no row for them.
func (a Account) Deleted() bool { return a.Problem != "" && a.TokenHash == "" }

func (a Account) exists() bool { return a.Role != "" || a.Problem != "" }

// distrusted is what is left of an account whose row has a fault.
func (a Account) distrusted(tags *ledger.Tags, fault error) Account {
	mend := "an owner mends it with `behest person set %[1]s --new-token`; " +
		"if they are the only owner, the home's holder does with `behest serve --new-token %[1]s`, which replaces the home's token"
	if tags.Written(table, a.Name) == 0 {
		mend = "nobody added them, and `behest person disable %[1]s` removes the row"
	}
	return Account{
		Person:    Person{Name: a.Name, Disabled: true},
		TokenHash: a.TokenHash,
		Problem:   fmt.Sprintf("the row of the person %s %v, so it confers nothing; "+mend, a.Name, fault),
	}
}

// eachRow reads rows as they stand, with their tags. No value in one makes the others unreadable.
func eachRow(q store.Querier, where string, args []any, found func(a Account, tag string)) error {
	var a Account
	var tag string
	query := `SELECT coalesce(name, ''), role, token, disabled IS TRUE, ` + ledger.TagColumn(table) + ` FROM people WHERE ` + where
	return store.Each(q, query, args, []any{&a.Name, &a.Role, &a.TokenHash, &a.Disabled, &tag}, func() error {
		found(a, tag)
		return nil
	})
}

// readAccounts checks each row that it reads.
func readAccounts(q store.Querier, tags *ledger.Tags, where string, args ...any) ([]Account, error) {
	var all []Account
	var stored []string
	err := eachRow(q, where, args, func(a Account, tag string) {
		all = append(all, a)
		stored = append(stored, tag)
	})
	if err != nil {
		return nil, err
	}
	for i, a := range all {
		if fault := tags.Check(a.row(), stored[i]); fault != nil {
			all[i] = a.distrusted(tags, fault)
		}
	}
	return all, nil
}

// FindAccount gives a person's account, whose role is "" if there is none of that name.
func FindAccount(q store.Querier, tags *ledger.Tags, name string) (Account, error) {
	absent := Account{Person: Person{Name: name}}
	found, err := readAccounts(store.Settled(q), tags, `name = $1`, name)
	if err != nil {
		return absent, err
	}
	if len(found) > 0 && found[0].Name == name {
		return found[0], nil
	}
	if tags.Written(table, name) > 0 {
		return absent.distrusted(tags, ledger.ErrRowDeleted), nil
	}
	return absent, nil
}

// Accounts gives everyone, by name, those whose rows were deleted included.
func (r *Registry) Accounts() ([]Account, error) {
	tags, err := r.ledger.Tags()
	if err != nil {
		return nil, err
	}
	all, err := readAccounts(r.store, tags, `TRUE`)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, a := range all {
		present[a.Name] = true
	}
	for _, name := range tags.Names(table) {
		if !present[name] {
			all = append(all, Account{Person: Person{Name: name}}.distrusted(tags, ledger.ErrRowDeleted))
		}
	}
	slices.SortFunc(all, func(a, b Account) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Altered gives an error for each person whose row is not believed.
func (r *Registry) Altered() ([]error, error) {
	accounts, err := r.Accounts()
	if err != nil {
		return nil, err
	}
	var altered []error
	for _, a := range accounts {
		if a.Problem != "" {
			altered = append(altered, errors.New(a.Problem))
		}
	}
	return altered, nil
}

// save writes an account, and names its row in the record of the change.
func save(tx *ledger.Tx, record map[string]any, a Account) {
	tx.Exec(`INSERT INTO people (name, role, token, disabled) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET role = $2, token = $3, disabled = $4`, a.Name, a.Role, a.TokenHash, a.Disabled)
	tx.Tag(record, a.row())
}

// RowsToTag gives every row unchecked, for [ledger.Ledger.TagAll].
func RowsToTag(tx *ledger.Tx) ([]ledger.Row, error) {
	var rows []ledger.Row
	err := eachRow(tx, `TRUE`, nil, func(a Account, _ string) { rows = append(rows, a.row()) })
	return rows, err
}

// lastRecorded gives a person as the home's log last has them. Their role is "" if it never added them.
func (r *Registry) lastRecorded(name string) (Person, error) {
	p := Person{Name: name}
	err := r.ledger.ReadHomeLog(func(record *ledger.Record) error {
		if record.Kind != entry.HomePerson {
			return nil
		}
		var change struct {
			Added    string `json:"added"`
			Changed  string `json:"changed"`
			Role     string `json:"role"`
			Disabled *bool  `json:"disabled"`
		}
		if err := json.Unmarshal(record.Payload, &change); err != nil {
			return err
		}
		if change.Added != name && change.Changed != name {
			return nil
		}
		if change.Added == name {
			p.Disabled = false // A forged row of that name may have been removed earlier.
		}
		if change.Role != "" {
			p.Role = change.Role
		}
		if change.Disabled != nil {
			p.Disabled = *change.Disabled
		}
		return nil
	})
	return p, err
}
