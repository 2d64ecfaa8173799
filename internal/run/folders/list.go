package folders

import (
	"cmp"
	"context"
	"path"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/problem"
	"behest/internal/workspace"
)

// The most that one answer has of changes, and of the text of their diffs.
const (
	maxRows      = 1000
	maxDiffBytes = 2 << 20
)

// row is a change that is worth showing.
type row struct {
	folder *folder
	workspace.Change
}

// rowsOf lists changes by path. It leaves out a folder that only comes or goes with what is in it.
func rowsOf(batches []batch) []row {
	type parent struct {
		folder *folder
		path   string
		state  workspace.State
	}
	var rows []row
	parents := map[parent]bool{}
	for _, b := range batches {
		for _, c := range b.changes {
			rows = append(rows, row{b.folder, c})
			parents[parent{b.folder, path.Dir(c.Path), c.State}] = true
		}
	}
	rows = slices.DeleteFunc(rows, func(r row) bool {
		plain := r.Kind != workspace.Edit && r.Why.Code != workspace.SetID && r.Theirs == nil
		return plain && parents[parent{r.folder, r.Path, r.State}]
	})
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.folder.path, b.folder.path), cmp.Compare(a.Path, b.Path))
	})
	return rows
}

func (r row) report() report.FileChange {
	change := report.FileChange{
		Folder:   r.folder.record.Root(),
		Path:     named(r.Path),
		Kind:     string(r.Kind),
		State:    string(r.State),
		Summary:  named(r.Summary),
		Conflict: r.Theirs != nil && r.State != workspace.Applied,
	}
	if r.State != workspace.Applied || r.Why.Code == workspace.Failed {
		change.Why = named(r.Why.Words)
	}
	// To the agent it is new, and to the person it is not.
	if change.Conflict && r.Kind == workspace.Add && r.Theirs.Type != workspace.None {
		change.Kind = string(workspace.Edit)
		change.Why += ", and would replace your " + string(r.Theirs.Type)
	}
	if cmp.Or(r.After.Type, r.Before.Type) == workspace.Folder {
		change.Path += "/"
	}
	return change
}

// reported gives the first of some changes, and how many there are.
func reported(batches []batch) ([]report.FileChange, int) {
	rows := rowsOf(batches)
	changes := []report.FileChange{}
	for _, r := range rows[:min(len(rows), maxRows)] {
		changes = append(changes, r.report())
	}
	return changes, len(rows)
}

// Page selects a part of a list of changes.
type Page struct {
	Offset int
	Diffs  bool
}

// List gives what a run has changed, applied or not, to a person who governs it.
func (k *Keeper) List(ctx context.Context, by people.Person, run string, sel Selection, page Page) (report.Changes, error) {
	var listed report.Changes
	err := k.withRecords(ctx, run, func(s *session) error {
		all := func(f *folder) []workspace.Change { return f.record.Changes() }
		if s.copies != nil && s.copies.hadAgent && page.Offset == 0 {
			s.note(s.align(ctx))
		}
		if err := s.checkEach(sel, "no change", all); err != nil {
			return err
		}
		var batches []batch
		for _, f := range s.folders {
			batches = append(batches, batch{folder: f, changes: sel.of(f, s.folders, all(f))})
		}
		var err error
		listed, err = s.list(ctx, by, batches, page)
		return err
	})
	return listed, err
}

// ListRequest gives the changes that an open request is about, to a person whom it concerns.
func (k *Keeper) ListRequest(ctx context.Context, by people.Person, id string, page Page) (report.Changes, error) {
	var listed report.Changes
	err := k.withRequest(ctx, id, func(s *session, held []batch) (err error) {
		listed, err = s.list(ctx, by, held, page)
		return err
	})
	return listed, err
}

func (s *session) list(ctx context.Context, by people.Person, batches []batch, page Page) (report.Changes, error) {
	role := s.keeper.upstreams.Current().Config.Roles[by.Role]
	for _, b := range batches {
		if decision.RoleLacks(role, b.folder.path, false) != "" {
			return report.Changes{}, problem.Forbidden.Errorf("the role of %s does not allow reading all of %s", by.Name, b.folder.path)
		}
	}
	request, err := s.openRequest(ctx)
	if err != nil {
		return report.Changes{}, err
	}
	rows := rowsOf(batches)
	listed := report.Changes{Run: s.run, Request: request, Changes: []report.FileChange{}, Counts: countsOf(rows)}
	rest := rows[min(page.Offset, len(rows)):]
	size := 0
	for i, r := range rest {
		if i == maxRows || size > maxDiffBytes {
			listed.Next = page.Offset + i
			break
		}
		change := r.report()
		if page.Diffs {
			change.Diff = s.keeper.scrub(r.diff())
			size += len(change.Diff)
		}
		listed.Changes = append(listed.Changes, change)
	}
	if !page.Diffs {
		return listed, nil
	}
	return listed, s.noteSeen(by, rest[:len(listed.Changes)])
}

func countsOf(rows []row) report.ChangeCounts {
	var counts report.ChangeCounts
	for _, r := range rows {
		switch {
		case r.State == workspace.Ready || r.State == workspace.Held:
			counts.Waiting++
		case r.State == workspace.Declined:
			counts.Declined++
		case r.State == workspace.Undone:
			counts.Undone++
		case r.Kind == workspace.Add:
			counts.Added++
		case r.Kind == workspace.Delete:
			counts.Deleted++
		case r.Kind == workspace.Edit:
			counts.Edited++
		case r.Summary != "" && len(counts.Git) < maxListed:
			counts.Git = append(counts.Git, named(r.Summary))
		}
	}
	return counts
}
