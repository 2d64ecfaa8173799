package repo

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// finish enters a step that has taken place.
func (t *tracked) finish(ctx context.Context, s *step) error {
	t.Step = nil
	if s.Undo {
		t.finishUndo(s)
		return t.save()
	}
	c := s.Change
	delete(t.Waiting, c.Name)
	if s.First {
		t.Unborn = c.Name
	}
	given := map[string]staged{}
	for path, u := range s.Updates {
		given[path] = u.Now
		if _, kept := t.Replaced[path]; !kept && u.Was != u.Committed {
			t.Replaced[path] = replacement{Staged: u.Was, Committed: u.Committed}
		}
	}
	switch {
	case c.Name == configName:
		c = t.finishConfig(s)
	case c.IsSetting():
		refs(t.Hooks).set(c.Name, c.After)
	case isParked(c.Name):
		c.Before = ""
	default:
		if s.From != c.Before {
			t.Floor.set(c.Name, s.From)
		}
		c.Before = s.From
		t.Base.set(c.Name, c.After)
	}
	if s.From != s.To {
		t.enter(ctx, c)
	}
	return errors.Join(t.give(given), t.save())
}

// enter joins an applied change to the last one of its name, if it follows on from that.
func (t *tracked) enter(ctx context.Context, c Change) {
	if last := t.Done[c.Name]; last.State == Applied && last.After == c.Before && c.Name != configName {
		c.Before = last.Before
		if summary, err := t.summary(ctx, c); err == nil && !c.IsSetting() && !isParked(c.Name) {
			c.Summary = summary
		}
	}
	t.Done[c.Name] = Change{Repo: c.Repo, Name: c.Name, State: Applied, Before: c.Before, After: c.After, Summary: c.Summary}
	if c.Before == c.After {
		delete(t.Done, c.Name)
	}
}

// finishConfig gives a change that covers all keys that the run has set.
func (t *tracked) finishConfig(s *step) Change {
	for key, was := range s.Was {
		if _, kept := t.Restore[key]; !kept {
			t.Restore[key] = was
		}
		t.Config[key] = t.Edits[key]
	}
	c := s.Change
	if last := t.Done[configName]; last.State == Applied {
		after := t.Config.text(slices.Sorted(maps.Keys(t.Restore)))
		t.Texts[after.value] = after.text
		c.Before = last.Before
		c.After = after.value
		c.Summary = count(len(t.Restore), "setting") + " of git"
	}
	return c
}

func (t *tracked) finishUndo(s *step) {
	c := s.Change
	c.State = Undone
	t.Done[c.Name] = c
	if c.Name == configName {
		clear(t.Restore)
	}
	for path, u := range s.Updates {
		if t.Replaced[path].Staged == u.Now {
			delete(t.Replaced, path)
		}
	}
}
