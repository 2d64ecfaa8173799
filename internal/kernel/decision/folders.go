package decision

import (
	"fmt"
	"reflect"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
)

// Folders is what decides a change to a real folder, in place of permits and budgets.
type Folders struct {
	// Write lists the task's.
	Write []string
	// Stopped says why nothing more is applied without a person, if that is so.
	Stopped string
}

// passFolder judges a call for which [operation.OnFolder] holds. The task's `write` is its permit, and it costs nothing.
// Whoever approves it needs the whole folder in their role, as its issuer does while nobody has.
func (j *judge) passFolder() {
	folder, _ := j.Call.Args[operation.FolderArg].(string)
	if !slices.Contains(j.Folders.Write, folder) {
		j.deny(Reason{Code: CodeOutsideGrant, Message: "the task may not write in " + folder})
	}
	for _, approval := range j.Approvals {
		approver, known := j.People[approval.By]
		if !known || RoleLacks(approver.Link.Grant, folder, true) != "" {
			j.deny(Reason{Code: CodeOutsideRole, Message: fmt.Sprintf("the role of %s does not allow changing all of %s", approval.By, folder)})
		}
	}
	if why := j.whyHeld(folder); why != "" {
		j.askGovernors(Reason{Code: CodeHeld, Message: why})
	}
	j.passPolicy(slices.DeleteFunc(slices.Clone(j.Policy), func(rule *Rule) bool { return !rule.Names(j.Call.Op.Name) }))
}

// whyHeld says why a change to a folder needs a person who governs the run, if it does.
func (j *judge) whyHeld(folder string) string {
	held, _ := j.Call.Args[operation.HeldArg].([]any)
	switch {
	case j.Call.Op.Name == operation.Undo:
		return "only a person undoes changes"
	case j.Folders.Stopped != "":
		return j.Folders.Stopped
	case RoleLacks(j.Chain[0].Grant, folder, true) != "":
		return "the issuer's role no longer allows changing all of " + folder
	case len(held) > 0:
		return "some changes are applied only by a person"
	}
	return ""
}

// Names reports whether a rule compares `op` with this very name.
func (r *Rule) Names(op string) bool { return slices.Contains(r.When.Tested("op"), op) }

// RoleLacks names an operation of `files` that a sandbox with a folder could do the work of, and that a role
// does not allow on the whole folder with no other limit. It is empty if there is none. The role may be nil.
func RoleLacks(role *grant.Grant, folder string, writes bool) string {
	needs := []*operation.Spec{{Name: "files.read", Traits: operation.Traits{Effect: operation.Read}}}
	if writes {
		needs = append(needs,
			&operation.Spec{Name: "files.write", Traits: operation.Traits{Effect: operation.Irreversible}},
			&operation.Spec{Name: "files.delete", Traits: operation.Traits{Effect: operation.Irreversible}},
		)
	}
	for _, op := range needs {
		allows := func(p *grant.Permit) bool { return p.Covers(op) && allowsWhole(p, folder) }
		if role == nil || !slices.ContainsFunc(role.Permits, allows) {
			return op.Name
		}
	}
	return ""
}

// allowsWhole reports whether a permit allows every call on every path in a folder.
func allowsWhole(p *grant.Permit, folder string) bool {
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
