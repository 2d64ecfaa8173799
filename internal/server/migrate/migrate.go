// Package migrate moves a stopped home from SQLite to PostgreSQL, for `behest migrate`. Start at [ToPostgres].
package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/problem"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/server/storage"
	"behest/internal/store"
)

// patience is how long to wait for a database that is locked or out of reach.
const patience = 5 * time.Second

// Result is what became of a home that moved to PostgreSQL.
type Result struct {
	Database string              `json:"database"`
	Rows     map[string]int64    `json:"rows"`
	Ledger   ledger.Verification `json:"ledger"`
	// Kept is the SQLite file, which the home has stopped using.
	Kept string `json:"kept"`
}

// ToPostgres copies a stopped home's SQLite database to an empty one on PostgreSQL, and has
// the home use that once its ledger verifies there. Until then the home is as it was.
func ToPostgres(ctx context.Context, h home.Home, url string) (Result, error) {
	if !config.IsPostgres(url) {
		return Result{}, problem.Usage.Errorf("give a URL like postgres://behest@db.example/behest")
	}
	// A home that has been used on SQLite, and has no database, has lost it. The check says so.
	neverOnSQLite := !h.Used() || storage.Has(h, home.Node)
	if !storage.Has(h, home.Database) && neverOnSQLite {
		return Result{}, problem.Usage.Errorf("there is no %s to move; a new home needs only `database` in %s", h.Path(home.Database), home.Config)
	}
	release, err := h.Take()
	if err != nil {
		return Result{}, err
	}
	result, err := move(ctx, h, url)
	return result, errors.Join(err, release())
}

// move needs the home's lock.
func move(ctx context.Context, h home.Home, url string) (Result, error) {
	node, err := storage.ReadNode(h)
	if err != nil {
		return Result{}, err
	}
	if node.Database != "" && node.Database != url {
		return Result{}, problem.Usage.Errorf("%s names another database; remove its `database`, or give it this URL", h.Path(home.Config))
	}
	path := h.Path(home.Database)
	if err := storage.Check(ctx, h, path); err != nil {
		return Result{}, err
	}
	master, err := keys.LoadMaster(h.Path(home.MasterKey))
	if err != nil {
		return Result{}, err
	}
	result, err := openAndCopy(ctx, path, url, master)
	if err != nil {
		return result, err
	}
	node.Database = url
	result.Kept = path + ".moved"
	if err := switchOver(h, node, result.Kept); err != nil {
		return result, fmt.Errorf("the copy is whole, but %s cannot be written; remove %s, and name the database in %s", h, home.Database, home.Config)
	}
	return result, nil
}

// switchOver has the home use the node's database. Between its two steps the home refuses to start, and so can never serve both.
func switchOver(h home.Home, node storage.Node, kept string) error {
	if err := node.Keep(h); err != nil {
		return err
	}
	return os.Rename(h.Path(home.Database), kept)
}

func openAndCopy(ctx context.Context, path, url string, master keys.Master) (Result, error) {
	from, err := store.Open(ctx, path, patience)
	if err != nil {
		return Result{}, err
	}
	to, err := store.Open(ctx, url, patience)
	if err != nil {
		return Result{}, errors.Join(err, from.Close())
	}
	result, err := copyVerified(ctx, from, to, master)
	return result, errors.Join(err, to.Close(), from.Close())
}

// copyVerified verifies the ledger before the copy, and after it against the last checkpoint.
func copyVerified(ctx context.Context, from, to *store.Store, master keys.Master) (Result, error) {
	before, err := ledger.Open(ctx, from, master.Ledger(), time.Now)
	if err != nil {
		return Result{}, err
	}
	if v := before.Verify(ctx, ledger.Anchors{}); !v.OK {
		return Result{}, fmt.Errorf("nothing was moved, since the ledger does not verify: %s", v.Problem)
	}
	checkpoint, err := before.Seal(ctx)
	if err != nil {
		return Result{}, err
	}
	rows, err := store.Copy(ctx, from, to)
	if err != nil {
		return Result{}, err
	}
	after, err := ledger.Open(ctx, to, master.Ledger(), time.Now)
	if err != nil {
		return Result{}, err
	}
	verified := after.Verify(ctx, ledger.Anchors{Checkpoint: checkpoint})
	result := Result{Database: to.String(), Rows: rows, Ledger: verified}
	if !verified.OK {
		return result, fmt.Errorf("the copy does not verify, so the home stays on SQLite: %s", verified.Problem)
	}
	return result, nil
}
