package wire

import "behest/internal/record/act"

// Attachment is an agent's process, about to start.
type Attachment struct {
	Command    []string `json:"command" minItems:"1" maxItems:"1000"`
	Unconfined bool     `json:"unconfined,omitempty"`
	Inherit    bool     `json:"inherit,omitempty" doc:"Give it the kept HOME and private folders that a narrower grant left."`
}

// Attached is what that process is to be given.
type Attached struct {
	Token   string      `json:"token"`
	Sandbox act.Sandbox `json:"sandbox"`
	Mounts  []Mount     `json:"mounts,omitempty" doc:"The copies of its write folders, and any kept HOME."`
	Lease   string      `json:"lease,omitempty" doc:"A file to lock, and then write a byte to. The copies are the run's while it is locked."`
	Notes   []string    `json:"notes,omitempty" doc:"What the sandbox lacks, for a person."`
}

// Mount is a folder or a file of the server's machine that a sandbox shows at another path.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	Writable bool   `json:"writable,omitempty"`
}

// Exit is how an agent's process ended.
type Exit struct {
	Code    int    `json:"code"`
	Stopped string `json:"stopped,omitempty" maxLength:"2000" doc:"Why its supervisor ended it, if that did."`

	OverTotal bool `json:"over_total,omitempty" doc:"It was ended for passing a total of its sandbox."`

	NotStarted string `json:"not_started,omitempty" maxLength:"2000" doc:"Why it could not be started, if it never was."`
	Last       bool   `json:"last,omitempty" doc:"No other agent will be attached, so the run is not to wait for one."`
}

// Supervision is what the supervisor of an agent's process asks every second.
type Supervision struct {
	Stop string `json:"stop,omitempty" doc:"Why the agent is to be ended. Absent while it may go on."`
}
