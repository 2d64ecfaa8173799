package expr

import (
	"fmt"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// meteredCall evaluates a call's arguments, and makes the call once its price is paid.
type meteredCall struct {
	interpreter.InterpretableCall
	args     []interpreter.InterpretableV2
	function function
}

func (c *meteredCall) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.Exec(frame)
		if types.IsError(args[i]) {
			return args[i]
		}
	}
	m := meterOf(frame)
	result := c.function(m, args)
	if types.IsError(result) {
		m.spend(errorSteps)
	}
	if counter := frame.CostTracker(); counter != nil {
		counter.EvalVarArgs(frame, c.ID(), c, args, result)
	}
	return result
}

// errorSteps is the cost of wording an error, which the expression may pass over.
const errorSteps = 100

// function charges a meter for a call, and makes it.
type function func(m *meter, args []ref.Val) ref.Val

// bindings holds CEL's implementation of each function and overload, by its name or id.
type bindings map[string]*functions.Overload

// find refuses a function that has no price, so that none which a later CEL brings can go uncharged.
func (b bindings) find(call interpreter.InterpretableCall) (function, error) {
	name := call.Function()
	binding := b[call.OverloadID()]
	if binding == nil {
		binding = b[name]
	}
	stock := func(args []ref.Val) ref.Val { return invoke(name, binding, args) }
	if own, replaced := replacements[name]; replaced {
		return func(m *meter, args []ref.Val) ref.Val {
			if result, applies := own(m, args); applies {
				return result
			}
			return stock(args)
		}, nil
	}
	price, priced := prices[name]
	if !priced {
		return nil, fmt.Errorf("the function %s is not available", name)
	}
	return func(m *meter, args []ref.Val) ref.Val {
		price(m, args)
		return stock(args)
	}, nil
}

// invoke calls a binding as CEL's interpreter does.
func invoke(name string, binding *functions.Overload, args []ref.Val) ref.Val {
	switch {
	case binding == nil || (binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait)):
		if receiver, receives := args[0].(traits.Receiver); receives {
			return receiver.Receive(name, "", args[1:])
		}
	case len(args) == 1 && binding.Unary != nil:
		return binding.Unary(args[0])
	case len(args) == 2 && binding.Binary != nil:
		return binding.Binary(args[0], args[1])
	case binding.Function != nil:
		return binding.Function(args...)
	}
	return types.NewErr("no such overload: %s", name)
}
