package wire

import (
	"time"

	"behest/internal/audit/report"
)

// Preview is what an open request's call would change, and the wider answers that the caller could give to it.
type Preview struct {
	Diff    string         `json:"diff,omitempty" doc:"From the file as it is to what the call would leave, as a unified diff."`
	NoDiff  string         `json:"no_diff,omitempty" doc:"Why a call that changes a file has no diff."`
	Permit  *report.Permit `json:"permit,omitempty" doc:"What an approval with always and this free would add. Absent where none would help."`
	Free    []string       `json:"free,omitempty"`
	Project *Project       `json:"project,omitempty" doc:"What an approval with project would keep that permit for."`

	ClientLeft bool `json:"client_left,omitempty" doc:"No client waits for this connection or model call, so it cannot be sent."`
}

// Project is one person's use of one task file in the same folders.
type Project struct {
	Person  string   `json:"person"`
	Task    string   `json:"task"`
	Folders []string `json:"folders"`
}

// ProjectPermit is a permit that each later run of a project gains.
type ProjectPermit struct {
	ID string `json:"id"`
	Project
	Permit  *report.Permit `json:"permit,omitempty"`
	Request string         `json:"request,omitempty" doc:"The request that it answered."`
	AddedAt time.Time      `json:"added_at,omitzero"`
	Problem string         `json:"problem,omitempty" doc:"Why its row is not believed. It then allows nothing."`
}
