package api

import (
	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/gate/request"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/folders"
)

func (p *Parts) changeRoutes() {
	route(p, "GET /runs/{run}/changes", "list-changes", "List what a run has changed in its folders, applied or not", p.listChanges)
	route(p, "POST /runs/{run}/apply", "apply-changes", "Apply the changes that wait", p.applyChanges)
	route(p, "POST /runs/{run}/undo", "undo-changes", "Put back what applied changes replaced", p.undoChanges)
	route(p, "GET /requests/{id}/changes", "list-request-changes", "List the changes that an open request is about", p.listRequestChanges)
	route(p, "GET /runs/{run}/inheritance", "show-inheritance",
		"Say how a run's grant is wider than the one that has its project's kept state", p.inheritance)
	route(p, "GET /kept", "list-kept", "List the copies and HOME folders that are kept between runs", p.listKept)
	route(p, "DELETE /kept/{id}", "remove-kept", "Remove what is kept for one task in its folders", p.removeKept)
}

// ChangePage selects a page of changes. It is exported since huma passes over an embedded type that is not.
type ChangePage struct {
	Offset int  `query:"offset" minimum:"0"`
	Diffs  bool `query:"diffs" doc:"Give each change's diff."`
}

type changesQuery struct {
	ByRun
	ChangePage
	Paths []string `query:"path,explode" doc:"Only these files or folders."`
	Dir   string   `query:"dir" doc:"Where a relative path starts, if that leads into a folder of the run. Otherwise it starts at each folder."`
}

func (p *Parts) listChanges(c caller, in *changesQuery) (report.Changes, error) {
	return p.Folders.List(c, c.Person, in.Run, folders.Selection{Paths: in.Paths, Dir: in.Dir}, folders.Page(in.ChangePage))
}

type requestChangesQuery struct {
	ByID
	ChangePage
}

func (p *Parts) listRequestChanges(c caller, in *requestChangesQuery) (report.Changes, error) {
	if _, err := p.showRequest(c, &in.ByID); err != nil {
		return report.Changes{}, err
	}
	return p.Folders.ListRequest(c, c.Person, in.ID, folders.Page(in.ChangePage))
}

func (p *Parts) applyChanges(c caller, in *runAndBody[*wire.Paths]) (report.Changed, error) {
	return p.Folders.Apply(c, c.Person, in.Run, folders.Selection(*optional(in.Body)))
}

func (p *Parts) undoChanges(c caller, in *runAndBody[*wire.Paths]) (report.Changed, error) {
	return p.Folders.Undo(c, c.Person, in.Run, folders.Selection(*optional(in.Body)))
}

// answerChanges takes a yes or a no that [request.Inbox.Answer] has found to be for held changes.
func (p *Parts) answerChanges(c caller, id string, answer request.Answer) (wire.Answered, error) {
	changed, err := p.Folders.Answer(c, c.Person, id, entry.Answered{Verdict: answer.Verdict, Note: answer.Note})
	if err != nil {
		return wire.Answered{}, err
	}
	state := tree.EffectDone
	switch {
	case answer.Verdict == entry.Deny:
		state = tree.EffectDenied
	case changed.Needs != "":
		state = tree.EffectWaiting
	case changed.TotalLeft > 0:
		state = tree.EffectFailed
	}
	return wire.Answered{
		ID:      id,
		Run:     changed.Run,
		State:   string(state),
		Request: changed.Request,
		Reasons: []report.Reason{},
		Changed: &changed,
	}, nil
}

func (p *Parts) inheritance(c caller, in *ByRun) (wire.Inheritance, error) {
	ways, err := p.Folders.Wider(c, in.Run)
	return wire.Inheritance{Wider: ways}, err
}

func (p *Parts) listKept(c caller, _ *none) ([]report.Kept, error) {
	return p.Folders.Kept(c.Person), nil
}

func (p *Parts) removeKept(c caller, in *ByID) (none, error) {
	return none{}, p.Folders.RemoveKept(c, c.Person, in.ID)
}
