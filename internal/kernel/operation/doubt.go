package operation

import (
	"time"

	"behest/internal/kernel/expr"
)

// The policies for a call in doubt.
const (
	DoubtAsk           = "ask"
	DoubtSafe          = "safe"
	DoubtKeyed         = "keyed"
	DoubtVerify        = "verify"
	DoubtCompensate    = "compensate"
	DoubtIndeterminate = "indeterminate"
)

// Doubt says what happens to an intent with no outcome.
type Doubt struct {
	Policy string `json:"policy"`

	// Keyed: the Header or the Arg that carries the key, which the provider remembers for Window.
	Header string        `json:"header,omitempty"`
	Arg    string        `json:"arg,omitempty"`
	Window time.Duration `json:"window,omitempty"`

	// Verify: the read to make, the Test of its result, and the call's Result if it happened.
	Op     string         `json:"op,omitempty"`
	Args   *expr.Template `json:"args,omitempty"`
	Test   *expr.Expr     `json:"test,omitempty"`
	Result *expr.Template `json:"result,omitempty"`
	Settle time.Duration  `json:"settle,omitempty"`
}

// Carrier says how the key travels, or is empty if it does not.
func (d Doubt) Carrier() string {
	if d.Arg != "" {
		return "argument " + d.Arg
	}
	return d.Header
}
