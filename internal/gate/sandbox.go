package gate

import (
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
	"behest/internal/record/tree"
)

// Folders checks that a person's role has the folders of a sandbox. Nothing that is done
// in one passes the gate, so the role must allow `files` the whole of it, with no other limit.
func Folders(tx *ledger.Tx, w *World, person string, s *act.Sandbox) error {
	role, err := people.RoleOf(tx, person)
	if s == nil || err != nil {
		return err
	}
	for op, folders := range map[string][]string{"read": slices.Concat(s.Read, s.Write), "write": s.Write, "delete": s.Write} {
		spec := &operation.Spec{Name: "files." + op, Traits: operation.Traits{Effect: operation.Irreversible}}
		if op == "read" {
			spec.Effect = operation.Read
		}
		for _, folder := range folders {
			if w.Config.Roles[role] == nil || !slices.ContainsFunc(w.Config.Roles[role].Permits, func(p *grant.Permit) bool { return p.Covers(spec) && whole(p, folder) }) {
				return problem.Forbidden.Errorf("the sandbox cannot have %s: the role %s needs a permit for %s that is limited by nothing but a path under a folder", folder, role, spec.Name)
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

// FoldersNow is [Folders] for a process that is about to start in a run. Folders are part
// of the grant, so they stop when its last permit does. A compensation gives the time of the step that it undoes.
func FoldersNow(tx *ledger.Tx, w *World, run *tree.Run, s *act.Sandbox, now time.Time) error {
	if at := run.Chain()[0].Link.Dormant(); len(s.Read)+len(s.Write) > 0 && !at.IsZero() && !now.Before(at) {
		return problem.Forbidden.Errorf("the sandbox cannot have its folders: the grant has been expired or suspended since %s", at.Format(time.RFC3339))
	}
	return Folders(tx, w, run.Issuer, s)
}
