package api

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/auth/people"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/operation"
	"behest/internal/load"
	"behest/internal/problem"
)

// ByName is a path's last part.
type ByName struct {
	Name string `path:"name"`
}

func (p *Parts) homeRoutes() {
	route(p, "GET /status", "status", "Say who is asking, and what answers", p.status)
	route(p, "POST /stop", "stop", "Stop the server", func(c caller, _ *none) (wire.Status, error) {
		defer p.Stop()
		return p.status(c, nil)
	})
	route(p, "POST /unpause", "unpause", "Let a paused server work", func(c caller, _ *none) (wire.Status, error) {
		if err := p.Unpause(c, c.Name); err != nil {
			return wire.Status{}, err
		}
		status, _ := p.status(c, nil)
		return status, p.Ring(c, "")
	})
	route(p, "GET /doctor", "doctor", "Try all that the server depends on", func(c caller, _ *none) (wire.Diagnosis, error) {
		checks := p.Doctor(c)
		return wire.Diagnosis{!slices.ContainsFunc(checks, func(f wire.Finding) bool { return f.State == wire.Failed }), checks}, nil
	})
	route(p, "GET /operations", "list-operations", "List operations", p.operations)
	route(p, "POST /operations/accept", "accept-operations", "Accept a changed operation, or all of a connector's", func(c caller, in *body[wire.Named]) ([]string, error) {
		return p.Upstreams.Accept(c, c.Name, in.Body.Name)
	})

	route(p, "GET /credentials", "list-credentials", "Name the credentials", func(caller, *none) ([]wire.Named, error) {
		all := []wire.Named{}
		for _, name := range p.Credentials.Names() {
			all = append(all, wire.Named{name})
		}
		return all, nil
	})
	route(p, "PUT /credentials/{name}", "set-credential", "Store a credential", func(c caller, in *struct {
		ByName
		Body wire.Secret
	}) (wire.Named, error) {
		return wire.Named{in.Name}, p.Credentials.Set(c, c.Name, in.Name, in.Body.Secret, in.Body.Rotation)
	})
	route(p, "DELETE /credentials/{name}", "remove-credential", "Delete a credential", func(c caller, in *ByName) (wire.Named, error) {
		return wire.Named{in.Name}, p.Credentials.Remove(c, c.Name, in.Name)
	})

	route(p, "GET /people", "list-people", "List people", p.listPeople)
	route(p, "POST /people", "add-person", "Add a person, and give their token", p.addPerson)
	route(p, "PATCH /people/{name}", "change-person", "Change a person's role or token", p.changePerson)
	route(p, "POST /people/{name}/disable", "disable-person", "End a person's token and keys, and suspend their grants", func(c caller, in *ByName) (wire.Person, error) {
		person, err := p.People.Disable(c, c.Name, in.Name, true)
		return personOf(person), err
	})
	route(p, "POST /people/{name}/enable", "enable-person", "Let a disabled person act again; their grants still need renewal", func(c caller, in *ByName) (wire.Person, error) {
		person, err := p.People.Disable(c, c.Name, in.Name, false)
		return personOf(person), err
	})
}

func (p *Parts) status(c caller, _ *none) (wire.Status, error) {
	p.Upstreams.Current() // It learns of another node's pause.
	return wire.Status{Version: wire.Version(), PID: os.Getpid(), Paused: p.Gate.Paused(), Person: personOf(c.Person)}, nil
}

func (p *Parts) operations(c caller, in *struct {
	Match string `query:"match" doc:"A connector, an operation, or a glob of operations."`
}) ([]report.Operation, error) {
	if _, err := p.Config(); err != nil {
		return nil, err
	}
	w, rows := p.Upstreams.Current(), []report.Operation{}
	wanted, short := operation.Split(in.Match)
	matches := func(pattern, name string) bool { ok, _ := path.Match(pattern, name); return ok || pattern == "" }
	for _, name := range w.Config.ConnectorNames() {
		if !matches(wanted, name) {
			continue
		}
		offer, from := p.Upstreams.Catalog(c, w, name), len(name)+1
		if err := cmp.Or(offer.Err, p.Upstreams.Outage(name)); err != nil {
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
	if roles := p.Upstreams.Current().Config.Roles; roles[role] == nil {
		return problem.Usage.Errorf("behest.yaml defines no role %q; %s", role, load.Suggest(role, slices.Collect(maps.Keys(roles))))
	}
	return nil
}

func personOf(p people.Person) wire.Person {
	return wire.Person{Name: p.Name, Role: p.Role, Disabled: p.Disabled}
}

func (p *Parts) listPeople(caller, *none) ([]wire.Person, error) {
	everyone, err := p.People.List()
	if err != nil {
		return nil, err
	}
	list := []wire.Person{}
	for _, person := range everyone {
		list = append(list, personOf(person))
	}
	return list, nil
}

func (p *Parts) addPerson(c caller, in *body[wire.Person]) (wire.PersonWithToken, error) {
	person := people.Person{Name: in.Body.Name, Role: in.Body.Role}
	if err := p.checkRole(person.Role); err != nil {
		return wire.PersonWithToken{}, err
	}
	// A rule's approvers are names of either sort.
	if person.Name != person.Role && p.Upstreams.Current().Config.Roles[person.Name] != nil {
		return wire.PersonWithToken{}, problem.Usage.Errorf("%q is the name of another role; choose another name", person.Name)
	}
	token := people.NewToken()
	if err := p.People.Add(c, c.Name, person, token); err != nil {
		return wire.PersonWithToken{}, err
	}
	return wire.PersonWithToken{Person: personOf(person), Token: token}, nil
}

func (p *Parts) changePerson(c caller, in *struct {
	ByName
	Body wire.PersonChange
}) (wire.PersonWithToken, error) {
	if in.Body.Role == "" && !in.Body.NewToken {
		return wire.PersonWithToken{}, problem.Usage.Errorf("give a role, ask for a new token, or both")
	}
	if in.Body.Role != "" {
		if err := p.checkRole(in.Body.Role); err != nil {
			return wire.PersonWithToken{}, err
		}
	}
	token := ""
	if in.Body.NewToken {
		token = people.NewToken()
	}
	person, err := p.People.Change(c, c.Name, people.Person{Name: in.Name, Role: in.Body.Role}, token)
	if err != nil {
		return wire.PersonWithToken{}, err
	}
	return wire.PersonWithToken{Person: personOf(person), Token: token}, nil
}
