package act

import (
	"slices"
	"time"

	"behest/internal/kernel/expr"
)

// Program is the runner that starts an executable in a fresh sandbox.
type Program struct {
	// Command comes before the path of the File or the Script, if there is one.
	Command []string `json:"command,omitempty"`
	File    []byte   `json:"file,omitempty"`
	Name    string   `json:"name,omitempty"`
	// Script is text that the invocation's input supplies. It gets none of the task's folders.
	Script *expr.Template `json:"script,omitempty"`
	// Pinned means that the task gives the digest of File.
	Pinned bool `json:"pinned,omitempty"`
	// Tools names those of Behest's own that it gets besides behest_grant and behest_wait.
	Tools []string `json:"tools,omitempty"`
}

// Sandbox is all of the machine that a task's programs and agents see. A limit of zero is the default.
type Sandbox struct {
	Read  []string          `json:"read,omitempty"`
	Write []string          `json:"write,omitempty"`
	Env   map[string]string `json:"env,omitempty"`

	// A process gets a copy of each Write folder. These say what is in it, and what comes back. The patterns are relative to each.
	Apply   string   `json:"apply,omitempty" doc:"With ask, every change waits for a person."`
	Hide    []string `json:"hide,omitempty"`
	Private []string `json:"private,omitempty"`
	Only    []string `json:"only,omitempty"`
	// Direct folders are the real ones, and what is done in them is not recorded.
	Direct []string `json:"direct,omitempty"`
	Ports  []int    `json:"ports,omitempty"`
	Home   string   `json:"home,omitempty" doc:"With project, HOME is kept between runs."`

	Memory    int64         `json:"memory,omitempty" doc:"In bytes."`
	Disk      int64         `json:"disk,omitempty" doc:"In bytes."`
	CPU       time.Duration `json:"cpu,omitempty"`
	Processes int           `json:"processes,omitempty"`
}

// The values of a sandbox's Apply and Home that are not the default.
const (
	ApplyAsk    = "ask"
	HomeProject = "project"
)

// Folders lists all that a sandbox is given. It may be called on nil.
func (s *Sandbox) Folders() []string {
	if s == nil {
		return nil
	}
	return slices.Concat(s.Read, s.Write, s.Direct)
}
