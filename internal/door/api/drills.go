package api

import (
	"cmp"

	"behest/internal/auth/access"
	"behest/internal/door/api/wire"
	"behest/internal/learn/drill"
	"behest/internal/problem"
)

func (p *Parts) drillRoutes() {
	route(p, "POST /drills", "next-drill", "Give a request to practise on; it is the same one until it is answered", p.nextDrill)
	route(p, "GET /drills/{id}", "show-drill", "Show one of the caller's drills, with its result once it is answered", p.showDrill)
	route(p, "POST /drills/{id}/answer", "answer-drill", "Score an answer to a drill, which has no other effect", p.answerDrill)
	route(p, "GET /practice", "show-practice", "Give a person's answers to drills, by kind of request", p.practice)
}

func (p *Parts) nextDrill(c caller, in *body[*wire.DrillRequest]) (drill.Drill, error) {
	return p.Drills.Next(c, c.Person, optional(in.Body).Kind)
}

func (p *Parts) showDrill(c caller, in *ByID) (drill.Drill, error) {
	return p.Drills.Show(c.Person, in.ID)
}

func (p *Parts) answerDrill(c caller, in *idAndBody[wire.DrillAnswer]) (drill.Result, error) {
	return p.Drills.Answer(c, c.Person, in.ID, in.Body.Answer)
}

type practiceQuery struct {
	Person string `query:"person" doc:"The default is the caller. Only an owner may name another."`
}

func (p *Parts) practice(c caller, in *practiceQuery) (drill.Practice, error) {
	name := cmp.Or(in.Person, c.Name)
	if !access.May(c.Person, access.ReadPractice, name) {
		return drill.Practice{}, problem.Forbidden.Errorf("only an owner may see another person's practice")
	}
	account, err := p.People.Account(name)
	if err != nil {
		return drill.Practice{}, err
	}
	if account.Role == "" {
		return drill.Practice{}, problem.NotFound.Errorf("there is no person %q; `behest person list` names them", name)
	}
	return p.Drills.Practice(account.Person)
}
