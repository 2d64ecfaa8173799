package console

import (
	"maps"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/origin"
	"behest/internal/learn/drill"
	"behest/internal/record/entry"
)

type drillPage struct {
	drill.Drill
	// Case is its request, to be shown as the inbox would.
	Case *request
}

// Words is an answer as its button has it.
func (p drillPage) Words(answer string) string {
	switch {
	case p.Kind == string(entry.AskQuestion) && answer == entry.Reply:
		return "Answer it"
	case p.Kind == string(entry.AskQuestion) && answer == entry.Deny:
		return "Decline"
	}
	return label(answer)
}

// Buttons puts the answers in the inbox's order, where a yes comes last.
func (p drillPage) Buttons() []string {
	buttons := slices.Clone(p.Answers)
	if p.Kind != string(entry.AskInDoubt) {
		slices.Reverse(buttons)
	}
	return buttons
}

func drillAddress(id string) string { return root + "/drills/" + client.Escape(id) }

func (c *console) drillRoutes() {
	c.private("GET /drills", showPractice)
	c.private("POST /drills", func(v *visit) error {
		d, err := v.api.NextDrill(wire.DrillRequest{Kind: v.field("kind")})
		if err != nil {
			return v.showRefused(err, showPractice)
		}
		return v.redirect(drillAddress(d.ID))
	})
	c.private("GET /drills/{id}", showDrill)
	c.private("POST /drills/{id}", func(v *visit) error {
		result, err := v.api.AnswerDrill(v.r.PathValue("id"), v.field("answer"))
		if err != nil {
			return v.showRefused(err, showDrill)
		}
		return v.redirect(drillAddress(result.ID))
	})
}

func showPractice(v *visit) error {
	practice, err := v.api.Practice("")
	if err != nil {
		return err
	}
	return v.show("drills", "Drills", practice)
}

func showDrill(v *visit) error {
	d, err := v.api.Drill(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	shown := &request{RequestDetail: report.RequestDetail{Request: d.Request}}
	for _, name := range slices.Sorted(maps.Keys(d.Request.Args)) {
		for _, field := range report.Fields(origin.Value{V: map[string]any{name: d.Request.Args[name]}}) {
			for _, class := range d.Request.Origins[name] {
				field.Sources = append(field.Sources, report.Source{Class: class})
			}
			shown.Fields = append(shown.Fields, field)
		}
	}
	return v.show("drill", "Drill", drillPage{Drill: d, Case: shown})
}
