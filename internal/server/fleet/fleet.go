// Package fleet is a server's part in a fleet on PostgreSQL: it shows that this node is alive, learns which
// others are, and has the work of a lost one taken up. On SQLite there are no others. Start at [New] and [Fleet.Run].
package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/store"
)

// MaxDrift holds each node's clock to half of the skew that any two may have.
const MaxDrift = store.Skew / 2

// Node is what a node says of itself. It is stored, so its fields keep their names.
type Node struct {
	Host      string           `json:"Host"`
	Listen    string           `json:"Listen"`
	Version   string           `json:"Version"`
	PID       int              `json:"PID"`
	Addresses []netip.AddrPort `json:"Addresses"`
}

// Peer is a node that has not been seen to end. This one is among them.
type Peer struct {
	Node
	ID       int64
	Presence store.Presence
}

// Parts are what a fleet needs of its server.
type Parts struct {
	Store *store.Store
	// Describe gives this node, once it listens.
	Describe func() Node
	// Home and Token tell this node's home from any other on a machine of the same name.
	Home, Token string
	// OthersAlive is told, after each look at the nodes, whether any other is alive.
	OthersAlive func(bool)
	// TakeOver takes up all work that nobody has in hand.
	TakeOver func(context.Context) error
	// Patrol looks at the runs whose alarms are overdue, as when a node died with them.
	Patrol func(context.Context) error
	// OfferEdits gives the fleet any edit of this node's operator's file.
	OfferEdits func()
}

// Fleet is what a node knows of the others.
type Fleet struct {
	parts Parts
	peers atomic.Pointer[[]Peer]
	// behind means that there may be work which nobody has in hand, and cutOff that the last heartbeat failed.
	behind, cutOff atomic.Bool
	// beaten signals a heartbeat that succeeded.
	beaten chan struct{}
}

// New makes a fleet that this node has yet to join.
func New(parts Parts) *Fleet { return &Fleet{parts: parts, beaten: make(chan struct{}, 1)} }

// Hostname is this machine's name, or empty if it has none.
func Hostname() string {
	name, _ := os.Hostname()
	return name
}

// Join enters this node in the fleet. It must do so before it takes any work.
func (f *Fleet) Join(ctx context.Context) error {
	if !f.parts.Store.Shared() {
		return nil
	}
	if err := f.enter(ctx); err != nil {
		return err
	}
	return f.Refresh()
}

func (f *Fleet) enter(ctx context.Context) error {
	self := f.parts.Describe()
	seat := value.Digest(value.Text([]string{self.Host, f.parts.Home, f.parts.Token}))
	return f.parts.Store.Join(ctx, seat, value.Text(self))
}

// Leave is for once this node can send nothing more.
func (f *Fleet) Leave() error {
	if !f.parts.Store.Shared() {
		return nil
	}
	return f.parts.Store.Leave(context.Background())
}

// Refresh reads which nodes there are, and notes whether one has been lost since it last did.
func (f *Fleet) Refresh() error {
	rows, err := f.parts.Store.Peers(f.parts.Store)
	if err != nil {
		return err
	}
	now := make([]Peer, len(rows))
	for i, row := range rows {
		now[i] = Peer{ID: row.ID, Presence: row.Presence}
		_ = json.Unmarshal([]byte(row.About), &now[i].Node) // A node counts though its description cannot be read.
	}
	if anyLost(orNone(f.peers.Swap(&now)), now) {
		f.NeedsTakeOver()
	}
	f.parts.OthersAlive(slices.ContainsFunc(now, func(p Peer) bool { return p.Presence == store.Alive }))
	return nil
}

func orNone(peers *[]Peer) []Peer {
	if peers == nil {
		return nil
	}
	return *peers
}

// anyLost reports whether a node has gone or fallen silent between two lists, be it one that the first did not have.
func anyLost(before, now []Peer) bool {
	for _, was := range before {
		if !slices.ContainsFunc(now, func(is Peer) bool { return is.ID == was.ID }) {
			return true
		}
	}
	for _, is := range now {
		wasSilent := slices.ContainsFunc(before, func(was Peer) bool { return was.ID == is.ID && was.Presence == store.Silent })
		if is.Presence == store.Silent && !wasSilent {
			return true
		}
	}
	return false
}

// Peers lists the nodes as of the last heartbeat or [Fleet.Refresh].
func (f *Fleet) Peers() []Peer { return orNone(f.peers.Load()) }

// NeedsTakeOver notes that there may be work which nobody has in hand, as after a pause.
func (f *Fleet) NeedsTakeOver() { f.behind.Store(true) }

// CutOff reports whether the last heartbeat failed.
func (f *Fleet) CutOff() bool { return f.cutOff.Load() }

// ListensAt reports whether a connection from this machine to an address would reach some node.
func (f *Fleet) ListensAt(at netip.AddrPort) bool {
	local := at.Addr().IsLoopback() || at.Addr().IsUnspecified()
	for _, p := range f.Peers() {
		for _, address := range p.Addresses {
			if local && address.Port() == at.Port() && p.Host == Hostname() {
				return true
			}
			if !local && address == at {
				return true
			}
		}
	}
	return false
}

// CheckClock fails if this machine's clock is further than [MaxDrift] from the database's.
func (f *Fleet) CheckClock() error {
	drift, err := f.parts.Store.Drift()
	if err != nil || drift.Abs() <= MaxDrift {
		return nil //nolint:nilerr // The heartbeat reports a database that is away.
	}
	return fmt.Errorf("this machine's clock differs from the database's by %s, "+
		"so grants and deadlines end at different times on different nodes; run NTP on both", drift.Round(time.Millisecond))
}
