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
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// Trainer offers drills and scores them.
type Trainer struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	// Concerns reports whether a person may see a request.
	Concerns func(p people.Person, request string) (bool, error)
}

// errGone marks a source that gives no drill: it was erased, the person may not see it, or it has nothing to alter.
var errGone = errors.New("the request that it was made from is no longer there for you; take the next drill")

// offer is all that is kept of a drill.
type offer struct {
	id, kind, source, answer string
	seed, at                 int64
}

func (c *Trainer) offers(where string, args ...any) (all []offer, err error) {
	var o offer
	err = store.Each(c.Store, `SELECT id, kind, source, answer, seed, offered_at FROM drills WHERE `+where+` ORDER BY offered_at`, args,
		[]any{&o.id, &o.kind, &o.source, &o.answer, &o.seed, &o.at}, func() error { all = append(all, o); return nil })
	return all, err
}

// Next gives a drill of a kind or, given none, of the kind that the person has neglected most.
// It is the same drill until it is answered, so asking again reveals nothing.
func (c *Trainer) Next(ctx context.Context, p people.Person, kind string) (Drill, error) {
	if kind != "" && !slices.Contains(Kinds, kind) {
		return Drill{}, problem.Usage.Errorf("there is no kind of request %q; give one of %s", kind, strings.Join(Kinds, ", "))
	} else if kind == "" {
		practice, err := c.Practice(p)
		if kind = practice.Next; err != nil {
			return Drill{}, err
		}
	}
	waiting, err := c.offers(`person = $1 AND kind = $2 AND answer = ''`, p.Name, kind)
	if err != nil {
		return Drill{}, err
	}
	for _, o := range waiting {
		if d, _, err := c.make(p, o); !errors.Is(err, errGone) {
			return d, err
		}
	}
	sources, err := c.sources(ctx, p, kind)
	if err != nil {
		return Drill{}, err
	}
	for _, source := range sources {
		// With no underscore in it, the id names no tree.
		o := offer{id: "drill-" + strings.ToLower(rand.Text()[:12]), kind: kind, source: source, seed: mathrand.Int64(), at: store.Micros(c.Ledger.Now())}
		d, _, err := c.make(p, o)
		if errors.Is(err, errGone) {
			continue
		} else if err != nil {
			return Drill{}, err
		}
		return d, c.Store.Write(ctx, func(tx *store.Tx) error {
			for _, gone := range waiting {
				tx.Exec(`DELETE FROM drills WHERE id = $1 AND answer = ''`, gone.id)
			}
			tx.Exec(`INSERT INTO drills (id, person, kind, source, seed, offered_at) VALUES ($1, $2, $3, $4, $5, $6)`, o.id, p.Name, o.kind, o.source, o.seed, o.at)
			return nil
		})
	}
	return Drill{}, problem.NotFound.Errorf("there is no drill of the kind %s", kind)
}

// make builds a drill, which is the same each time for one offer.
func (c *Trainer) make(p people.Person, o offer) (Drill, Result, error) {
	dice := mathrand.New(mathrand.NewPCG(uint64(o.seed), 0))
	s, isStarter := starters()[o.source]
	var x *exercise
	var err error
	if isStarter {
		x = s.exercise(p.Name, dice)
	} else if x, err = c.past(p, o.source, dice); err != nil {
		return Drill{}, Result{}, err
	}
	d, truth := x.pose(o.id, time.UnixMicro(o.at).UTC(), dice)
	if d.Starter = isStarter; !isStarter {
		truth.Source = o.source
	}
	if o.answer != "" {
		d.Result = new(truth.scored(o.answer))
	}
	return d, truth, nil
}

func (c *Trainer) find(p people.Person, id string) (Drill, Result, error) {
	found, err := c.offers(`id = $1 AND person = $2`, id, p.Name)
	if err != nil {
		return Drill{}, Result{}, err
	} else if len(found) == 0 {
		return Drill{}, Result{}, problem.NotFound.Errorf("you have no drill %q; `behest drill` gives one", id)
	}
	d, truth, err := c.make(p, found[0])
	if errors.Is(err, errGone) {
		err = problem.NotFound.Errorf("%s: %w", id, err)
	}
	return d, truth, err
}

// Show gives one of a person's drills again.
func (c *Trainer) Show(p people.Person, id string) (Drill, error) {
	d, _, err := c.find(p, id)
	return d, err
}

// Answer scores a person's one answer to a drill, and records it in the home's tree.
func (c *Trainer) Answer(ctx context.Context, p people.Person, id, answer string) (Result, error) {
	d, truth, err := c.find(p, id)
	if err != nil {
		return Result{}, err
	} else if !slices.Contains(d.Answers, answer) {
		return Result{}, problem.Usage.Errorf("this drill takes one of these answers: %s", strings.Join(d.Answers, ", "))
	}
	result := truth.scored(answer)
	err = c.Ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		first, err := store.One(tx, `UPDATE drills SET answer = $1, outcome = $2, entry = $3, answered_at = $4 WHERE id = $5 AND answer = '' RETURNING id`,
			[]any{answer, result.Outcome, tx.Tree.Seq + 1, store.Micros(tx.Now), id}, new(string))
		if err != nil {
			return err
		} else if !first {
			return problem.Conflict.Errorf("%s has been answered; `behest drill` gives another", id)
		}
		codes := []string{d.Kind, answer}
		if result.Altered {
			codes = append(codes, result.Flaw)
		}
		tx.Append(entry.Subject{Kind: entry.HomeDrilled, By: p.Name, State: result.Outcome, Codes: codes}, nil)
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	return result, nil
}
