package ledger

import (
	"cmp"
	"math"
	"time"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// Summary is what is known of a run without reading its entries.
type Summary struct {
	Run      string    `json:"run"`
	State    string    `json:"state" enum:"running,waiting,compensating,done,failed,cancelled,revoked"`
	Purpose  string    `json:"purpose"`
	Issuer   string    `json:"issuer"`
	Via      string    `json:"via,omitempty" doc:"The key or schedule that issued it in the issuer's name."`
	ViaID    string    `json:"-"`
	IssuedAt time.Time `json:"issued_at"`
	Erased   bool      `json:"erased,omitempty"`
	Stuck    string    `json:"stuck,omitempty" doc:"Set when it should be moving, and a nudge has not helped."`
}

// Filter selects runs. An empty field selects all.
type Filter struct {
	Issuer, State string
	Limit         int
	Stuck         bool
}

// Runs lists the first run of each tree, newest first.
func (v *View) Runs(f Filter) ([]Summary, error) {
	if f.Stuck {
		return v.summaries(`tree IN (SELECT tree FROM stuck WHERE why <> '' AND head = (SELECT head FROM trees WHERE id = stuck.tree))
			AND $1 IN ('', issuer) AND $2 IN ('', state) ORDER BY issued_at DESC LIMIT $3`, f.Issuer, f.State, cmp.Or(f.Limit, math.MaxInt))
	}
	return v.summaries(`$1 IN ('', issuer) AND $2 IN ('', state) ORDER BY issued_at DESC LIMIT $3`, f.Issuer, f.State, cmp.Or(f.Limit, math.MaxInt))
}

// Run finds the first run of the tree that a run, an effect or a request belongs to.
func (v *View) Run(id string) (Summary, error) {
	found, err := v.summaries(`tree = $1`, entry.TreeOf(id))
	if err == nil && len(found) == 0 {
		err = problem.NotFound.Errorf("there is no run %q; `behest runs` lists them", id)
	}
	if err != nil {
		return Summary{}, err
	}
	return found[0], nil
}

func (v *View) summaries(where string, args ...any) ([]Summary, error) {
	list := []Summary{}
	var s Summary
	var id string
	var issued int64
	var purpose, wrapped []byte
	err := store.Each(v.db, `SELECT runs.id, tree, issuer, via, via_id, state, issued_at, purpose, trees.key,
		coalesce((SELECT why FROM stuck WHERE stuck.tree = trees.id AND stuck.head = trees.head), '') FROM runs JOIN trees ON trees.id = tree WHERE `+where,
		args, []any{&s.Run, &id, &s.Issuer, &s.Via, &s.ViaID, &s.State, &issued, &purpose, &wrapped, &s.Stuck}, func() error {
			if s.Erased = wrapped == nil; !s.Erased {
				k, err := v.unwrap(id, wrapped)
				if err == nil {
					purpose, err = k.box.Open(s.Run, purpose)
				}
				if err != nil {
					purpose = []byte("(this run's record was altered; run `behest verify`)")
				}
			}
			s.Purpose, s.IssuedAt = string(purpose), time.UnixMicro(issued).UTC()
			list = append(list, s)
			return nil
		})
	return list, err
}

// Asking lists the trees that have open requests.
func (v *View) Asking() ([]string, error) {
	return store.Strings(v.db, `SELECT id FROM trees WHERE requests > 0`)
}

// Pressing lists the trees that are due, or have work in hand.
func (v *View) Pressing() ([]string, error) {
	return store.Strings(v.db, `SELECT id FROM trees WHERE due > 0 AND due <= $1 UNION SELECT id FROM trees WHERE busy`, store.Micros(v.Now()))
}

// Live reports whether the run has not ended.
func (s Summary) Live() bool {
	return s.State == tree.Running || s.State == tree.Waiting || s.State == tree.Compensating
}
