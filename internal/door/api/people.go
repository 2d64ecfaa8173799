package api

import (
	"maps"
	"slices"

	"behest/internal/auth/people"
	"behest/internal/auth/session"
	"behest/internal/door/api/wire"
	"behest/internal/load/syntax"
	"behest/internal/problem"
)

func (p *Parts) peopleRoutes() {
	route(p, "GET /people", "list-people", "List people", p.listPeople)
	route(p, "POST /people", "add-person", "Add a person, and give their token", p.addPerson)
	route(p, "PATCH /people/{name}", "change-person", "Change a person's role or token", p.changePerson)
	route(p, "POST /people/{name}/disable", "disable-person", "End a person's token and keys, and suspend their grants", p.disablePerson)
	route(p, "POST /people/{name}/enable", "enable-person",
		"Let a disabled person act again; their grants still need renewal", p.enablePerson)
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

func (p *Parts) changePerson(c caller, in *nameAndBody[wire.PersonChange]) (wire.PersonWithToken, error) {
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

func (p *Parts) checkRole(role string) error {
	if err := p.requireConfig(); err != nil {
		return err
	}
	roles := p.Upstreams.Current().Config.Roles
	if roles[role] == nil {
		return problem.Usage.Errorf("behest.yaml defines no role %q; %s", role, syntax.Suggest(role, slices.Collect(maps.Keys(roles))))
	}
	return nil
}

func (p *Parts) disablePerson(c caller, in *ByName) (wire.Person, error) {
	person, err := p.People.Disable(c, c.Name, in.Name, true, session.EndAllIn)
	return personOf(person), err
}

func (p *Parts) enablePerson(c caller, in *ByName) (wire.Person, error) {
	person, err := p.People.Disable(c, c.Name, in.Name, false, session.EndAllIn)
	return personOf(person), err
}
