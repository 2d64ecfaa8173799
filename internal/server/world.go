package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/gate"
	"behest/internal/home"
	"behest/internal/kernel/value"
	"behest/internal/keys"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/store"
)

const (
	// settleTime is how long the operator's file must lie still, so that half of a save is never read.
	settleTime = 50 * time.Millisecond
	// checkTime is how long an edit waits for the connectors that it names, to be compared with them.
	checkTime = 10 * time.Second
	// configSetting names the stored version of the operator's file.
	configSetting = "the operator's file"
)

// worlds keeps the operator's file in force. The database holds that version; the
// file is looked at before every use, so an edit binds the very next call.
type worlds struct {
	server *Server
	box    keys.Box
	now    atomic.Pointer[version]

	// mu is held while the version changes.
	mu sync.Mutex
}

// version is what is in force, and what was last seen of the file.
type version struct {
	world      *gate.World
	connectors wired
	// accepted is false while the home runs on its defaults.
	accepted bool
	// seen is nil if there was no file. Problem says why it is not the one in force.
	seen os.FileInfo
	// others holds what was seen of the files that it refers to.
	others  map[string]os.FileInfo
	problem error
}

func (w *worlds) path() string { return w.server.options.Home.Path(home.Config) }

func parse(file load.File) (*load.Operator, error) {
	user, _ := os.UserHomeDir()
	return load.Config(file, user)
}

// open puts the stored version in force, and then the file if that is good.
func (w *worlds) open() error {
	file, v := load.File{Path: w.path(), Text: []byte("{}")}, &version{}
	var stored []byte
	accepted, err := store.One(w.server.store, `SELECT value FROM settings WHERE name = $1`, []any{configSetting}, &stored)
	if v.accepted = accepted; accepted {
		stored, err = w.box.Open(configSetting, stored)
		err = cmp.Or(err, json.Unmarshal(stored, &file))
	}
	if err != nil {
		return err
	}
	config, err := parse(file)
	if err == nil {
		v.world, v.connectors, err = w.server.wire(config, nil)
	}
	if err != nil {
		return err
	}
	w.now.Store(v)
	if inForce, err := w.Problem(); !inForce && err != nil {
		return err
	}
	return w.server.recordConfig(w.Current().Config)
}

// Current gives the world in force. It must not be called inside a transaction.
func (w *worlds) Current() *gate.World { return w.look().world }

// Problem says what is wrong with the file, and whether any version of it has been accepted.
func (w *worlds) Problem() (accepted bool, err error) {
	v := w.look()
	return v.accepted, v.problem
}

func same(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// fresh reports whether the file is as v saw it. A good file that could not be stored is tried again.
func (w *worlds) fresh(v *version) bool {
	for path, seen := range v.others {
		if info, _ := os.Stat(path); !same(info, seen) {
			return false
		}
	}
	info, _ := os.Stat(w.path())
	return same(info, v.seen) && problem.Of(v.problem) != problem.Unavailable
}

func (w *worlds) look() *version {
	if v := w.now.Load(); w.fresh(v) {
		return v
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	next := *w.now.Load()
	if w.fresh(&next) {
		return &next
	}
	var text []byte
	next.others = map[string]os.FileInfo{}
	if next.seen, text, next.problem = w.read(); next.seen != nil && next.problem == nil {
		next.problem = w.adopt(&next, text)
	}
	if next.problem != nil && next.accepted {
		slog.Warn("the operator's file was not taken, and the last good version stays in force", "error", next.problem)
	}
	w.now.Store(&next)
	return &next
}

// read waits for the file to lie still. A file that is missing is no problem.
func (w *worlds) read() (info os.FileInfo, text []byte, err error) {
	for range 100 {
		if info, _ = os.Stat(w.path()); info == nil {
			return nil, nil, nil
		}
		time.Sleep(min(settleTime, settleTime-time.Since(info.ModTime())))
		text, err = load.Read(w.path())
		if after, _ := os.Stat(w.path()); same(info, after) {
			return info, text, err
		}
	}
	return info, nil, errors.New(w.path() + " keeps changing")
}

// adopt puts a text in force in v, if it is good.
func (w *worlds) adopt(v *version, text []byte) error {
	file := load.File{Path: w.path(), Text: text}
	wanted, err := file.Gather()
	for _, path := range wanted {
		v.others[path], _ = os.Stat(path)
	}
	if err != nil {
		return err
	}
	config, err := parse(file)
	if err != nil || v.accepted && config.Version == v.world.Config.Version && w.path() == v.world.Config.File.Path {
		return err
	}
	s := w.server
	world, connectors, err := s.wire(config, v.connectors)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTime)
	defer cancel()
	if err = config.Check(s.gate.Catalog(ctx, world)); err == nil {
		err = s.configured(config, func(tx *ledger.Tx) error {
			tx.Exec(`INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, configSetting, w.box.Seal(configSetting, []byte(value.Text(file))))
			repoint(tx, v.world.Config, config)
			return nil
		})
	}
	if err != nil {
		s.retire(connectors, v.connectors)
		return err
	}
	s.retire(v.connectors, connectors)
	v.world, v.connectors, v.accepted = world, connectors, true
	return nil
}

// reconnect replaces the connectors that use a credential.
func (w *worlds) reconnect(credential string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.now.Load()
	next := *last
	// These settings have been wired before, so they cannot fail now.
	next.world, next.connectors, _ = w.server.wire(last.world.Config, last.connectors.without(credential))
	w.now.Store(&next)
	w.server.retire(last.connectors, next.connectors)
}

func (w *worlds) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if v := w.now.Load(); v != nil {
		w.server.retire(v.connectors, nil)
	}
}
