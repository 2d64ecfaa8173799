package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/store"
)

// Moved is what became of a home that moved to PostgreSQL.
type Moved struct {
	Database string              `json:"database"`
	Rows     map[string]int64    `json:"rows"`
	Ledger   ledger.Verification `json:"ledger"`
	// Kept is the SQLite file, which is no longer used.
	Kept string `json:"kept"`
}

// Move copies a stopped home's SQLite database to an empty one on PostgreSQL, and has
// the home use that once its ledger verifies there. Until then the home is as it was.
func Move(ctx context.Context, h home.Home, url string) (moved Moved, err error) {
	path := h.Path(home.Database)
	if !load.IsPostgres(url) {
		return moved, problem.Usage.Errorf("give a URL like postgres://behest@db.example/behest")
	} else if !exists(path) && (!h.Used() || exists(h.Path(home.Node))) {
		return moved, problem.Usage.Errorf("there is no %s to move; a new home needs only `database` in %s", path, home.Config)
	}
	release, err := h.Take()
	if err != nil {
		return moved, err
	}
	defer func() { err = errors.Join(err, release()) }()
	n, err := readNode(h)
	if err != nil {
		return moved, err
	} else if n.Database != "" && n.Database != url {
		return moved, problem.Usage.Errorf("%s names another database; remove its `database`, or give it this URL", h.Path(home.Config))
	}
	if err := checkWhole(ctx, h, path); err != nil {
		return moved, err
	}
	master, err := keys.LoadMaster(h.Path(home.MasterKey))
	if err != nil {
		return moved, err
	}
	if moved, err = copyHome(ctx, path, url, master); err != nil {
		return moved, err
	}
	// Between these two the home refuses to start, and so can never serve both.
	if n.Database, moved.Kept = url, path+".moved"; n.keep(h) != nil || os.Rename(path, moved.Kept) != nil {
		return moved, fmt.Errorf("the copy is whole, but %s cannot be written; remove %s, and name the database in %s", h, home.Database, home.Config)
	}
	return moved, nil
}

func copyHome(ctx context.Context, path, url string, master keys.Master) (moved Moved, err error) {
	const patience = 5 * time.Second
	from, err := store.Open(ctx, path, patience)
	if err != nil {
		return moved, err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	to, err := store.Open(ctx, url, patience)
	if err != nil {
		return moved, err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	before, err := ledger.Open(ctx, from, master.Ledger(), time.Now)
	if err != nil {
		return moved, err
	}
	if v := before.Verify(ctx, ledger.Anchors{}); !v.OK {
		return moved, fmt.Errorf("nothing was moved, since the ledger does not verify: %s", v.Problem)
	}
	checkpoint, err := before.Seal(ctx)
	if err == nil {
		moved.Rows, err = store.Copy(ctx, from, to)
	}
	if err != nil {
		return moved, err
	}
	after, err := ledger.Open(ctx, to, master.Ledger(), time.Now)
	if err != nil {
		return moved, err
	}
	if moved.Database, moved.Ledger = to.String(), after.Verify(ctx, ledger.Anchors{Checkpoint: checkpoint}); !moved.Ledger.OK {
		return moved, fmt.Errorf("the copy does not verify, so the home stays on SQLite: %s", moved.Ledger.Problem)
	}
	return moved, nil
}
