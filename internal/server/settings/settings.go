// Package settings keeps the operator's file in force, with the connectors built from it. The database holds the
// version in force. The file is looked at before every use, so an edit binds the very next call; in a fleet so is the
// ledger's generation, so another node's change does too. Start at [New], [Manager.Open] and [Manager.Current].
package settings

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/connector"
	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/load/permit"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/server/storage"
	"behest/internal/store"
	"behest/internal/upstream"
)

// Vault is the home's credentials, none of which can be read through it.
type Vault interface {
	Names() []string
	Set(ctx context.Context, by, name, secret string, replaced func(*ledger.Tx)) error
	Remove(ctx context.Context, by, name string, removed func(*ledger.Tx)) error
	// Reload takes in other nodes' changes, and Marks changes whenever one of some credentials does.
	Reload() error
	Marks(names []string) string
	Scrub(text string) string
}

// Gate is the part of the gate that settings control.
type Gate interface {
	Paused() bool
	Pause(paused bool) (changed bool)
	Retire(*upstream.Handle)
}

// Parts is what a manager needs.
type Parts struct {
	Home   home.Home
	Store  *store.Store
	Ledger *ledger.Ledger
	// Key encrypts the stored operator's file.
	Key   keys.Key
	Vault Vault
	Gate  Gate
	Now   func() time.Time
	// Node is what the home said of this node as the server started.
	Node storage.Node
	// StartPaused means that this server was started with --paused, and Version is the program's.
	StartPaused bool
	Version     string

	Build    func(name string, c *config.Connector) (connector.Connector, error)
	Catalogs func(context.Context, *upstream.Set) permit.Catalog
	// KeepOffered stores the digest of what this node's file last said to the fleet.
	KeepOffered func(digest string) error
	// Edited runs in the transaction that puts an edit in force.
	Edited func(tx *ledger.Tx, before, after *config.Config) error
	// Unpaused is called when a fleet's pause has ended.
	Unpaused func()
}

// Manager holds the version in force.
type Manager struct {
	parts Parts
	box   keys.Box
	now   atomic.Pointer[Version]
	// started is set once this server's start is on record.
	started atomic.Bool

	// mu is held while the version changes.
	mu sync.Mutex
}

// Version is what is in force, and what was last seen of the file. It never changes once a manager has given it out.
type Version struct {
	Set        *upstream.Set
	Connectors map[string]*Connector
	// Accepted is false while the home runs on its defaults.
	Accepted bool
	// Problem says why the file is not the one in force.
	Problem error
	// Own is what the file last said of this node. Offered is the digest of what it last said to the fleet.
	Own     config.Node
	Offered string

	// seen is nil if there was no file. Others holds what was seen of the files that it refers to.
	seen   os.FileInfo
	others map[string]os.FileInfo
	// generation is the ledger's when this was last compared with the database.
	generation string
	// stored and acceptedOps are what was found there: the encrypted file, and the digests of the accepted operations.
	stored, acceptedOps string
	// altered says why the stored file is not believed. Nothing is decided meanwhile.
	altered error
}

// HasFile reports whether the home had an operator's file.
func (v *Version) HasFile() bool { return v.seen != nil }

// Behind reports whether this node's file says something else to the fleet than the version in force.
func (v *Version) Behind() bool {
	return v.HasFile() && v.Offered != "" && v.Offered != v.Set.Config.File.Shared()
}

// New makes a manager, which reads nothing until [Manager.Open].
func New(parts Parts) *Manager { return &Manager{parts: parts, box: parts.Key.Box()} }

// Path is that of the operator's file.
func (m *Manager) Path() string { return m.parts.Home.Path(home.Config) }

// Open puts the stored version in force, and then the file if that is good.
func (m *Manager) Open() error {
	first := &Version{Own: m.parts.Node.Node, Offered: m.parts.Node.Offered}
	if err := m.catchUp(first); err != nil {
		return err
	}
	m.now.Store(first)
	v := m.Refresh()
	if v.altered != nil {
		return errors.Join(v.altered, v.Problem)
	}
	if !v.Accepted && v.Problem != nil {
		return v.Problem
	}
	return m.recordIfChanged(m.Current().Config)
}

// Close ends the connectors.
func (m *Manager) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v := m.now.Load(); v != nil {
		m.retire(v.Connectors, nil)
	}
}

// Current gives the set under which calls are decided. It must not be called inside a transaction.
func (m *Manager) Current() *upstream.Set {
	set := m.Refresh().Set
	if len(set.Config.Misread) == 0 {
		return set
	}
	// Agents see the reason, so it quotes nothing of the file.
	return set.Unconfirmed(fmt.Errorf("line %d of %s does not mean what it seems to; `behest doctor` tells an owner how to mend it",
		set.Config.Misread[0].Line, home.Config))
}

// Config is the operator's file of [Manager.Current].
func (m *Manager) Config() *config.Config { return m.Current().Config }

// Cached gives the version that was last in force. It takes in no change, and waits for none.
func (m *Manager) Cached() *Version { return m.now.Load() }

// Problem says whether any version of the file has been accepted, and what is wrong with the present one.
func (m *Manager) Problem() (accepted bool, err error) {
	v := m.Refresh()
	return v.Accepted, v.Problem
}

// Refresh takes in any change to the file or by another node, and gives the version in force.
// If the database cannot confirm that version, its set decides nothing.
func (m *Manager) Refresh() *Version {
	v, err := m.refresh()
	if err == nil {
		err = v.altered
	}
	if err == nil {
		return v
	}
	doubtful := *v
	doubtful.Set = v.Set.Unconfirmed(err)
	return &doubtful
}

func (m *Manager) refresh() (*Version, error) {
	generation, err := m.generation()
	v := m.now.Load()
	if err != nil {
		return v, err
	}
	if v.generation == generation && m.fileIsAsSeen(v) {
		return v, nil
	}
	return m.update()
}

// update takes in what other nodes have changed, and then this node's file.
func (m *Manager) update() (*Version, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		next := new(*m.now.Load())
		if err := m.catchUp(next); err != nil {
			m.now.Store(next)
			return next, err
		}
		if !m.fileIsAsSeen(next) {
			m.reread(next)
		}
		m.now.Store(next)
		if !errors.Is(next.Problem, errOvertaken) {
			return next, nil
		}
	}
}

// inForce compares a set with the latest that this node has, and that with a transaction's generation. It reads nothing.
func (m *Manager) inForce(set *upstream.Set, generation string) error {
	v := m.now.Load()
	if v.Set != set || v.generation != generation {
		return upstream.ErrOutdated
	}
	if m.parts.Gate.Paused() {
		return gate.ErrPaused
	}
	return nil
}
