package receipt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"behest/internal/connector"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	record "behest/internal/record/receipt"
	"behest/internal/store"
)

const (
	// recallTime bounds a revocation at a provider, and again its probe.
	recallTime = 15 * time.Second
	// A provider is asked again after firstRetry, and then twice as late each time, up to lastRetry.
	firstRetry = 30 * time.Second
	lastRetry  = 6 * time.Hour
	// probeRounds is how often a revoked token is tried while its provider does not reject it.
	probeRounds = 5
)

// ErrNoRevocation means that a provider offers no way to revoke what it issued.
var ErrNoRevocation = errors.New("its provider has no revocation endpoint")

// Token describes a credential that a provider issued for one tree alone.
type Token struct {
	ID, Connector string
	// Ops lists the operations that it serves.
	Ops []string
	// Probe is the safe read with which to try it once revoked, as CONNECTOR.OPERATION, if the operator declared one.
	Probe     string
	ProbeArgs map[string]any
}

// Tokens can end a tree's tokens, and cannot read one.
type Tokens interface {
	List(q store.Querier, tree string) ([]Token, error)
	// Recall hands a token to no more calls, and then revokes it at its provider. It may be repeated.
	Recall(ctx context.Context, tree string, token Token) error
	Forget(tx *store.Tx, tree, id string)
}

// about is how a finding names the token.
func (t Token) about() string { return t.Connector + " " + t.ID }

// in reports whether a receipt accounts for the token.
func (t Token) in(r *entry.Receipt) bool {
	return slices.ContainsFunc(r.Findings, func(f entry.Finding) bool { return f.Path == record.Cached && f.About == t.about() })
}

// hasTokenFor reports whether a receipt accounts for any token of a connector.
func hasTokenFor(r *entry.Receipt, connector string) bool {
	return slices.ContainsFunc(r.Findings, func(f entry.Finding) bool {
		name, _, _ := strings.Cut(f.About, " ")
		return f.Path == record.Cached && name == connector
	})
}

// isDue reports whether it is time to ask a receipt's providers.
func isDue(r *entry.Receipt, now time.Time) bool { return !r.Retry.IsZero() && !now.Before(r.Retry) }

// firstDue is nil if no receipt of the tree is due.
func firstDue(tx *ledger.Tx) *entry.Receipt {
	for _, r := range tx.Tree.Receipts {
		if isDue(r, tx.Now) {
			return r
		}
	}
	return nil
}

// Tokens lists the tree's.
func (k *Keeper) Tokens(tx *ledger.Tx) ([]Token, error) { return k.tokens.List(tx, tx.Tree.ID) }

// ForgetAll deletes the tokens of a tree that is being erased, and counts them.
func (k *Keeper) ForgetAll(tx *ledger.Tx) (int, error) {
	tokens, err := k.Tokens(tx)
	if err != nil {
		return 0, err
	}
	for _, token := range tokens {
		k.tokens.Forget(tx.Tx, tx.Tree.ID, token.ID)
	}
	return len(tokens), nil
}

// noteTokens has the tokens that serve what is ending recalled. They belong to the whole tree, so a child run ends none.
func (k *Keeper) noteTokens(tx *ledger.Tx, s *record.Survey) {
	r := s.Receipt
	if s.Run.Above != nil || r.Permits == nil && s.Run.End == nil {
		return
	}
	tokens, err := k.Tokens(tx)
	if err != nil {
		s.Note(record.Cached, "", record.Failed, "", "its credentials could not be listed: %v", err)
	}
	for _, token := range tokens {
		serves := func(permit string) bool {
			return slices.ContainsFunc(s.Run.Link.Grant.Find(permit).Ops, func(op string) bool { return slices.Contains(token.Ops, op) })
		}
		if token.in(r) || r.Permits != nil && !slices.ContainsFunc(r.Permits, serves) {
			continue
		}
		r.Findings = slices.DeleteFunc(r.Findings, func(f entry.Finding) bool { return f.Path == record.Provider && f.About == token.Connector })
		s.Note(record.Cached, token.about(), record.Open, "", "its credential for %s is being recalled", token.Connector)
		s.Note(record.Provider, token.about(), record.Open, "", "the provider of %s is being asked to revoke its credential", token.Connector)
		r.Retry = tx.Now
	}
}

// RecallDue has the tree's receipts that are due taken up once tx is over. The first try does not wait for a job,
// so that a server which is about to stop still makes it. Each later one is River's job: a receipt's Retry is
// among the times at which its tree is due, so the transaction that records a failure also sets the alarm.
func (k *Keeper) RecallDue(tx *ledger.Tx) {
	if firstDue(tx) != nil {
		k.recallSoon(tx)
	}
}

func (k *Keeper) recallSoon(tx *ledger.Tx) {
	id := tx.Tree.ID
	tx.After(func() {
		k.background.Go(func() { k.recallAllDue(id) })
	})
}

// recallAllDue takes up a tree's receipts that are due, unless another goroutine is doing so.
func (k *Keeper) recallAllDue(id string) {
	if _, taken := k.recalling.LoadOrStore(id, true); taken {
		return
	}
	defer k.recalling.Delete(id)
	ctx := k.background.Context()
	for !k.gate.Paused() {
		found, err := k.recallNext(ctx, id)
		if err != nil && ctx.Err() == nil && !errors.Is(err, ledger.ErrErased) {
			slog.Error("a credential could not be recalled", "run", entry.RunID(id), "error", err)
		}
		if err != nil || !found {
			return
		}
	}
}

// recalled is what came of one try at a token.
type recalled struct {
	findings []entry.Finding
	// finished means that there is no more to be done about it.
	finished bool
}

// recallNext asks the providers of one receipt that is due, and records what they say.
func (k *Keeper) recallNext(ctx context.Context, id string) (found bool, _ error) {
	var due *entry.Receipt
	var tokens []Token
	err := k.ledger.Update(ctx, id, func(tx *ledger.Tx) error {
		due = firstDue(tx)
		if due == nil {
			return nil
		}
		var err error
		tokens, err = k.Tokens(tx)
		return err
	})
	if err != nil || due == nil {
		return false, err
	}
	results := map[string]recalled{}
	for _, token := range tokens {
		if token.in(due) {
			results[token.ID] = k.recall(ctx, due, token)
		}
	}
	return true, k.ledger.Update(ctx, id, func(tx *ledger.Tx) error { return k.recordRecalls(tx, due.Number, results) })
}

// recordRecalls revises the receipt that was due, and any other that waits for one of the same tokens.
func (k *Keeper) recordRecalls(tx *ledger.Tx, due int, results map[string]recalled) error {
	left, err := k.Tokens(tx)
	if err != nil {
		return err
	}
	for _, old := range tx.Tree.Receipts {
		r, changed := revised(old, left, results, tx.Now)
		if changed || old.Number == due {
			k.file(tx, r)
		}
	}
	for _, token := range left {
		if results[token.ID].finished {
			k.tokens.Forget(tx.Tx, tx.Tree.ID, token.ID)
		}
	}
	return nil
}

// revised gives a receipt with what came of its tokens and the time of its next try, and reports whether any finding is new.
func revised(old *entry.Receipt, tokens []Token, results map[string]recalled, now time.Time) (*entry.Receipt, bool) {
	r := record.Draft(old)
	r.Retry = time.Time{}
	r.Tries++
	changed := false
	for _, token := range tokens {
		if !token.in(old) {
			continue
		}
		result, tried := results[token.ID]
		for _, f := range result.findings {
			f.About = token.about()
			f.At = now
			record.Put(r, f)
			changed = true
		}
		switch {
		case !tried:
			r.Retry = now
		case !result.finished && r.Retry.IsZero():
			r.Retry = now.Add(min(firstRetry<<min(old.Tries, 20), lastRetry))
		}
	}
	return r, changed
}

// recall revokes one token and tries it.
func (k *Keeper) recall(ctx context.Context, r *entry.Receipt, token Token) recalled {
	var done recalled
	note := func(path, result, format string, args ...any) {
		done.findings = append(done.findings, entry.Finding{Path: path, Result: result, Detail: k.scrub(fmt.Sprintf(format, args...))})
	}
	revoking, cancel := context.WithTimeout(ctx, recallTime)
	defer cancel()
	err := k.tokens.Recall(revoking, entry.TreeOf(r.Run), token)
	switch {
	case errors.Is(err, ErrNoRevocation):
		note(record.Provider, record.Open, "its credential for %s is valid until it expires, since %v", token.Connector, err)
		done.finished = true
	case err != nil:
		note(record.Provider, record.Failed, "its credential for %s was not revoked, and that is tried again: %.300v", token.Connector, err)
	default:
		note(record.Provider, record.Stopped, "the provider of %s revoked the credential that it had issued for this grant", token.Connector)
		if token.Probe == "" {
			note(record.Probe, record.NotChecked, "%s declares no safe read with which to try the revoked credential", token.Connector)
			done.finished = true
			break
		}
		result, detail := k.probeProvider(ctx, r.Run, token)
		done.findings = append(done.findings, entry.Finding{Path: record.Probe, Result: result, Op: token.Probe, Detail: detail})
		done.finished = result == record.Stopped || r.Tries+1 >= probeRounds
	}
	fate := "goes to no call, and is kept only to be revoked"
	if done.finished {
		fate = "is deleted"
	}
	note(record.Cached, record.Stopped, "its credential for %s %s", token.Connector, fate)
	return done
}

// probeProvider has the gate send a token's declared read with the revoked token, and words what came of it.
func (k *Keeper) probeProvider(ctx context.Context, run string, token Token) (result, detail string) {
	ctx, cancel := context.WithTimeout(ctx, recallTime)
	defer cancel()
	answered, err := k.gate.TryToken(ctx, run, token.ID, token.Probe, token.ProbeArgs)
	switch {
	case errors.Is(err, connector.ErrRejected):
		return record.Stopped, token.Connector + " rejected " + token.Probe + " with the revoked credential"
	case answered:
		return record.Failed, token.Connector + " still answered " + token.Probe + " with the revoked credential"
	case err == nil:
		err = errors.New("it answered with an error that is no rejection of the credential")
	}
	return record.NotChecked, k.scrub(fmt.Sprintf("%s could not be tried with the revoked credential: %.300v", token.Probe, err))
}

// RecallAll makes a last try at a tree's tokens before they are erased, and counts those that it could not revoke.
func (k *Keeper) RecallAll(ctx context.Context, id string, tokens []Token) (unrevoked int) {
	if len(tokens) == 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, recallTime)
	defer cancel()
	for _, token := range tokens {
		if k.gate.Paused() {
			unrevoked++
			continue
		}
		if err := k.tokens.Recall(ctx, id, token); err != nil {
			unrevoked++
		}
	}
	return unrevoked
}
