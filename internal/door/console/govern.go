package console

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/problem"
)

// deed is something that a person does to a run. Each has a page of its own, which says what it will do before its button does it.
type deed struct {
	Verb, Means, Done string
	// Tab is where it leads. Final means that it cannot be undone, and Partial that it may be about some permits alone.
	Tab            string
	Final, Partial bool
	Noted          bool
}

var deeds = map[string]deed{
	"renew": {Verb: "Renew", Means: "A renewal is a new decision. It starts these permits' clocks again, and each call that waits for them is decided again.",
		Done: "Renewed.", Tab: "/permits", Partial: true, Noted: true},
	"suspend": {Verb: "Suspend", Means: "Calls under these permits wait for a person, until you renew them. Nothing is lost.",
		Done: "Suspended. Calls wait until you renew.", Tab: "/permits", Partial: true, Noted: true},
	"revoke": {Verb: "Revoke", Means: "These permits end for good, and calls under them are denied. You get a receipt that says what was stopped and what was tested.",
		Done: "Revoked. The receipt says what was stopped.", Tab: "/receipts", Final: true, Partial: true, Noted: true},
	"cancel": {Verb: "Cancel", Means: "The run starts nothing more, runs its compensations, and ends.", Done: "Cancelled.", Final: true, Noted: true},
	"finish": {Verb: "Finish", Means: "The run ends as done, and its agent can call nothing more.", Done: "Finished.", Final: true},
	"resume": {Verb: "Resume", Means: "The run goes on from its failed steps. Steps that are done are not repeated.", Done: "Resumed."},
	"erase": {Verb: "Erase", Means: "Every argument, result and message of this run and its child runs is destroyed. Names, states and times remain, and the ledger still verifies.",
		Done: "Erased.", Final: true},
}

type deedPage struct {
	deed
	Name string
	Run  *runPage
	// Named is the permits that were asked for, and Permits those that it is about.
	Named   []string
	Permits []report.Permit
	Renewal report.Renewal
}

func (c *console) governRoutes() {
	for name := range deeds {
		show := func(v *visit) error { return confirm(v, name) }
		c.private("GET /runs/{run}/"+name, show)
		c.private("POST /runs/{run}/"+name, func(v *visit) error {
			run := v.r.PathValue("run")
			body, err := v.deedBody(name)
			if err == nil {
				_, err = ask[struct{}](v, at("POST /runs/%s/%s", run, name), body)
			}
			if err != nil {
				return v.again(err, show)
			}
			return v.redirect(wire.PageOf(run) + deeds[name].Tab + "?did=" + name + "&proof=" + v.proof(name))
		})
	}
}

func confirm(v *visit, name string) (err error) {
	page := deedPage{deed: deeds[name], Name: name, Named: v.r.URL.Query()["permit"]}
	if page.Run, err = v.run(); err != nil {
		return err
	}
	for _, p := range page.Run.Permits {
		if page.Partial && (slices.Contains(page.Named, p.Name) || page.Named == nil && !p.State.Final()) {
			page.Permits = append(page.Permits, p)
		}
	}
	if page.Named != nil && len(page.Permits) != len(page.Named) {
		return problem.NotFound.Errorf("%s has no such permit", page.Run.ID())
	}
	if name == "renew" {
		if page.Renewal, err = ask[report.Renewal](v, at("GET /runs/%s/renewal?", page.Run.ID())+url.Values{"permit": page.Named}.Encode(), nil); err != nil {
			return err
		}
		page.Permits = page.Renewal.Renews
	}
	return v.show("deed", page.Verb, page)
}

func (v *visit) deedBody(name string) (body any, err error) {
	about := wire.Suspension{Note: wire.Note{Note: v.field("note")}, Permits: v.r.URL.Query()["permit"]}
	switch name {
	case "renew":
		// A permit that stopped after the page was made was not shown, and so is not renewed.
		about.Permits = v.r.PostForm["renews"]
		renewing := wire.RenewRequest{Suspension: about, For: strings.TrimSpace(v.field("for")), Args: strings.TrimSpace(v.field("args"))}
		if renewing.Seen, _ = strconv.ParseInt(v.field("seen"), 10, 64); renewing.Seen < 1 {
			return nil, problem.Usage.Errorf("that form does not say what you were shown; look again")
		}
		renewing.Times, err = v.times()
		return renewing, err
	case "suspend":
		return about, nil
	case "revoke":
		return wire.Revocation{Suspension: about, Compensate: v.field("compensate") != ""}, nil
	case "cancel":
		return wire.EndRequest{Note: about.Note.Note}, nil
	}
	return nil, nil
}
