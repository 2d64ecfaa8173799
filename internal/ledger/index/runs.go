package index

import (
	"cmp"
	"database/sql"
	"math"
	"slices"
	"time"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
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
	Stuck    string    `json:"stuck,omitempty" doc:"Set when it should be moving, and a nudge has not helped or it is set aside."`
	SetAside bool      `json:"set_aside,omitempty" doc:"The server ended twice while working on it. It waits to be resumed or cancelled."`
}

// Live reports whether the run has not ended.
func (s Summary) Live() bool {
	return s.State == string(tree.RunRunning) || s.State == string(tree.RunWaiting) || s.State == string(tree.RunCompensating)
}

// Filter selects runs. An empty field selects all.
type Filter struct {
	Issuer, State string
	Limit         int
	Stuck         bool
}

// RunKey holds keyed digests of the key with which a run was issued, and of its task and inputs. Both are null without a key.
type RunKey struct{ Key, Terms sql.NullString }

// AddRun lists a tree's first run, with its purpose encrypted under the tree's key.
func AddRun(tx *store.Tx, tagKey keys.Key, box keys.Box, s Summary, key RunKey) {
	purpose := box.Seal(s.Run, []byte(s.Purpose))
	row := runRow{id: s.Run, tree: entry.TreeOf(s.Run), issuer: s.Issuer, via: s.Via, viaID: s.ViaID}
	if key.Key.Valid {
		row.key = key.Key.String
	}
	tx.Local().Exec(`INSERT INTO runs (id, tree, issuer, via, state, issued_at, purpose, key, terms, via_id, tag)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		s.Run, row.tree, s.Issuer, s.Via, s.State, store.Micros(s.IssuedAt), purpose, key.Key, key.Terms, s.ViaID, row.tag(tagKey))
}

// SetState changes the state under which a tree's first run is listed.
func SetState(tx *store.Tx, run, state string) {
	tx.Local().Exec(`UPDATE runs SET state = $1 WHERE id = $2`, state, run)
}

// SetPurpose changes the purpose under which a tree's first run is listed.
func SetPurpose(tx *store.Tx, box keys.Box, run, purpose string) {
	tx.Exec(`UPDATE runs SET purpose = $1 WHERE id = $2`, box.Seal(run, []byte(purpose)), run)
}

// ErasePurpose removes the one value that the list of runs holds of a tree.
func ErasePurpose(tx *store.Tx, id string) {
	tx.Exec(`UPDATE runs SET purpose = NULL WHERE tree = $1`, id)
}

// KeyedRun is the run that a key names.
type KeyedRun struct {
	// Run is empty if the key has not been used.
	Run string
	// Terms is null for a run of the first release, which kept no such digest.
	Terms sql.NullString
	// Altered means that its row fails its tag.
	Altered bool
}

// RunByKey looks up the digest of a key.
func RunByKey(q store.Querier, tagKey keys.Key, key sql.NullString) (KeyedRun, error) {
	if !key.Valid {
		return KeyedRun{}, nil
	}
	var row runRow
	var terms sql.NullString
	found, err := store.One(q, `SELECT `+runRowColumns+`, terms FROM runs WHERE key = $1`, []any{key}, append(row.fields(), &terms)...)
	if err != nil || !found {
		return KeyedRun{}, err
	}
	row.key = key.String
	return KeyedRun{Run: row.id, Terms: terms, Altered: !row.authentic(tagKey)}, nil
}

// Runs lists the first run of each tree, newest first.
func (r *Reader) Runs(f Filter) ([]Summary, error) {
	where := `$1 IN ('', issuer) AND $2 IN ('', state) ORDER BY issued_at DESC LIMIT $3`
	if f.Stuck {
		where = `tree IN (SELECT tree FROM stuck WHERE why <> '' AND head = (SELECT head FROM trees WHERE id = stuck.tree)
			UNION SELECT tree FROM crashes WHERE aside > 0) AND ` + where
	}
	list, err := r.summaries(where, f.Issuer, f.State, cmp.Or(f.Limit, math.MaxInt))
	if err != nil || f.Issuer == "" {
		return list, err
	}
	// The query went by the column, which anyone can write. Callers take what is listed for the issuer's own.
	return slices.DeleteFunc(list, func(s Summary) bool { return s.Issuer != f.Issuer }), nil
}

// Run finds the first run of the tree that a run, an effect or a request belongs to.
func (r *Reader) Run(id string) (Summary, error) {
	treeID := entry.TreeOf(id)
	found, err := r.summaries(`tree = $1`, treeID)
	if err != nil {
		return Summary{}, err
	}
	if len(found) > 0 && found[0].Run == entry.RunID(treeID) {
		return found[0], nil
	}
	head, exists, err := store.HeadOf(r.db, treeID)
	if err != nil {
		return Summary{}, err
	}
	if !exists || treeID == entry.HomeTree {
		return Summary{}, problem.NotFound.Errorf("there is no run %q; `behest runs` lists them", id)
	}
	// Its row was deleted. The run goes on without one, so owners must still be able to stop it.
	return Summary{Run: entry.RunID(treeID), State: string(tree.RunRunning), Purpose: alteredPurpose, Erased: head.Key == nil}, nil
}

// RunsByState counts the trees' first runs.
func (r *Reader) RunsByState() (map[string]int64, error) {
	counts := map[string]int64{}
	var state string
	var count int64
	err := store.Each(r.db, `SELECT state, count(*) FROM runs GROUP BY state`, nil, []any{&state, &count}, func() error {
		counts[state] = count
		return nil
	})
	return counts, err
}

const selectSummaries = `SELECT ` + runRowColumns + `, state, issued_at, purpose, trees.key,
	coalesce((SELECT why FROM stuck WHERE stuck.tree = trees.id AND stuck.head = trees.head), ''),
	coalesce((SELECT aside FROM crashes WHERE crashes.tree = trees.id), 0)
	FROM runs JOIN trees ON trees.id = tree WHERE `

// alteredPurpose stands in for the purpose of a run whose row cannot be trusted, so that the other runs can still be listed.
const alteredPurpose = "(this run's record was altered; run `behest verify`)"

func (r *Reader) summaries(where string, args ...any) ([]Summary, error) {
	var (
		row              runRow
		state, stuck     string
		issuedAt         int64
		purpose, wrapped []byte
		aside            Work
	)
	columns := append(row.fields(), &state, &issuedAt, &purpose, &wrapped, &stuck, &aside)
	list := []Summary{}
	err := store.Each(r.db, selectSummaries+where, args, columns, func() error {
		s := Summary{Run: row.id, State: state, IssuedAt: time.UnixMicro(issuedAt).UTC(), Erased: wrapped == nil, Stuck: stuck}
		if aside != NoWork {
			s.SetAside = true
			s.Stuck = WhyAside(row.tree, aside)
		}
		// A row that fails its tag names no issuer, so only owners may see or govern its run.
		if !row.authentic(r.tagKey) {
			s.Purpose = alteredPurpose
			list = append(list, s)
			return nil
		}
		s.Issuer = row.issuer
		s.Via = row.via
		s.ViaID = row.viaID
		if !s.Erased {
			s.Purpose = r.openPurpose(row.tree, row.id, purpose, wrapped)
		}
		list = append(list, s)
		return nil
	})
	return list, err
}

func (r *Reader) openPurpose(id, run string, sealed, wrapped []byte) string {
	box, err := r.unwrap(id, wrapped)
	if err != nil {
		return alteredPurpose
	}
	purpose, err := box.Open(run, sealed)
	if err != nil {
		return alteredPurpose
	}
	return string(purpose)
}
