// Package project keeps the permits that a person allowed "always for this project". Each is a right: its row has a
// tag, and the home's tree records its coming and going. Start at [Of], then [Store.Add] and [Store.Permits].
package project

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

const (
	// MaxPermits bounds the permits that are kept for one project.
	MaxPermits = 200
	// MaxPermitSize bounds one of them, in bytes of JSON.
	MaxPermitSize = 64 << 10
)

// Project is one person's use of one task file, or of one profile, in the same folders.
type Project struct {
	Person  string   `json:"person"`
	Task    string   `json:"task"`
	Folders []string `json:"folders"`
}

// Of gives the project of a run. Its folders are those that the sandbox may write, or else the task's own.
// A child run has none, and nor has that of a key or a schedule, whose authority was fixed when it was made.
func Of(issuer string, issued *entry.Issued) (p Project, ok bool) {
	if issued.Parent != "" || issued.Via != "" || !filepath.IsAbs(issued.File) {
		return Project{}, false
	}
	folders := []string{issued.Dir}
	if s := issued.Sandbox; s != nil && len(s.Write)+len(s.Direct) > 0 {
		folders = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Write, s.Direct))))
	}
	return Project{Person: issuer, Task: issued.ProjectTask(), Folders: folders}, true
}

// Kept is a permit that is kept for a project.
type Kept struct {
	ID string `json:"id"`
	Project
	Permit  *grant.Permit `json:"permit"`
	Request string        `json:"request"`
	AddedAt time.Time     `json:"added_at"`
	// Problem says why the row is not believed. All but the ID is then empty.
	Problem string `json:"-"`
}

// Store is a home's kept permits.
type Store struct {
	store   *store.Store
	ledger  *ledger.Ledger
	box     keys.Box
	digests keys.Key
}

// NewStore opens the permits in a store. They are encrypted under the key.
func NewStore(s *store.Store, l *ledger.Ledger, key keys.Key) *Store {
	return &Store{store: s, ledger: l, box: key.Box(), digests: key.For("projects")}
}

// Fits refuses a permit that the project has no room for.
func (s *Store) Fits(p Project, permit *grant.Permit) error { return s.fits(s.store, p, permit) }

func (s *Store) fits(q store.Querier, p Project, permit *grant.Permit) error {
	if len(value.Text(permit)) > MaxPermitSize {
		return problem.Usage.Errorf("a permit that is kept for a project has at most %d KiB; leave the large argument open with --free",
			MaxPermitSize>>10)
	}
	var count int
	if _, err := store.One(q, `SELECT count(*) FROM project_permits WHERE project = $1`, []any{s.digest(p)}, &count); err != nil {
		return err
	}
	if count >= MaxPermits {
		return problem.Conflict.Errorf("a project keeps at most %d permits; see `behest permit list`, or write a wider one into the task",
			MaxPermits)
	}
	return nil
}

// Add keeps the permit that answered a request, unless the project has the same one, and gives its id.
func (s *Store) Add(ctx context.Context, p Project, permit *grant.Permit, request string) (string, error) {
	present, err := s.find(`project = $1`, s.digest(p))
	if err != nil {
		return "", err
	}
	for _, kept := range present {
		if kept.Problem == "" && value.Text(kept.Permit) == value.Text(permit) {
			return kept.ID, nil
		}
	}
	id := "prm_" + strings.ToLower(rand.Text()[:12])
	// The home's tree is never erased, so it gets none of the call's arguments.
	record := map[string]any{"added": id, "file": p.Task, "folders": p.Folders, "op": permit.Op, "request": request}
	err = s.ledger.Note(ctx, entry.HomeStanding, p.Person, record, func(tx *ledger.Tx) error {
		if err := s.fits(tx, p, permit); err != nil {
			return err
		}
		kept := Kept{ID: id, Project: p, Permit: permit, Request: request, AddedAt: tx.Now}
		r := row{id: id, project: s.digest(p), sealed: s.box.Seal(id, []byte(value.Text(kept)))}
		tx.Exec(`INSERT INTO project_permits (name, project, terms) VALUES ($1, $2, $3)`, r.id, r.project, r.sealed)
		tx.Tag(record, r.tagged())
		return nil
	})
	return id, err
}

// Permits gives those that a new run of the project gains, oldest first. A row that is not believed gives none.
func (s *Store) Permits(p Project) ([]*grant.Permit, error) {
	all, err := s.find(`project = $1`, s.digest(p))
	if err != nil {
		return nil, err
	}
	var permits []*grant.Permit
	for _, kept := range all {
		if kept.Problem != "" {
			continue
		}
		kept.Permit.AddedBy = kept.Person
		kept.Permit.Kept = kept.ID
		permits = append(permits, kept.Permit)
	}
	return permits, nil
}

// List gives a person's permits, or for an owner everyone's. Only owners see a row that is not believed.
func (s *Store) List(by people.Person) ([]Kept, error) {
	all, err := s.all()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(kept Kept) bool { return !access.May(by, access.Govern, kept.Person) }), nil
}

// Remove keeps a permit from later runs. Those that are under way keep it.
func (s *Store) Remove(ctx context.Context, by people.Person, id string) (Kept, error) {
	all, err := s.all()
	if err != nil {
		return Kept{}, err
	}
	i := slices.IndexFunc(all, func(kept Kept) bool { return kept.ID == id })
	if i < 0 || !access.May(by, "DELETE /permits/{id}", all[i].Person) {
		return Kept{}, problem.Forbidden.Errorf("you keep no permit %q; `behest permit list` names them", id)
	}
	record := map[string]any{"removed": id}
	err = s.ledger.Note(ctx, entry.HomeStanding, by.Name, record, func(tx *ledger.Tx) error {
		tx.Exec(`DELETE FROM project_permits WHERE name = $1`, id)
		tx.Untag(record, table, id)
		return nil
	})
	return all[i], err
}

func (s *Store) digest(p Project) string {
	return s.digests.Tag(append([]string{p.Person, p.Task}, p.Folders...)...)
}
