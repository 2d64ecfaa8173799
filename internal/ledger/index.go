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
	var row runRow
	var tag, state, stuck string
	var issued int64
	var sealed, wrapped []byte
	query := `SELECT ` + runRowColumns + `, runs.tag, state, issued_at, purpose, trees.key,
		coalesce((SELECT why FROM stuck WHERE stuck.tree = trees.id AND stuck.head = trees.head), '')
		FROM runs JOIN trees ON trees.id = tree WHERE ` + where
	err := store.Each(v.db, query, args, append(row.fields(), &tag, &state, &issued, &sealed, &wrapped, &stuck), func() error {
		s := Summary{Run: row.id, State: state, IssuedAt: time.UnixMicro(issued).UTC(), Erased: wrapped == nil, Stuck: stuck}
		// A row that fails its tag names no issuer, so only owners may see or govern its run.
		if v.checkRun(row, tag) != nil {
			s.Purpose = alteredPurpose
			list = append(list, s)
			return nil
		}
		s.Issuer, s.Via, s.ViaID = row.issuer, row.via, row.viaID
		if !s.Erased {
			s.Purpose = v.openPurpose(row, wrapped, sealed)
		}
		list = append(list, s)
		return nil
	})
	return list, err
}

const alteredPurpose = "(this run's record was altered; run `behest verify`)"

func (v *View) openPurpose(row runRow, wrapped, sealed []byte) string {
	k, err := v.unwrap(row.tree, wrapped)
	if err != nil {
		return alteredPurpose
	}
	purpose, err := k.box.Open(row.id, sealed)
	if err != nil {
		return alteredPurpose
	}
	return string(purpose)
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
