package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// What the parts of an expression cost, in steps and in bytes.
const (
	nodeSteps = 8  // any part, each time that it may be evaluated
	readSteps = 6  // an item or a field of a variable
	itemBytes = 32 // an item of a list that is built
	listBytes = 64 // such a list, without its items
)

// meter is one evaluation. It gives CEL the variables, and charges a budget for all that CEL is about to do with them.
// CEL's own cost tracking will not serve, since it counts a call only once that has been made.
type meter struct {
	budget *work.Budget
	vars   Vars
	// read holds the variables that have been read so far. An expression has few.
	read []variable
}

type variable struct {
	name  string
	value ref.Val
}

// meterName is the variable under which the parts of a program find their meter. No expression can spell it.
const meterName = "@meter"

func meterOf(frame *interpreter.ExecutionFrame) *meter {
	m, _ := frame.ResolveName(meterName)
	return m.(*meter)
}

func (m *meter) Parent() interpreter.Activation { return nil }

func (m *meter) ResolveName(name string) (any, bool) {
	if name == meterName {
		return m, true
	}
	for _, v := range m.read {
		if v.name == name {
			return v.value, true
		}
	}
	given, found := m.vars.find(name)
	if !found {
		return nil, false
	}
	v := m.NativeToValue(given)
	m.read = append(m.read, variable{name: name, value: v})
	return v, true
}

// NativeToValue shows a value to CEL. A list or an object shows its parts through the meter too, when they are read.
func (m *meter) NativeToValue(v any) ref.Val {
	m.spend(readSteps)
	switch v := v.(type) {
	case string:
		return types.String(v)
	case value.Number:
		m.spend(2 * work.OfDigits(value.Digits(v)))
		return number(value.ParseDecimal(string(v)))
	case map[string]any:
		return types.NewStringInterfaceMap(m, v)
	case []any:
		return types.NewList(m, v)
	case ref.Val:
		return v
	}
	return types.DefaultTypeAdapter.NativeToValue(v)
}

func (m *meter) spend(steps int) { m.stopUnless(m.budget.Spend(steps)) }

func (m *meter) reserve(bytes int) { m.stopUnless(m.budget.Reserve(bytes)) }

// stopUnless ends the evaluation in CEL's own way, by a panic that it recovers. An error would not do, since || and && pass over one.
func (m *meter) stopUnless(allowed bool) {
	if !allowed {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: m.budget.Err().Error()})
	}
}
