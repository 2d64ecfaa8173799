package ledger_test

import (
	"sync"
	"testing"
	"time"

	"behest/internal/record/entry"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

// watchElsewhere has a second node watch a run, and gives a function that waits for its next signal.
func watchElsewhere(t *testing.T, first *home, url, run string, period time.Duration) (signalled func()) {
	second := &home{tb: t, path: url, master: first.master}
	second.open()
	grown, stop := second.Watch(entry.TreeOf(run))
	var watching sync.WaitGroup
	watching.Go(func() { second.KeepWatching(t.Context(), period) })
	t.Cleanup(func() {
		watching.Wait()
		stop()
		second.must(second.store.Close())
	})
	signalled = func() {
		t.Helper()
		select {
		case <-grown:
		case <-time.After(time.Minute):
			t.Fatal("the watcher was not woken")
		}
	}
	signalled() // The first look at a tree finds that it has grown.
	return signalled
}

func TestAnAppendWakesAWatcherOnAnotherNodeWithNoPolling(t *testing.T) {
	storetest.OnlyPostgres(t)
	h := newHome(t)
	run := h.issue("be watched")
	signalled := watchElsewhere(t, h, h.path, run, time.Hour)
	for i := range 3 {
		h.call(run, i)
		signalled()
	}
}

func TestAWatcherIsWokenByPollingWhileItsNodeCannotListen(t *testing.T) {
	storetest.OnlyPostgres(t)
	h := newHome(t)
	run := h.issue("be watched")
	relay := storetest.NewRelay(t, h.path)
	signalled := watchElsewhere(t, h, relay.URL+"&application_name=deafened", run, store.RecheckEvery)
	relay.Refuse("LISTEN")
	storetest.EndListeners(t, h.path, "deafened")
	for i := range 3 {
		h.call(run, i)
		signalled()
	}
}
