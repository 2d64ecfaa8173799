// Package replay recomputes runs from the ledger, and calls nothing. It makes each decision and each
// move of a workflow again, by the code that made it, and compares. Start at [Runs].
package replay

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/load/source"
	"behest/internal/panics"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// Source is a home's ledger, or an export of one.
type Source interface {
	Records(tree string, after int64, limit int) ([]*ledger.Record, error)
	Runs(index.Filter) ([]index.Summary, error)
}

// Query selects runs, and says what to change in replaying them.
type Query struct {
	// Runs names some. Without it, the rest of the fields choose among all.
	Runs         []string
	Issuer       string
	Since, Until time.Time
	Change
}

// Change is what the runs might have had in place of their own.
type Change struct {
	Task, Config *source.File
	// Of is the file whose runs in a period Task applies to. The default is Task's own path.
	Of string
	// OnItsOwn replays a task on its own merits: no person's widening counts, and nothing stops the replay.
	OnItsOwn bool
}

// any reports whether anything is changed.
func (c Change) any() bool { return c.Task != nil || c.Config != nil }

// The states of a report. A run that was not replayed is in one of the last two.
const (
	Same       = "same"
	Different  = "different"
	Partial    = "partial"
	Erased     = "erased"
	NoPayloads = "no_payloads"
)

// MaxDifferences bounds those that a report lists.
const MaxDifferences = 1000

// Replayed is what a replay found.
type Replayed struct {
	State string `json:"state" enum:"same,different,partial,erased,no_payloads" doc:"With partial, some runs could not be replayed and the others are the same."`
	Tally
	Differences []Difference `json:"differences"`
	More        int          `json:"more,omitempty" doc:"Differences that are not listed."`
	Stopped     []Unrecorded `json:"stopped,omitempty"`
	Unreplayed  []Unreplayed `json:"unreplayed,omitempty"`
}

// Tally counts what was replayed.
type Tally struct {
	Runs      int   `json:"runs"`
	Entries   int64 `json:"entries"`
	Decisions int   `json:"decisions"`
	Moves     int   `json:"moves" doc:"The moves of workflows: steps begun and ended, calls, questions, capabilities and child runs."`
	Unchecked int   `json:"unchecked,omitempty" doc:"The refusals that cannot be decided again, since only an excerpt or a count was kept."`
}

// The kinds of difference.
const (
	OfDecision = "decision"
	OfStep     = "step"
	OfRecord   = "record"
)

// Difference is an entry that came out otherwise.
type Difference struct {
	Kind     string          `json:"kind" enum:"decision,step,record" doc:"With record, the ledger could not be followed from here on."`
	Run      string          `json:"run"`
	Entry    int64           `json:"entry"`
	Step     string          `json:"step,omitempty"`
	Effect   string          `json:"effect,omitempty"`
	Op       string          `json:"op,omitempty"`
	Args     string          `json:"args,omitempty" doc:"The call's arguments, shortened."`
	Recorded string          `json:"recorded" doc:"For a decision, its verdict."`
	Replayed string          `json:"replayed"`
	Detail   string          `json:"detail,omitempty"`
	Codes    []decision.Code `json:"codes,omitempty" doc:"Those of the reasons that a decision now has."`
}

// Unrecorded is where a changed run would have needed something that was never recorded.
type Unrecorded struct {
	Run   string `json:"run"`
	Entry int64  `json:"entry"`
	Why   string `json:"why"`
}

// Unreplayed is a run whose payloads are not there.
type Unreplayed struct {
	Run   string `json:"run"`
	State string `json:"state" enum:"erased,no_payloads"`
}

// Runs replays the runs that a query selects, each with its whole tree.
func Runs(ctx context.Context, source Source, q Query) (*Replayed, error) {
	trees, err := q.Trees(source)
	if err != nil {
		return nil, err
	}
	s, err := newSession(ctx, source, q.Change, trees)
	if err != nil {
		return nil, err
	}
	if q.Task != nil && q.Runs == nil {
		trees, err = s.issuedFrom(trees, cmp.Or(q.Of, q.Task.Path))
		if err != nil {
			return nil, err
		}
	}
	report := &Replayed{Differences: []Difference{}}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, id := range trees {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			defer panics.Into(&err)
			p := s.player(id)
			if err := p.play(ctx); err != nil {
				return err
			}
			if err := p.holds(q.Runs); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			report.add(p)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	report.conclude(trees)
	return report, nil
}

// Trees lists those that the query selects, as named or oldest first.
func (q Query) Trees(source Source) (trees []string, err error) {
	for _, run := range q.Runs {
		if entry.TreeOf(run) == entry.HomeTree {
			return nil, noSuchRun(run)
		}
		// Any other error is met again, and reported, as the tree is played.
		first, err := source.Records(entry.TreeOf(run), 0, 1)
		if problem.Of(err) == problem.NotFound || err == nil && len(first) == 0 {
			return nil, noSuchRun(run)
		}
		if !slices.Contains(trees, entry.TreeOf(run)) {
			trees = append(trees, entry.TreeOf(run))
		}
	}
	if q.Runs != nil {
		return trees, nil
	}
	all, err := source.Runs(index.Filter{Issuer: q.Issuer})
	for _, run := range slices.Backward(all) {
		if !run.IssuedAt.Before(q.Since) && (q.Until.IsZero() || run.IssuedAt.Before(q.Until)) {
			trees = append(trees, entry.TreeOf(run.Run))
		}
	}
	return trees, err
}

// holds refuses a named run that its tree never had. Only a tree that was played to its end can tell.
func (p *player) holds(runs []string) error {
	if p.absent != "" || p.stop != nil || len(p.differences) > 0 {
		return nil
	}
	for _, run := range runs {
		if entry.TreeOf(run) == p.tree.ID && p.tree.Runs[run] == nil {
			return noSuchRun(run)
		}
	}
	return nil
}

func noSuchRun(run string) error {
	return problem.NotFound.Errorf("there is no run %q; `behest runs` lists them", run)
}

func (r *Replayed) add(p *player) {
	if p.absent != "" {
		r.Unreplayed = append(r.Unreplayed, Unreplayed{entry.RunID(p.tree.ID), p.absent})
		return
	}
	r.Runs++
	r.Entries += p.Entries
	r.Decisions += p.Decisions
	r.Unchecked += p.Unchecked
	r.Moves += p.Moves
	r.Differences = append(r.Differences, p.differences...)
	r.More += p.more
	if p.stop != nil {
		r.Stopped = append(r.Stopped, *p.stop)
	}
}

// conclude puts what the workers found in the order of the trees.
func (r *Replayed) conclude(trees []string) {
	place := make(map[string]int, len(trees))
	for i, id := range trees {
		place[id] = i
	}
	order := func(a, b string) int { return place[entry.TreeOf(a)] - place[entry.TreeOf(b)] }
	slices.SortStableFunc(r.Differences, func(a, b Difference) int {
		return cmp.Or(order(a.Run, b.Run), cmp.Compare(a.Entry, b.Entry))
	})
	slices.SortFunc(r.Stopped, func(a, b Unrecorded) int { return order(a.Run, b.Run) })
	slices.SortFunc(r.Unreplayed, func(a, b Unreplayed) int { return order(a.Run, b.Run) })
	if over := len(r.Differences) - MaxDifferences; over > 0 {
		r.Differences = r.Differences[:MaxDifferences]
		r.More += over
	}
	switch {
	case len(r.Differences) > 0:
		r.State = Different
	case r.Unreplayed == nil:
		r.State = Same
	case r.Runs > 0:
		r.State = Partial
	case slices.ContainsFunc(r.Unreplayed, func(u Unreplayed) bool { return u.State == NoPayloads }):
		r.State = NoPayloads
	default:
		r.State = Erased
	}
}
