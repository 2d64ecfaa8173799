package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/server/doctor"

	"behest/internal/door/api"
	"behest/internal/kernel/value"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// patrolEvery is how often a node looks for trees whose alarms went with another.
const patrolEvery = 2 * time.Second

// fleet is what a node knows of the others.
type fleet struct {
	peers atomic.Pointer[[]peer]
	// behind means that there may be work which nobody has in hand, and cutOff that the last beat failed.
	behind, cutOff atomic.Bool
	started        atomic.Bool
}

// peer is what a node says of itself.
type peer struct {
	Host, Listen, Version string
	PID                   int
	Addresses             []netip.AddrPort

	id       int64
	presence store.Presence
}

func hostname() string { name, _ := os.Hostname(); return name }

// join enters this node in the fleet, before it holds anything, until it closes.
func (s *Server) join(ctx context.Context) error {
	if !s.store.Shared() {
		return nil
	}
	if err := s.enter(ctx); err != nil {
		return err
	}
	return s.survey()
}

func (s *Server) enter(ctx context.Context) error {
	me := peer{Host: hostname(), Listen: s.doors.people.Addr().String(), Version: api.Version(), PID: os.Getpid()}
	me.Addresses, _ = s.doors.addresses()
	return s.store.Join(ctx, value.Digest(value.Text([]string{me.Host, string(s.options.Home), s.node.Token})), value.Text(me))
}

// leave is called once this node can send nothing more.
func (s *Server) leave() error {
	if !s.store.Shared() {
		return nil
	}
	return s.store.Leave(context.Background())
}

// survey reads who else is there, and notes whether one has been lost since it last did.
func (s *Server) survey() error {
	rows, err := s.store.Peers(s.store)
	if err != nil {
		return err
	}
	now := make([]peer, len(rows))
	for i, row := range rows {
		_ = json.Unmarshal([]byte(row.About), &now[i])
		now[i].id, now[i].presence = row.ID, row.Presence
	}
	if anyLost(*cmp.Or(s.fleet.peers.Swap(&now), &[]peer{}), now) {
		s.fleet.behind.Store(true)
	}
	s.gate.SetPeers(slices.ContainsFunc(now, func(p peer) bool { return p.presence == store.Alive }))
	return nil
}

// anyLost reports whether a node has gone or fallen silent between two surveys, be it one that the first did not list.
func anyLost(before, now []peer) bool {
	find := func(all []peer, p peer) int { return slices.IndexFunc(all, func(q peer) bool { return q.id == p.id }) }
	gone := func(was peer) bool { return find(now, was) < 0 }
	fellSilent := func(is peer) bool {
		i := find(before, is)
		return is.presence == store.Silent && (i < 0 || before[i].presence != store.Silent)
	}
	return slices.ContainsFunc(before, gone) || slices.ContainsFunc(now, fellSilent)
}

// keepUp does what a node owes its fleet, until ctx ends. None of it waits for River to choose a leader.
func (s *Server) keepUp(ctx context.Context, working *sync.WaitGroup) {
	every := func(period time.Duration, failure string, do func() error) {
		working.Go(func() {
			for tick, failing := time.Tick(period), false; ; {
				select {
				case <-tick:
				case <-ctx.Done():
					return
				}
				err := do()
				if err != nil && !failing && ctx.Err() == nil {
					slog.Error(failure, "error", err)
				}
				failing = err != nil
			}
		})
	}
	working.Go(func() { s.ledger.KeepWatching(ctx, store.RecheckEvery) })
	working.Go(func() { s.limits.KeepFreeing(ctx, s.store) })
	every(store.HeartbeatEvery, "this node could not show that it is alive", func() error { return s.beat(ctx) })
	every(patrolEvery, "overdue runs could not be looked at", func() error { return s.coordinator.Patrol(ctx) })
	every(store.HeartbeatEvery/4, "some work of another node could not be taken up", func() error { return s.takeOver(ctx) })
	every(patrolEvery, "this node's clock is wrong", s.checkClock)
	// An edit of this node's file reaches the others though nothing uses this one.
	every(store.HeartbeatEvery, "", func() error { s.settings.Look(); return nil })
}

func (s *Server) beat(ctx context.Context) error {
	entered, err := s.store.Heartbeat(ctx)
	if err == nil && !entered {
		err = s.enter(ctx)
	}
	if err == nil {
		err = s.survey()
	}
	// While the database was away, this node may have dropped work of its own.
	if s.fleet.cutOff.Swap(err != nil) && err == nil {
		s.fleet.behind.Store(true)
	}
	return err
}

// checkClock holds each node to half of the skew that any two may have.
func (s *Server) checkClock() error {
	if drift, err := s.store.Drift(); err == nil && drift.Abs() > store.Skew/2 {
		return fmt.Errorf("this machine's clock differs from the database's by %s, so grants and deadlines end at different times on different nodes; run NTP on both",
			drift.Round(time.Millisecond))
	}
	return nil
}

func (s *Server) takeOver(ctx context.Context) error {
	if !s.fleet.behind.Swap(false) {
		return nil
	}
	err := errors.Join(s.coordinator.Ring(ctx, ""), s.ring(ctx, entry.HomeTree), s.gate.TakeUpAll(ctx))
	_, unsealed := s.ledger.Seal(ctx)
	if err = errors.Join(err, unsealed); problem.Of(err) == problem.Unavailable {
		s.fleet.behind.Store(true)
	}
	return err
}

func (f *fleet) listensAt(at netip.AddrPort) bool {
	local := at.Addr().IsLoopback() || at.Addr().IsUnspecified()
	return slices.ContainsFunc(*cmp.Or(f.peers.Load(), &[]peer{}), func(p peer) bool {
		return slices.ContainsFunc(p.Addresses, func(a netip.AddrPort) bool {
			return local && a.Port() == at.Port() && p.Host == hostname() || !local && a == at
		})
	})
}

func (s *Server) examineFleet(f *doctor.Findings) {
	if written := s.settings.Look().Own.Database; written != "" && s.options.Database == "" && written != s.node.Database {
		f.Add("database", api.Warning, "behest.yaml names another database than %s, which this server keeps until it stops; see `behest migrate`", s.store)
	}
	if s.store.Shared() {
		f.Try("clock", s.checkClock(), "within %s of the database's", store.Skew/2)
	}
	if err := s.survey(); err != nil {
		f.Try("node", err, "")
	}
	for _, p := range *cmp.Or(s.fleet.peers.Load(), &[]peer{}) {
		if p.presence == store.Silent {
			f.Add("node", api.Warning, "%s at %s, process %d, is silent; the others do its work", p.Host, p.Listen, p.PID)
		} else {
			f.Add("node", api.OK, "%s at %s, process %d, version %s", p.Host, p.Listen, p.PID, p.Version)
		}
	}
}
