// Package why accounts for one effect from its tree's entries alone. [Cache.Explain] gives
// an [Explanation], whose JSON is public; [Explanation.Outline] and [Explanation.DOT] draw it. It only reads.
package why

import (
	"encoding/json"
	"time"

	"behest/internal/audit/report"
	"behest/internal/kernel/value"
)

// Who can ask for an effect.
const (
	ByAct      = "act"
	ByAgent    = "agent"
	ByVerifier = "verifier"
)

// Explanation is why an effect was asked for, what let it through or stopped it, and what came of it.
type Explanation struct {
	Effect string    `json:"effect"`
	Op     string    `json:"op" doc:"Empty if the call named no known operation."`
	State  string    `json:"state"`
	Run    string    `json:"run"`
	Step   string    `json:"step,omitempty"`
	Entry  int64     `json:"entry" doc:"The first one about it."`
	At     time.Time `json:"at"`
	Erased bool      `json:"erased" doc:"Its run's payloads are gone, so only names, states and times are given."`

	AskedBy  string      `json:"asked_by,omitempty" enum:"act,agent,verifier"`
	Args     []Datum     `json:"args" doc:"Null if the call was dropped before its arguments were recorded."`
	Excerpt  *Excerpt    `json:"excerpt,omitempty" doc:"It stands in for the arguments of a denied call that was too large to keep."`
	Claim    string      `json:"claim,omitempty" doc:"The agent's own words, which nothing has checked."`
	Verifies string      `json:"verifies,omitempty" doc:"The effect in doubt that this read was to settle."`
	Undoes   string      `json:"undoes,omitempty" doc:"The step that it compensates."`
	Act      *Invocation `json:"act,omitempty" doc:"The Act that asked, or the offered Act that an agent called."`

	Decisions  []Decision  `json:"decisions"`
	Capability *Capability `json:"capability,omitempty"`
	Workflow   []Frame     `json:"workflow" doc:"Its own run, then each above it."`
	Mandate    Mandate     `json:"mandate"`
	Events     []Event     `json:"events" doc:"What came of it, in order."`

	Sources   []Source `json:"sources" doc:"Each entry that an origin names, once, nearest first."`
	Truncated bool     `json:"truncated" doc:"Some sources, fields or events are left out for size; the log has them."`
}

// Datum is an argument or an input, or one field of it where its fields' origins differ.
type Datum struct {
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value,omitempty" doc:"Absent if it is over 4 KiB."`
	Brief     string          `json:"brief"`
	Origins   []Origin        `json:"origins"`
	DecidedBy []Origin        `json:"decided_by"`
}

// Origin is a class, with the oldest entry that supplied a part of that class.
type Origin struct {
	Class string `json:"class"`
	Entry int64  `json:"entry"`
}

// Source is an entry that supplied or chose a value.
type Source struct {
	Entry   int64       `json:"entry"`
	Kind    string      `json:"kind" enum:"task,effect,model,answer,signal,agent,program,policy"`
	At      time.Time   `json:"at"`
	Run     string      `json:"run"`
	Step    string      `json:"step,omitempty"`
	Effect  string      `json:"effect,omitempty"`
	Op      string      `json:"op,omitempty"`
	By      string      `json:"by,omitempty"`
	Summary string      `json:"summary"`
	Args    []Datum     `json:"args,omitempty" doc:"Those of the call that gave it."`
	Act     *Invocation `json:"act,omitempty" doc:"The model Act that gave it."`
}

// Invocation is one attempt of an Act.
type Invocation struct {
	Name      string     `json:"name" doc:"Empty for a call that is written in its step."`
	Version   string     `json:"version"`
	Runner    string     `json:"runner" enum:"call,compute,pick,model,person,program"`
	Attempt   int        `json:"attempt" doc:"Counts from 1."`
	Line      string     `json:"line,omitempty"`
	Entry     int64      `json:"entry"`
	Input     []Datum    `json:"input"`
	DecidedBy []Origin   `json:"decided_by" doc:"What chose its branch."`
	Read      []int64    `json:"read,omitempty" doc:"The entries of the results and answers that its model or program had been given."`
	Model     *ModelName `json:"model,omitempty"`
	Admission []Test     `json:"admission" doc:"Each part that its contract has, in order."`
	Refusal   string     `json:"refusal,omitempty" doc:"Why it was not admitted."`
}

// ModelName says which model answered.
type ModelName struct {
	Connector string `json:"connector"`
	Name      string `json:"name,omitempty" doc:"As the provider gave it; absent until it has answered."`
}

// Test is one part of an admission.
type Test struct {
	Check  string     `json:"check" enum:"schema,origins,rules,judge"`
	Result string     `json:"result" enum:"passed,refused,undecided"`
	Terms  []string   `json:"terms,omitempty" doc:"What the contract asks."`
	Effect string     `json:"effect,omitempty" doc:"The judge's call."`
	Model  *ModelName `json:"model,omitempty"`
	Reason string     `json:"reason,omitempty" doc:"The judge's own words."`
}

// Decision is one decision of the gate.
type Decision struct {
	Entry      int64           `json:"entry"`
	On         string          `json:"on" enum:"call,resend,redirect"`
	Verdict    string          `json:"verdict" enum:"allow,ask,deny"`
	Links      []PermitUse     `json:"links" doc:"How an allowed call passed each link of its chain."`
	Reasons    []report.Reason `json:"reasons"`
	Waived     []report.Reason `json:"waived"`
	ApprovedBy []string        `json:"approved_by"`
	Balances   []Balance       `json:"balances"`
	Config     string          `json:"config" doc:"The version of the operator's file."`
}

// PermitUse is the permit that a call was charged to in one link.
type PermitUse struct {
	Link    string `json:"link"`
	Level   string `json:"level" enum:"role,grant,capability"`
	Permit  string `json:"permit,omitempty" doc:"Absent where only an approval, or a first send, let it through."`
	Line    string `json:"line,omitempty"`
	Why     string `json:"why,omitempty"`
	AddedBy string `json:"added_by,omitempty"`
}

// Balance is one limit as a decision saw it, before the call.
type Balance struct {
	Link   string       `json:"link"`
	Meter  string       `json:"meter"`
	Spent  value.Number `json:"spent"`
	Max    value.Number `json:"max"`
	Charge value.Number `json:"charge"`
}

// Capability is what the invocation itself could do.
type Capability struct {
	ID      string          `json:"id"`
	OneCall bool            `json:"one_call" doc:"It permits exactly this call, once."`
	Permits []report.Permit `json:"permits,omitempty" doc:"As they were minted."`
	Budget  []report.Meter  `json:"budget,omitempty"`
}

// Frame is one run on the way from the effect to its mandate.
type Frame struct {
	Run        string `json:"run"`
	Kind       string `json:"kind" enum:"root,task,plan,delegation,offered_act"`
	Step       string `json:"step,omitempty" doc:"The step that made the call, or started the run below."`
	Line       string `json:"line,omitempty" doc:"That step's FILE:LINE."`
	Purpose    string `json:"purpose"`
	Proposer   string `json:"proposer,omitempty" doc:"The Act that proposed its steps."`
	For        string `json:"for,omitempty" doc:"The agent's call that it carries out."`
	Unconfined bool   `json:"unconfined,omitempty"`
}

// Mandate is the person's decision that it all stems from.
type Mandate struct {
	Issuer   string    `json:"issuer"`
	Role     string    `json:"role,omitempty" doc:"When the call was decided; absent if it never was."`
	Via      string    `json:"via,omitempty" doc:"The key or schedule that issued it in their name."`
	Purpose  string    `json:"purpose,omitempty"`
	File     string    `json:"file,omitempty"`
	IssuedAt time.Time `json:"issued_at"`
}

// Event is one entry in what came of an effect.
type Event struct {
	Entry   int64     `json:"entry"`
	At      time.Time `json:"at"`
	What    string    `json:"what" enum:"held,denied,dropped,sent,resent,redirected,doubt,asked,answered,closed,verification,outcome,late_outcome,refunded,deferred,started,call,ended,compensation"`
	State   string    `json:"state,omitempty"`
	Codes   []string  `json:"codes,omitempty"`
	By      string    `json:"by,omitempty"`
	Request string    `json:"request,omitempty"`
	Step    string    `json:"step,omitempty" doc:"A compensation's."`
	Effect  string    `json:"effect,omitempty" doc:"Another one: a verifying read, or a call of an offered Act or a compensation."`
	Op      string    `json:"op,omitempty"`
	Summary string    `json:"summary,omitempty"`
}

// Excerpt is what was kept of a denied call's arguments.
type Excerpt struct {
	Text   string `json:"text" doc:"How they begin, in JSON."`
	Size   int    `json:"size" doc:"How many bytes they had."`
	Digest string `json:"digest" doc:"The same for identical calls."`
}
