// Package entry is the ledger's vocabulary. An [Entry] is in clear and is what
// gets chained and signed; every value lives in its payload, which can be erased.
// Start at [Kind], whose constants name each payload.
package entry

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/value"
)

// Format is the version of entries and payloads.
const Format = 1

// Entry is one line of a tree's history.
type Entry struct {
	Format int    `json:"v"`
	Tree   string `json:"tree"`
	Seq    int64  `json:"seq"`
	// Prev is the hash of the tree's previous entry.
	Prev string    `json:"prev,omitempty"`
	At   time.Time `json:"at"`
	Subject
	// Digest is the payload's, keyed by the tree's key.
	Digest string `json:"digest,omitempty"`
}

// Subject is what an entry is about. It holds names only, never a value.
type Subject struct {
	Kind    Kind     `json:"kind"`
	Run     string   `json:"run,omitempty"`
	Step    string   `json:"step,omitempty"`
	Effect  string   `json:"effect,omitempty"`
	Request string   `json:"request,omitempty"`
	Op      string   `json:"op,omitempty"`
	By      string   `json:"by,omitempty"`
	State   string   `json:"state,omitempty"`
	Codes   []string `json:"codes,omitempty"`
	// Act and Version name a step's contract, and Fault the kind of fault that it met.
	Act     string `json:"act,omitempty"`
	Version string `json:"version,omitempty"`
	Fault   string `json:"fault,omitempty"`
}

// Kind says what happened.
type Kind string

// The kinds, each with its payload.
const (
	RunIssued    Kind = "run.issued"    // Issued
	RunWaiting   Kind = "run.waiting"   // none
	RunTimed     Kind = "run.timed"     // Timed
	RunSignalled Kind = "run.signalled" // Signalled
	RunStopping  Kind = "run.stopping"  // Ended: it ends as State, once it has compensated
	RunResumed   Kind = "run.resumed"   // none
	RunEnded     Kind = "run.ended"     // Ended
	TreeErased   Kind = "tree.erased"   // none

	GrantWidened   Kind = "grant.widened"   // Widening
	GrantRenewed   Kind = "grant.renewed"   // Renewed
	GrantSuspended Kind = "grant.suspended" // Stopped
	GrantRevoked   Kind = "grant.revoked"   // Stopped: some permits; a whole grant ends with its run
	GrantAmended   Kind = "grant.amended"   // Amended
	GrantReceipt   Kind = "grant.receipt"   // Receipt

	CallHeld       Kind = "call.held"       // Decided
	CallDenied     Kind = "call.denied"     // Decided
	CallDeferred   Kind = "call.deferred"   // Decided, with no verdict: it waits for its upstream or a request; any intent is over
	CallIntent     Kind = "call.intent"     // Decided
	CallRedirected Kind = "call.redirected" // Decided, of where a call in flight was sent on to
	CallDropped    Kind = "call.dropped"    // Dropped: invalid, refused by a person, or lapsed
	CallDoubt      Kind = "call.doubt"      // Dropped
	CallOutcome    Kind = "call.outcome"    // Outcome
	CallLate       Kind = "call.late"       // Outcome, of a call already settled
	CallRefunded   Kind = "call.refunded"   // Refund
	CallDelivered  Kind = "call.delivered"  // none
	CallProbed     Kind = "call.probed"     // Decided, of a receipt's probe, which is no effect
	CallCounted    Kind = "call.counted"    // none: refusals that have no entry of their own; see [Subject.Counted]

	CredentialIssued Kind = "credential.issued" // plain values, of a token that a provider issued for this tree

	BytesReceived Kind = "bytes.received" // Received
	BytesPassed   Kind = "bytes.passed"   // Passed

	RequestOpened   Kind = "request.opened"   // Asked
	RequestAnswered Kind = "request.answered" // Answered
	RequestClosed   Kind = "request.closed"   // none

	StepStarted  Kind = "step.started"  // Started
	StepAdmitted Kind = "step.admitted" // Admitted
	StepNoted    Kind = "step.noted"    // Ended: what one of Behest's own tools told a model
	StepFaulted  Kind = "step.faulted"  // Ended
	StepEnded    Kind = "step.ended"    // Ended
	StepLabelled Kind = "step.labelled" // Ended: a person's note on whether its Act did right

	// These are about a program where they name a step, and otherwise about an outside agent.
	ProcessStarted Kind = "process.started" // Process
	ProcessEnded   Kind = "process.ended"   // Ended

	// The home's own tree holds these. Their payloads are plain values.
	HomeConfigured Kind = "home.configured"
	HomeOperations Kind = "home.operations"
	HomePerson     Kind = "home.person"
	HomeCredential Kind = "home.credential"
	HomeServed     Kind = "home.served"
	HomeStanding   Kind = "home.standing"
	HomeRepair     Kind = "home.repair"
	HomeProposal   Kind = "home.proposal"
	HomeEvent      Kind = "home.event"
	HomeDrilled    Kind = "home.drilled" // none
)

// HomeTree records what the operator did outside any run.
const HomeTree = "home"

// Decode reads the payload of an entry of this kind.
func (k Kind) Decode(data []byte) (any, error) {
	payload, err := k.Payload()
	if err != nil {
		return nil, err
	}
	if payload == nil {
		return nil, nil
	}
	return payload, value.Decode(data, payload)
}

// Payload gives an empty one of this kind, or nil if the kind has none.
func (k Kind) Payload() (any, error) {
	switch k {
	case RunWaiting, RunResumed, TreeErased, CallDelivered, CallCounted, RequestClosed, HomeDrilled:
		return nil, nil
	case RunIssued:
		return &Issued{}, nil
	case RunTimed:
		return &Timed{}, nil
	case RunSignalled:
		return &Signalled{}, nil
	case StepAdmitted:
		return &Admitted{}, nil
	case ProcessStarted:
		return &Process{}, nil
	case RunEnded, RunStopping, ProcessEnded, StepNoted, StepFaulted, StepEnded, StepLabelled:
		return &Ended{}, nil
	case GrantWidened:
		return &Widening{}, nil
	case GrantRenewed:
		return &Renewed{}, nil
	case GrantSuspended, GrantRevoked:
		return &Stopped{}, nil
	case GrantAmended:
		return &Amended{}, nil
	case GrantReceipt:
		return &Receipt{}, nil
	case CallHeld, CallDeferred, CallDenied, CallIntent, CallRedirected, CallProbed:
		return &Decided{}, nil
	case CallDropped, CallDoubt:
		return &Dropped{}, nil
	case CallRefunded:
		return &Refund{}, nil
	case CallOutcome, CallLate:
		return &Outcome{}, nil
	case BytesReceived:
		return &Received{}, nil
	case BytesPassed:
		return &Passed{}, nil
	case RequestOpened:
		return &Asked{}, nil
	case RequestAnswered:
		return &Answered{}, nil
	case StepStarted:
		return &Started{}, nil
	case CredentialIssued, HomeConfigured, HomeOperations, HomePerson, HomeCredential, HomeServed,
		HomeStanding, HomeRepair, HomeProposal, HomeEvent:
		return &map[string]any{}, nil
	}
	return nil, fmt.Errorf("this version does not know entries of kind %q", k)
}

// RunID is the id of a tree's first run.
func RunID(tree string) string { return "run_" + tree }

// ID is the id of a tree's nth effect ("eff"), request ("req") or child run ("run").
func ID(prefix, tree string, n int) string { return prefix + "_" + tree + "_" + strconv.Itoa(n) }

// TreeOf gives the tree that an id belongs to.
func TreeOf(id string) string {
	_, rest, _ := strings.Cut(id, "_")
	tree, _, _ := strings.Cut(rest, "_")
	return tree
}
