package coordinator

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"behest/internal/gate"
	"behest/internal/kernel/act"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/flow"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/ledger"
	"behest/internal/problem"
)

// stride bounds the entries of one transaction, so that one run cannot keep the writer.
const stride = 200

// wake has a run driven, by one goroutine at a time.
func (c *Coordinator) wake(run string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, driven := c.woken[run]
	if c.woken[run] = true; !driven && c.ctx.Err() == nil {
		c.working.Go(func() { c.drive(run) })
	}
}

// again reports whether the run was woken since it last asked, and lets it go if not.
func (c *Coordinator) again(run string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.woken[run] || c.ctx.Err() != nil || c.gate.Paused.Load() {
		delete(c.woken, run)
		return false
	}
	c.woken[run] = false
	return true
}

// drive moves a run on until it has to wait for a call, a person or nothing more.
func (c *Coordinator) drive(id string) {
	s := &stretch{gate: c.gate, offers: map[string]*gate.Offer{}}
	for c.again(id) {
		s.world, s.more = c.gate.World(), false
		for _, name := range s.wanted {
			s.offers[name] = c.gate.Offer(c.ctx, s.world, name)
		}
		err := c.ledger.UpdateRun(c.ctx, id, s.advance)
		switch {
		case err == nil || c.ctx.Err() != nil || errors.Is(err, gate.ErrPaused):
		case problem.Of(err) == problem.Unavailable:
			slog.Error("a run could not be advanced", "run", id, "error", err)
			s.more = true
			select {
			case <-time.After(time.Second):
			case <-c.ctx.Done():
			}
		default:
			c.fail(id, err)
		}
		if s.more {
			c.wake(id)
		}
	}
}

// fail ends a run that cannot go on, where trying again would fail again.
func (c *Coordinator) fail(id string, cause error) {
	err := c.ledger.UpdateRun(c.ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		if run.End == nil {
			gate.End(tx, run, tree.Failed, "", &entry.Ended{Fault: act.Fail(cause)})
		}
		return nil
	})
	if err != nil {
		slog.Error("a run could not be ended", "run", id, "error", err)
	}
}

// stretch is one transaction's worth of driving.
type stretch struct {
	gate  *gate.Gate
	world *gate.World
	// offers holds what the wanted connectors offer. A transaction cannot reach one, so it names those that it lacks.
	offers map[string]*gate.Offer
	wanted []string
	// more means that there are moves left.
	more bool
}

func (s *stretch) advance(tx *ledger.Tx, run *tree.Run) error {
	for start := tx.Tree.Seq; !s.more; {
		moves := flow.Next(tx.Tree, run)
		if len(moves) == 0 {
			break
		}
		for _, move := range moves {
			if err := s.make(tx, run, move); err != nil {
				return err
			}
		}
		s.more = s.more || tx.Tree.Seq-start >= stride
	}
	if !s.more && run.State() == tree.Running && len(tx.Tree.Unsettled) == 0 {
		tx.Append(entry.Subject{Kind: entry.RunWaiting, Run: run.ID}, nil)
	}
	return nil
}

func (s *stretch) make(tx *ledger.Tx, run *tree.Run, move flow.Move) (err error) {
	switch payload := move.Payload.(type) {
	case *flow.Call:
		connector, _ := operation.Split(payload.Op)
		if offer := s.offers[connector]; offer != nil {
			_, _, err = s.gate.Submit(tx, s.world, run, gate.Proposal{Op: payload.Op, Offer: offer, Args: payload.Args, Step: move.Step})
		} else if s.more = true; !slices.Contains(s.wanted, connector) {
			s.wanted = append(s.wanted, connector)
		}
	case *entry.Asked:
		_, err = s.gate.Open(tx, s.world, move.Subject, payload)
	default:
		if move.Kind == entry.RunEnded {
			gate.End(tx, run, move.State, "", payload.(*entry.Ended))
		} else {
			tx.Append(move.Subject, payload)
		}
	}
	return errors.Join(err, tx.Err())
}
