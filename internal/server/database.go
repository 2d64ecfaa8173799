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
func (s *Server) openLedger(ctx context.Context) (master keys.Key, err error) {
	h := s.options.Home
	if s.node, err = readNode(h); err != nil {
		return master, err
	}
	s.node.Database = cmp.Or(s.options.Database, s.node.Database)
	where, local := s.node.Database, exists(h.Path(home.Database))
	if !load.IsPostgres(where) {
		where = h.Path(home.Database)
	} else if local {
		return master, fmt.Errorf("%s names PostgreSQL, but this home's data is in %s; `behest migrate URL` moves it there, or start from an empty home",
			home.Config, h.Path(home.Database))
	}
	if err := checkWhole(ctx, h, where); err != nil {
		return master, err
	}
	if s.store, err = store.Open(ctx, where, s.options.Patience); err != nil {
		return master, err
	}
	s.onClose(s.store.Close)
	master, made, err := masterKey(h, s.store)
	if err != nil {
		return master, err
	}
	s.ledger, err = ledger.Open(ctx, s.store, master, s.options.Now)
	switch {
	case errors.Is(err, ledger.ErrWrongKey) && made:
		// Another node was first.
		return master, errors.Join(missingKey(h, s.store.Shared()), os.Remove(h.Path(home.MasterKey)))
	case errors.Is(err, ledger.ErrWrongKey):
		return master, wrongKey(h, s.store.String(), s.store.Shared())
	case err != nil:
		return master, err
	case s.store.Shared():
		return master, s.node.keep(h)
	}
	return master, os.RemoveAll(h.Path(home.Node))
}

// masterKey makes a key only for a database that has nothing to lose.
func masterKey(h home.Home, s *store.Store) (key keys.Key, made bool, err error) {
	if key, err = keys.Load(h.Path(home.MasterKey)); !errors.Is(err, os.ErrNotExist) {
		return key, false, err
	}
	if _, used, err := store.HeadOf(s, entry.HomeTree); used || err != nil {
		return key, false, cmp.Or(err, missingKey(h, s.Shared()))
	}
	key = keys.New()
	return key, true, h.Write(home.MasterKey, key.Text())
}
