package access

import (
	"path"
	"slices"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
)

// Concerns reports whether a person may see and answer a request of some kind about an issuer's run.
// RoleAllows says whether their role allows the request's call. It is asked only if the answer depends on that.
func Concerns(p people.Person, kind, issuer string, reasons []decision.Reason, roleAllows func() (bool, error)) (bool, error) {
	action := Request(entry.RequestKind(kind))
	if action.Allows(OfRequest(p, issuer, reasons, false)) {
		return true, nil
	}
	if !action.Allows(OfRequest(p, issuer, reasons, true)) {
		return false, nil
	}
	return roleAllows()
}

// RoleNames reports whether any permit of a role, which may be nil, is about an operation.
func RoleNames(role *grant.Grant, op string) bool {
	return role != nil && slices.ContainsFunc(role.Permits, func(permit *grant.Permit) bool {
		matches, _ := path.Match(permit.Op, op)
		return matches
	})
}

// RoleAllows reports whether a person's role allows a call, arguments and cost included. What the role has
// spent so far is left out, so that a request does not come and go with it; an approval is held to that too.
func RoleAllows(call *decisioninput.Case, person string) (bool, error) {
	if err := call.Involve(person); err != nil {
		return false, err
	}
	unspent := *call.People[person].Link
	unspent.Usage = &grant.Usage{}
	unspent.Shared = map[string]value.Decimal{}
	return len(decision.RoleObjections(&call.Question, &unspent)) == 0, nil
}
