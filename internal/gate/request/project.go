package request

import (
	"context"
	"fmt"
	"slices"

	"behest/internal/auth/project"
	"behest/internal/kernel/grant"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

// project gives what "always for this project" would keep a permit for, or says why this answer cannot do that.
func (a *answering) project() (project.Project, error) {
	r := a.request
	p, ok := project.Of(a.run.Issuer, a.run.Issued)
	switch {
	case r.Effect == nil || r.Kind != entry.AskApproval:
		return p, problem.Usage.Errorf("--project needs a request for the approval of a call")
	case !ok:
		return p, problem.Usage.Errorf("%s has no project: only a run that a person issues from a task file has one", a.run.ID)
	case a.by.Name != a.run.Issuer:
		return p, problem.Forbidden.Errorf("only %s can keep a permit for their own later runs", a.run.Issuer)
	case a.Permits != nil || a.Times > 0 || a.For > 0:
		return p, problem.Usage.Errorf("--project takes no --permit, --times or --for; write such a permit into the task")
	}
	if why := r.StillAsks(a.run, a.tx.Now); why != "" {
		return p, problem.Usage.Errorf("--project would change nothing, since no permit lifts this: %s. Approve the one call without it", why)
	}
	return p, nil
}

// keeping is a permit that an answer is to keep for a project.
type keeping struct {
	project project.Project
	permit  *grant.Permit
}

// toKeep gives what the answer keeps, or nil.
func (a *answering) toKeep() (*keeping, error) {
	if !a.Project {
		return nil, nil
	}
	p, err := a.project()
	if err != nil {
		return nil, err
	}
	effect := a.request.Effect
	return &keeping{project: p, permit: grant.Pin(effect.Op, effect.Call().Args, a.free())}, nil
}

func (a *answering) free() []string { return slices.Compact(slices.Sorted(slices.Values(a.Free))) }

// keep stores the permit once the run has gained it. The yes is on record by then, so this goes on if the caller leaves.
func (in *Inbox) keep(ctx context.Context, k *keeping, request string) (id string, err error) {
	id, err = in.projects.Add(context.WithoutCancel(ctx), k.project, k.permit, request)
	if err != nil {
		return "", fmt.Errorf("%s is approved and its run has the permit, but later runs will not: %w", request, err)
	}
	return id, nil
}
