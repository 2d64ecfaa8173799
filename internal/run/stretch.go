package run

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
	"behest/internal/run/runner"
)

// stride bounds the entries of one transaction, so that one tree cannot keep the writer.
const stride = 200

// stretch is one transaction's worth of driving.
type stretch struct {
	coordinator *Coordinator
	gate        *gate.Gate
	world       *gate.World
	// offers holds what connectors offer. A transaction cannot reach one, so it leaves nil for each that it lacks.
	offers map[string]*gate.Offer
	// lacked says that the present move wanted such a connector, and must be made again.
	lacked bool
	// more means that there are moves left, and busy that one has to wait for its turn.
	more bool
	busy *gate.Busy
	// launched holds the programs that this transaction starts, and tended the runs that have one running.
	launched map[string]bool
	tended   map[*tree.Run]bool
	// queued holds why each run that will not have its turn soon waits.
	queued map[*tree.Run]entry.Subject
}

func (s *stretch) advance(tx *ledger.Tx) error {
	wakes := map[*tree.Run]time.Time{}
	s.launched = map[string]bool{}
	for start, last := tx.Tree.Seq, int64(-1); last != tx.Tree.Seq && !s.more; {
		last, s.busy, s.tended = tx.Tree.Seq, nil, map[*tree.Run]bool{}
		if s.queued = nil; len(tx.Tree.Deferred) > 0 {
			if err := s.resumeCalls(tx); err != nil {
				return err
			}
		}
		for _, run := range tree.InOrder(tx.Tree.Live) {
			var moves []flow.Move
			if s.gate.Abandon(tx, run); run.Workflow != nil {
				moves, wakes[run] = flow.Next(tx.Tree, run, tx.Now)
			} else if run.Resumable() {
				moves = []flow.Move{{Work: &flow.Resume{}}}
			}
			for _, move := range moves {
				s.lacked = false
				err := errors.Join(s.make(tx, run, move, move.Work), tx.Err())
				if busy, waits := errors.AsType[*gate.Busy](err); waits {
					s.wait(run, move, busy)
				} else if err != nil {
					return err
				}
			}
		}
		s.more = s.more || tx.Tree.Seq-start >= stride
	}
	if !s.more {
		s.rest(tx, wakes)
	}
	return account(tx, s.gate)
}

// rest records when each workflow is to be woken, and which of them now only wait.
func (s *stretch) rest(tx *ledger.Tx, wakes map[*tree.Run]time.Time) {
	working := map[*tree.Run]bool{}
	for _, effect := range tx.Tree.Unsettled {
		if tx.Tree.Deferred[effect.ID] == nil {
			s.tended[tx.Tree.Runs[effect.Run]] = true
		}
	}
	for tended := range s.tended {
		for _, run := range tended.Chain() {
			working[run] = true
		}
	}
	for _, run := range slices.Backward(tree.InOrder(tx.Tree.Live)) {
		// To be woken early does no harm, so a time that still lies ahead is moved only forward.
		if wake := wakes[run]; !wake.Equal(run.WakeAt) && (!tx.Now.Before(run.WakeAt) || !wake.IsZero() && wake.Before(run.WakeAt)) {
			tx.Append(entry.Subject{Kind: entry.RunTimed, Run: run.ID}, &entry.Timed{At: wake})
		}
		parking, was := s.queued[run], cmp.Or(run.Queued(), &entry.Subject{})
		if run.Workflow != nil && !working[run] && (run.State() != tree.Waiting || parking.Effect != was.Effect || !slices.Equal(parking.Codes, was.Codes)) {
			parking.Kind, parking.Run = entry.RunWaiting, run.ID
			tx.Append(parking, nil)
		}
	}
}

// reach fetches the offers that moves have wanted. An outage is no step's failure, so it stops the whole stretch.
func (s *stretch) reach() error {
	for name := range s.offers {
		s.offers[name] = s.gate.Offer(s.coordinator.ctx, s.world, name)
		if outage, is := errors.AsType[load.Outage](s.offers[name].Err); is {
			return outage
		}
	}
	return nil
}

func (s *stretch) offer(name string) *gate.Offer {
	if s.world.Config.Connectors[name] == nil {
		return &gate.Offer{Err: problem.NotFound.Errorf("there is no connector %q", name)}
	}
	if s.offers[name] == nil {
		s.offers[name], s.lacked, s.more = nil, true, true
	}
	return cmp.Or(s.offers[name], &gate.Offer{Err: errors.New("it has not been reached yet")})
}

func (s *stretch) setting(tx *ledger.Tx) load.Setting {
	return load.Setting{Config: s.world.Config, Now: tx.Now, Catalog: func(name string) ([]*operation.Spec, map[string]string, error) {
		offer := s.offer(name)
		return offer.Ops, offer.SetAside, offer.Err
	}}
}

// make carries out a move, or the work that it has come to.
func (s *stretch) make(tx *ledger.Tx, run *tree.Run, move flow.Move, work any) (err error) {
	record := func(kind entry.Kind, payload any) {
		tx.Append(entry.Subject{Kind: kind, Run: run.ID, Step: move.Step}, payload)
	}
	switch work := work.(type) {
	case *flow.Append:
		if move.Kind == entry.RunEnded {
			s.gate.End(tx, run, move.State, "", work.Payload.(*entry.Ended))
			return nil
		}
		tx.Append(move.Subject, work.Payload)
	case *flow.Call:
		return s.call(tx, run, move, work)
	case *flow.Turn:
		turn := &runner.Turn{Tree: tx.Tree, Run: run, State: run.Steps[move.Step], Contract: work.Contract, Setting: s.setting(tx)}
		if next := turn.Take(); !s.lacked {
			return s.make(tx, run, move, next)
		}
	case *flow.Launch:
		return s.launch(tx, run, move, work)
	case *flow.Tend:
		s.tend(tx, run, move, work)
	case *flow.Resume:
		return s.resume(tx, run)
	case *flow.Spawn:
		return s.spawn(tx, run, move, work)
	case *flow.Ask:
		return s.ask(tx, run, move, work.Asked)
	case *entry.Asked:
		return s.ask(tx, run, move, work)
	case *flow.Withdraw:
		s.gate.Drop(tx, work.Request)
	case *entry.Admitted:
		record(entry.StepAdmitted, work)
	case *runner.Told:
		record(entry.StepNoted, &entry.Ended{Result: &work.Value})
	case *entry.Ended:
		end := move.End(work)
		tx.Append(end.Subject, end.Payload())
	}
	return nil
}

func (s *stretch) call(tx *ledger.Tx, run *tree.Run, move flow.Move, call *flow.Call) error {
	connector, _ := operation.Split(call.Op)
	offer := s.offer(connector)
	if s.lacked {
		return nil
	}
	earlier, repeat, err := s.gate.Submit(tx, s.world, run, gate.Submission{Op: call.Op, Offer: offer, Args: call.Args, Step: move.Step})
	if repeat {
		told := map[string]any{"note": "this is the result of your earlier, identical call; it was not made again"}
		if earlier.State == tree.Failed {
			told["error"] = flow.Fault(earlier).Message
		} else {
			told["result"] = earlier.Result.V
		}
		return s.make(tx, run, move, &runner.Told{Value: origin.Value{V: told, Label: &origin.Label{Own: earlier.Result.Label.All()}}})
	}
	return err
}

// ask opens a request. An author's question is always put; one that a model or an agent brings about needs some of the run's attention.
func (s *stretch) ask(tx *ledger.Tx, run *tree.Run, move flow.Move, asked *entry.Asked) error {
	if asked.Claim == "" && run.For == nil {
		_, err := s.gate.Open(tx, s.world, move.Subject, asked)
		return err
	}
	_, reasons, err := s.gate.OpenAgentRequest(tx, s.world, move.Subject, asked)
	switch {
	case reasons == nil || err != nil:
		return err
	case asked.Claim == "":
		return s.make(tx, run, move, &entry.Ended{Fault: &act.Fault{Kind: act.Denial, Code: string(reasons[0].Code), Message: decision.Explain(reasons)}})
	}
	return s.make(tx, run, move, &runner.Told{Value: origin.Value{V: map[string]any{"error": decision.Explain(reasons)}}})
}

// spawn starts a step's child run. A task or a plan that cannot be loaded refuses its input.
func (s *stretch) spawn(tx *ledger.Tx, run *tree.Run, move flow.Move, spawn *flow.Spawn) (err error) {
	var issued *entry.Issued
	if spawn.Plan != nil {
		issued, err = load.Plan(spawn.Step, run.Workflow.Acts, spawn.Proposed.V, spawn.Input)
	} else {
		issued, err = load.Child(run.Chain()[0].Issued, spawn.Task, spawn.Input, s.setting(tx))
	}
	if s.lacked {
		return nil
	} else if err != nil {
		return s.make(tx, run, move, &entry.Ended{Fault: act.Refuse(act.InappropriateInput, "%v", err)})
	}
	issued.Child = spawn.Child
	if _, err = s.gate.Spawn(tx, run, move.Subject, issued); problem.Of(err) == problem.Conflict {
		return s.make(tx, run, move, &entry.Ended{Fault: act.Fail(err)})
	}
	return err
}
