// Package trigger stores what API keys and schedules have in common: a task, pinned as it was when it was added, that
// may be issued in a person's name. Both kinds share one table, whose rows count only with their tags. Start at [Store].
package trigger

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/run"
)

// The kinds of trigger.
const (
	Key      = "key"
	Schedule = "schedule"
)

// Summary is what anyone who may see a trigger is shown of it.
type Summary struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Owner is the person in whose name its runs are issued.
	Owner string `json:"owner"`
	File  string `json:"file"`

	Cron    string    `json:"cron,omitempty"`
	Next    time.Time `json:"next,omitzero"`
	LastRun string    `json:"last_run,omitempty"`
	// LastError says why a schedule's last time passed with no run.
	LastError string `json:"last_error,omitempty"`

	// Problem is set only in a list. It says why the trigger issues nothing, and what to do about that.
	Problem string `json:"problem,omitempty"`
}

// Via names the trigger in its row, and in the runs that it issues.
func (s Summary) Via() string { return s.Kind + ":" + s.Name }

// Trigger is a task with the inputs that its owner fixed. It is stored as JSON.
type Trigger struct {
	Summary
	// ID is never used again, as a name may be. A trigger of the first release has none.
	ID       string      `json:"ID"`
	Task     source.File `json:"Task"`
	Given    task.Given  `json:"Given"`
	ForAgent bool        `json:"ForAgent"`
}

// idempotencyKey keeps a trigger's keys apart from all others, those of an earlier trigger of its name included.
func (t *Trigger) idempotencyKey(key string) string {
	switch {
	case key == "":
		return ""
	case t.ID == "":
		return t.Via() + "\x00" + key
	}
	return t.Via() + "#" + t.ID + "\x00" + key
}

// Issue starts a run of a trigger's task. What the caller gives is external, and cannot replace what the owner fixed.
func (s *Store) Issue(ctx context.Context, t *Trigger, given task.Given, key string) (string, error) {
	external := given.Names()
	for _, name := range external {
		if slices.Contains(t.Given.Names(), name) {
			return "", problem.Usage.Errorf("the input %s was fixed when the key was made; leave it out", name)
		}
	}
	owner, err := s.people.Account(t.Owner)
	if err != nil {
		return "", err
	}
	if owner.Problem != "" {
		return "", problem.Forbidden.Errorf("%s", owner.Problem)
	}
	inputs := task.Given{Values: map[string]any{}, Texts: map[string]string{}}
	for _, from := range []task.Given{given, t.Given} {
		maps.Copy(inputs.Values, from.Values)
		maps.Copy(inputs.Texts, from.Texts)
	}
	return s.issue(ctx, people.Person{Name: t.Owner}, run.Order{
		Task:     t.Task,
		Given:    inputs,
		External: external,
		ForAgent: t.ForAgent,
		Via:      t.Via(),
		ViaID:    t.ID,
		Key:      t.idempotencyKey(key),
	})
}

// Misread is a trigger whose task does not mean what it seems to, and so is not issued.
type Misread struct {
	Summary
	Problems syntax.Problems
}

// Misread lists such triggers, which only an earlier release can have taken.
func (s *Store) Misread() ([]Misread, error) {
	rows, err := s.find(`TRUE`)
	if err != nil {
		return nil, err
	}
	var misread []Misread
	for _, r := range rows {
		if r.fault != nil {
			continue
		}
		if problems := task.Misread(r.Task); len(problems) > 0 {
			misread = append(misread, Misread{Summary: r.Summary, Problems: problems})
		}
	}
	return misread, nil
}

// problem says why a trigger issues nothing, or is empty.
func (r *Row) problem() string {
	if r.fault != nil {
		return fmt.Sprintf("its row %v. An owner removes it with `behest %s remove %s`, and it can then be added again", r.fault, r.Kind, r.Name)
	}
	found := task.Misread(r.Task)
	if len(found) == 0 {
		return ""
	}
	return fmt.Sprintf("line %d of %s does not mean what it seems to: %s. Mend the file, then remove the %s and add it again",
		found[0].Line, filepath.Base(found[0].File), found[0].Message, r.Kind)
}
