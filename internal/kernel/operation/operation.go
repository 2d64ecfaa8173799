// Package operation describes the things that connectors do, and what they give back.
// Start at [Spec] and [Result].
package operation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// Effect is how much an operation changes.
type Effect string

// The effects.
const (
	Read         Effect = "read"
	Reversible   Effect = "reversible"
	Irreversible Effect = "irreversible"
)

// Traits are what the operator says of an operation.
type Traits struct {
	Effect  Effect  `json:"effect,omitempty"`
	Outward bool    `json:"outward,omitempty"`
	Trusted []Trust `json:"trusted,omitempty"`
	Cost    []Cost  `json:"cost,omitempty"`
	// Atomic means that a call which reports an error has changed nothing.
	Atomic     bool           `json:"atomic,omitempty"`
	OnDoubt    Doubt          `json:"on_doubt,omitzero"`
	Timeout    time.Duration  `json:"timeout,omitempty"`
	OnceWithin *time.Duration `json:"once_within,omitempty"`
	// Lock names, from the arguments, a record that only one call at a time may write.
	Lock *expr.Template `json:"lock,omitempty"`
}

// Trust names a field of the result that no outsider can write, in calls that fit Args.
type Trust struct {
	Field value.Field        `json:"field"`
	Args  *constraint.Fields `json:"args,omitempty"`
}

// Cost is what one call charges to a meter.
type Cost struct {
	Amount *expr.Template `json:"amount"`
	Unit   *expr.Template `json:"unit"`
	// Units lists all that Unit may come to.
	Units []string `json:"units"`
}

// Spec is one operation, with every default filled in.
type Spec struct {
	Name string `json:"name"`
	Traits
	// Native is its effect where the operator gives it none, if its connector knows.
	Native Effect `json:"native,omitempty"`
	Domain string `json:"domain,omitempty"`
	// Price is set for a model's operation, even a free one.
	Price *Price `json:"price,omitempty"`
	// Paths names the arguments that are paths on this machine.
	Paths []string `json:"paths,omitempty"`
	// Bytes names the arguments whose bytes values are sent as their content. In any other, one is only JSON.
	Bytes []string `json:"bytes,omitempty"`
	// Bridged means that only the bridge can call it, so it is no tool.
	Bridged bool `json:"bridged,omitempty"`
	// Tool is the MCP definition, as the connector gave it.
	Tool json.RawMessage `json:"tool"`
	// Changed means that Tool differs from the definition that was accepted.
	Changed bool `json:"changed,omitempty"`

	Version     string         `json:"-"`
	Description string         `json:"-"`
	Input       *schema.Schema `json:"-"`
}

// Split cuts "bank.transfer" into connector and operation.
func Split(name string) (connector, operation string) {
	connector, operation, _ = strings.Cut(name, ".")
	return connector, operation
}

// TrustedFields lists the trusted fields of the result of a call with args.
func (s *Spec) TrustedFields(args map[string]any) (fields []value.Field) {
	for _, trust := range s.Trusted {
		if trust.Args.Check(args, nil, &constraint.Env{}) == constraint.Fits {
			fields = append(fields, trust.Field)
		}
	}
	return fields
}

// The built-in meters.
const (
	MeterCalls        = "calls"
	MeterIrreversible = "irreversible"
	MeterTokens       = "tokens"
	MeterRequests     = "requests"
)

// BuiltInMeters are unlimited unless a budget names them, and no cost may charge them.
var BuiltInMeters = []string{MeterCalls, MeterIrreversible, MeterTokens, MeterRequests}

// Charge is an amount of one meter.
type Charge struct {
	Meter  string        `json:"meter"`
	Amount value.Decimal `json:"amount"`
}

var tooMuch, _ = value.ParseDecimal("1e30")

// Amount reads something to be charged. It is never negative, and below 10^30.
func Amount(v any) (value.Decimal, error) {
	d, ok := value.AsDecimal(v)
	if !ok || d.Sign() < 0 || d.Cmp(tooMuch) >= 0 {
		return d, fmt.Errorf("%s is not an amount from 0 to below 10^30", value.Brief(v))
	}
	return d, nil
}

// Charges works out what a call costs, one charge a meter.
func (s *Spec) Charges(scope expr.Scope) ([]Charge, error) {
	charges := make([]Charge, 0, 2+len(s.Cost))
	charges = append(charges, Charge{MeterCalls, value.Int(1)})
	if s.Effect == Irreversible {
		charges = append(charges, Charge{MeterIrreversible, value.Int(1)})
	}
	for _, cost := range s.Cost {
		unit, err := cost.Unit.Fill(scope)
		if err != nil {
			return nil, err
		}
		meter, _ := unit.V.(string)
		if !slices.Contains(cost.Units, meter) {
			return nil, fmt.Errorf("the unit %s is not one of %v", value.Brief(unit.V), cost.Units)
		}
		filled, err := cost.Amount.Fill(scope)
		if err != nil {
			return nil, err
		}
		amount, err := Amount(filled.V)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(charges, func(c Charge) bool { return c.Meter == meter }); i >= 0 {
			charges[i].Amount = charges[i].Amount.Add(amount)
		} else {
			charges = append(charges, Charge{meter, amount})
		}
	}
	return charges, nil
}
