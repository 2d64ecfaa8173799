package api

import (
	"behest/internal/door/api/wire"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/run/trigger"
)

// triggerRoutes adds the same three routes for keys and for schedules.
func (p *Parts) triggerRoutes() {
	for _, kind := range []string{trigger.Key, trigger.Schedule} {
		add := func(c caller, in *body[wire.KeyOrScheduleRequest]) (wire.AddedKeyOrSchedule, error) {
			return p.addTrigger(c, kind, in.Body)
		}
		list := func(c caller, _ *none) ([]wire.KeyOrSchedule, error) { return p.listTriggers(c, kind) }
		remove := func(c caller, in *ByName) (wire.KeyOrSchedule, error) {
			removed, err := p.Triggers.Remove(c, c.Person, kind, in.Name)
			return wire.KeyOrSchedule(removed), err
		}
		route(p, "POST /"+kind+"s", "add-"+kind, "Let a "+kind+" issue a task in the caller's name", add)
		route(p, "GET /"+kind+"s", "list-"+kind+"s", "List the caller's "+kind+"s, or for an owner all", list)
		route(p, "DELETE /"+kind+"s/{name}", "remove-"+kind, "End a "+kind+"; its runs go on", remove)
	}
}

func (p *Parts) listTriggers(c caller, kind string) ([]wire.KeyOrSchedule, error) {
	all, err := p.Triggers.List(c.Person, kind)
	if err != nil {
		return nil, err
	}
	list := []wire.KeyOrSchedule{}
	for _, one := range all {
		list = append(list, wire.KeyOrSchedule(one))
	}
	return list, nil
}

func (p *Parts) addTrigger(c caller, kind string, terms wire.KeyOrScheduleRequest) (wire.AddedKeyOrSchedule, error) {
	var added wire.AddedKeyOrSchedule
	checked, err := p.check(c, &body[wire.Task]{Body: terms.Task})
	if err != nil {
		return added, err
	}
	file, err := terms.Load()
	if err != nil {
		return added, err
	}
	t := &trigger.Trigger{
		Summary:  trigger.Summary{Name: terms.Name, Kind: kind, Owner: c.Name, Cron: terms.Cron},
		Task:     file,
		Given:    inputsOf(terms.Task).Anchored(file, terms.InputDir),
		ForAgent: !checked.Workflow,
	}
	if kind == trigger.Key {
		added.URL = p.publicURL(c) + wire.APIPath + "/runs"
		added.Token, err = p.addKey(c, t)
	} else {
		err = p.addSchedule(c, t)
	}
	added.KeyOrSchedule = wire.KeyOrSchedule(t.Summary)
	return added, err
}

func (p *Parts) addKey(c caller, t *trigger.Trigger) (token string, err error) {
	if t.Cron != "" {
		return "", problem.Usage.Errorf("a key has no timetable")
	}
	return p.Keys.Add(c, t)
}

func (p *Parts) addSchedule(c caller, t *trigger.Trigger) error {
	if t.ForAgent {
		return problem.Usage.Errorf("%s has no steps, so nothing would drive its runs", t.Task.Path)
	}
	// Nobody will be there to give a missing input.
	if _, err := task.Load(t.Task, t.Given, p.Upstreams.Setting(c, p.Upstreams.Current())); err != nil {
		return err
	}
	return p.Schedules.Add(c, t)
}
