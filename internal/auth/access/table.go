package access

import "behest/internal/record/entry"

// The actions that are not routes.
const (
	// Govern is to read a run and to change its course.
	Govern Action = "govern a run"
	// Follow is only to read a run.
	Follow Action = "follow a run"
	// ListAll is to have everyone's runs in a list, a search, an export or a replay. Others have only their own.
	ListAll Action = "list everyone's runs"
	// AddBudget is to raise a run's budget in an answer.
	AddBudget Action = "add to a run's budget"
	// LiftSuspension is to add a permit that does not start suspended, in answer to a request that shows a suspension.
	LiftSuspension Action = "add a permit past a suspension"
	// RefundRoles is to have roles get their charges back by saying that a call did not happen, or to say so against its upstream's error.
	RefundRoles Action = "return a role's charges"
	// ReadHomeLog is to read the changes to configuration, people and credentials.
	ReadHomeLog Action = "read the home's log"
	// ReadMetrics is to read /metrics with a person's token.
	ReadMetrics Action = "read the metrics"
	// ReadPractice is to read a person's answers to drills.
	ReadPractice Action = "read a person's practice"
)

// Request is the action of seeing and answering a request of one kind.
func Request(kind entry.RequestKind) Action { return Action("see and answer: " + string(kind)) }

var actions = map[Action]Who{
	Govern:         Governors,
	Follow:         Governors | IssuingKey,
	ListAll:        Owner,
	AddBudget:      Governors,
	LiftSuspension: Governors,
	RefundRoles:    Owner,
	ReadHomeLog:    Owner,
	ReadMetrics:    Owner,
	ReadPractice:   Governors,

	Request(entry.AskApproval): Governors | Named | Peer,
	Request(entry.AskRenewal):  Governors | Named | Peer,
	Request(entry.AskChanges):  Governors | Named,
	Request(entry.AskWidening): Governors,
	Request(entry.AskQuestion): Governors,
	Request(entry.AskInDoubt):  Governors,
	Request(entry.AskNotice):   Owner,
}
