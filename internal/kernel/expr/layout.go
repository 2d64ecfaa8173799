package expr

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"behest/internal/kernel/value"
)

// weight is what some parts of an expression cost to evaluate once, whatever their values.
type weight struct{ steps, bytes int }

// layout says where a program must charge its meter, beside at its calls.
type layout struct {
	// once is for all that is in no loop.
	once weight
	// rounds has the weight of one round of each loop, by the id of the loop's condition.
	rounds map[int64]weight
}

func layoutOf(root ast.Expr) *layout {
	l := &layout{rounds: map[int64]weight{}}
	l.weigh(root, &l.once)
	return l
}

func (l *layout) weigh(e ast.Expr, w *weight) {
	w.steps += nodeSteps
	switch e.Kind() {
	case ast.LiteralKind:
		text, _ := e.AsLiteral().(types.String)
		w.steps += len(text) / 32
	case ast.SelectKind:
		w.steps += len(e.AsSelect().FieldName()) / 32
		l.weigh(e.AsSelect().Operand(), w)
	case ast.CallKind:
		if e.AsCall().IsMemberFunction() {
			l.weigh(e.AsCall().Target(), w)
		}
		for _, arg := range e.AsCall().Args() {
			l.weigh(arg, w)
		}
	case ast.ListKind:
		w.bytes += listBytes
		for _, item := range e.AsList().Elements() {
			w.bytes += itemBytes
			l.weigh(item, w)
		}
	case ast.MapKind:
		w.steps += 4 * nodeSteps
		w.bytes += itemBytes + value.FootprintOfObject(e.AsMap().Size())
		for _, pair := range e.AsMap().Entries() {
			l.weigh(pair.AsMapEntry().Key(), w)
			l.weigh(pair.AsMapEntry().Value(), w)
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		l.weigh(loop.IterRange(), w)
		l.weigh(loop.AccuInit(), w)
		l.weigh(loop.Result(), w)
		var round weight
		l.weigh(loop.LoopCondition(), &round)
		l.weigh(loop.LoopStep(), &round)
		l.rounds[loop.LoopCondition().ID()] = round
	default:
	}
}

// decorate has a part of a program charge its meter.
func (l *layout) decorate(part interpreter.InterpretableV2, bindings bindings) (interpreter.InterpretableV2, error) {
	call, isCall := part.(interpreter.InterpretableCall)
	switch {
	case !isCall || call.Function() == operators.NotStrictlyFalse:
	case call.Function() == keyFunction || call.Function() == indexFunction:
		return newMeteredKey(call), nil
	default:
		f, err := bindings.find(call)
		if err != nil {
			return nil, err
		}
		part = &meteredCall{InterpretableCall: call, args: call.Args(), function: f}
	}
	if round, isCondition := l.rounds[part.ID()]; isCondition {
		return &meteredRound{InterpretableV2: part, round: round}, nil
	}
	return part, nil
}

// meteredRound is a loop's condition, which CEL evaluates before each round.
type meteredRound struct {
	interpreter.InterpretableV2
	round weight
}

func (r *meteredRound) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, r.Exec)
}

func (r *meteredRound) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	m := meterOf(frame)
	m.spend(r.round.steps)
	m.reserve(r.round.bytes)
	return r.InterpretableV2.Exec(frame)
}

// The calls that [markKeys] puts around a computed key: in an object that is built, and between [ ].
const (
	keyFunction   = "@key"
	indexFunction = "@index"
)

// markKeys puts a call around each computed key, since CEL hashes a key, and may quote it in an error, outside any call.
func markKeys(tree *ast.AST) {
	build := ast.NewExprFactory()
	id := ast.MaxID(tree)
	mark := func(function string, key ast.Expr) ast.Expr {
		if key.Kind() == ast.LiteralKind {
			return key
		}
		id++
		return build.NewCall(id, function, key)
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if call := e.AsCall(); call.FunctionName() == operators.Index {
			e.SetKindCase(build.NewCall(0, operators.Index, call.Args()[0], mark(indexFunction, call.Args()[1])))
		}
		if e.Kind() != ast.MapKind {
			return
		}
		var pairs []ast.EntryExpr
		for _, pair := range e.AsMap().Entries() {
			key := mark(keyFunction, pair.AsMapEntry().Key())
			pairs = append(pairs, build.NewMapEntry(pair.ID(), key, pair.AsMapEntry().Value(), false))
		}
		e.SetKindCase(build.NewMap(0, pairs))
	}))
}

// meteredKey is one of the calls of [markKeys]. It adds nothing to the count of a [Counted].
type meteredKey struct {
	interpreter.InterpretableV2
	key interpreter.InterpretableV2
	// path is set if the key is an index that a path gives. CEL resolves that without counting it as evaluated.
	path interpreter.InterpretableAttribute
}

func newMeteredKey(call interpreter.InterpretableCall) *meteredKey {
	k := &meteredKey{InterpretableV2: call, key: call.Args()[0]}
	if call.Function() == indexFunction {
		k.path, _ = k.key.(interpreter.InterpretableAttribute)
	}
	return k
}

func (k *meteredKey) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, k.Exec)
}

func (k *meteredKey) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	key := k.compute(frame)
	meterOf(frame).describe(key)
	return key
}

func (k *meteredKey) compute(frame *interpreter.ExecutionFrame) ref.Val {
	if k.path == nil {
		return k.key.Exec(frame)
	}
	key, err := k.path.Resolve(frame)
	if err != nil {
		return types.WrapErr(err)
	}
	return k.path.Adapter().NativeToValue(key)
}
