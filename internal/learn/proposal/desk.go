package proposal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/auth/people"
	"behest/internal/gate/request"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/run"
	"behest/internal/store"
)

// What a person can say to a proposal.
const (
	Accepted  = "accepted"
	Dismissed = "dismissed"
)

// Quiet is how long a dismissed proposal stays away.
const Quiet = 30 * 24 * time.Hour

// Finder lists proposals, and carries out what people say to them.
type Finder struct {
	Store  store.Querier
	Ledger *ledger.Ledger
	Gate   *request.Inbox
	Runs   *run.Coordinator

	// mu makes a yes that is sent twice count once.
	mu sync.Mutex
}

type verdict struct {
	state string
	at    time.Time
}

func verdicts(q store.Querier) (map[string]verdict, error) {
	all := map[string]verdict{}
	var subject, state string
	var at int64
	err := store.Each(q, `SELECT subject, verdict, at FROM verdicts`, nil, []any{&subject, &state, &at}, func() error {
		all[subject] = verdict{state, time.UnixMicro(at)}
		return nil
	})
	return all, err
}

func (d *Finder) find(ctx context.Context, by people.Person, id string) (Proposal, error) {
	all, err := d.List(ctx, by)
	if i := slices.IndexFunc(all, func(p Proposal) bool { return p.ID == id }); err == nil && i >= 0 {
		return all[i], nil
	} else if err == nil {
		err = problem.NotFound.Errorf("there is no proposal %q, or it has changed since it was shown; `behest proposals` lists them", id)
	}
	return Proposal{}, err
}

// Accept applies a proposal to some of its task's live runs, if any are named. A permit is added in the
// person's name, so their role bounds it at every call. A cut revokes the permit, with a receipt.
func (d *Finder) Accept(ctx context.Context, by people.Person, id string, runs []string) (Answer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p, err := d.find(ctx, by, id)
	if err != nil {
		return Answer{}, err
	}
	for _, run := range runs {
		if !slices.Contains(p.Live, run) {
			return Answer{}, problem.Usage.Errorf("%q is no live run of %s; `behest proposals` names those that are", run, p.Task)
		}
	}
	v := Answer{Proposal: p, State: Accepted, Applied: []string{}}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(runs))) {
		if p.Kind == Permit {
			err = d.Gate.Widen(ctx, by, id, []byte(p.YAML))
		} else {
			err = d.Runs.Revoke(ctx, by, id, run.Revocation{Permits: []string{p.Name}, Note: p.Why})
		}
		if err != nil && len(v.Applied) == 0 {
			return Answer{}, err
		} else if err != nil {
			return v, errors.Join(fmt.Errorf("it was applied to %s, and not to %s: %w", strings.Join(v.Applied, ", "), id, err), d.record(ctx, by, v))
		}
		v.Applied = append(v.Applied, id)
	}
	return v, d.record(ctx, by, v)
}

// Dismiss puts a proposal away.
func (d *Finder) Dismiss(ctx context.Context, by people.Person, id string) (Answer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p, err := d.find(ctx, by, id)
	if err != nil {
		return Answer{}, err
	}
	v := Answer{Proposal: p, State: Dismissed, Applied: []string{}}
	return v, d.record(ctx, by, v)
}

// record names no value, and not the id that is made from values, since the home's entries are never erased.
func (d *Finder) record(ctx context.Context, by people.Person, v Answer) error {
	return d.Ledger.Update(context.WithoutCancel(ctx), entry.HomeTree, func(tx *ledger.Tx) error {
		tx.Exec(`INSERT INTO verdicts VALUES ($1, $2, $3) ON CONFLICT (subject) DO UPDATE SET verdict = $2, at = $3`, v.subject, v.State, store.Micros(tx.Now))
		tx.Append(entry.Subject{Kind: entry.HomeProposal, By: by.Name, State: v.State, Op: v.Op, Codes: []string{v.Kind}},
			map[string]any{"evidence": v.Evidence, "applied": v.Applied})
		return nil
	})
}
