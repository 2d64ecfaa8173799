package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/store"
)

// node is this server's own settings. A home on PostgreSQL keeps them, so that
// a bad or deleted operator's file cannot send it to another database.
type node struct {
	load.Node
	// Token tells this home from one at the same path on a machine of the same name.
	Token string
	// Offered is the digest of what its operator's file last said to the fleet.
	Offered string
}

func exists(path string) bool { _, err := os.Stat(path); return err == nil }

// readNode gives the settings in the operator's file or, where that is bad or missing, those that were kept.
func readNode(h home.Home) (n node, err error) {
	if kept, err := os.ReadFile(h.Path(home.Node)); !errors.Is(err, os.ErrNotExist) && cmp.Or(err, json.Unmarshal(kept, &n)) != nil {
		return n, fmt.Errorf("%s cannot be read; remove it, and name the database in %s", h.Path(home.Node), home.Config)
	}
	file := load.File{Path: h.Path(home.Config)}
	if file.Text, err = load.Read(file.Path); err != nil {
		return n, nil //nolint:nilerr // The server says so, once it knows whether an earlier version is in force.
	}
	written, bad := load.NodeOf(file)
	if bad == nil {
		written.Database = cmp.Or(written.Database, n.Database)
		n.Node = written
	} else if n.Database == "" && !exists(h.Path(home.Database)) {
		// There is no telling which database was meant.
		_, _ = file.Gather()
		_, err = parse(file)
	}
	return n, err
}

func (n *node) keep(h home.Home) error {
	n.Token = cmp.Or(n.Token, rand.Text())
	return h.Write(home.Node, value.Text(n))
}

func (s *Server) noteOffered(offered string) error {
	if !s.store.Shared() || offered == s.node.Offered {
		return nil
	}
	s.node.Offered = offered
	return s.node.keep(s.options.Home)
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
		return master, errors.Join(missingKey(h, s.store.Shared()), os.Remove(h.Path(home.MasterKey)))
	case errors.Is(err, ledger.ErrWrongKey):
		return master, wrongKey(h, s.store.String(), s.store.Shared())
	}
	return master, err
}

func (s *Server) openStore(ctx context.Context) (err error) {
	h := s.options.Home
	s.node, err = readNode(h)
	if err != nil {
		return err
	}
	s.node.Database = cmp.Or(s.options.Database, s.node.Database)
	where := s.node.Database
	switch {
	case !load.IsPostgres(where):
		where = h.Path(home.Database)
	case exists(h.Path(home.Database)):
		return fmt.Errorf("%s names PostgreSQL, but this home's data is in %s; `behest migrate URL` moves it there, or start from an empty home",
			home.Config, h.Path(home.Database))
	}
	if err := checkWhole(ctx, h, where); err != nil {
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
		return s.node.keep(s.options.Home)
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
		return key, false, missingKey(h, s.Shared())
	}
	key = keys.NewMaster()
	return key, true, h.Write(home.MasterKey, key.Text())
}
