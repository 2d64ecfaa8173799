package api

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/auth/people"
	"behest/internal/kernel/operation"
	"behest/internal/load"
	"behest/internal/problem"
)

// Status is the server, and who is asking.
type Status struct {
	Version string        `json:"version"`
	PID     int           `json:"pid"`
	Paused  bool          `json:"paused"`
	Person  people.Person `json:"person"`
}

// Finding is the result of one of the doctor's checks.
type Finding struct {
	Check  string `json:"check"`
	State  string `json:"state" enum:"ok,warning,failed"`
	Detail string `json:"detail"`
}

// The states of a finding, and the check of the operator's file.
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"

	ConfigCheck = "configuration"
)

// Diagnosis is all of the doctor's checks.
type Diagnosis struct {
	OK     bool      `json:"ok" doc:"No check failed."`
	Checks []Finding `json:"checks"`
}

// Secret is a credential's value.
type Secret struct {
	Secret   string `json:"secret"`
	Rotation bool   `json:"rotation,omitempty" doc:"It is a routine replacement for the same account, so no permit is suspended."`
}

// Enrolled is a person, with their token if it was just made.
type Enrolled struct {
	people.Person
	Token string `json:"token,omitempty"`
}

// Change is what to change about a person.
type Change struct {
	Role     string `json:"role,omitempty"`
	NewToken bool   `json:"new_token,omitempty"`
}

// Named is a thing that is known by its name alone.
type Named struct {
	Name string `json:"name"`
}

// ByName is a path's last part.
type ByName struct {
	Name string `path:"name"`
}

func (p *Parts) homeRoutes() {
	route(p, "GET /status", "status", "Say who is asking, and what answers", p.status)
	route(p, "POST /stop", "stop", "Stop the server", func(c caller, _ *none) (Status, error) {
		defer p.Stop()
		return p.status(c, nil)
	})
	route(p, "POST /unpause", "unpause", "Let a paused server work", func(c caller, _ *none) (Status, error) {
		if err := p.Unpause(c, c.Name); err != nil {
			return Status{}, err
		}
		status, _ := p.status(c, nil)
		return status, p.Ring(c, "")
	})
	route(p, "GET /doctor", "doctor", "Try all that the server depends on", func(c caller, _ *none) (Diagnosis, error) {
		checks := p.Doctor(c)
		return Diagnosis{!slices.ContainsFunc(checks, func(f Finding) bool { return f.State == Failed }), checks}, nil
	})
	route(p, "GET /operations", "list-operations", "List operations", p.operations)
	route(p, "POST /operations/accept", "accept-operations", "Accept a changed operation, or all of a connector's", func(c caller, in *body[Named]) ([]string, error) {
		return p.Gate.Accept(c, c.Name, in.Body.Name)
	})

	route(p, "GET /credentials", "list-credentials", "Name the credentials", func(caller, *none) ([]Named, error) {
		all := []Named{}
		for _, name := range p.Credentials.Names() {
			all = append(all, Named{name})
		}
		return all, nil
	})
	route(p, "PUT /credentials/{name}", "set-credential", "Store a credential", func(c caller, in *struct {
		ByName
		Body Secret
	}) (Named, error) {
		return Named{in.Name}, p.Credentials.Set(c, c.Name, in.Name, in.Body.Secret, in.Body.Rotation)
	})
	route(p, "DELETE /credentials/{name}", "remove-credential", "Delete a credential", func(c caller, in *ByName) (Named, error) {
		return Named{in.Name}, p.Credentials.Remove(c, c.Name, in.Name)
	})

	route(p, "GET /people", "list-people", "List people", func(caller, *none) ([]people.Person, error) { return p.People.List() })
	route(p, "POST /people", "add-person", "Add a person, and give their token", p.addPerson)
	route(p, "PATCH /people/{name}", "change-person", "Change a person's role or token", p.changePerson)
	route(p, "POST /people/{name}/disable", "disable-person", "End a person's token and keys, and suspend their grants", func(c caller, in *ByName) (people.Person, error) {
		return p.People.Disable(c, c.Name, in.Name, true)
	})
	route(p, "POST /people/{name}/enable", "enable-person", "Let a disabled person act again; their grants still need renewal", func(c caller, in *ByName) (people.Person, error) {
		return p.People.Disable(c, c.Name, in.Name, false)
	})
}

func (p *Parts) status(c caller, _ *none) (Status, error) {
	p.Gate.World() // It learns of another node's pause.
	return Status{Version(), os.Getpid(), p.Gate.Paused.Load(), c.Person}, nil
}

func (p *Parts) operations(c caller, in *struct {
	Match string `query:"match" doc:"A connector, an operation, or a glob of operations."`
}) ([]report.Operation, error) {
	if _, err := p.Config(); err != nil {
		return nil, err
	}
	w, rows := p.Gate.World(), []report.Operation{}
	wanted, short := operation.Split(in.Match)
	matches := func(pattern, name string) bool { ok, _ := path.Match(pattern, name); return ok || pattern == "" }
	for _, name := range w.Config.ConnectorNames() {
		if !matches(wanted, name) {
			continue
		}
		offer, from := p.Gate.Offer(c, w, name), len(name)+1
		if err := cmp.Or(offer.Err, p.Gate.Outage(name)); err != nil {
			rows = append(rows, report.Operation{Op: name + ".*", Problem: err.Error()})
		}
		for _, op := range offer.Ops {
			if matches(short, op.Name[from:]) {
				rows = append(rows, report.OfOperation(op))
			}
		}
		for _, op := range slices.Sorted(maps.Keys(offer.SetAside)) {
			if matches(short, op[from:]) {
				rows = append(rows, report.Operation{Op: op, Problem: "set aside: " + offer.SetAside[op]})
			}
		}
	}
	if len(rows) == 0 {
		return nil, problem.NotFound.Errorf("no operation matches %q; `behest ops` lists them", in.Match)
	}
	return rows, nil
}

func (p *Parts) checkRole(role string) error {
	if accepted, err := p.Config(); !accepted && err != nil {
		return err
	}
	if roles := p.Gate.World().Config.Roles; roles[role] == nil {
		return problem.Usage.Errorf("behest.yaml defines no role %q; %s", role, load.Suggest(role, slices.Collect(maps.Keys(roles))))
	}
	return nil
}

func (p *Parts) addPerson(c caller, in *body[people.Person]) (Enrolled, error) {
	added := Enrolled{people.Person{Name: in.Body.Name, Role: in.Body.Role}, people.NewToken()}
	if err := p.checkRole(added.Role); err != nil {
		return added, err
	}
	// A rule's approvers are names of either sort.
	if added.Name != added.Role && p.Gate.World().Config.Roles[added.Name] != nil {
		return added, problem.Usage.Errorf("%q is the name of another role; choose another name", added.Name)
	}
	return added, p.People.Add(c, c.Name, added.Person, added.Token)
}

func (p *Parts) changePerson(c caller, in *struct {
	ByName
	Body Change
}) (changed Enrolled, err error) {
	if in.Body.Role != "" {
		err = p.checkRole(in.Body.Role)
	} else if !in.Body.NewToken {
		err = problem.Usage.Errorf("give a role, ask for a new token, or both")
	}
	if in.Body.NewToken {
		changed.Token = people.NewToken()
	}
	if err == nil {
		changed.Person, err = p.People.Change(c, c.Name, people.Person{Name: in.Name, Role: in.Body.Role}, changed.Token)
	}
	return changed, err
}
