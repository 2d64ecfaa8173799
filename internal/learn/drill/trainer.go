package drill

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// Trainer offers drills and scores them.
type Trainer struct {
	view     *ledger.View
	tables   *index.Projection
	notes    *ledger.Notes
	concerns Concerns
}

// Concerns reports whether a person may see a request.
type Concerns func(p people.Person, request string) (bool, error)

// NewTrainer takes the tables and the notes of [index.Drills].
func NewTrainer(view *ledger.View, tables *index.Projection, notes *ledger.Notes, concerns Concerns) *Trainer {
	return &Trainer{view: view, tables: tables, notes: notes, concerns: concerns}
}

// errGone marks a source that gives no drill: it was erased, the person may not see it, or it has nothing to alter.
var errGone = errors.New("the request that it was made from is no longer there for you; take the next drill")

// offer is all that is kept of a drill.
type offer struct {
	id, kind, source, answer string
	seed, at                 int64
}

func (tr *Trainer) offers(where string, args ...any) (all []offer, err error) {
	var o offer
	query := `SELECT id, kind, source, answer, seed, offered_at FROM drills WHERE ` + where + ` ORDER BY offered_at`
	err = store.Each(tr.tables, query, args, []any{&o.id, &o.kind, &o.source, &o.answer, &o.seed, &o.at}, func() error {
		all = append(all, o)
		return nil
	})
	return all, err
}

// Next gives a drill of a kind or, given none, of the kind that the person has neglected most.
// It is the same drill until it is answered, so asking again reveals nothing.
func (tr *Trainer) Next(ctx context.Context, p people.Person, kind string) (Drill, error) {
	if kind != "" && !slices.Contains(Kinds, kind) {
		return Drill{}, problem.Usage.Errorf("there is no kind of request %q; give one of %s", kind, strings.Join(Kinds, ", "))
	}
	if kind == "" {
		practice, err := tr.Practice(p)
		if err != nil {
			return Drill{}, err
		}
		kind = practice.Next
	}
	waiting, err := tr.offers(`person = $1 AND kind = $2 AND answer = ''`, p.Name, kind)
	if err != nil {
		return Drill{}, err
	}
	for _, o := range waiting {
		d, _, err := tr.make(p, o)
		if !errors.Is(err, errGone) {
			return d, err
		}
	}
	sources, err := tr.sources(ctx, p, kind)
	if err != nil {
		return Drill{}, err
	}
	for _, source := range sources {
		// With no underscore in it, the id names no tree.
		id := "drill-" + strings.ToLower(rand.Text()[:12])
		o := offer{id: id, kind: kind, source: source, seed: mathrand.Int64(), at: store.Micros(tr.view.Now())}
		d, _, err := tr.make(p, o)
		if errors.Is(err, errGone) {
			continue
		}
		if err != nil {
			return Drill{}, err
		}
		return d, tr.tables.Write(ctx, func(tx *index.Tx) error {
			for _, gone := range waiting {
				tx.Exec(`DELETE FROM drills WHERE id = $1 AND answer = ''`, gone.id)
			}
			tx.Exec(`INSERT INTO drills (id, person, kind, source, seed, offered_at) VALUES ($1, $2, $3, $4, $5, $6)`,
				o.id, p.Name, o.kind, o.source, o.seed, o.at)
			return nil
		})
	}
	return Drill{}, problem.NotFound.Errorf("there is no drill of the kind %s", kind)
}

// make builds a drill, which is the same each time for one offer.
func (tr *Trainer) make(p people.Person, o offer) (Drill, Result, error) {
	dice := mathrand.New(mathrand.NewPCG(uint64(o.seed), 0))
	x, isStarter, err := tr.exercise(p, o.source, dice)
	if err != nil {
		return Drill{}, Result{}, err
	}
	d, truth := x.pose(o.id, time.UnixMicro(o.at).UTC(), dice)
	d.Starter = isStarter
	if !isStarter {
		truth.Source = o.source
	}
	if o.answer != "" {
		d.Result = new(truth.scored(o.answer))
	}
	return d, truth, nil
}

func (tr *Trainer) exercise(p people.Person, source string, dice *mathrand.Rand) (x *exercise, isStarter bool, err error) {
	if s, isStarter := starters()[source]; isStarter {
		return s.exercise(p.Name, dice), true, nil
	}
	x, err = tr.past(p, source, dice)
	return x, false, err
}

func (tr *Trainer) find(p people.Person, id string) (Drill, Result, error) {
	found, err := tr.offers(`id = $1 AND person = $2`, id, p.Name)
	if err != nil {
		return Drill{}, Result{}, err
	}
	if len(found) == 0 {
		return Drill{}, Result{}, problem.NotFound.Errorf("you have no drill %q; `behest drill` gives one", id)
	}
	d, truth, err := tr.make(p, found[0])
	if errors.Is(err, errGone) {
		err = problem.NotFound.Errorf("%s: %w", id, err)
	}
	return d, truth, err
}

// Show gives one of a person's drills again.
func (tr *Trainer) Show(p people.Person, id string) (Drill, error) {
	d, _, err := tr.find(p, id)
	return d, err
}

// Answer scores a person's one answer to a drill, and records it in the home's tree.
func (tr *Trainer) Answer(ctx context.Context, p people.Person, id, answer string) (Result, error) {
	d, truth, err := tr.find(p, id)
	if err != nil {
		return Result{}, err
	}
	if !slices.Contains(d.Answers, answer) {
		return Result{}, problem.Usage.Errorf("this drill takes one of these answers: %s", strings.Join(d.Answers, ", "))
	}
	result := truth.scored(answer)
	subject := entry.Subject{Kind: entry.HomeDrilled, By: p.Name, State: result.Outcome, Codes: []string{d.Kind, answer}}
	if result.Altered {
		subject.Codes = append(subject.Codes, result.Flaw)
	}
	err = tr.notes.Add(ctx, subject, nil, func(tx *index.Tx, seq int64, at time.Time) error {
		const keep = `UPDATE drills SET answer = $1, outcome = $2, entry = $3, answered_at = $4 WHERE id = $5 AND answer = '' RETURNING id`
		first, err := store.One(tx, keep, []any{answer, result.Outcome, seq, store.Micros(at), id}, new(string))
		if err != nil {
			return err
		}
		if !first {
			return problem.Conflict.Errorf("%s has been answered; `behest drill` gives another", id)
		}
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	return result, nil
}
