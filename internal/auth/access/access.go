// Package access is the one place that says who may see or do what. Each door works out how its caller
// stands to a run or a request, as a [Who], and asks [Action.Allows]. What the table does not list, nobody may do.
//
// It governs people and keys. What an agent may do is its grant, which the gate decides.
package access

import (
	"strings"

	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/problem"
)

// Who is a set of ways in which a caller can stand to something.
type Who uint16

// The ways. A caller may stand in several.
const (
	// Person is anyone with a person's token or console session.
	Person Who = 1 << iota
	// Owner is a person in the role owner.
	Owner
	// Issuer is the person in whose name a run, a key, a schedule or a drill was made.
	Issuer
	// Key is any backend's key, and IssuingKey the one that issued the run.
	Key
	IssuingKey
	// Named is a person whom a request's rule names among its approvers, by name or by role.
	Named
	// Peer is a person whose own role allows a request's very call, and who could waive one of its reasons.
	Peer
	// PermitOwner is the person, or one in the role, that a permit names as its owner.
	PermitOwner
)

// Governors answer for a run.
const Governors = Issuer | Owner

// Of is how a person stands to what issuer issued. With no issuer, it is how they stand to the home.
func Of(p people.Person, issuer string) Who {
	who := Person
	if p.Role == decision.Owner {
		who |= Owner
	}
	if issuer != "" && p.Name == issuer {
		who |= Issuer
	}
	return who
}

// OfPermit is how a person stands to a permit, whose owner may be empty, in a run that issuer issued.
func OfPermit(p people.Person, issuer, owner string) Who {
	who := Of(p, issuer)
	if owner != "" && (owner == p.Name || owner == p.Role) {
		who |= PermitOwner
	}
	return who
}

// OfRequest is how a person stands to a request with these reasons. RoleAllows says whether their role allows its call.
func OfRequest(p people.Person, issuer string, reasons []decision.Reason, roleAllows bool) Who {
	who := Of(p, issuer)
	for _, reason := range reasons {
		if !reason.Qualifies(decision.Person{Name: p.Name, Role: p.Role}, issuer) {
			continue
		}
		if reason.Approvers != nil {
			who |= Named
		}
		if roleAllows {
			who |= Peer
		}
	}
	return who
}

// Action is something that a caller may want to see or do. That of a route is its method and its path.
type Action string

// Who may take the action. It is empty for one that the table does not list.
func (a Action) Who() Who { return routes[a] | actions[a] }

// Allows reports whether a caller who stands so may take the action.
func (a Action) Allows(who Who) bool { return a.Who()&who != 0 }

// May reports whether a person may take an action on what issuer issued, or on the home if issuer is empty.
func May(p people.Person, a Action, issuer string) bool { return a.Allows(Of(p, issuer)) }

// MayGovern gives the refusal of a person who does not answer for a run.
func MayGovern(p people.Person, issuer, run string) error {
	if May(p, Govern, issuer) {
		return nil
	}
	return problem.Forbidden.Errorf("only %s or an owner may do that to %s", issuer, run)
}

// Scope is the one issuer whose runs a person may list, or empty if they may list everyone's.
func Scope(p people.Person) string {
	if May(p, ListAll, "") {
		return ""
	}
	return p.Name
}

var words = []struct {
	who  Who
	text string
}{
	{Person, "any person"},
	{Issuer, "the issuer"},
	{Owner, "owners"},
	{Named, "those whom a rule names"},
	{Peer, "those whose role allows the call"},
	{PermitOwner, "the permit's owner"},
	{Key, "any key"},
	{IssuingKey, "the key that issued the run"},
}

// String lists the ways in words.
func (w Who) String() string {
	var all []string
	for _, word := range words {
		if w&word.who != 0 {
			all = append(all, word.text)
		}
	}
	return strings.Join(all, ", ")
}
