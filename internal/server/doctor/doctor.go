// Package doctor tries each thing that a server depends on, for `behest doctor`. Start at [Examine].
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"behest/internal/auth/people"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/load/config"
	"behest/internal/run/trigger"
	"behest/internal/server/home"
	"behest/internal/server/settings"
	"behest/internal/server/storage"
	"behest/internal/store"
	"behest/internal/upstream"
)

// Findings are the results of the checks, in order.
type Findings []wire.Finding

// Add notes a finding.
func (f *Findings) Add(check, state, format string, args ...any) {
	*f = append(*f, wire.Finding{Check: check, State: state, Detail: fmt.Sprintf(format, args...)})
}

// Try notes a failure if there is an error, and otherwise a success with the given detail.
func (f *Findings) Try(check string, err error, format string, args ...any) {
	if err != nil {
		f.Fail(check, err)
		return
	}
	f.Add(check, wire.OK, format, args...)
}

// Fail notes a failure.
func (f *Findings) Fail(check string, err error) { f.Add(check, wire.Failed, "%v", err) }

// Parts is what is examined.
type Parts struct {
	Home      home.Home
	Store     *store.Store
	Ledger    *ledger.Ledger
	Settings  *settings.Manager
	Upstreams *upstream.Registry
	People    *people.Registry
	Triggers  *trigger.Store
	// Probe tries a write to the database.
	Probe func(context.Context) error
	// Unset gives an error if a connector's settings name a credential that is not set.
	Unset func(context.Context, *settings.Connector) error
	// AlteredRows gives an error for each row that confers a right and is not believed.
	AlteredRows func() ([]error, error)
	// Server adds the findings about the listeners and the fleet, Sandbox those about confinement,
	// and Watchers those about notifications and telemetry.
	Server, Sandbox, Watchers func(context.Context, *Findings)
}

type examination struct {
	Parts
	Findings
	version *settings.Version
}

// Examine runs every check.
func Examine(ctx context.Context, parts Parts) Findings {
	e := &examination{Parts: parts, version: parts.Settings.Refresh()}
	e.home()
	e.Server(ctx, &e.Findings)
	e.disk(ctx)
	e.database(ctx)
	e.operatorsFile(ctx)
	e.misreadFiles()
	e.connectors(ctx)
	e.repairs()
	e.Sandbox(ctx, &e.Findings)
	e.people(e.version.Set.Config)
	e.rights()
	e.Watchers(ctx, &e.Findings)
	e.schedules()
	return e.Findings
}

func (e *examination) home() {
	path := e.Home.Path(home.MasterKey)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		advice := storage.KeyAdvice(e.Store.Shared())
		e.Add("home", wire.Failed, "%s is missing, and the next start cannot read the database without it; %s", path, advice)
	case err != nil:
		e.Fail("home", err)
	case info.Mode()&0o077 != 0 && runtime.GOOS != "windows":
		e.Add("home", wire.Failed, "other accounts can read the master key; run `chmod 600 %s`", path)
	default:
		e.Add("home", wire.OK, "%s", e.Home)
	}
}

func (e *examination) database(ctx context.Context) {
	e.Try("database", e.Probe(ctx), "%s takes writes", e.Store)
	_, err := e.Ledger.Seal(ctx)
	e.Try("ledger", err, "sealed under %s", e.Ledger.PublicKey())
}

func (e *examination) operatorsFile(ctx context.Context) {
	const check = wire.ConfigCheck
	v := e.version
	path := e.Settings.Path()
	problem := v.Set.Config.Check(e.Upstreams.Catalogs(ctx, v.Set))
	saidTwice := problem != nil && v.Problem != nil && v.Problem.Error() == problem.Error()
	if !saidTwice {
		problem = errors.Join(v.Problem, problem)
	}
	switch {
	case problem != nil:
		e.Fail(check, problem)
	case v.Behind():
		e.Add(check, wire.Warning, "another node has put a later version in force than %s; copy it here before you edit this one", path)
	case e.Store.Shared() && v.Accepted && v.Offered == "":
		e.Add(check, wire.OK, "the fleet's is in force")
	case !v.HasFile() && v.Accepted:
		e.Add(check, wire.Warning, "%s is missing, so its last good version stays in force; write {} there for the defaults", path)
	case !v.HasFile():
		e.Add(check, wire.OK, "the defaults; there is no %s", path)
	default:
		e.Add(check, wire.OK, "%s is in force", path)
	}
}

// misreadFiles reports the stored files that stop work, since they do not mean what they seem to.
func (e *examination) misreadFiles() {
	if len(e.version.Set.Config.Misread) > 0 {
		e.Add(wire.ConfigCheck, wire.Failed,
			"no call is decided until %s is mended, since the version in force does not mean what it seems to", e.Settings.Path())
	}
	misread, err := e.Triggers.Misread()
	if err != nil {
		e.Fail("keys and schedules", err)
	}
	for _, t := range misread {
		e.Add(t.Kind+" "+t.Name, wire.Failed, "it issues nothing until you mend its task, remove it and add it again\n%v", t.Problems)
	}
}

func (e *examination) connectors(ctx context.Context) {
	if err := e.Upstreams.ProbeOutages(ctx, true); err != nil {
		e.Fail("connectors", err)
	}
	for _, name := range e.version.Set.Config.ConnectorNames() {
		check := "connector " + name
		catalog := e.Upstreams.Catalog(ctx, e.version.Set, name)
		unset := e.Unset(ctx, e.version.Connectors[name])
		outage := e.Upstreams.Outage(name)
		e.Try(check, cmp.Or(catalog.Err, unset, outage), "operations: %d", len(catalog.Ops))
		for _, op := range slices.Sorted(maps.Keys(catalog.SetAside)) {
			e.Add(check, wire.Warning, "%s is set aside: %s", op, catalog.SetAside[op])
		}
		for _, op := range catalog.Ops {
			if op.Changed {
				e.Add(check, wire.Warning, "%s has changed, so each call asks; read `behest ops %[1]s`, then `behest ops --accept %[1]s`", op.Name)
			}
		}
	}
}

// repairs reports what Behest is holding back, and what it could not mend.
func (e *examination) repairs() {
	connectors, healthErr := e.Upstreams.Health()
	for _, h := range connectors {
		if h.State == upstream.Throttled {
			e.Add("connector "+h.Connector, wire.Warning, "it is sent at most %d calls at once, since %s", h.Limit, h.Why)
		}
	}
	stuck, listErr := e.Ledger.Runs(index.Filter{Stuck: true})
	for _, run := range stuck {
		e.Add("runs", wire.Warning, "%s is stuck: %s", run.Run, run.Stuck)
	}
	if err := errors.Join(healthErr, listErr); err != nil {
		e.Fail("runs", err)
	}
}

func (e *examination) people(cfg *config.Config) {
	everyone, err := e.People.List()
	e.Try("people", err, "%d", len(everyone))
	known := map[string]bool{}
	for _, p := range everyone {
		if p.Role == "" {
			continue // Their row is not believed, which the check of rights reports.
		}
		known[p.Name] = true
		known[p.Role] = true
		if cfg.Roles[p.Role] == nil {
			e.Add("people", wire.Warning, "%s has the role %s, which is not defined and so permits nothing", p.Name, p.Role)
		}
	}
	for _, rule := range cfg.Policy {
		if rule.Approvers != nil && !slices.ContainsFunc(rule.Approvers, func(name string) bool { return known[name] }) {
			approvers := strings.Join(rule.Approvers, " or ")
			e.Add("people", wire.Warning, "nobody can approve under rule %s, which needs %s; see `behest person add`", rule.Name, approvers)
		}
	}
}

func (e *examination) rights() {
	altered, err := e.AlteredRows()
	for _, fault := range altered {
		e.Fail("rights", fault)
	}
	if err != nil || len(altered) == 0 {
		e.Try("rights", err, "every row that confers one is as Behest wrote it")
	}
}

func (e *examination) schedules() {
	// The check of misread files has reported any error in reading them.
	schedules, _ := e.Triggers.List(people.Person{Role: decision.Owner}, trigger.Schedule)
	for _, schedule := range schedules {
		if schedule.LastError != "" {
			e.Add("schedule "+schedule.Name, wire.Warning, "%s", schedule.LastError)
		}
	}
}
