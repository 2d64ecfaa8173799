package wire

import (
	"encoding/json"

	"behest/internal/audit/report"
)

// IssueRequest asks for a run.
type IssueRequest struct {
	Task
	Key    string `json:"key,omitempty" maxLength:"1000" doc:"The same person and key give the same run. With another task or other inputs, the key is refused."`
	Agent  bool   `json:"agent,omitempty" doc:"An outside agent is to drive the run."`
	Attach bool   `json:"attach,omitempty" doc:"With agent: its process will be attached, so give no token now."`

	Profile string `json:"profile,omitempty" pattern:"^[a-z0-9-]*$" maxLength:"255" doc:"Kept state and permits go by this, not the file."`
}

// IssuedRun is a run as it was issued.
type IssuedRun struct {
	report.Run
	URL     string `json:"url,omitempty" doc:"Where the run's agent connects."`
	Token   string `json:"token,omitempty" doc:"The agent's bearer token."`
	Warning string `json:"warning,omitempty"`
}

// EndRequest is what a person says as they end a run.
type EndRequest struct {
	Output json.RawMessage `json:"output,omitempty" doc:"With finish."`
	Note   string          `json:"note,omitempty" maxLength:"10000" doc:"With cancel."`
	Force  bool            `json:"force,omitempty" doc:"With cancel: end at once, and run no compensation."`
}

// Signal is an outside event.
type Signal struct {
	Name string          `json:"name"`
	Data json.RawMessage `json:"data,omitempty"`
	Key  string          `json:"key,omitempty" maxLength:"1000" doc:"In one run, the same key is the same signal."`
}
