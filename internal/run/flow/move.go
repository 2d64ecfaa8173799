package flow

import (
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Move is one thing that a run does next. Its subject has a kind only where its work is an [*Append].
type Move struct {
	entry.Subject
	Work Work
	// End gives the move that ends the step, for work that comes to an end with no entry of its own. That move is an [*Append].
	End func(*entry.Ended) Move
}

// Work is what the caller does to make a move. The types in this file are all that there are.
type Work interface{ isWork() }

// Append is an entry to record, about the move's subject.
type Append struct{ Payload any }

// Call is a call that an invocation makes.
type Call struct {
	Op   string
	Args origin.Value
}

// Invoke is an invocation that is ready for its judge, its capability, or its model's next move.
type Invoke struct{ Contract *act.Contract }

// Launch is a program to start, with the text of its file.
type Launch struct {
	Contract *act.Contract
	File     []byte
}

// Supervise is a program that has been started. Stop says that it is to be stopped.
type Supervise struct{ Stop bool }

// Spawn is a child run to start: a Task's file, or Steps that were proposed under a Plan.
type Spawn struct {
	*act.Step
	Input, Proposed origin.Value
	entry.Child
}

// Ask is a request to open.
type Ask struct{ Asked *entry.Asked }

// Withdraw is an open request to close, since its step has been stopped.
type Withdraw struct{ Request *tree.Request }

// Resume is a task's resume command to start, in a run that has no workflow and is [tree.Run.Resumable].
type Resume struct{}

func (*Append) isWork()    {}
func (*Call) isWork()      {}
func (*Invoke) isWork()    {}
func (*Launch) isWork()    {}
func (*Supervise) isWork() {}
func (*Spawn) isWork()     {}
func (*Ask) isWork()       {}
func (*Withdraw) isWork()  {}
func (*Resume) isWork()    {}

// Payload is that of the entry which the move appends, or nil if it is other work.
func (m Move) Payload() any {
	if work, ok := m.Work.(*Append); ok {
		return work.Payload
	}
	return nil
}

// value is the one value of the move that may be large, or nil.
func (m Move) value() any {
	if call, ok := m.Work.(*Call); ok {
		return call.Args.V
	}
	switch payload := m.Payload().(type) {
	case *entry.Started:
		return payload.Input.V
	case *entry.Ended:
		if payload.Result != nil {
			return payload.Result.V
		}
	}
	return nil
}

func (w *walker) add(m Move) {
	w.moves = append(w.moves, m)
	if w.part.Enough != nil {
		w.held += value.Footprint(m.value())
	}
}

// work is a move that the caller carries out for a step.
func (w *walker) work(path string, work Work) Move {
	return Move{Subject: entry.Subject{Run: w.run.ID, Step: path}, Work: work}
}

// record is a move that appends an entry.
func (w *walker) record(kind entry.Kind, path string, payload any) Move {
	m := w.work(path, &Append{Payload: payload})
	m.Kind = kind
	if ended, ok := payload.(*entry.Ended); ok && ended.Fault != nil && path != "" {
		m.Fault = ended.Fault.Kind
	}
	return m
}

func (w *walker) endStep(path string, state tree.StepState, ended *entry.Ended) Move {
	m := w.record(entry.StepEnded, path, ended)
	m.State = string(state)
	return m
}

func (w *walker) endRun(state tree.RunState, ended *entry.Ended) Move {
	m := w.record(entry.RunEnded, "", ended)
	m.State = string(state)
	return m
}

func (w *walker) skip(p place, why string) Move {
	return w.endStep(p.path, tree.StepSkipped, &entry.Ended{Note: why})
}
