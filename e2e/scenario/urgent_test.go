package scenario

import (
	"errors"
	"sync"
	"testing"
	"time"

	"behest/internal/ledger"
	"behest/internal/record/entry"
)

// holdTree keeps a run's tree locked, as a slow call does, until something urgent waits for it.
func (h *house) holdTree(run string) (ended <-chan error) {
	holding, result := make(chan struct{}), make(chan error, 1)
	go func() {
		result <- h.server.Ledger().Update(h.Context(), entry.TreeOf(run), func(tx *ledger.Tx) error {
			close(holding)
			for began := time.Now(); !tx.Urged(); time.Sleep(time.Millisecond) {
				if time.Since(began) > time.Minute {
					return errors.New("nothing urgent came")
				}
			}
			return nil
		})
	}()
	<-holding
	return result
}

func TestEndingAccessOvertakesTheCallsThatARunHasQueued(t *testing.T) {
	for _, verb := range []string{"revoke", "cancel", "suspend"} {
		t.Run(verb, func(t *testing.T) {
			h := newHouse(t, "")
			busy, quiet := h.open("hold: 0s\n"+payTask), h.open(payTask)
			slow := h.holdTree(busy.run)
			var queued sync.WaitGroup
			for amount := range 8 {
				queued.Go(func() { busy.pay("GB1", amount+10) })
			}
			h.want(quiet.pay("GB1", 1), "state", "done")
			h.must("POST /runs/"+busy.run+"/"+verb, nil)
			if err := <-slow; err != nil {
				t.Fatal(err)
			}
			queued.Wait()
			h.wantJournal(`transfer {"amount":1,"iban":"GB1"}`)
		})
	}
}
