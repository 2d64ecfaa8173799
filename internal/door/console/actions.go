package console

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/problem"
)

// action is something that a person does to a run. Each has a page of its own, which says what it will do before its button does it.
type action struct {
	Verb, Means, Done string
	// Tab is the run's tab that it leads to.
	Tab string
	// Final means that it cannot be undone, Partial that it may be about some permits alone, and Noted that it takes a note.
	Final, Partial, Noted bool
	// do reads its form, and calls the API.
	do func(v *visit, run string) error
}

var actions = map[string]action{
	"renew": {
		Verb:  "Renew",
		Means: "A renewal is a new decision. It starts these permits' clocks again, and each call that waits for them is decided again.",
		Done:  "Renewed.",
		Tab:   "/permits", Partial: true, Noted: true, do: renew,
	},
	"suspend": {
		Verb:  "Suspend",
		Means: "Calls under these permits wait for a person, until you renew them. Nothing is lost.",
		Done:  "Suspended. Calls wait until you renew.",
		Tab:   "/permits", Partial: true, Noted: true, do: suspend,
	},
	"revoke": {
		Verb: "Revoke",
		Means: "These permits end for good, and calls under them are denied. " +
			"You get a receipt that says what was stopped and what was tested.",
		Done: "Revoked. The receipt says what was stopped.",
		Tab:  "/receipts", Final: true, Partial: true, Noted: true, do: revoke,
	},
	"cancel": {
		Verb:  "Cancel",
		Means: "The run starts nothing more, runs its compensations, and ends.",
		Done:  "Cancelled.",
		Final: true, Noted: true, do: cancel,
	},
	"finish": {
		Verb:  "Finish",
		Means: "The run ends as done, and its agent can call nothing more.",
		Done:  "Finished.",
		Final: true, do: finish,
	},
	"resume": {
		Verb:  "Resume",
		Means: "The run goes on from its failed steps. Steps that are done are not repeated.",
		Done:  "Resumed.",
		do:    resume,
	},
	"erase": {
		Verb: "Erase",
		Means: "Every argument, result and message of this run and its child runs is destroyed. " +
			"Names, states and times remain, and the ledger still verifies.",
		Done:  "Erased.",
		Final: true, do: erase,
	},
}

type confirmPage struct {
	action
	Name string
	Run  *runPage
	// Named is the permits that were asked for, and Permits those that it is about.
	Named   []string
	Permits []report.Permit
	Renewal report.Renewal
}

func (c *console) actionRoutes() {
	for name, a := range actions {
		show := func(v *visit) error { return showConfirmation(v, name) }
		c.private("GET /runs/{run}/"+name, show)
		c.private("POST /runs/{run}/"+name, func(v *visit) error {
			run := v.r.PathValue("run")
			if err := a.do(v, run); err != nil {
				return v.showRefused(err, show)
			}
			return v.redirect(wire.PageOf(run) + a.Tab + "?did=" + name + "&proof=" + v.proof(name))
		})
	}
}

// proof shows that this session did something to the page's run, so that nobody's link can say "Revoked".
func (v *visit) proof(action string) string {
	claim := strings.Join([]string{"action", v.cookie(sessionCookie), v.r.PathValue("run"), action}, " ")
	return hex.EncodeToString(v.Key.Sum([]byte(claim))[:8])
}

func showConfirmation(v *visit, name string) error {
	run, err := v.run()
	if err != nil {
		return err
	}
	page := confirmPage{action: actions[name], Name: name, Run: run, Named: v.namedPermits()}
	if page.Partial {
		page.Permits = selectPermits(run.Permits, page.Named)
	}
	if page.Named != nil && len(page.Permits) != len(page.Named) {
		return problem.NotFound.Errorf("%s has no such permit", run.ID())
	}
	if name == "renew" {
		page.Renewal, err = v.api.PreviewRenewal(run.ID(), page.Named)
		if err != nil {
			return err
		}
		page.Permits = page.Renewal.Renews
	}
	return v.show("confirm", page.Verb, page)
}

func (v *visit) namedPermits() []string { return v.r.URL.Query()["permit"] }

// selectPermits gives the named ones or, if none is named, all that have not ended.
func selectPermits(all []report.Permit, named []string) []report.Permit {
	var selected []report.Permit
	for _, p := range all {
		if slices.Contains(named, p.Name) || named == nil && !p.State.Final() {
			selected = append(selected, p)
		}
	}
	return selected
}

func renew(v *visit, run string) error {
	seen, _ := strconv.ParseInt(v.field("seen"), 10, 64)
	if seen < 1 {
		return problem.Usage.Errorf("that form does not say what you were shown; look again")
	}
	times, err := v.times()
	if err != nil {
		return err
	}
	_, err = v.api.Renew(run, wire.RenewRequest{
		// A permit that stopped after the page was made was not shown, and so is not renewed.
		Suspension: wire.Suspension{Note: v.note(), Permits: v.r.PostForm["renews"]},
		Times:      times,
		For:        strings.TrimSpace(v.field("for")),
		Args:       strings.TrimSpace(v.field("args")),
		Seen:       seen,
	})
	return err
}

func suspend(v *visit, run string) error {
	_, err := v.api.Suspend(run, wire.Suspension{Note: v.note(), Permits: v.namedPermits()})
	return err
}

func revoke(v *visit, run string) error {
	about := wire.Suspension{Note: v.note(), Permits: v.namedPermits()}
	_, err := v.api.Revoke(run, wire.Revocation{Suspension: about, Compensate: v.field("compensate") != ""})
	return err
}

func cancel(v *visit, run string) error {
	_, err := v.api.Cancel(run, wire.EndRequest{Note: v.field("note")})
	return err
}

func finish(v *visit, run string) error {
	_, err := v.api.Finish(run, wire.EndRequest{})
	return err
}

func resume(v *visit, run string) error {
	_, err := v.api.Resume(run)
	return err
}

func erase(v *visit, run string) error {
	_, err := v.api.Erase(run)
	return err
}
