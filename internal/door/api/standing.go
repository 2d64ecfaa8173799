package api

import (
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/standing"
	"cmp"
)

// Terms is a task to be issued in the caller's name. The inputs given here are fixed.
type Terms struct {
	Task
	Name string `json:"name,omitempty"`
	Cron string `json:"cron,omitempty" maxLength:"200" doc:"For a schedule: five fields of cron or @every DURATION, in UTC unless it begins with CRON_TZ=ZONE."`
}

// Added is a new key or schedule.
type Added struct {
	standing.Standing
	Token string `json:"token,omitempty" doc:"A key's bearer token, shown only now."`
	URL   string `json:"url,omitempty" doc:"Where a backend posts its runs."`
}

func (p *Parts) standingRoutes() {
	for _, kind := range []string{standing.Key, standing.Schedule} {
		route(p, "POST /"+kind+"s", "add-"+kind, "Let a "+kind+" issue a task in the caller's name", func(c caller, in *body[Terms]) (Added, error) {
			return p.addStanding(c, kind, in.Body)
		})
		route(p, "GET /"+kind+"s", "list-"+kind+"s", "List the caller's "+kind+"s, or for an owner all", func(c caller, _ *none) ([]standing.Standing, error) {
			return p.Standing.List(c.Person, kind)
		})
		route(p, "DELETE /"+kind+"s/{name}", "remove-"+kind, "End a "+kind+"; its runs go on", func(c caller, in *ByName) (standing.Standing, error) {
			return p.Standing.Remove(c, c.Person, kind, in.Name)
		})
	}
}

func (p *Parts) addStanding(c caller, kind string, terms Terms) (added Added, err error) {
	checked, err := p.check(c, &body[Task]{terms.Task})
	order := &standing.Order{Standing: standing.Standing{Name: terms.Name, Kind: kind, Owner: c.Name, Cron: terms.Cron}, Given: terms.given(), ForAgent: !checked.Workflow}
	switch order.Task, _ = terms.load(); {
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
	added.Standing = order.Standing
	return added, err
}
