package request

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Widen adds written permits to a live run in a person's name, as an answer to a request can. Relative paths start beside its task.
func (in *Inbox) Widen(ctx context.Context, by people.Person, id string, permits []byte) error {
	set := in.upstreams.Current()
	written, err := in.readWidening(ctx, set, id, source.File{Text: permits}, false)
	if err != nil {
		return err
	}
	return in.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		if err := access.MayGovern(by, run.Issuer, id); err != nil {
			return err
		}
		in.gate.Abandon(tx, run)
		if run.End != nil {
			return problem.Conflict.Errorf("%s has already ended as %s", id, run.State())
		}
		if err := Answerable(tx, run); err != nil {
			return err
		}
		a := &answering{inbox: in, by: by, set: set, written: written, tx: tx, run: run, request: &tree.Request{}}
		return a.widen()
	})
}

// readWidening reads permits for a run. A file with no path is taken to lie beside the task.
func (in *Inbox) readWidening(ctx context.Context, set *upstream.Set, run string, file source.File, byAgent bool) (*entry.Widening, error) {
	var current grant.Grant
	err := in.ledger.UpdateRun(ctx, run, func(_ *ledger.Tx, r *tree.Run) error {
		current = *r.Link.Grant
		if file.Path == "" {
			file.Path = filepath.Join(r.Dir, "(request)")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return task.Widening(file, byAgent, &current, in.upstreams.Setting(ctx, set))
}

// widen adds the written permits in the approver's name. A child run has only what those above it have, so they are added there too.
func (a *answering) widen() error {
	if a.written == nil && a.pinned == nil {
		return nil
	}
	var written entry.Widening
	if a.written != nil {
		written = *a.written
	}
	if a.pinned != nil {
		written.Permits = append(slices.Clip(written.Permits), a.pinned)
	}
	if len(written.Budget) > 0 && !access.May(a.by, access.AddBudget, a.run.Issuer) {
		return problem.Forbidden.Errorf("only %s or an owner may add to this run's budget", a.run.Issuer)
	}
	for _, run := range a.run.Chain() {
		if err := a.widenOne(run, written); err != nil {
			return err
		}
	}
	a.widened = true
	return nil
}

func (a *answering) widenOne(run *tree.Run, written entry.Widening) error {
	var taken []string
	for _, p := range run.Link.Grant.Permits {
		taken = append(taken, p.Name)
	}
	if len(taken)+len(written.Permits) > permit.MaxPermits {
		return problem.Conflict.Errorf("a grant has at most %d permits", permit.MaxPermits)
	}
	added := &entry.Widening{Budget: maps.Clone(written.Budget), Term: run.Link.Term()}
	// Naming a meter that the grant leaves unbounded would narrow it.
	maps.DeleteFunc(added.Budget, func(meter string, _ value.Decimal) bool {
		_, named := run.Link.Grant.Budget[meter]
		return !named && (run.Grant.Inherits || slices.Contains(operation.BuiltInMeters, meter))
	})
	for _, original := range written.Permits {
		p := *original
		p.Name = permit.FreshName(p.Name, taken)
		p.AddedBy = a.by.Name
		p.Times = permit.Tighter(p.Times, a.Times)
		p.Expires = permit.Tighter(p.Expires, a.For)
		added.Permits = append(added.Permits, &p)
		taken = append(taken, p.Name)
	}
	a.tx.Append(entry.Subject{Kind: entry.GrantWidened, Run: run.ID, Request: a.request.ID, By: a.by.Name}, added)
	a.suspendAdded(run, added.Permits)
	return nil
}

// suspendAdded keeps new permits from getting around a suspension.
func (a *answering) suspendAdded(run *tree.Run, added []*grant.Permit) {
	var stopped entry.Stopped
	for _, p := range added {
		suspension := run.Link.SuspensionOf(a.tx.Now, p.Connectors()...)
		if suspension == nil || a.lifts(run, suspension.Entry) {
			continue
		}
		stopped.Permits = append(stopped.Permits, p.Name)
		if !strings.Contains(stopped.Why, suspension.Why) {
			stopped.Why = strings.TrimPrefix(stopped.Why+"; "+suspension.Why, "; ")
		}
	}
	if stopped.Permits != nil {
		a.tx.Append(entry.Subject{Kind: entry.GrantSuspended, Run: run.ID, Request: a.request.ID}, &stopped)
	}
}

// lifts reports whether the person could renew the run's grant, and was shown the suspension that an entry recorded.
func (a *answering) lifts(run *tree.Run, suspendedIn int64) bool {
	if !access.May(a.by, access.LiftSuspension, run.Issuer) || a.request.Asked == nil {
		return false
	}
	return slices.ContainsFunc(a.request.Reasons, func(r decision.Reason) bool {
		return r.Link == run.ID && r.Version == fmt.Sprint(suspendedIn)
	})
}
