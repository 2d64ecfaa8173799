package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/server/storage"
	"behest/internal/store"
)

// node is this server's own settings.
type node = storage.Node

func (s *Server) noteOffered(offered string) error {
	if !s.store.Shared() || offered == s.node.Offered {
		return nil
	}
	s.node.Offered = offered
	return s.node.Keep(s.options.Home)
}

// openLedger opens the home's database, and gives its master key.
func (s *Server) openLedger(ctx context.Context) (keys.Master, error) {
	h := s.options.Home
	if err := s.openStore(ctx); err != nil {
		return keys.Master{}, err
	}
	master, made, err := masterKey(h, s.store)
	if err != nil {
		return master, err
	}
	s.ledger, err = ledger.Open(ctx, s.store, master.Ledger(), s.options.Now)
	switch {
	case errors.Is(err, ledger.ErrWrongKey) && made:
		// Another node was first.
		return master, errors.Join(storage.MissingKey(h, s.store.Shared()), os.Remove(h.Path(home.MasterKey)))
	case errors.Is(err, ledger.ErrWrongKey):
		return master, storage.WrongKey(h, s.store.String(), s.store.Shared())
	}
	return master, err
}

func (s *Server) openStore(ctx context.Context) (err error) {
	h := s.options.Home
	s.node, err = storage.ReadNode(h)
	if err != nil {
		return err
	}
	s.node.Database = cmp.Or(s.options.Database, s.node.Database)
	where := s.node.Database
	switch {
	case !config.IsPostgres(where):
		where = h.Path(home.Database)
	case storage.Has(h, home.Database):
		return fmt.Errorf("%s names PostgreSQL, but this home's data is in %s; `behest migrate URL` moves it there, or start from an empty home",
			home.Config, h.Path(home.Database))
	}
	if err := storage.Check(ctx, h, where); err != nil {
		return err
	}
	s.store, err = store.Open(ctx, where, s.options.Patience)
	if err != nil {
		return err
	}
	s.onClose(s.store.Close)
	return nil
}

// keepNode leaves this node's settings in a home on PostgreSQL, and in no other.
func (s *Server) keepNode() error {
	if s.store.Shared() {
		return s.node.Keep(s.options.Home)
	}
	return os.RemoveAll(s.options.Home.Path(home.Node))
}

// masterKey makes a key only for a database that has nothing to lose.
func masterKey(h home.Home, s *store.Store) (key keys.Master, made bool, err error) {
	key, err = keys.LoadMaster(h.Path(home.MasterKey))
	if !errors.Is(err, os.ErrNotExist) {
		return key, false, err
	}
	_, used, err := store.HeadOf(s, entry.HomeTree)
	if err != nil {
		return key, false, err
	}
	if used {
		return key, false, storage.MissingKey(h, s.Shared())
	}
	key = keys.NewMaster()
	return key, true, h.Write(home.MasterKey, key.Text())
}

// lostWhileOpen reports whether the SQLite file that was opened has since been deleted, replaced or emptied.
// SQLite would go on taking writes, which the next start would not find.
func lostWhileOpen(path string, opened os.FileInfo) bool {
	now, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	return !os.SameFile(opened, now) || now.Size() == 0
}
