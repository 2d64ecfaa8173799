package server

import (
	"context"
	"fmt"
	"log/slog"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/server/home"
	"behest/internal/server/settings"
	"behest/internal/server/storage"
	"behest/internal/upstream"
)

// The rows of a database from an earlier release have no tags, and are believed once. Whoever can write to the
// database must not be able to bring that moment back, so it takes two things that are out of their reach: the
// database must prove that it is old (see [ledger.Ledger.Untagged]), and the home must never have seen it otherwise.

const taggedNote = "This home's database has tags on its rows. While this file is here, a database without them is refused."

// tagRows leaves the database with tags and the home with a note of that, or refuses the database.
func (s *Server) tagRows(ctx context.Context) error {
	untagged, err := s.ledger.Untagged()
	if err != nil {
		return err
	}
	if untagged && !s.options.TrustDatabase {
		if err := s.mayTagOnce(); err != nil {
			return err
		}
	}
	if untagged {
		if err := s.noEarlierReleaseRuns(ctx); err != nil {
			return err
		}
	}
	if s.options.TrustDatabase {
		slog.Warn("every row of the database is believed as it stands; leave --trust-database out of the next start")
	}
	if untagged || s.options.TrustDatabase {
		if err := s.ledger.TagAll(ctx, s.options.TrustDatabase, s.rowsToTag); err != nil {
			return fmt.Errorf("tagging the database's rows: %w", err)
		}
	}
	if h := s.options.Home; !storage.Has(h, home.Tagged) {
		if err := h.Write(home.Tagged, taggedNote); err != nil {
			return err
		}
	}
	if _, err := s.ledger.Tags(); err != nil {
		return fmt.Errorf("the home's log cannot be believed, so nobody's rights are known: %w.\nRestore the database from a backup. %s", err, trustAdvice)
	}
	names, err := s.sessions.RemoveAltered(ctx)
	if len(names) > 0 {
		slog.Warn("console links or sessions that were written outside Behest have been removed", "people", names)
	}
	return err
}

const trustAdvice = "If you are sure that nobody else has written to it, `behest serve --paused --trust-database` takes every row as it stands"

// mayTagOnce refuses a database without tags unless this home has served it under an earlier release, and under no later one.
func (s *Server) mayTagOnce() error {
	h := s.options.Home
	if storage.Has(h, home.Tagged) {
		return fmt.Errorf("%s has no tags on its rows, though this home has seen it with them, so it is a copy from before the upgrade "+
			"and anyone may have been made an owner in it. No row was believed.\nPut the later database back. %s", s.store, trustAdvice)
	}
	if s.store.Shared() && !storage.Has(h, home.Node) {
		return fmt.Errorf("%s has no tags on its rows, and a new node cannot know that it never had any. No row was believed.\n"+
			"Start a node that has served it before first. %s", s.store, trustAdvice)
	}
	return nil
}

// noEarlierReleaseRuns refuses to tag under a node that tags nothing, since each tree that it then wrote would count as altered.
func (s *Server) noEarlierReleaseRuns(ctx context.Context) error {
	running, err := s.store.OthersRun(ctx)
	if err != nil || !running {
		return err
	}
	// A node of this release may have started at the same time. It joins only once the database has tags.
	untagged, err := s.ledger.Untagged()
	if err != nil || !untagged {
		return err
	}
	return fmt.Errorf("a node of an earlier release is still running on %s, and the runs that it wrote from here on would be refused "+
		"as altered. Stop every node, and then start this one", s.store)
}

// rowsToTag gives every row that confers a right, as it stands.
func (s *Server) rowsToTag(tx *ledger.Tx) ([]ledger.Row, error) {
	if err := s.sessions.TagAll(tx); err != nil {
		return nil, err
	}
	var all []ledger.Row
	for _, list := range []func(*ledger.Tx) ([]ledger.Row, error){
		people.RowsToTag,
		s.triggers.RowsToTag,
		s.projects.RowsToTag,
		settings.RowsToTag,
		upstream.RowsToTag,
	} {
		rows, err := list(tx)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// alteredRows gives an error for each row that confers a right and is not believed.
func (s *Server) alteredRows() ([]error, error) {
	var all []error
	for _, list := range []func() ([]error, error){
		s.people.Altered,
		s.sessions.Altered,
		s.triggers.Altered,
		s.projects.Altered,
		s.settings.Altered,
		s.upstreams.Altered,
		s.ledger.AlteredTrees,
	} {
		altered, err := list()
		if err != nil {
			return all, err
		}
		all = append(all, altered...)
	}
	return all, nil
}

// verify checks the ledger, and then the rows.
func (s *Server) verify(ctx context.Context, anchors ledger.Anchors) ledger.Verification {
	result := s.ledger.Verify(ctx, anchors)
	if !result.OK {
		return result
	}
	altered, err := s.alteredRows()
	if err != nil {
		altered = append(altered, err)
	}
	if len(altered) == 0 {
		return result
	}
	result.OK = false
	result.Problem = altered[0].Error()
	if len(altered) > 1 {
		result.Problem += fmt.Sprintf(" (and %d more, which `behest doctor` lists)", len(altered)-1)
	}
	return result
}
