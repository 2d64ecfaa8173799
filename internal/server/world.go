package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/upstream"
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
	world      *upstream.Set
	connectors wired
	// accepted is false while the home runs on its defaults.
	accepted bool
	// seen is nil if there was no file. Problem says why it is not the one in force.
	seen os.FileInfo
	// others holds what was seen of the files that it refers to.
	others  map[string]os.FileInfo
	problem error
	// own is what the file last said of this node. Offered is the digest of what it last said to the fleet.
	own     load.Node
	offered string
	// edition is the ledger's when this was last compared with the database. Stored and promises are what was found there.
	edition          string
	stored, promises string
}

func (w *worlds) path() string { return w.server.options.Home.Path(home.Config) }

func parse(file load.File) (*load.Operator, error) {
	user, _ := os.UserHomeDir()
	return load.Config(file, user)
}

// open puts the stored version in force, and then the file if that is good.
func (w *worlds) open() error {
	v := &version{own: w.server.node.Node, offered: w.server.node.Offered}
	if err := w.catchUp(v); err != nil {
		return err
	}
	w.now.Store(v)
	if inForce, err := w.Problem(); !inForce && err != nil {
		return err
	}
	return w.server.recordConfig(w.Current().Config)
}

// Current gives the world in force. It must not be called inside a transaction.
func (w *worlds) Current() *upstream.Set { return trusted(w.look().world) }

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
	edition, err := w.edition()
	v := w.now.Load()
	if err == nil && (v.edition != edition || !w.fresh(v)) {
		v, err = w.update()
	}
	if err != nil {
		v = new(*v)
		v.world = v.world.Unconfirmed(err)
	}
	return v
}

// update takes in what other nodes have changed, and then this node's file.
func (w *worlds) update() (*version, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		next := new(*w.now.Load())
		err := w.catchUp(next)
		if err == nil && !w.fresh(next) {
			w.reread(next)
		}
		if w.now.Store(next); err != nil || !errors.Is(next.problem, errOvertaken) {
			return next, err
		}
	}
}

func (w *worlds) reread(v *version) {
	var text []byte
	v.others = map[string]os.FileInfo{}
	if v.seen, text, v.problem = w.read(); v.seen != nil && v.problem == nil {
		v.problem = w.adopt(v, text)
	}
	if v.problem != nil && v.accepted && !errors.Is(v.problem, errOvertaken) {
		slog.Warn("the operator's file was not taken, and the last good version stays in force", "error", v.problem)
	}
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
	if err != nil {
		return err
	}
	news, err := w.isNews(v, config)
	if news && err == nil {
		err = w.enforce(v, config)
	}
	if err != nil {
		return err
	}
	if v.own, v.offered = config.Node, file.Shared(); w.server.store.Shared() && v.behind() {
		slog.Warn("this node's operator's file is older than the one in force, and was not taken", "file", w.path())
	}
	return w.server.noteOffered(v.offered)
}

// enforce stores a version for every node, and puts it in force in v.
func (w *worlds) enforce(v *version, config *load.Operator) error {
	s, file := w.server, config.File
	sealed := w.box.Seal(configSetting, []byte(value.Text(file)))
	world, connectors, err := s.wire(config, v.connectors)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTime)
	defer cancel()
	if err = config.Check(s.upstreams.Catalogs(ctx, world)); err == nil {
		err = s.configured(config, func(tx *ledger.Tx) error {
			if stored, err := setting(tx, configSetting); err != nil || string(stored) != v.stored {
				return cmp.Or(err, errOvertaken)
			}
			set(tx, configSetting, sealed)
			set(tx, versionSetting+file.Shared(), []byte{1})
			repoint(tx, v.world.Config, config)
			return rewatch(tx, v.world.Config, config)
		})
	}
	if err != nil {
		s.retire(connectors, v.connectors)
		return err
	}
	s.retire(v.connectors, connectors)
	v.world, v.connectors, v.accepted, v.stored = world, connectors, true, string(sealed)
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
