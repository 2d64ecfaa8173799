package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"behest/internal/auth/people"
	"behest/internal/door/api"
	"behest/internal/kernel/decision"
	"behest/internal/load"
	"behest/internal/run/trigger"
	"behest/internal/sandbox"
	"behest/internal/server/home"
	"behest/internal/store"
)

type findings []api.Finding

func (f *findings) add(check, state, format string, args ...any) {
	*f = append(*f, api.Finding{Check: check, State: state, Detail: fmt.Sprintf(format, args...)})
}

func (f *findings) try(check string, err error, format string, args ...any) {
	if err != nil {
		f.add(check, api.Failed, "%v", err)
	} else {
		f.add(check, api.OK, format, args...)
	}
}

// doctor tries each thing that the server depends on.
func (s *Server) doctor(ctx context.Context) []api.Finding {
	var f findings
	h, v := s.options.Home, s.worlds.look()
	if info, err := os.Stat(h.Path(home.MasterKey)); err == nil && info.Mode()&0o077 != 0 && runtime.GOOS != "windows" {
		f.add("home", api.Failed, "other accounts can read the master key; run `chmod 600 %s`", h.Path(home.MasterKey))
	} else if errors.Is(err, os.ErrNotExist) {
		f.add("home", api.Failed, "%s is missing, and the next start cannot read the database without it; %s", h.Path(home.MasterKey), keyAdvice(s.store.Shared()))
	} else {
		f.try("home", err, "%s", h)
	}
	s.examineServer(&f)
	s.examineFleet(&f)
	f.try("database", s.store.Write(ctx, func(tx *store.Tx) error {
		tx.Exec(`INSERT INTO settings VALUES ('probe', $1) ON CONFLICT (name) DO UPDATE SET value = $1`, []byte(s.ledger.Now().String()))
		return nil
	}), "%s takes writes", s.store)
	_, err := s.ledger.Seal(ctx)
	f.try("ledger", err, "sealed under %s", s.ledger.PublicKey())

	problem := v.world.Config.Check(s.upstreams.Catalogs(ctx, v.world))
	if problem == nil || v.problem == nil || v.problem.Error() != problem.Error() {
		problem = errors.Join(v.problem, problem)
	}
	switch {
	case problem != nil:
		f.try(api.ConfigCheck, problem, "")
	case v.behind():
		f.add(api.ConfigCheck, api.Warning, "another node has put a later version in force than %s; copy it here before you edit this one", s.worlds.path())
	case s.store.Shared() && v.accepted && v.offered == "":
		f.add(api.ConfigCheck, api.OK, "the fleet's is in force")
	case v.seen == nil && v.accepted:
		f.add(api.ConfigCheck, api.Warning, "%s is missing, so its last good version stays in force; write {} there for the defaults", s.worlds.path())
	case v.seen == nil:
		f.add(api.ConfigCheck, api.OK, "the defaults; there is no %s", s.worlds.path())
	default:
		f.add(api.ConfigCheck, api.OK, "%s is in force", s.worlds.path())
	}
	s.examineStoredFiles(&f, v.world.Config)
	if err := s.upstreams.Mend(ctx, true); err != nil {
		f.try("connectors", err, "")
	}
	for _, name := range v.world.Config.ConnectorNames() {
		offer := s.upstreams.Catalog(ctx, v.world, name)
		_, unset := s.vault.Resolver(v.connectors[name].credentials)(ctx, v.connectors[name].settings)
		f.try("connector "+name, cmp.Or(offer.Err, unset, s.upstreams.Outage(name)), "operations: %d", len(offer.Ops))
		for _, op := range slices.Sorted(maps.Keys(offer.SetAside)) {
			f.add("connector "+name, api.Warning, "%s is set aside: %s", op, offer.SetAside[op])
		}
		for _, op := range offer.Ops {
			if op.Changed {
				f.add("connector "+name, api.Warning, "%s has changed, so each call asks; read `behest ops %[1]s`, then `behest ops --accept %[1]s`", op.Name)
			}
		}
	}
	s.examineRepairs(&f)
	if err := sandbox.Probe(ctx); err != nil {
		f.add("sandbox", api.Warning, "programs and confined agents are refused: %v", err)
	} else {
		f.add("sandbox", api.OK, "a command ran in one")
	}
	s.examinePeople(&f, v.world.Config)
	s.examineRows(&f)
	s.examineWatchers(ctx, &f)
	schedules, _ := s.triggers.List(people.Person{Role: decision.Owner}, trigger.Schedule)
	for _, schedule := range schedules {
		if schedule.LastError != "" {
			f.add("schedule "+schedule.Name, api.Warning, "%s", schedule.LastError)
		}
	}
	return f
}

func (s *Server) examineServer(f *findings) {
	configured, listening := s.worlds.look().own.Listen, s.doors.people.Addr().String()
	_, port, _ := net.SplitHostPort(listening)
	host, wanted, _ := net.SplitHostPort(configured)
	switch {
	case s.gate.Paused():
		f.add("server", api.Warning, "paused; `behest unpause` lets work go on")
	case configured != "" && s.options.Listen == "" && wanted != "0" && wanted != port:
		f.add("server", api.Warning, "it listens on %s until it is restarted; `behest stop` ends it", listening)
	case configured != "" && s.node.Cert == "" && host != "localhost" && !net.ParseIP(host).IsLoopback():
		f.add("server", api.Warning, "it speaks plain HTTP on %s; set `tls` or put TLS in front, or tokens cross the network in clear", configured)
	default:
		f.add("server", api.OK, "%s, version %s, process %d", cmp.Or(s.SecureURL, s.URL), api.Version(), os.Getpid())
	}
}

func (s *Server) examinePeople(f *findings, config *load.Operator) {
	everyone, err := s.people.List()
	f.try("people", err, "%d", len(everyone))
	known := map[string]bool{}
	for _, p := range everyone {
		if p.Role == "" {
			continue // Their row is not believed, which another check reports.
		}
		known[p.Name] = true
		known[p.Role] = true
		if config.Roles[p.Role] == nil {
			f.add("people", api.Warning, "%s has the role %s, which is not defined and so permits nothing", p.Name, p.Role)
		}
	}
	for _, rule := range config.Policy {
		if rule.Approvers != nil && !slices.ContainsFunc(rule.Approvers, func(name string) bool { return known[name] }) {
			f.add("people", api.Warning, "nobody can approve under rule %s, which needs %s; see `behest person add`", rule.Name, strings.Join(rule.Approvers, " or "))
		}
	}
}

func (s *Server) examineRows(f *findings) {
	altered, err := s.alteredRows()
	for _, fault := range altered {
		f.try("rights", fault, "")
	}
	if err != nil || len(altered) == 0 {
		f.try("rights", err, "every row that confers one is as Behest wrote it")
	}
}
