// Package eval learns from what happened at Act boundaries. A person labels
// invocations; [Store.Stats] counts them by version, [Store.Envelopes] exports them, and
// [Store.Prepare] turns them into a test of a changed contract. Values stay in their trees.
package eval

import (
	"cmp"
	"context"
	"math"
	"time"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/store"
)

// Store is a home's invocations.
type Store struct {
	view   *ledger.View
	tables *index.Projection
}

// New keeps a ledger's invocations in the table of [index.Invocations].
func New(view *ledger.View, tables *index.Projection) *Store {
	return &Store{view: view, tables: tables}
}

// What can come of an invocation.
const (
	Running = "running"
	Done    = "done"
	Refused = "refused"
	Failed  = "failed"
	// Denied is the gate's no. Declined is a person's, or their silence.
	Denied   = "denied"
	Declined = "declined"
	// Stopped means that its run ended first.
	Stopped = "stopped"
)

// The labels, which say whether what the Act did with its input was right.
const (
	Right = "right"
	Wrong = "wrong"
)

// Invocation is one attempt of a named Act. It holds no values.
type Invocation struct {
	Run        string    `json:"run"`
	Step       string    `json:"step"`
	Attempt    int       `json:"attempt" doc:"From 1."`
	Act        string    `json:"act"`
	Version    string    `json:"version"`
	StartedAt  time.Time `json:"started_at"`
	Admitted   bool      `json:"admitted" doc:"It passed admission, and its runner did not refuse it."`
	Outcome    string    `json:"outcome" enum:"running,done,refused,failed,denied,declined,stopped"`
	Label      string    `json:"label,omitempty" enum:"right,wrong"`
	LabelledBy string    `json:"labelled_by,omitempty"`
	Erased     bool      `json:"erased,omitempty"`

	tree string
	seq  int64
}

// Filter selects invocations. An empty field selects all.
type Filter struct {
	Act     string `query:"act" json:"act,omitempty"`
	Version string `query:"version" json:"version,omitempty" doc:"A version, or how it begins."`
	Run     string `query:"run" json:"run,omitempty" doc:"A tree's first run selects its child runs too."`
	Label   string `query:"label" json:"label,omitempty" enum:"right,wrong,any,none"`
	Limit   int    `query:"limit" json:"limit,omitempty" minimum:"0" doc:"The most to take, newest first."`

	// kept leaves out those whose runs were erased.
	kept bool
}

// governed selects the rows of the runs that a person governs. Its parameters are $1 and $2.
const governed = `($1 OR issuer = $2)`

// List gives the invocations in the runs that a person governs, newest first.
func (s *Store) List(ctx context.Context, p people.Person, f Filter) ([]Invocation, error) {
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	const where = `$3 IN ('', act) AND substr(version, 1, $4) = $5 AND $6 IN ('', run, 'run_' || tree)
		AND ($7 IN ('', label) OR $7 = 'any' AND label <> '' OR $7 = 'none' AND label = '') AND NOT ($8 AND erased)
		ORDER BY started_at DESC, seq DESC LIMIT $9`
	return s.find(p, where, f.Act, len(f.Version), f.Version, f.Run, f.Label, f.kept, cmp.Or(f.Limit, math.MaxInt32))
}

// find takes a condition whose parameters begin at $3.
func (s *Store) find(p people.Person, where string, args ...any) ([]Invocation, error) {
	query := `SELECT run, step, attempt, act, version, started_at, admitted, outcome, label, label_by, erased, tree, seq
		FROM invocations WHERE ` + governed + ` AND ` + where
	args = append([]any{access.May(p, access.ListAll, ""), p.Name}, args...)
	var v Invocation
	var at int64
	columns := []any{&v.Run, &v.Step, &v.Attempt, &v.Act, &v.Version, &at, &v.Admitted, &v.Outcome, &v.Label, &v.LabelledBy, &v.Erased, &v.tree, &v.seq}
	all := []Invocation{}
	err := store.Each(s.tables, query, args, columns, func() error {
		v.StartedAt = time.UnixMicro(at).UTC()
		all = append(all, v)
		return nil
	})
	return all, err
}
