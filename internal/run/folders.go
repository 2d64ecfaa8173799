package run

import (
	"context"
	"reflect"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
	"behest/internal/upstream"
)

// checkFolders checks that a person's role has the folders of a sandbox. Nothing that is done
// in one passes the gate, so the role must allow `files` the whole of it, with no other limit.
func checkFolders(tx *ledger.Tx, set *upstream.Set, person string, s *act.Sandbox) error {
	role, err := people.RoleOf(tx, person)
	if s == nil || err != nil {
		return err
	}
	var permits []*grant.Permit
	if set.Config.Roles[role] != nil {
		permits = set.Config.Roles[role].Permits
	}
	needs := []struct {
		op      string
		effect  operation.Effect
		folders []string
	}{
		{"files.read", operation.Read, s.Folders()},
		{"files.write", operation.Irreversible, slices.Concat(s.Write, s.Direct)},
		{"files.delete", operation.Irreversible, slices.Concat(s.Write, s.Direct)},
	}
	for _, need := range needs {
		spec := &operation.Spec{Name: need.op, Traits: operation.Traits{Effect: need.effect}}
		for _, folder := range need.folders {
			if !slices.ContainsFunc(permits, func(p *grant.Permit) bool { return p.Covers(spec) && whole(p, folder) }) {
				const format = "the sandbox cannot have %s: the role %s needs a permit for %s that is limited by nothing but a path under a folder"
				return problem.Forbidden.Errorf(format, folder, role, need.op)
			}
		}
	}
	return nil
}

// whole reports whether a permit allows every call on every path in a folder.
func whole(p *grant.Permit, folder string) bool {
	if p.Ask || p.When != nil || p.Via != nil || p.Times > 0 || p.Sum != nil {
		return false
	}
	open := true
	p.Args.Walk(func(c *constraint.Constraint) {
		plain := constraint.Constraint{Optional: c.Optional}
		if c == p.Args.Find("path") {
			plain.Under = c.Under
			open = open && (&constraint.Fields{Rest: &plain}).Check(map[string]any{"path": folder}, nil, &constraint.Env{}) == constraint.Fits
		}
		open = open && reflect.DeepEqual(*c, plain)
	})
	return open && (p.Args == nil || p.Args.Find("path") != nil || p.Args.Rest != nil)
}

// checkFoldersNow is [checkFolders] for a process that is about to start in a run. Folders are part
// of the grant, so they stop when its last permit does. A compensation gives the time of the step that it undoes.
func checkFoldersNow(tx *ledger.Tx, set *upstream.Set, run *tree.Run, s *act.Sandbox, now time.Time) error {
	if at := run.Chain()[0].Link.Dormant(); hasFolders(s) && !at.IsZero() && !now.Before(at) {
		return problem.Forbidden.Errorf("the sandbox cannot have its folders: the grant has been expired or suspended since %s",
			at.Format(time.RFC3339))
	}
	return checkFolders(tx, set, run.Issuer, s)
}

func hasFolders(s *act.Sandbox) bool { return len(s.Folders()) > 0 }

// checkSandbox refuses work that needs a sandbox where there is none.
func (c *Coordinator) checkSandbox(ctx context.Context) error {
	if c.sandboxed.Load() {
		return nil
	}
	if err := sandbox.Probe(ctx); err != nil {
		return problem.Conflict.Errorf("the task needs a sandbox: %w", err)
	}
	c.sandboxed.Store(true)
	return nil
}

// CheckFolders refuses at issue what would be refused at each start.
func (c *Coordinator) CheckFolders(ctx context.Context, by people.Person, s *act.Sandbox) error {
	if s == nil {
		return nil
	}
	set := c.upstreams.Current()
	err := c.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error { return checkFolders(tx, set, by.Name, s) })
	if err != nil {
		return err
	}
	if _, err := process.Spec(*s, c.host.Home, nil); err != nil {
		return problem.Usage.Errorf("%w", err)
	}
	return nil
}
