package server

import (
	"context"
	"errors"
	"os"
	"sync"

	"behest/internal/door/api/wire"
	"behest/internal/panics"
	"behest/internal/server/doctor"

	"behest/internal/record/entry"
	"behest/internal/server/fleet"
	"behest/internal/store"
)

// newFleet needs the store and the node's settings. The other parts are used only once the node has joined.
func (s *Server) newFleet() *fleet.Fleet {
	return fleet.New(fleet.Parts{
		Store:       s.store,
		Describe:    s.describeNode,
		Home:        string(s.options.Home),
		Token:       s.node.Token,
		OthersAlive: func(alive bool) { s.gate.SetPeers(alive) },
		TakeOver:    s.takeOver,
		Patrol:      func(ctx context.Context) error { return s.coordinator.Patrol(ctx) },
		OfferEdits:  func() { s.settings.Refresh() },
	})
}

func (s *Server) describeNode() fleet.Node {
	addresses, _ := s.doors.addresses() // A node joins though it cannot list them.
	return fleet.Node{
		Host:      fleet.Hostname(),
		Listen:    s.doors.people.Addr().String(),
		Version:   wire.Version(),
		PID:       os.Getpid(),
		Addresses: addresses,
	}
}

// keepUp follows the other nodes, and does what this one owes them, until ctx ends.
func (s *Server) keepUp(ctx context.Context, working *sync.WaitGroup) {
	working.Go(panics.Restart(ctx, func(ctx context.Context) { s.ledger.KeepWatching(ctx, store.RecheckEvery) }))
	working.Go(panics.Restart(ctx, func(ctx context.Context) { s.limits.KeepFreeing(ctx, store.RecheckEvery) }))
	working.Go(panics.Restart(ctx, s.fleet.Run))
}

// takeOver takes up each kind of work that a lost node may have had in hand, whether or not another kind fails.
func (s *Server) takeOver(ctx context.Context) error {
	runsErr := s.coordinator.DriveDue(ctx, "")
	homeErr := s.ring(ctx, entry.HomeTree)
	callsErr := s.gate.RedecideAllHeld(ctx)
	_, sealErr := s.ledger.Seal(ctx)
	s.watchers.notifier.Sweep()
	return errors.Join(runsErr, homeErr, callsErr, sealErr)
}

func (s *Server) examineFleet(ctx context.Context, f *doctor.Findings) {
	written := s.settings.Refresh().Own.Database
	if written != "" && s.options.Database == "" && written != s.node.Database {
		f.Add("database", wire.Warning,
			"behest.yaml names another database than %s, which this server keeps until it stops; see `behest migrate`", s.store)
	}
	if s.store.Shared() {
		f.Try("clock", s.fleet.CheckClock(), "within %s of the database's", fleet.MaxDrift)
		s.examineStandby(ctx, f)
	}
	if err := s.fleet.Refresh(); err != nil {
		f.Try("node", err, "")
	}
	for _, p := range s.fleet.Peers() {
		if p.Presence == store.Silent {
			f.Add("node", wire.Warning, "%s at %s, process %d, is silent; the others do its work", p.Host, p.Listen, p.PID)
		} else {
			f.Add("node", wire.OK, "%s at %s, process %d, version %s", p.Host, p.Listen, p.PID, p.Version)
		}
	}
}

func (s *Server) examineStandby(ctx context.Context, f *doctor.Findings) {
	standbys, err := s.store.Standbys(ctx)
	switch {
	case err != nil:
		f.Fail("standby", err)
	case standbys.Synchronous != "":
		f.Add("standby", wire.OK, "synchronous: each commit waits for %s", standbys.Synchronous)
	case standbys.Connected > 0:
		f.Add("standby", wire.Warning, "no commit waits for one, so to promote one may lose the record of an effect; "+
			"set synchronous_standby_names")
	default:
		f.Add("standby", wire.OK, "PostgreSQL knows of none")
	}
}
