package ledger

import (
	"database/sql"
	"errors"

	"behest/internal/kernel/value"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// Terms are what two orders must share for one key to name both.
type Terms struct {
	File, Source string
	Files        map[string][]byte `json:",omitempty"`
	Input        map[string]any    `json:",omitempty"`
}

// TermsOf gives those on which a run was issued.
func TermsOf(issued *entry.Issued) Terms {
	return Terms{File: issued.File, Source: issued.Source, Files: issued.Files, Input: issued.Grant.Input}
}

func (l *Ledger) keyDigest(issuer, key string) sql.NullString {
	return sql.NullString{String: digest(l.index, []byte(issuer+"\x00"+key)), Valid: key != ""}
}

// termsDigest is keyed, and so may outlive the erasure of what it is a digest of.
func (l *Ledger) termsDigest(key string, t Terms) sql.NullString {
	if key == "" {
		return sql.NullString{}
	}
	input := value.Key(t.Input)
	t.Input = nil
	return sql.NullString{String: digest(l.index, []byte(key+"\x00"+value.Text(t)+input)), Valid: true}
}

// Keyed gives the run that an issuer started with a key, or "". It refuses a key that was used on other terms.
func (l *Ledger) Keyed(issuer, key string, terms Terms) (string, error) {
	run, kept, err := l.keyed(l.store, issuer, key)
	if run == "" || err != nil {
		return "", err
	}
	if !kept.Valid {
		// The first release kept no digest.
		issued, err := l.Issued(run)
		if errors.Is(err, ErrErased) {
			return run, nil
		} else if err != nil {
			return "", err
		}
		kept = l.termsDigest(key, TermsOf(issued))
	}
	if kept != l.termsDigest(key, terms) {
		return "", problem.Conflict.Errorf("that key already names %s, which was issued with another task or other inputs, so nothing was started; give another key", run)
	}
	return run, nil
}

func (l *Ledger) keyed(q store.Querier, issuer, key string) (run string, terms sql.NullString, err error) {
	if key == "" {
		return "", terms, nil
	}
	keyDigest := l.keyDigest(issuer, key)
	var row runRow
	var tag string
	found, err := store.One(q, `SELECT `+runRowColumns+`, tag, terms FROM runs WHERE key = $1`, []any{keyDigest}, append(row.fields(), &tag, &terms)...)
	if err != nil || !found {
		return "", terms, err
	}
	row.key = keyDigest.String
	if err := l.checkRun(row, tag); err != nil {
		return "", terms, problem.Conflict.Errorf("%w, so nothing was started; give another key", err)
	}
	return row.id, terms, nil
}

// Issued gives the task of a tree's first run as it was issued, before any amendment.
func (v *View) Issued(run string) (*entry.Issued, error) {
	first, err := v.Records(entry.TreeOf(run), 0, 1)
	if err != nil {
		return nil, err
	}
	if len(first) == 0 || first[0].Payload == nil {
		return nil, problem.Conflict.Errorf("run %s: %w", run, ErrErased)
	}
	issued := &entry.Issued{}
	return issued, value.Decode(first[0].Payload, issued)
}
