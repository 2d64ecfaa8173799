package notify_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/storetest"
	"behest/internal/watch/notify"
)

func TestSeveralNodesSendEachMessageOnceAndOneAtATime(t *testing.T) {
	const nodes, runs = 4, 250
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	var inside, received atomic.Int32
	var ids sync.Map
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, again := ids.LoadOrStore(r.Header.Get("Webhook-Id"), true); inside.Add(1) > 1 || again {
			t.Error("a message came twice, or beside another")
		}
		time.Sleep(2 * time.Millisecond)
		inside.Add(-1)
		received.Add(1)
	}))
	defer web.Close()
	s, err := store.Open(t.Context(), storetest.Database(t), time.Second)
	must(err)
	defer s.Close()
	l, err := ledger.Open(t.Context(), s, keys.NewMaster().Ledger(), time.Now)
	must(err)
	config, err := load.Config(load.File{Text: []byte("notify: [{webhook: " + web.URL + "}]")}, "")
	must(err)
	must(s.Write(t.Context(), func(tx *store.Tx) error { return notify.Configure(tx, l.Now(), nil, config.Notify) }))
	for range runs {
		run, _, err := l.Issue(t.Context(), "ana", "", &entry.Issued{Grant: &grant.Grant{}})
		must(err)
		must(l.Update(t.Context(), entry.TreeOf(run), func(tx *ledger.Tx) error {
			tx.Append(entry.Subject{Kind: entry.RunEnded, Run: run, State: tree.Done}, &entry.Ended{})
			return nil
		}))
	}
	_, err = l.Seal(t.Context())
	must(err)

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	for range nodes {
		n := &notify.Notifier{Store: s, Ledger: l, Config: func() *load.Operator { return config }, Paused: func() bool { return false },
			Resolve: func(_ context.Context, setting string) (string, error) { return setting, nil }, Scrub: func(text string) string { return text }}
		running.Go(func() { n.Run(ctx) })
	}
	for owed := 1; ctx.Err() == nil && (owed > 0 || received.Load() < runs); time.Sleep(20 * time.Millisecond) {
		_, _ = store.One(s, `SELECT count(*) FROM outbox`, nil, &owed)
	}
	if ctx.Err() != nil || received.Load() != runs {
		t.Errorf("%d of %d messages came, or the outbox never emptied", received.Load(), runs)
	}
	stop()
	running.Wait()
}
