package entry

import (
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// Call is a call as it is checked, shown and sent.
type Call struct {
	Args    map[string]any `json:"args"`
	Origins *origin.Label  `json:"origins,omitempty"`
	// Key is the caller's own name for the call.
	Key string `json:"key,omitempty"`
	// Claim is what the agent said about it.
	Claim string `json:"claim,omitempty"`
	// Verifies is the call in doubt that this read is to settle, on the operator's authority.
	Verifies string `json:"verifies,omitempty"`
	// Approvals are those with which a change to a folder is proposed, since such a call is never held.
	Approvals []decision.Approval `json:"approvals,omitempty"`
}

// Excerpt is what is kept of a denied call that is too large to keep whole.
type Excerpt struct {
	// Text is how the arguments begin, and Size how many bytes they have, in JSON.
	Text string `json:"text"`
	Size int    `json:"size"`
	// Digest is the same for identical calls.
	Digest string `json:"digest"`
	Key    string `json:"key,omitempty"`
	Claim  string `json:"claim,omitempty"`
}

// Decided is a decision, with the versions of all that it depended on.
type Decided struct {
	// Call is in the first entry about an effect only.
	Call *Call `json:"call,omitempty"`
	// Excerpt stands in for Call in the denial of a large call, which therefore cannot be decided again.
	Excerpt *Excerpt `json:"excerpt,omitempty"`
	decision.Decision
	// Rules is the version of the rules that decided it. The first release recorded none.
	Rules int `json:"rules,omitempty"`
	// Afresh marks a call in doubt that is decided as a new call. Its earlier sends keep their charges and their approvals.
	Afresh bool `json:"afresh,omitempty"`
	// Kept marks the deferral of a call that did reach its upstream. That send keeps its charges and its approvals.
	Kept bool `json:"kept,omitempty"`
	// HeldAt is the time by which `expires` and `idle` were judged, for an approved call.
	HeldAt time.Time `json:"held_at,omitzero"`
	// After is the tree's last entry when it was made. The answer that led to it may be recorded in between.
	After int64 `json:"after"`
	// Act is the one in whose name a probe was made.
	Act string `json:"act,omitempty"`
	// Shared is what all trees had spent of each limit of each role involved.
	Shared map[string]map[string]value.Decimal `json:"shared,omitempty"`
	// Config is the version of the operator's file, which holds policy and roles.
	Config string `json:"config"`
	// Roles gives the role that each person involved then had.
	Roles map[string]string `json:"roles"`
	// Grant is the entry that last changed the run's grant.
	Grant     int64            `json:"grant"`
	Operation string           `json:"operation"`
	Effect    operation.Effect `json:"effect"`
	// Deadline and IdempotencyKey are set in an intent.
	Deadline       time.Time `json:"deadline,omitzero"`
	IdempotencyKey string    `json:"idempotency_key,omitempty"`
	// Carrier is how that key was sent, if it was. Holds says that the call took a lock, or a place under its connector's limit.
	Carrier string `json:"carrier,omitempty"`
	Holds   bool   `json:"holds,omitempty"`
}

// Dropped says why a call will not be sent, or has no outcome.
type Dropped struct {
	Reasons []decision.Reason `json:"reasons"`
	// Next is when a doubt is to be taken up.
	Next time.Time `json:"next,omitzero"`
}

// Outcome is what came of an intent.
type Outcome struct {
	Result operation.Result `json:"result"`
	// Void means that the call is known not to have happened, so its charges return.
	Void bool `json:"void,omitempty"`
	// RolesKeep means that only a person who is no owner says so, and so nothing returns to any role.
	RolesKeep bool `json:"roles_keep,omitempty"`
	// Unproven marks the error of a write that cost something or was approved, and that may have been carried out all the same.
	Unproven bool `json:"unproven,omitempty"`
	// Recharged is what a late success charges, where its send was thought not to have happened.
	Recharged *Charged `json:"recharged,omitempty"`

	Trusted []value.Field `json:"trusted,omitempty"`
	// Provenance is that of the result but for its trusted fields. AsOf is how old it is, if older than the entry.
	operation.Provenance
	AsOf time.Time `json:"as_of,omitzero"`
	// Unused is what returns of a reservation.
	Unused []operation.Charge `json:"unused,omitempty"`
	// VerifiedBy is the read which showed that the call happened.
	VerifiedBy string `json:"verified_by,omitempty"`
}

// Refund is an owner's word that the sends of a settled call which are not known to have happened did not.
type Refund struct {
	// Charges is what the task gets back by it, and Sent when the last of those sends was charged.
	Charges []operation.Charge `json:"charges,omitempty"`
	Sent    time.Time          `json:"sent"`
}

// Charged is what one send costs, and the links that bear it.
type Charged struct {
	Charges []operation.Charge `json:"charges"`
	Uses    []decision.Use     `json:"uses"`
}
