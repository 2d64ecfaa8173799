package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Request is all that a person needs in order to answer.
type Request struct {
	ID      string `json:"id"`
	Run     string `json:"run"`
	Kind    string `json:"kind" enum:"approval,widening,renewal,question,in_doubt,notice,changes"`
	Purpose string `json:"purpose"`
	Issuer  string `json:"issuer"`
	Step    string `json:"step,omitempty"`
	Act     string `json:"act,omitempty"`

	Effect  string              `json:"effect,omitempty"`
	Op      string              `json:"op" doc:"Empty unless the request is about a call."`
	Args    map[string]any      `json:"args,omitzero" doc:"Exactly what will be sent, or the input of a person's Act."`
	Origins map[string][]string `json:"origins,omitempty" doc:"Where each argument came from."`
	Reasons []Reason            `json:"reasons"`

	ArgsLeftOut bool `json:"args_left_out,omitempty" doc:"In a list, args is absent since earlier ones are large. GET /requests/{id} has it."`

	Question string                  `json:"question,omitempty"`
	Claim    string                  `json:"claim,omitempty" doc:"The agent's own words, which nothing has checked."`
	Choices  []string                `json:"choices,omitempty"`
	Form     any                     `json:"form,omitempty" doc:"The JSON Schema that the answer must fit."`
	Permits  []Permit                `json:"permits,omitempty" doc:"What a widening adds."`
	Budget   map[string]value.Number `json:"budget,omitempty" doc:"What a widening adds."`
	Allows   string                  `json:"allows,omitempty" doc:"What a yes would allow."`
	Since    string                  `json:"since,omitempty" doc:"What has changed since the call was held, which a yes overrides."`
	Always   bool                    `json:"always,omitempty" doc:"A permit for the same call would keep it from asking again."`

	Changes      []entry.HeldChange `json:"changes,omitempty" doc:"The first of the held changes. GET /requests/{id}/changes has all, with diffs."`
	TotalChanges int                `json:"total_changes,omitempty"`
	Replaces     string             `json:"replaces,omitempty" doc:"The request that was open until the held changes changed."`

	ApprovedBy []string  `json:"approved_by,omitempty"`
	OpenedAt   time.Time `json:"opened_at"`
	LapsesAt   time.Time `json:"lapses_at"`
}

// Reason is one thing that keeps a call from running.
type Reason struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Name    string `json:"name,omitempty" doc:"The permit, rule or meter."`
	Line    string `json:"line,omitempty" doc:"The FILE:LINE to edit."`
	Needs   string `json:"needs,omitempty" doc:"Whose approval lifts it, where not just anyone's does."`
}

// Reasons reports on the reasons of a decision in a run that issuer issued.
func Reasons(reasons []decision.Reason, issuer string) []Reason {
	rows := []Reason{}
	for _, r := range reasons {
		row := Reason{Code: string(r.Code), Message: r.Message, Name: r.Name, Line: r.Line}
		if r.Approvers != nil || r.NotIssuer {
			row.Needs = r.Needs(issuer)
		}
		rows = append(rows, row)
	}
	return rows
}

// ListedArgs is the memory of arguments, in bytes, past which a list of one tree's requests leaves out the rest.
const ListedArgs = 32 << 20

// OfRequests reports on some of a tree's open requests. It reads their arguments until those take more than room bytes.
func OfRequests(t *tree.Tree, open []*tree.Request, room int, now time.Time) []Request {
	rows := []Request{}
	for _, r := range open {
		run := t.Runs[r.Run]
		if room <= 0 && (r.Effect != nil || r.Step != "") {
			row := withoutArgs(run, r, now)
			row.ArgsLeftOut = true
			rows = append(rows, row)
			continue
		}
		row := OfRequest(run, r, now)
		room -= value.Footprint(row.Args)
		rows = append(rows, row)
	}
	return rows
}

// OfRequest reports on an open request.
func OfRequest(run *tree.Run, r *tree.Request, now time.Time) Request {
	row := withoutArgs(run, r, now)
	shown := valuesOf(r)
	fields, ok := shown.V.(map[string]any)
	if !ok || fields == nil {
		row.Args = map[string]any{}
		return row
	}
	row.Args = fields
	row.Origins = map[string][]string{}
	for name := range fields {
		row.Origins[name] = shown.Label.Field(name).All().Classes()
	}
	return row
}

// valuesOf reads the arguments of a request's call, or else its input.
func valuesOf(r *tree.Request) origin.Value {
	if r.Effect == nil {
		return r.Input()
	}
	call := r.Effect.Call()
	return origin.Value{V: call.Args, Label: call.Origins}
}

func withoutArgs(run *tree.Run, r *tree.Request, now time.Time) Request {
	row := Request{
		ID:       r.ID,
		Run:      r.Run,
		Kind:     string(r.Kind),
		Purpose:  run.Chain()[0].Purpose,
		Issuer:   run.Issuer,
		Step:     r.Step,
		Reasons:  Reasons(r.Reasons, run.Issuer),
		Question: r.Question,
		Claim:    r.Claim,
		Choices:  r.Choices,
		OpenedAt: r.Opened,
		LapsesAt: r.Lapses,
	}
	if e := r.Effect; e != nil {
		row.Effect = e.ID
		row.Op = e.Op
	}
	row.Form = r.Form.Source()
	if step := run.Steps[r.Step]; step != nil {
		row.Act = step.Act
	}
	for _, answer := range r.Answers {
		row.ApprovedBy = append(row.ApprovedBy, answer.By)
	}
	row.Always = r.Effect != nil && (r.Kind == entry.AskApproval || r.Kind == entry.AskRenewal) && r.StillAsks(run, now) == ""
	if r.State == tree.RequestOpen && r.ExpiredSinceHeld(run, now) {
		row.Since = "The grant has run out since this call was held. A yes still makes this call."
	}
	switch r.Kind {
	case entry.AskQuestion, entry.AskInDoubt, entry.AskNotice:
		// These are answered, and allow nothing.
	case entry.AskChanges:
		row.Op = operation.Apply
		row.Allows = "these changes to the real folder, exactly as they are now"
		row.Changes = r.Changes.Listed
		row.TotalChanges = r.Changes.Total
		row.Replaces = r.Changes.Replaces
	case entry.AskApproval:
		row.Allows = "this one call, with exactly these arguments"
	case entry.AskRenewal:
		if r.AboutFlood() {
			row.Allows = "the run to go on, and the permits that were suspended with it for another term"
			break
		}
		row.Allows = "this call"
		if names := renewed(r); len(names) == 1 {
			row.Allows += fmt.Sprintf(", and permit %s for another term", names[0])
		} else if names != nil {
			row.Allows += fmt.Sprintf(", and the permits %s for another term", strings.Join(names, ", "))
		}
	case entry.AskWidening:
		row.Allows = "all that these permits and amounts cover, for the rest of the run"
		row.Budget = map[string]value.Number{}
		if r.Raises() {
			row.Allows = fmt.Sprintf("%s more requests to a person, and no call", r.Widening.Budget[operation.MeterRequests])
		}
		if run.Above != nil {
			row.Allows += ", and in the runs above it"
		}
		for _, p := range r.Widening.Permits {
			row.Permits = append(row.Permits, OfPermit(p))
		}
		for meter, more := range r.Widening.Budget {
			row.Budget[meter] = more.Number()
		}
	}
	return row
}

// renewed names the permits that a yes renews.
func renewed(r *tree.Request) (names []string) {
	for _, reason := range r.Reasons {
		if reason.Renews() {
			names = append(names, reason.Name)
		}
	}
	for _, permits := range r.Renews {
		names = append(names, permits...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
