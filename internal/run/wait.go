package run

import (
	"errors"

	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

// resumeCalls decides afresh the tree's calls whose upstreams are back.
func (s *stretch) resumeCalls(tx *ledger.Tx) error {
	offer := func(connector string) *gate.Offer {
		s.lacked = false
		if offer := s.offer(connector); !s.lacked {
			return offer
		}
		return nil
	}
	start := tx.Tree.Seq
	for _, effect := range tree.InOrder(tx.Tree.Deferred) {
		err := errors.Join(s.gate.Resume(tx, s.world, effect, offer), tx.Err())
		if busy, waits := errors.AsType[*gate.Busy](err); waits {
			s.soonest(busy)
		} else if err != nil || tx.Tree.Seq-start >= stride {
			return err
		}
	}
	return nil
}

func (s *stretch) soonest(busy *gate.Busy) {
	if s.busy == nil || busy.For < s.busy.For {
		s.busy = busy
	}
}

// wait notes a move that has to wait its turn. Its run still counts as running, unless the wait is long.
func (s *stretch) wait(run *tree.Run, move flow.Move, busy *gate.Busy) {
	s.soonest(busy)
	if _, known := s.queued[run]; busy.Lasting.Codes == nil {
		s.tended[run] = true
	} else if !known {
		if s.queued == nil {
			s.queued = map[*tree.Run]entry.Subject{}
		}
		busy.Lasting.Step = move.Step
		s.queued[run] = busy.Lasting
	}
}
