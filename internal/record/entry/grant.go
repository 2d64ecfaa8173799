package entry

import (
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// Widening is more permits and budget.
type Widening struct {
	Permits []*grant.Permit          `json:"permits,omitempty"`
	Budget  map[string]value.Decimal `json:"budget,omitempty"`
	// Term is when the grant was last renewed. The added permits share that term.
	Term time.Time `json:"term,omitzero"`
}

// Stopped names the permits that are suspended or revoked. Whole means that the grant itself is suspended.
type Stopped struct {
	Permits []string `json:"permits"`
	Whole   bool     `json:"whole,omitempty"`
	Why     string   `json:"why"`
}

// Renewed restarts the clocks of named permits. Each of Narrowed replaces the permit of its name.
type Renewed struct {
	Permits  []string        `json:"permits"`
	Narrowed []*grant.Permit `json:"narrowed,omitempty"`
	// Shown is what the person was told had changed.
	Shown []string `json:"shown,omitempty"`
	Note  string   `json:"note,omitempty"`
}

// Amended is what a run's task comes to with other inputs.
type Amended struct {
	Purpose string           `json:"purpose"`
	Grant   *grant.Grant     `json:"grant"`
	Policy  []*decision.Rule `json:"policy,omitempty"`
	Origins *origin.Label    `json:"origins,omitempty"`
	Why     string           `json:"why"`
}

// Notice is an account event on a connector, or else the disabling of a person. Source says who or what told of it.
type Notice struct {
	Connector string `json:"connector,omitempty"`
	Person    string `json:"person,omitempty"`
	Kind      string `json:"kind"`
	Source    string `json:"source"`
}

// Receipt is what is known of the end of a grant, or of some of its permits. A later one of the same Number replaces it.
type Receipt struct {
	Number   int       `json:"number"`
	Run      string    `json:"run"`
	Permits  []string  `json:"permits,omitempty"`
	Cause    string    `json:"cause"`
	By       string    `json:"by,omitempty"`
	At       time.Time `json:"at"`
	Findings []Finding `json:"findings"`
	// Retry is when a provider is next to be asked, after Tries rounds.
	Retry time.Time `json:"retry,omitzero"`
	Tries int       `json:"tries,omitempty"`
}

// Finding is what became of one thing, named by About, on one of a receipt's paths.
type Finding struct {
	Path   string    `json:"path"`
	About  string    `json:"about,omitempty"`
	Result string    `json:"result"`
	Detail string    `json:"detail"`
	Op     string    `json:"op,omitempty"`
	At     time.Time `json:"at"`
}
