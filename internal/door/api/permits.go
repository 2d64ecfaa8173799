package api

import (
	"behest/internal/audit/report"
	"behest/internal/auth/project"
	"behest/internal/door/api/wire"
)

func (p *Parts) permitRoutes() {
	route(p, "GET /requests/{id}/preview", "preview-request",
		"Show what an open request's call would change in a file, and the permit that the caller could add for it", p.preview)
	route(p, "GET /permits", "list-permits", "List the permits that the caller keeps for projects, or for an owner all", p.listPermits)
	route(p, "DELETE /permits/{id}", "remove-permit", "Keep a project's permit from later runs", p.removePermit)
}

func (p *Parts) preview(c caller, in *ByID) (wire.Preview, error) {
	preview, err := p.Requests.Preview(c, c.Person, in.ID)
	if err != nil {
		return wire.Preview{}, err
	}
	shown := wire.Preview{Diff: preview.Diff, NoDiff: preview.NoDiff, Free: preview.Free, ClientLeft: preview.ClientLeft}
	if preview.Permit != nil {
		shown.Permit = new(report.OfPermit(preview.Permit))
	}
	if preview.Project != nil {
		shown.Project = new(wire.Project(*preview.Project))
	}
	return shown, nil
}

func (p *Parts) listPermits(c caller, _ *none) ([]wire.ProjectPermit, error) {
	all, err := p.Projects.List(c.Person)
	if err != nil {
		return nil, err
	}
	list := []wire.ProjectPermit{}
	for _, kept := range all {
		list = append(list, projectPermit(kept))
	}
	return list, nil
}

func (p *Parts) removePermit(c caller, in *ByID) (wire.ProjectPermit, error) {
	removed, err := p.Projects.Remove(c, c.Person, in.ID)
	return projectPermit(removed), err
}

func projectPermit(kept project.Kept) wire.ProjectPermit {
	shown := wire.ProjectPermit{
		ID:      kept.ID,
		Project: wire.Project(kept.Project),
		Request: kept.Request,
		AddedAt: kept.AddedAt,
		Problem: kept.Problem,
	}
	if kept.Permit != nil {
		shown.Permit = new(report.OfPermit(kept.Permit))
	}
	return shown
}
