package wire

import "time"

// Person is someone who may issue tasks and answer requests.
type Person struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Disabled bool   `json:"disabled,omitempty"`
}

// Status is the server, and who is asking.
type Status struct {
	Version   string `json:"version"`
	PID       int    `json:"pid"`
	Paused    bool   `json:"paused"`
	WhyPaused string `json:"why_paused,omitempty" doc:"Set where the server paused by itself, as a restored home does."`
	Person    Person `json:"person"`
}

// Finding is the result of one of the doctor's checks.
type Finding struct {
	Check  string `json:"check"`
	State  string `json:"state" enum:"ok,warning,failed"`
	Detail string `json:"detail"`
}

// The states of a finding, and the check of the operator's file.
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"

	ConfigCheck = "configuration"
)

// Diagnosis is all of the doctor's checks.
type Diagnosis struct {
	OK     bool      `json:"ok" doc:"No check failed."`
	Checks []Finding `json:"checks"`
}

// Secret is a credential's value.
type Secret struct {
	Secret   string `json:"secret"`
	Rotation bool   `json:"rotation,omitempty" doc:"It is a routine replacement for the same account, so no permit is suspended."`
}

// PersonWithToken is a person, with their token if it was just made.
type PersonWithToken struct {
	Person
	Token string `json:"token,omitempty"`
}

// PersonChange is what to change about a person.
type PersonChange struct {
	Role     string `json:"role,omitempty"`
	NewToken bool   `json:"new_token,omitempty"`
}

// Named is a thing that is known by its name alone.
type Named struct {
	Name string `json:"name"`
}

// Health is how a connector is doing.
type Health struct {
	Connector string    `json:"connector"`
	State     string    `json:"state" enum:"up,throttled,down"`
	Since     time.Time `json:"since,omitzero" doc:"When it went down, or its limit was last lowered."`
	Why       string    `json:"why,omitempty"`
	Next      time.Time `json:"next,omitzero" doc:"The next probe, or the end of a wait that it asked for."`
	Limit     int       `json:"limit,omitempty" doc:"The calls that it is sent at once, where Behest has lowered that."`
	InFlight  int       `json:"in_flight" doc:"From this node."`
}

// Up reports whether the connector is neither throttled nor down.
func (h Health) Up() bool { return h.State == "up" }
