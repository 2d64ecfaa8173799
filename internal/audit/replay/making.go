package replay

import (
	"errors"
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/task"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
	"behest/internal/run/runner"
)

// comparison is how a move came out. Detail is empty if that is as recorded.
type comparison struct {
	replayed, detail string
	// payload is what the entry would hold now, where a change can alter that without the work differing.
	payload any
}

// making works a move out to its entry, as the coordinator does, and holds that against the record.
type making struct {
	*player
	line  *line
	run   *tree.Run
	move  flow.Move
	epoch *epoch
	// down is a connector that is taken to be out of reach, or "*" for all.
	down string

	// consulted says that the move depends on the epoch, and reached lists the connectors that it asked.
	consulted bool
	reached   []string
}

func (m *making) setting() task.Env {
	s := m.player.setting(m.epoch, m.line.At)
	catalog := s.Catalog
	m.consulted = true
	s.Catalog = func(connector string) ([]*operation.Spec, map[string]string, error) {
		if !slices.Contains(m.reached, connector) {
			m.reached = append(m.reached, connector)
		}
		if m.down == connector || m.down == "*" {
			return nil, nil, errors.New("it was out of reach")
		}
		return catalog(connector)
	}
	return s
}

func (m *making) turn(contract *act.Contract) *runner.Turn {
	return &runner.Turn{Tree: m.tree, Run: m.run, State: m.run.Steps[m.move.Step], Contract: contract, Setting: m.setting()}
}

func (m *making) make(work any) comparison {
	l := m.line
	switch work := work.(type) {
	case *flow.Append:
		return m.entry(m.move.Kind, m.move.State, work.Payload)
	case *flow.Ask:
		return m.make(work.Asked)
	case *flow.Invoke:
		return m.make(m.turn(work.Contract).Take())
	case *entry.Ended:
		end := m.move.End(work)
		return m.entry(end.Kind, end.State, end.Payload())
	case *entry.Admitted:
		return m.entry(entry.StepAdmitted, "", work)
	case *runner.Told:
		return m.entry(entry.StepNoted, "", &entry.Ended{Result: &work.Value})
	case *flow.Call:
		return m.call(work)
	case *entry.Asked:
		if ended := refusal(l, act.Denial, string(decision.CodeAttention)); ended != nil && m.run.For != nil {
			return m.make(ended)
		}
		if l.Kind == entry.StepNoted && work.Claim != "" {
			return comparison{}
		}
		return m.entry(entry.RequestOpened, string(work.Kind), work)
	case *flow.Spawn:
		return m.spawn(work)
	case *flow.Launch:
		if ended := refusal(l, act.Denial, string(decision.CodeOutsideGrant)); ended != nil {
			return m.make(ended)
		}
		return m.entry(entry.ProcessStarted, "", m.turn(nil).Program(work).Record)
	case *flow.Supervise:
		if l.Kind == entry.ProcessEnded {
			return comparison{}
		}
	case *flow.Withdraw:
		if l.Kind == entry.RequestClosed && l.Request == work.Request.ID {
			return comparison{}
		}
	}
	return comparison{replayed: describe(entry.Subject{}, work), detail: "the workflow makes another move here"}
}

func (m *making) entry(kind entry.Kind, state string, payload any) comparison {
	c := comparison{replayed: describe(entry.Subject{Kind: kind, State: state}, nil)}
	if kind != m.line.Kind || state != m.line.State {
		c.detail = "the workflow makes another move here"
		if ended, ok := payload.(*entry.Ended); ok && ended.Fault != nil {
			c.detail = ended.Fault.Message
		}
	} else if m.any() || value.Text(payload) != string(m.line.Payload) {
		c.detail = contrast(gist(m.line.payload, m.any()), gist(payload, m.any()))
		c.payload = reworded(payload, m.line.payload)
	}
	return c
}

// reworded keeps a fault in its recorded words, which later steps may have read.
func reworded(payload, recorded any) any {
	switch p := payload.(type) {
	case *entry.Started:
		p.Fault = recorded.(*entry.Started).Fault
	case *entry.Ended:
		p.Fault = recorded.(*entry.Ended).Fault
	case *entry.Asked:
		return recorded
	}
	return payload
}

func (m *making) call(call *flow.Call) comparison {
	l := m.line
	c := comparison{replayed: "a call of " + call.Op}
	recorded, _ := l.payload.(*entry.Decided)
	args, _ := call.Args.V.(map[string]any)
	switch {
	case l.Kind == entry.CallDropped && (l.Op == "" || l.Op == call.Op):
		// Its arguments were refused, and are not recorded.
	case l.Kind == entry.StepNoted && m.run.Steps[l.Step].Chooses():
		// It joined an earlier call.
	case recorded == nil || recorded.Call == nil || l.Op != call.Op:
		c.detail = "the workflow makes another move here"
	default:
		made := &entry.Call{Args: args, Origins: call.Args.Label, Key: recorded.Call.Key}
		sameArgs := value.Equal(args, recorded.Call.Args)
		if !sameArgs {
			made.Args = m.prepared(recorded, made)
		}
		if !sameArgs || !sameLabel(made.Origins, recorded.Call.Origins) {
			c.detail = contrast(gist(recorded.Call, m.any()), gist(made, m.any()))
		}
		now := *recorded
		now.Call = made
		c.payload = &now
	}
	return c
}

// prepared gives a call's arguments as the gate would check them, with their paths absolute.
func (m *making) prepared(recorded *entry.Decided, call *entry.Call) map[string]any {
	q, err := m.buildQuestion(m.line, recorded, call)
	if err != nil {
		return call.Args
	}
	// They met their schema when they were recorded, and are only compared with that record.
	q.Call.Op = new(*q.Call.Op)
	q.Call.Op.Input = nil
	args, err := decision.Prepare(&q.Question, m.run.Dir)
	if err != nil {
		return call.Args
	}
	return args
}

func (m *making) spawn(spawn *flow.Spawn) comparison {
	var issued *entry.Issued
	var err error
	if spawn.Plan != nil {
		issued, err = task.Plan(spawn.Step, m.run.Workflow.Acts, spawn.Proposed.V, spawn.Input)
	} else {
		issued, err = task.Child(m.run.Chain()[0].Issued, spawn.Task, spawn.Input, m.setting())
	}
	if err != nil {
		return m.make(&entry.Ended{Fault: act.Refuse(act.InappropriateInput, "%v", err)})
	}
	if ended := refusal(m.line, act.Failure, ""); ended != nil && m.tree.CanSpawn(m.run) != nil {
		return m.make(ended)
	}
	if recorded, ok := m.line.payload.(*entry.Issued); ok {
		issued.Workflow.AsRecorded(recorded.Workflow)
	}
	issued.Child = spawn.Child
	tree.Inherit(issued, m.run)
	return m.entry(entry.RunIssued, "", issued)
}
