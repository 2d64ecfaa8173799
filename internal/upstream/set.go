package upstream

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/problem"
)

// ErrOutdated has a decision made again, by the rules that are now in force.
var ErrOutdated = errors.New("the rules changed as it was being decided")

// Set is one version of the operator's file, with the connectors built from it.
type Set struct {
	Config *config.Config
	// Shared names, by connector, the credentials that all its calls use.
	Shared map[string][]string

	inForce func(set *Set, generation string) error
	handles map[string]*Handle
	// catalogs holds a *Catalog for each connector that has been listed.
	catalogs *sync.Map
	// unconfirmed says why this may not be the version in force.
	unconfirmed error
	// confirmed is the set as it was made. It differs from the receiver only in an unconfirmed copy.
	confirmed *Set
}

// NewSet takes a handle for each connector that the file names. InForce answers [Set.Confirm]: it is given
// the set and a transaction's generation, and gives an error if nothing may begin under that set.
func NewSet(config *config.Config, handles map[string]*Handle, shared map[string][]string, inForce func(*Set, string) error) *Set {
	s := &Set{Config: config, Shared: shared, inForce: inForce, handles: handles, catalogs: &sync.Map{}}
	s.confirmed = s
	return s
}

// Unconfirmed is the set when the database cannot say whether it is still in force. No call is decided under it.
func (s *Set) Unconfirmed(cause error) *Set {
	doubtful := *s
	doubtful.unconfirmed = problem.Unavailable.Errorf("the rules in force cannot be read: %w", cause)
	return &doubtful
}

// Err says why nothing may be decided under an unconfirmed set. It is nil for any other.
func (s *Set) Err() error { return s.unconfirmed }

// Confirm refuses to let tx begin anything under a set that has been replaced or paused since it was read.
// No other node can do either until tx ends, so one that stood still meanwhile acts on nothing stale.
func (s *Set) Confirm(tx *ledger.Tx) error { return s.inForce(s.confirmed, tx.Generation()) }

// Forget has each connector's operations compared again with those that were accepted.
func (s *Set) Forget() { s.catalogs.Clear() }

// Connector is nil if the set has none of that name.
func (s *Set) Connector(name string) connector.Connector {
	if h := s.handles[name]; h != nil {
		return h.Connector
	}
	return nil
}

// ChangeCounts counts the changes of a connector's lists.
type ChangeCounts = connector.ChangeCounts

// ChangeCounts reaches nothing. It is zero for a connector whose lists are fixed.
func (s *Set) ChangeCounts(name string) ChangeCounts {
	if c, ok := s.Connector(name).(connector.Announcer); ok {
		return c.ChangeCounts()
	}
	return ChangeCounts{}
}

// Known describes an operation without reaching its connector, which may be down.
func (s *Set) Known(op string) *operation.Spec {
	name, _ := operation.Split(op)
	if kept, ok := s.catalogs.Load(name); ok {
		if spec, err := kept.(*Catalog).Find(op); err == nil {
			return spec
		}
	}
	spec := &operation.Spec{Name: op, Traits: s.Config.Traits(op)}
	spec.Effect = cmp.Or(spec.Effect, operation.Irreversible)
	return spec
}

// KeepOpen holds off a connector's retirement until tx is over, by when any call that it sends is listed as in flight.
func (s *Set) KeepOpen(tx *ledger.Tx, name string) error {
	h := s.handles[name]
	if !h.deciding.TryRLock() {
		return ErrOutdated
	}
	tx.Finally(h.deciding.RUnlock)
	return nil
}

// successor is the set in force, if this one's connector has been retired, and otherwise nil.
// A retired connector's failures say nothing of its upstream.
func (s *Set) successor(name string, current func() *Set) *Set {
	old := s.handles[name]
	if !old.retired.Load() {
		return nil
	}
	if next := current(); next.handles[name] != old {
		return next
	}
	return nil
}

// Handle holds a connector for as many sets as share it, until a new login, credential or setting replaces it.
type Handle struct {
	Connector connector.Connector
	retired   atomic.Bool
	// deciding is read-locked by each transaction that may send a call through it, and locked for good once it is retired.
	deciding sync.RWMutex
}

// Retire waits for the transactions that may send a call through the connector, and lets no other do so.
func (h *Handle) Retire() {
	h.deciding.Lock()
	h.retired.Store(true)
}

// IsRemote reports whether a connector has an upstream that can be down.
func IsRemote(c connector.Connector) bool {
	_, remote := c.(connector.Prober)
	return remote
}
