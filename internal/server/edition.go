package server

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"behest/internal/door/api"
	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
	"behest/internal/upstream"
)

const (
	// versionSetting begins the name of a row for each version of the operator's file that has ever been in force.
	versionSetting = "version "
	// pauseSetting is there while a fleet is paused.
	pauseSetting = "paused"
)

var errOvertaken = problem.Unavailable.Errorf("another node changed the operator's file at the same time")

func setting(q store.Querier, name string) (stored []byte, err error) {
	_, err = store.One(q, `SELECT value FROM settings WHERE name = $1`, []any{name}, &stored)
	return stored, err
}

func set(tx *ledger.Tx, name string, stored []byte) {
	tx.Exec(`INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, stored)
}

// edition never changes where this is the only node, which knows of every change by making it.
func (w *worlds) edition() (string, error) {
	if !w.server.store.Shared() {
		return "", nil
	}
	return w.server.ledger.Generation()
}

// inForce compares a world with the latest that this node has, and that with a transaction's edition. It reads nothing.
func (w *worlds) inForce(world *upstream.Set, edition string) error {
	if v := w.now.Load(); v.world != world || v.edition != edition {
		return upstream.ErrOutdated
	} else if w.server.gate.Paused() {
		return gate.ErrPaused
	}
	return nil
}

// catchUp brings v to what the database holds: the operator's file, credentials, accepted operations and the pause.
func (w *worlds) catchUp(v *version) error {
	s := w.server
	edition, err := w.edition()
	if err != nil || v.world != nil && edition == v.edition {
		return err
	}
	stored, err := setting(s.store, configSetting)
	if err = cmp.Or(err, s.vault.Reload(), s.learnPause()); err != nil {
		return err
	}
	if v.world == nil || string(stored) != v.stored || slices.ContainsFunc(slices.Collect(maps.Values(v.connectors)), s.outdated) {
		if err := w.restore(v, stored); err != nil {
			return err
		}
	}
	promises, err := store.Strings(s.store, `SELECT accepted FROM operations ORDER BY name`)
	if err != nil {
		return err
	}
	if all := strings.Join(promises, ""); all != v.promises {
		v.promises = all
		v.world.Forget()
	}
	v.edition = edition
	return nil
}

// restore puts a stored version in force in v or, if there is none, the defaults.
func (w *worlds) restore(v *version, stored []byte) error {
	file := load.File{Path: w.path(), Text: []byte("{}")}
	if stored != nil {
		plain, err := w.box.Open(configSetting, stored)
		if err = cmp.Or(err, json.Unmarshal(plain, &file)); err != nil {
			return err
		}
	}
	user, _ := os.UserHomeDir()
	config, err := load.StoredConfig(file, user)
	if err != nil {
		return err
	}
	world, connectors, err := w.server.wire(config, v.connectors)
	if err != nil {
		return err
	}
	if !w.server.store.Shared() {
		v.own, v.offered = config.Node, ""
	}
	w.server.retire(v.connectors, connectors)
	v.world, v.connectors, v.accepted, v.stored = world, connectors, stored != nil, string(stored)
	return nil
}

// outdated reports whether a connector's credentials have changed since it was built.
func (s *Server) outdated(c *wiring) bool { return s.vault.Marks(c.credentials) != c.marks }

// isNews reports whether a node's file is to be put in force. In a fleet only an edit is: a file
// that the node had already offered, or a new node's copy of an earlier version, undoes nothing.
func (w *worlds) isNews(v *version, config *load.Operator) (bool, error) {
	inForce := v.world.Config
	if !w.server.store.Shared() {
		return !v.accepted || config.Version != inForce.Version || w.path() != inForce.File.Path, nil
	}
	switch offered := config.File.Shared(); {
	case !v.accepted:
		return true, nil
	case offered == "":
		return false, nil
	case offered == inForce.File.Shared():
		// The mend of a misread file may leave its meaning as it was.
		return len(inForce.Misread) > 0, nil
	case v.offered == "" || offered == v.offered:
		// A database that has never had this version was restored from before it, or the node is new.
		known, err := setting(w.server.store, versionSetting+offered)
		return known == nil, err
	}
	return true, nil
}

// behind reports whether this node's file says something else to the fleet than the version in force.
func (v *version) behind() bool {
	return v.seen != nil && v.offered != "" && v.offered != v.world.Config.File.Shared()
}

// learnPause takes a fleet's pause from the database. A lone server's lasts only as long as its process.
func (s *Server) learnPause() error {
	if !s.store.Shared() {
		return nil
	}
	paused, err := setting(s.store, pauseSetting)
	// Until its start is on record, a node that is to be paused finds no pause there.
	if err == nil && s.gate.Pause(paused != nil || s.options.Paused && !s.fleet.started.Load()) && paused == nil {
		s.fleet.behind.Store(true)
	}
	return err
}

// noteStart records that a server has started, and pauses a fleet if it is to be paused.
func (s *Server) noteStart(ctx context.Context) error {
	err := s.ledger.Note(ctx, entry.HomeServed, "", map[string]any{"version": api.Version(), "paused": s.options.Paused}, func(tx *ledger.Tx) error {
		if s.options.Paused && s.store.Shared() {
			set(tx, pauseSetting, []byte{1})
		}
		tx.After(func() { s.fleet.started.Store(true) })
		return nil
	})
	s.worlds.look()
	return err
}

func (s *Server) unpause(ctx context.Context, by string) error {
	if s.worlds.look(); !s.store.Shared() || !s.gate.Paused() {
		s.gate.Pause(false)
		return nil
	}
	defer s.worlds.look()
	return s.ledger.Note(ctx, entry.HomeServed, by, map[string]any{"version": api.Version(), "paused": false}, func(tx *ledger.Tx) error {
		tx.Exec(`DELETE FROM settings WHERE name = $1`, pauseSetting)
		return nil
	})
}
