package wire

import (
	"encoding/json"

	"behest/internal/audit/report"
)

// Suspension names permits; with none it is about the whole grant.
type Suspension struct {
	Note
	Permits []string `json:"permits,omitempty" maxItems:"1000"`
}

// RenewRequest is a renewal, and what it takes off each of its permits.
type RenewRequest struct {
	Suspension
	Times int    `json:"times,omitempty" minimum:"1" maximum:"1000000000" doc:"The most uses from now on."`
	For   string `json:"for,omitempty" doc:"The longest that it lasts, such as 2h."`
	Args  string `json:"args,omitempty" maxLength:"100000" doc:"Further constraints by argument, in YAML or JSON."`
	Seen  int64  `json:"seen,omitempty" doc:"From the preview."`
}

// Renewed is a run after a renewal.
type Renewed struct {
	report.Run
	Renewal report.Renewal `json:"renewal"`
}

// Amendment gives new values of some inputs.
type Amendment struct {
	Input     map[string]json.RawMessage `json:"input,omitempty"`
	InputText map[string]string          `json:"input_text,omitempty"`
	InputDir  string                     `json:"input_dir,omitempty"`
}

// AccountEvent is word that the account behind a connector has changed.
type AccountEvent struct {
	Note
	Kind string `json:"kind" enum:"credential_reset,ownership_change,recovery,relationship_change"`
}

// AccountEventResult is what came of an account event.
type AccountEventResult struct {
	Connector string   `json:"connector"`
	Kind      string   `json:"kind"`
	Runs      []string `json:"runs" doc:"Up to 1,000 of the live runs that have permits on the connector."`
}

// Settlement says what became of a write that was left in doubt.
type Settlement struct {
	Value string `json:"value" enum:"happened,not-happened"`
}

// Revocation names permits; with none it is about the whole grant.
type Revocation struct {
	Suspension
	Compensate bool `json:"compensate,omitempty" doc:"Run the workflow's compensations first."`
}
