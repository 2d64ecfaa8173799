package api

import (
	"cmp"

	"behest/internal/door/api/wire"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/standing"
)

func (p *Parts) standingRoutes() {
	for _, kind := range []string{standing.Key, standing.Schedule} {
		route(p, "POST /"+kind+"s", "add-"+kind, "Let a "+kind+" issue a task in the caller's name", func(c caller, in *body[wire.KeyOrScheduleRequest]) (wire.AddedKeyOrSchedule, error) {
			return p.addStanding(c, kind, in.Body)
		})
		route(p, "GET /"+kind+"s", "list-"+kind+"s", "List the caller's "+kind+"s, or for an owner all", func(c caller, _ *none) ([]wire.KeyOrSchedule, error) {
			all, err := p.Standing.List(c.Person, kind)
			list := []wire.KeyOrSchedule{}
			for _, one := range all {
				list = append(list, wire.KeyOrSchedule(one))
			}
			return list, err
		})
		route(p, "DELETE /"+kind+"s/{name}", "remove-"+kind, "End a "+kind+"; its runs go on", func(c caller, in *ByName) (wire.KeyOrSchedule, error) {
			removed, err := p.Standing.Remove(c, c.Person, kind, in.Name)
			return wire.KeyOrSchedule(removed), err
		})
	}
}

func (p *Parts) addStanding(c caller, kind string, terms wire.KeyOrScheduleRequest) (added wire.AddedKeyOrSchedule, err error) {
	checked, err := p.check(c, &body[wire.Task]{terms.Task})
	order := &standing.Order{Standing: standing.Standing{Name: terms.Name, Kind: kind, Owner: c.Name, Cron: terms.Cron}, Given: inputsOf(terms.Task), ForAgent: !checked.Workflow}
	switch order.Task, _ = terms.Load(); {
	case err != nil:
	case kind == standing.Key && terms.Cron != "":
		err = problem.Usage.Errorf("a key has no timetable")
	case kind == standing.Schedule && order.ForAgent:
		err = problem.Usage.Errorf("%s has no steps, so nothing would drive its runs", order.Task.Path)
	case kind == standing.Schedule:
		// Nobody will be there to give a missing input.
		_, err = load.Task(order.Task, order.Given, p.Gate.Setting(c, p.Gate.World()))
	default:
		added.URL = cmp.Or(p.Gate.World().Config.PublicURL, c.origin) + "/v1/runs"
	}
	if err == nil {
		added.Token, err = p.Standing.Add(c, order)
	}
	added.KeyOrSchedule = wire.KeyOrSchedule(order.Standing)
	return added, err
}
