package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"

	"behest/internal/door/api/wire"
	"behest/internal/sandbox"
	"behest/internal/server/connectors"
	"behest/internal/server/doctor"
	"behest/internal/server/settings"
)

func (s *Server) doctor(ctx context.Context) []wire.Finding {
	return doctor.Examine(ctx, doctor.Parts{
		Home:      s.options.Home,
		Store:     s.store,
		Ledger:    s.ledger,
		Settings:  s.settings,
		Upstreams: s.upstreams,
		People:    s.people,
		Triggers:  s.triggers,
		Probe:     s.disk.Probe,
		Unset: func(ctx context.Context, c *settings.Connector) error {
			_, err := s.vault.Resolver(c.Credentials)(ctx, c.Settings)
			return err
		},
		AlteredRows: s.alteredRows,
		Server: func(ctx context.Context, f *doctor.Findings) {
			s.examineListeners(f)
			s.examineFleet(ctx, f)
		},
		Sandbox:  s.examineSandbox,
		Watchers: s.examineWatchers,
	})
}

func (s *Server) examineListeners(f *doctor.Findings) {
	configured := s.settings.Refresh().Own.Listen
	listening := s.doors.people.Addr().String()
	_, port, _ := net.SplitHostPort(listening)
	host, wanted, _ := net.SplitHostPort(configured)
	switch why := s.WhyPaused(); {
	case why != "":
		f.Add("server", wire.Warning, "paused, since %s\nlook at `behest runs`; `behest unpause` lets work go on", why)
	case s.gate.Paused():
		f.Add("server", wire.Warning, "paused; `behest unpause` lets work go on")
	case configured != "" && s.options.Listen == "" && wanted != "0" && wanted != port:
		f.Add("server", wire.Warning, "it listens on %s until it is restarted; `behest stop` ends it", listening)
	case configured != "" && s.node.Cert == "" && host != "localhost" && !net.ParseIP(host).IsLoopback():
		f.Add("server", wire.Warning, "it speaks plain HTTP on %s; set `tls` or put TLS in front, or tokens cross the network in clear", configured)
	default:
		f.Add("server", wire.OK, "%s, version %s, process %d", cmp.Or(s.SecureURL, s.URL), wire.Version(), os.Getpid())
	}
}

func (s *Server) examineSandbox(ctx context.Context, f *doctor.Findings) {
	if err := sandbox.Probe(ctx); err != nil {
		f.Add("sandbox", wire.Warning, "programs and confined agents are refused: %v", err)
	} else {
		f.Add("sandbox", wire.OK, "a command ran in one; %s", describeTotals())
	}
	switch err := s.builder.Unconfined(); {
	case connectors.IsTemporary(err):
		f.Add("brokers", wire.Warning, "no broker could be started just now, so connectors' calls fail: %v", err)
	case err != nil:
		f.Add("brokers", wire.Warning, "connectors run inside the server, and an MCP server's process can read the home: %v", err)
	default:
		f.Add("brokers", wire.OK, "each connector runs in a confined process of its own")
	}
}

// describeTotals says how the server holds the sandboxes that it starts to their totals.
func describeTotals() string {
	method, whyNoCgroup := sandbox.Totals()
	if whyNoCgroup != nil {
		return fmt.Sprintf("the server's totals are kept by a %s, since %v", method, whyNoCgroup)
	}
	return fmt.Sprintf("the server's totals of memory and CPU are kept by %s, and of disk by a watcher", method)
}
