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
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// What a person can say to a proposal.
const (
	Accepted  = "accepted"
	Dismissed = "dismissed"
)

// Quiet is how long a dismissed proposal stays away.
const Quiet = 30 * 24 * time.Hour

// Finder lists proposals, and records what people say to them.
type Finder struct {
	view  *ledger.View
	notes *ledger.Notes

	// mu makes a yes that is sent twice count once.
	mu sync.Mutex
}

// NewFinder takes the notes of [index.Proposals].
func NewFinder(view *ledger.View, notes *ledger.Notes) *Finder {
	return &Finder{view: view, notes: notes}
}

// verdict is what a person last said to the proposals on one subject.
type verdict struct {
	state string
	at    time.Time
}

func (f *Finder) verdicts() (map[string]verdict, error) {
	all := map[string]verdict{}
	var subject, state string
	var at int64
	err := store.Each(f.notes, `SELECT subject, verdict, at FROM verdicts`, nil, []any{&subject, &state, &at}, func() error {
		all[subject] = verdict{state, time.UnixMicro(at)}
		return nil
	})
	return all, err
}

func (f *Finder) find(ctx context.Context, by people.Person, id string) (Proposal, error) {
	all, err := f.List(ctx, by)
	if err != nil {
		return Proposal{}, err
	}
	i := slices.IndexFunc(all, func(p Proposal) bool { return p.ID == id })
	if i < 0 {
		const gone = "there is no proposal %q, or it has changed since it was shown; `behest proposals` lists them"
		return Proposal{}, problem.NotFound.Errorf(gone, id)
	}
	return all[i], nil
}

// Apply changes the grant of one live run as a proposal says. It is the caller's, since this package can change no run.
type Apply func(p Proposal, run string) error

// Accept records a yes to a proposal, once it has been applied to those of its task's live runs that are named.
func (f *Finder) Accept(ctx context.Context, by people.Person, id string, runs []string, apply Apply) (Answer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, err := f.find(ctx, by, id)
	if err != nil {
		return Answer{}, err
	}
	for _, run := range runs {
		if !slices.Contains(p.Live, run) {
			return Answer{}, problem.Usage.Errorf("%q is no live run of %s; `behest proposals` names those that are", run, p.Task)
		}
	}
	answer := Answer{Proposal: p, State: Accepted, Applied: []string{}}
	for _, run := range slices.Compact(slices.Sorted(slices.Values(runs))) {
		err := apply(p, run)
		if err != nil && len(answer.Applied) == 0 {
			return Answer{}, err
		}
		if err != nil {
			partly := fmt.Errorf("it was applied to %s, and not to %s: %w", strings.Join(answer.Applied, ", "), run, err)
			return answer, errors.Join(partly, f.record(ctx, by, answer))
		}
		answer.Applied = append(answer.Applied, run)
	}
	return answer, f.record(ctx, by, answer)
}

// Dismiss puts a proposal away.
func (f *Finder) Dismiss(ctx context.Context, by people.Person, id string) (Answer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, err := f.find(ctx, by, id)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Proposal: p, State: Dismissed, Applied: []string{}}
	return answer, f.record(ctx, by, answer)
}

// record names no value, and not the id that is made from values, since the home's entries are never erased.
func (f *Finder) record(ctx context.Context, by people.Person, a Answer) error {
	subject := entry.Subject{Kind: entry.HomeProposal, By: by.Name, State: a.State, Op: a.Op, Codes: []string{a.Kind}}
	payload := map[string]any{"evidence": a.Evidence, "applied": a.Applied}
	return f.notes.Add(context.WithoutCancel(ctx), subject, payload, func(tx *index.Tx, _ int64, at time.Time) error {
		tx.Exec(`INSERT INTO verdicts VALUES ($1, $2, $3) ON CONFLICT (subject) DO UPDATE SET verdict = $2, at = $3`,
			a.subject, a.State, store.Micros(at))
		return nil
	})
}
