package trigger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/run"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// Issuer starts runs.
type Issuer func(ctx context.Context, by people.Person, order run.Order) (id string, err error)

// Store is a home's triggers.
type Store struct {
	store  *store.Store
	ledger *ledger.Ledger
	people *people.Registry
	issue  Issuer
	box    keys.Box
}

// NewStore opens the triggers in a store. Their terms are encrypted under the key.
func NewStore(s *store.Store, l *ledger.Ledger, everyone *people.Registry, issue Issuer, key keys.Key) *Store {
	return &Store{store: s, ledger: l, people: everyone, issue: issue, box: key.Box()}
}

var (
	validName    = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	unfitForName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// Add keeps a trigger whose task has been checked. With no name it takes its file's. Only a key has a token.
func (s *Store) Add(ctx context.Context, t *Trigger, tokenHash string) error {
	t.ID = strings.ToLower(rand.Text())
	t.File = t.Task.Path
	if t.Name != "" && !validName.MatchString(t.Name) {
		return problem.Usage.Errorf("a name is 1 to 64 letters, digits, - or _")
	}
	record := map[string]any{"file": t.File, "text": syntax.Text(t.Task.Text), "cron": t.Cron}
	return s.ledger.Note(ctx, entry.HomeStanding, t.Owner, record, func(tx *ledger.Tx) error {
		taken, err := store.Strings(tx, `SELECT substr(name, $1) FROM standing WHERE name LIKE $2`, len(t.Kind)+2, t.Kind+":%")
		if err != nil {
			return err
		}
		if t.Name == "" {
			t.Name = permit.FreshName(nameOf(t.File), taken)
		} else if slices.Contains(taken, t.Name) {
			return problem.Conflict.Errorf("there is already a %s named %s; remove it first, or choose another --name", t.Kind, t.Name)
		}
		sealed, err := s.seal(t)
		if err != nil {
			return err
		}
		record["added"] = t.Via()
		tx.Exec(`INSERT INTO standing (name, token, due, terms) VALUES ($1, nullif(CAST($2 AS TEXT), ''), $3, $4)`,
			t.Via(), tokenHash, store.Micros(t.Next), sealed)
		row := Row{Trigger: *t, id: t.Via(), tokenHash: tokenHash}
		tx.Tag(record, row.tagged())
		setAlarm(tx.Tx, t)
		return nil
	})
}

func nameOf(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if name == "task" {
		name = filepath.Base(filepath.Dir(path))
	}
	name = unfitForName.ReplaceAllString(name, "-")
	return name[:min(len(name), 48)]
}

func (s *Store) seal(t *Trigger) ([]byte, error) {
	terms, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	return s.box.Seal(t.Via(), terms), nil
}

func setAlarm(tx *store.Tx, t *Trigger) {
	if !t.Next.IsZero() {
		tx.Alarm(entry.HomeTree, t.Next)
	}
}

// SaveProgress stores a schedule's next time and what came of its last, unless it was removed or replaced since it was read.
func (s *Store) SaveProgress(ctx context.Context, r *Row) error {
	sealed, err := s.seal(&r.Trigger)
	if err != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *store.Tx) error {
		tx.Exec(`UPDATE standing SET due = $1, terms = $2 WHERE name = $3 AND terms = $4`, store.Micros(r.Next), sealed, r.id, r.sealed)
		setAlarm(tx, &r.Trigger)
		return nil
	})
}

// List gives the triggers of one kind that a person answers for. Only owners see one whose row is not believed.
func (s *Store) List(by people.Person, kind string) ([]Summary, error) {
	rows, err := s.all()
	if err != nil {
		return nil, err
	}
	var shown []Summary
	for _, r := range rows {
		if r.Kind == kind && access.May(by, access.Govern, r.Owner) {
			r.Problem = r.problem()
			shown = append(shown, r.Summary)
		}
	}
	return shown, nil
}

// Remove ends a trigger. The runs that it has issued go on.
func (s *Store) Remove(ctx context.Context, by people.Person, kind, name string) (Summary, error) {
	rows, err := s.all()
	if err != nil {
		return Summary{}, err
	}
	id := Summary{Kind: kind, Name: name}.Via()
	i := slices.IndexFunc(rows, func(r *Row) bool { return r.id == id })
	if i < 0 || !access.May(by, access.Action("DELETE /"+kind+"s/{name}"), rows[i].Owner) {
		return Summary{}, problem.Forbidden.Errorf("you have no %s named %q; `behest %[1]s list` names them", kind, name)
	}
	record := map[string]any{"removed": id}
	err = s.ledger.Note(ctx, entry.HomeStanding, by.Name, record, func(tx *ledger.Tx) error {
		tx.Exec(`DELETE FROM standing WHERE name = $1`, id)
		tx.Untag(record, table, id)
		return nil
	})
	return rows[i].Summary, err
}

// WithToken gives the row that has a token's hash, or nil. See [Row.Err] before using it.
func (s *Store) WithToken(hash string) (*Row, error) {
	rows, err := s.find(`token = $1`, hash)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	if rows[0].fault == nil && rows[0].tokenHash != hash {
		return nil, nil
	}
	return rows[0], nil
}

// Due gives the schedules whose time has come, but for those whose rows are not believed.
func (s *Store) Due(now time.Time) ([]*Row, error) {
	rows, err := s.find(`due > 0 AND due <= $1`, store.Micros(now))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(rows, func(r *Row) bool { return r.fault != nil }), nil
}
