package limit

import (
	"sync"
	"testing"
	"time"

	"behest/internal/store"
	"behest/internal/store/storetest"
)

func TestAReleaseWakesAWaiterOnAnotherNode(t *testing.T) {
	storetest.OnlyPostgres(t)
	for name, c := range map[string]struct {
		period  time.Duration
		listens bool
	}{
		"by its notification alone":             {time.Hour, true},
		"by polling, if the node cannot listen": {store.RecheckEvery, false},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			node := func(url string) *Limiter {
				s, err := store.Open(t.Context(), url, 5*time.Second)
				must(err)
				t.Cleanup(func() { must(s.Close()) })
				return New(Parts{Store: s, Now: time.Now})
			}
			url := storetest.Postgres(t)
			relay := storetest.NewRelay(t, url)
			if !c.listens {
				relay.Refuse("LISTEN")
			}
			holder, waiter := node(url), node(relay.URL)
			await := func(freed <-chan struct{}) {
				t.Helper()
				select {
				case <-freed:
				case <-time.After(time.Minute):
					t.Fatal("the waiter was not woken")
				}
			}
			db := storetest.Editor(t, url)
			_, err := db.Exec(`INSERT INTO holds VALUES ('record', 'eff', $1, $2)`, holdLock, lingering)
			must(err)

			// The first look finds this hold free. After that, a node that listens makes no other unless it is notified.
			waiter.wanted.Store("other", &wantedHold{hold{holdLock, "other", 1}, time.Now()})
			freed := waiter.Freed()
			var freeing sync.WaitGroup
			freeing.Go(func() { waiter.KeepFreeing(t.Context(), c.period) })
			t.Cleanup(freeing.Wait)
			await(freed)

			freed = waiter.Freed()
			waiter.wanted.Store("record", &wantedHold{hold{holdLock, "record", 1}, time.Now()})
			_, err = db.Exec(`DELETE FROM holds`)
			must(err)
			holder.released()
			await(freed)
		})
	}
}
