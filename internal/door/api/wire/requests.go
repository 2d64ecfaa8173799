package wire

import (
	"encoding/json"

	"behest/internal/audit/report"
	"behest/internal/ledger/index"
)

// Note is what a person adds to an answer, for the agent and the record.
type Note struct {
	Note string `json:"note,omitempty" maxLength:"10000"`
}

// Approval is a yes, and what it adds to the grant.
type Approval struct {
	Note
	Always  bool     `json:"always,omitempty" doc:"Add a permit for the same call."`
	Project bool     `json:"project,omitempty" doc:"As always, and keep the permit for the issuer's later runs of this task in this folder."`
	Free    []string `json:"free,omitempty" doc:"The arguments that it leaves open."`
	Permits *File    `json:"permits,omitempty" doc:"Written permits to add."`
	Times   int      `json:"times,omitempty" minimum:"1" doc:"The most uses of each added permit."`
	For     string   `json:"for,omitempty" doc:"How long each added permit lasts, such as 2h."`
}

// Answer is a reply to a question, or word of a call in doubt.
type Answer struct {
	Note
	Value  json.RawMessage `json:"value"`
	Result json.RawMessage `json:"result,omitempty" doc:"What a call in doubt gave, if it happened."`
}

// Answered is what came of an answer.
type Answered struct {
	ID      string          `json:"id"`
	Run     string          `json:"run"`
	State   string          `json:"state" enum:"done,failed,waiting,denied,in_doubt" doc:"That of the call, if the request was about one."`
	Effect  string          `json:"effect,omitempty"`
	Request string          `json:"request,omitempty" doc:"The request that is now open, if the call still waits."`
	Reasons []report.Reason `json:"reasons"`
	Error   string          `json:"error,omitempty" doc:"What a call that failed said."`
	Kept    string          `json:"kept,omitempty" doc:"The id of the permit that was kept for the project."`
	Changed *report.Changed `json:"changed,omitempty" doc:"What came of the answer to a request of kind changes."`
}

// Inbox is the open requests that the caller may answer, in brief.
type Inbox struct {
	Open     int              `json:"open"`
	Stamp    string           `json:"stamp" doc:"It changes when a request opens, closes or gains an approval."`
	Offset   int              `json:"offset"`
	Requests []index.Headline `json:"requests" doc:"Oldest first."`
}
