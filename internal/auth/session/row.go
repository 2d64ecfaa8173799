package session

import (
	"context"
	"fmt"
	"strconv"

	"behest/internal/ledger"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// row is a link or a session as it is stored.
type row struct {
	secretHash, kind, person, tokenHash string
	until                               int64
	tag                                 string
}

func readRows(q store.Querier, where string, args ...any) ([]row, error) {
	var all []row
	var r row
	query := `SELECT coalesce(secret, ''), kind, person, token, CAST(until AS BIGINT), tag FROM sessions WHERE ` + where
	err := store.Each(q, query, args, []any{&r.secretHash, &r.kind, &r.person, &r.tokenHash, &r.until, &r.tag}, func() error {
		all = append(all, r)
		return nil
	})
	return all, err
}

func (s Store) tagOf(r row) string {
	return s.key.Tag(r.secretHash, r.kind, r.person, r.tokenHash, strconv.FormatInt(r.until, 10))
}

func (s Store) genuine(r row) bool { return keys.SameTag(r.tag, s.tagOf(r)) }

// Altered gives an error for each row that fails its tag.
func (s Store) Altered() ([]error, error) {
	rows, err := readRows(s.store, `TRUE`)
	if err != nil {
		return nil, err
	}
	var altered []error
	for _, r := range rows {
		if !s.genuine(r) {
			altered = append(altered, fmt.Errorf("a console link or session of %s %w, so it logs nobody in; the server's next start removes it",
				r.person, ledger.ErrRowAltered))
		}
	}
	return altered, nil
}

// RemoveAltered deletes the rows that fail their tags, and gives the people whom they name.
func (s Store) RemoveAltered(ctx context.Context) ([]string, error) {
	rows, err := readRows(s.store, `TRUE`)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, r := range rows {
		if s.genuine(r) {
			continue
		}
		if err := s.remove(ctx, `DELETE FROM sessions WHERE coalesce(secret, '') = $1`, r.secretHash); err != nil {
			return names, err
		}
		names = append(names, r.person)
	}
	return names, nil
}

// TagAll tags every row as it stands, for [ledger.Ledger.TagAll].
func (s Store) TagAll(tx *ledger.Tx) error {
	rows, err := readRows(tx, `TRUE`)
	if err != nil {
		return err
	}
	for _, r := range rows {
		tx.Exec(`UPDATE sessions SET tag = $1 WHERE secret = $2`, s.tagOf(r), r.secretHash)
	}
	return nil
}

// EndAllIn removes a person's links and sessions, in the transaction that disables them.
func EndAllIn(tx *ledger.Tx, name string) { tx.Exec(`DELETE FROM sessions WHERE person = $1`, name) }
