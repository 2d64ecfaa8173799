package replay

import (
	"context"
	"errors"
	"fmt"

	"behest/internal/ledger"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// player replays one tree.
type player struct {
	*session
	tree *tree.Tree
	tape *tape
	// decided holds the decisions made ahead of their entries, and pending each workflow's moves that have none yet.
	decided map[int64]*entry.Decided
	pending map[*tree.Run]*batch
	// last is the entry before this one.
	last *line
	// fates is set under a change.
	fates map[string]*fate
	// watch, if set, is shown each entry once it is applied, and says whether to go on.
	watch func(*line, *entry.Decided) (bool, error)

	Tally
	differences []Difference
	more        int
	stop        *Unrecorded
	// absent says why the tree has no payloads, if it has none.
	absent string
}

func (s *session) player(id string) *player {
	t := tree.New(id, payloads{source: s.source, tree: id}, s.cache())
	return &player{session: s, tree: t, decided: map[int64]*entry.Decided{}, pending: map[*tree.Run]*batch{}}
}

// play gives an error only where the replay could not be made. What is wrong with the record is a difference.
func (p *player) play(ctx context.Context) error {
	ctx, done := context.WithCancel(ctx)
	defer done()
	err := p.playEntries(ctx)
	if err == nil || p.absent != "" {
		return err
	}
	_, badFile := errors.AsType[syntax.Problems](err)
	if badFile || ctx.Err() != nil || problem.Of(err) != problem.Internal {
		return err
	}
	p.differ(Difference{
		Kind:     OfRecord,
		Run:      entry.RunID(p.tree.ID),
		Entry:    p.Entries + 1,
		Recorded: "an entry",
		Replayed: "nothing",
		Detail:   err.Error(),
	})
	return nil
}

func (p *player) playEntries(ctx context.Context) error {
	if p.any() {
		if err := p.findSent(); err != nil {
			return err
		}
	}
	p.tape = newTape(ctx, p.source, p.tree.ID)
	for p.stop == nil {
		l := p.tape.peek(0)
		if l == nil {
			break
		}
		if l.absent() || l.Kind == entry.TreeErased {
			return p.explainAbsence()
		}
		more, err := p.take(l)
		if err != nil {
			return err
		}
		if p.Entries%page == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if !more {
			break
		}
		p.tape.advance()
	}
	return p.tape.err
}

func (p *player) explainAbsence() error {
	p.absent = NoPayloads
	return Each(p.source, p.tree.ID, func(r *ledger.Record) error {
		if r.Kind == entry.TreeErased {
			p.absent = Erased
		}
		return nil
	})
}

// take recomputes an entry and folds it in.
func (p *player) take(l *line) (more bool, err error) {
	// The fold and the flow trust their own entries, and these may have been edited.
	defer func() {
		if broke := recover(); broke != nil {
			err = fmt.Errorf("it does not fit the entries before it: %v", broke)
		}
	}()
	if l.err != nil {
		return false, l.err
	}
	// What is folded is the record, but for what a change puts in its place.
	folded := &line{Record: l.Record, payload: l.payload}
	if err := p.decideAhead(l); err != nil {
		return false, err
	}
	p.checkMove(folded)
	decided, err := p.checkDecision(folded)
	if err != nil {
		return false, err
	}
	if p.any() {
		if err := p.alter(folded); err != nil {
			return false, err
		}
	}
	if err := p.tree.Apply(&folded.Entry, folded.payload); err != nil {
		return false, err
	}
	if err := p.tree.Err(); err != nil {
		return false, err
	}
	p.last = l
	p.Entries++
	if p.watch != nil {
		return p.watch(l, decided)
	}
	return true, nil
}

func (p *player) differ(d Difference) {
	if len(p.differences) < MaxDifferences {
		p.differences = append(p.differences, d)
	} else {
		p.more++
	}
}

func (p *player) halt(l *line, why string) {
	if !p.OnItsOwn {
		p.stop = &Unrecorded{Run: l.Run, Entry: l.Seq, Why: why}
	}
}
