package server

import (
	"behest/internal/door/api/wire"
	"behest/internal/secret/keys"
	"behest/internal/server/settings"
	"behest/internal/upstream"
)

// newSettings needs the gate and the parts below it, which in turn reach the settings through [Server.currentSet].
func (s *Server) newSettings(key keys.Key) *settings.Manager {
	return settings.New(settings.Parts{
		Home:        s.options.Home,
		Store:       s.store,
		Ledger:      s.ledger,
		Key:         key,
		Vault:       s.vault,
		Gate:        s.gate,
		Now:         s.options.Now,
		Node:        s.node,
		StartPaused: s.options.Paused,
		Version:     wire.Version(),
		Build:       s.builder.Build,
		Catalogs:    s.upstreams.Catalogs,
		KeepOffered: s.noteOffered,
		Edited:      rewatch,
		Unpaused:    s.fleet.NeedsTakeOver,
	})
}

func (s *Server) currentSet() *upstream.Set { return s.settings.Current() }
