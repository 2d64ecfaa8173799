package gate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/store"
)

const (
	// recallTime bounds a revocation at a provider, and again its probe.
	recallTime = 15 * time.Second
	// A provider is asked again after firstRetry, and then twice as late each time, up to lastRetry.
	firstRetry, lastRetry = 30 * time.Second, 6 * time.Hour
	// probeRounds is how often a revoked credential is tried while its provider does not reject it.
	probeRounds = 5
)

// ErrNoRevocation means that a provider offers no way to revoke what it issued.
var ErrNoRevocation = errors.New("its provider has no revocation endpoint")

// Loan is a credential that a provider issued for one tree alone.
type Loan struct {
	ID, Connector string
	// Ops lists the operations that it serves.
	Ops []string
	// Probe is the safe read with which to try it once revoked, as CONNECTOR.OPERATION, if the operator declared one.
	Probe     string
	ProbeArgs map[string]any
}

// Lender keeps loans.
type Lender interface {
	Loans(q store.Querier, tree string) ([]Loan, error)
	// Recall hands a loan to no more calls, and then revokes it at its provider. It may be repeated.
	Recall(ctx context.Context, tree string, loan Loan) error
	Forget(tx *store.Tx, tree, id string)
}

// about is how a finding names the loan.
func (l Loan) about() string { return l.Connector + " " + l.ID }

func loanConnector(about string) string { name, _, _ := strings.Cut(about, " "); return name }

func (l Loan) in(r *entry.Receipt) bool {
	return slices.ContainsFunc(r.Findings, func(f entry.Finding) bool { return f.Path == receipt.Cached && f.About == l.about() })
}

// Loans lists a tree's.
func (g *Gate) Loans(tx *ledger.Tx) ([]Loan, error) {
	if g.Lender == nil {
		return nil, nil
	}
	return g.Lender.Loans(tx, tx.Tree.ID)
}

// noteLoans has the loans that serve what is ending recalled. They belong to the whole tree, so a child run ends none.
func (g *Gate) noteLoans(tx *ledger.Tx, s *receipt.Survey) {
	r := s.Receipt
	if s.Run.Above != nil || r.Permits == nil && s.Run.End == nil {
		return
	}
	loans, err := g.Loans(tx)
	if err != nil {
		s.Note(receipt.Cached, "", receipt.Failed, "", "its credentials could not be listed: %v", err)
	}
	for _, loan := range loans {
		serves := func(permit string) bool {
			return slices.ContainsFunc(s.Run.Link.Grant.Find(permit).Ops, func(op string) bool { return slices.Contains(loan.Ops, op) })
		}
		if !loan.in(r) && (r.Permits == nil || slices.ContainsFunc(r.Permits, serves)) {
			r.Findings = slices.DeleteFunc(r.Findings, func(f entry.Finding) bool { return f.Path == receipt.Provider && f.About == loan.Connector })
			s.Note(receipt.Cached, loan.about(), receipt.Open, "", "its credential for %s is being recalled", loan.Connector)
			s.Note(receipt.Provider, loan.about(), receipt.Open, "", "the provider of %s is being asked to revoke its credential", loan.Connector)
			r.Retry = tx.Now
		}
	}
}

// recallSoon has the tree's receipts that are due taken up once tx is over, by one goroutine at a time.
func (g *Gate) recallSoon(tx *ledger.Tx) {
	id := tx.Tree.ID
	tx.After(func() {
		g.spawn(func() {
			if _, taken := g.recalling.LoadOrStore(id, true); taken {
				return
			}
			defer g.recalling.Delete(id)
			for more, err := true, error(nil); more && !g.Paused.Load(); {
				if more, err = g.recallNext(id); err != nil && g.ctx.Err() == nil && !errors.Is(err, ledger.ErrErased) {
					slog.Error("a credential could not be recalled", "run", entry.RunID(id), "error", err)
				}
			}
		})
	})
}

// recallNext asks the providers of one receipt that is due, and records what they say.
func (g *Gate) recallNext(id string) (found bool, err error) {
	var due *entry.Receipt
	var loans []Loan
	err = g.ledger.Update(g.ctx, id, func(tx *ledger.Tx) (err error) {
		if i := slices.IndexFunc(tx.Tree.Receipts, func(r *entry.Receipt) bool { return !r.Retry.IsZero() && !tx.Now.Before(r.Retry) }); i >= 0 {
			due = tx.Tree.Receipts[i]
			loans, err = g.Loans(tx)
		}
		return err
	})
	if due == nil || err != nil {
		return false, err
	}
	findings, finished := map[string][]entry.Finding{}, map[string]bool{}
	for _, loan := range loans {
		if loan.in(due) {
			findings[loan.ID], finished[loan.ID] = g.recall(due, loan)
		}
	}
	err = g.ledger.Update(g.ctx, id, func(tx *ledger.Tx) error {
		left, err := g.Loans(tx)
		for _, old := range tx.Tree.Receipts {
			// Two receipts may wait for one loan.
			r, changed := receipt.Draft(old), old.Number == due.Number
			r.Retry, r.Tries = time.Time{}, r.Tries+1
			for _, loan := range slices.DeleteFunc(slices.Clone(left), func(l Loan) bool { return !l.in(r) }) {
				for _, f := range findings[loan.ID] {
					f.About, f.At, changed = loan.about(), tx.Now, true
					receipt.Put(r, f)
				}
				if findings[loan.ID] == nil {
					r.Retry = tx.Now
				} else if !finished[loan.ID] && r.Retry.IsZero() {
					r.Retry = tx.Now.Add(min(firstRetry<<min(old.Tries, 20), lastRetry))
				}
			}
			if changed {
				g.file(tx, r)
			}
		}
		for _, loan := range left {
			if finished[loan.ID] {
				g.Lender.Forget(tx.Tx, id, loan.ID)
			}
		}
		return err
	})
	return err == nil, err
}

// recall revokes one loan and tries it. Finished means that there is no more to be done about it.
func (g *Gate) recall(r *entry.Receipt, loan Loan) (findings []entry.Finding, finished bool) {
	note := func(path, result, format string, args ...any) {
		findings = append(findings, entry.Finding{Path: path, Result: result, Detail: g.scrub(fmt.Sprintf(format, args...))})
	}
	ctx, cancel := context.WithTimeout(g.ctx, recallTime)
	defer cancel()
	switch err := g.Lender.Recall(ctx, entry.TreeOf(r.Run), loan); {
	case errors.Is(err, ErrNoRevocation):
		finished = true
		note(receipt.Provider, receipt.Open, "its credential for %s is valid until it expires, since %v", loan.Connector, err)
	case err != nil:
		note(receipt.Provider, receipt.Failed, "its credential for %s was not revoked, and that is tried again: %.300v", loan.Connector, err)
	default:
		note(receipt.Provider, receipt.Stopped, "the provider of %s revoked the credential that it had issued for this grant", loan.Connector)
		if finished = loan.Probe == ""; finished {
			note(receipt.Probe, receipt.NotChecked, "%s declares no safe read with which to try the revoked credential", loan.Connector)
			break
		}
		ctx, cancel := context.WithTimeout(g.ctx, recallTime)
		defer cancel()
		result, detail := g.probeProvider(ctx, r.Run, loan)
		findings = append(findings, entry.Finding{Path: receipt.Probe, Result: result, Op: loan.Probe, Detail: detail})
		finished = result == receipt.Stopped || r.Tries+1 >= probeRounds
	}
	note(receipt.Cached, receipt.Stopped, "its credential for %s %s", loan.Connector, map[bool]string{true: "is deleted", false: "goes to no call, and is kept only to be revoked"}[finished])
	return findings, finished
}

// RecallAll makes a last try at a tree's loans before they are erased, and counts those that it could not revoke.
func (g *Gate) RecallAll(ctx context.Context, id string, loans []Loan) (unrevoked int) {
	ctx, cancel := context.WithTimeout(ctx, recallTime)
	defer cancel()
	for _, loan := range loans {
		if g.Paused.Load() || g.Lender.Recall(ctx, id, loan) != nil {
			unrevoked++
		}
	}
	return unrevoked
}
