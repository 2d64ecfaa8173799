package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

var errKeyUsed = errors.New("the key has been used")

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

// Issue starts a tree with a run. If the issuer has used the key before, it
// appends nothing, and answers as [Ledger.Keyed] does. Otherwise each guard may refuse, inside the transaction.
func (l *Ledger) Issue(
	ctx context.Context, issuer, key string, issued *entry.Issued, guards ...func(*Tx) error,
) (run string, fresh bool, err error) {
	return l.IssueWidened(ctx, issuer, key, issued, nil, guards...)
}

// IssueWidened is [Ledger.Issue] for a run that gains permits from its issuer before anything happens in it. Added may be nil.
func (l *Ledger) IssueWidened(
	ctx context.Context, issuer, key string, issued *entry.Issued, added *entry.Widening, guards ...func(*Tx) error,
) (run string, fresh bool, err error) {
	id := strings.ToLower(rand.Text()[:12])
	run = entry.RunID(id)
	runKey := index.RunKey{Key: l.keyDigest(issuer, key), Terms: l.termsDigest(key, TermsOf(issued))}
	create := func(tx *store.Tx) error {
		earlier, _, err := l.keyed(tx, runKey.Key)
		if err != nil {
			return err
		}
		if earlier != "" {
			return errKeyUsed
		}
		if err := tx.Room(); err != nil {
			return err
		}
		tx.KeepHead(l.createTree(tx, id))
		return nil
	}
	err = l.write(ctx, id, create, func(tx *Tx) error {
		for _, guard := range guards {
			if err := guard(tx); err != nil {
				return err
			}
		}
		tx.Append(entry.Subject{Kind: entry.RunIssued, Run: run, By: issuer}, issued)
		summary := index.Summary{
			Run:      run,
			State:    string(tree.RunRunning),
			Purpose:  issued.Purpose,
			Issuer:   issuer,
			Via:      issued.Via,
			ViaID:    issued.ViaID,
			IssuedAt: tx.Now,
		}
		index.AddRun(tx.Tx, l.tagKey, tx.folded.box, summary, runKey)
		if added != nil {
			tx.Append(entry.Subject{Kind: entry.GrantWidened, Run: run, By: issuer}, added)
		}
		return tx.noteCopies(issued.Copies)
	})
	if errors.Is(err, errKeyUsed) {
		run, err = l.Keyed(issuer, key, TermsOf(issued))
		return run, false, err
	}
	if err != nil {
		return "", false, err
	}
	return run, true, nil
}

func (l *Ledger) keyDigest(issuer, key string) sql.NullString {
	return sql.NullString{String: digest(l.runKeys, []byte(issuer+"\x00"+key)), Valid: key != ""}
}

// termsDigest is keyed, and so may outlive the erasure of what it is a digest of.
func (l *Ledger) termsDigest(key string, t Terms) sql.NullString {
	if key == "" {
		return sql.NullString{}
	}
	input := value.Key(t.Input)
	t.Input = nil
	return sql.NullString{String: digest(l.runKeys, []byte(key+"\x00"+value.Text(t)+input)), Valid: true}
}

// Keyed gives the run that an issuer started with a key, or "". It refuses a key that was used on other terms.
func (l *Ledger) Keyed(issuer, key string, terms Terms) (string, error) {
	run, kept, err := l.keyed(l.store, l.keyDigest(issuer, key))
	if run == "" || err != nil {
		return "", err
	}
	if !kept.Valid {
		// The first release kept no digest.
		issued, err := l.Issued(run)
		if errors.Is(err, ErrErased) {
			return run, nil
		}
		if err != nil {
			return "", err
		}
		kept = l.termsDigest(key, TermsOf(issued))
	}
	if kept != l.termsDigest(key, terms) {
		return "", problem.Conflict.Errorf(
			"that key already names %s, which was issued with another task or other inputs, so nothing was started; give another key", run)
	}
	return run, nil
}

// keyed gives the run that was issued with a key, or "", and the digest of its terms if that was kept.
func (l *Ledger) keyed(q store.Querier, key sql.NullString) (run string, terms sql.NullString, err error) {
	found, err := index.RunByKey(q, l.tagKey, key)
	if err != nil {
		return "", terms, err
	}
	if found.Altered {
		return "", terms, problem.Conflict.Errorf("%w, so nothing was started; give another key", alteredRun(found.Run))
	}
	return found.Run, found.Terms, nil
}

// Issued gives the task of a tree's first run as it was issued, before any amendment.
func (v *View) Issued(run string) (*entry.Issued, error) {
	first, err := v.Records(entry.TreeOf(run), 0, 1)
	if err != nil {
		return nil, err
	}
	if len(first) == 0 || first[0].Payload == nil {
		return nil, erasedRun(run)
	}
	issued := &entry.Issued{}
	return issued, value.Decode(first[0].Payload, issued)
}
