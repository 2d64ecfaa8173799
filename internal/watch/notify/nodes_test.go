package notify_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/jobs"
	"behest/internal/store/storetest"
	"behest/internal/watch/notify"
)

// home is a real ledger with one webhook, and a clock that tests move. Nothing sweeps it but a notifier that starts.
type home struct {
	*testing.T
	store  *store.Store
	ledger *ledger.Ledger
	cfg    *config.Config
	ahead  atomic.Int64
}

func newHome(t *testing.T, webhook http.HandlerFunc) *home {
	t.Parallel()
	web := httptest.NewServer(webhook)
	t.Cleanup(web.Close)
	h := &home{T: t}
	var err error
	h.store, err = store.Open(t.Context(), storetest.Database(t), 5*time.Second)
	h.must(err)
	t.Cleanup(func() { h.must(h.store.Close()) })
	now := func() time.Time { return time.Now().Add(time.Duration(h.ahead.Load())) }
	h.ledger, err = ledger.Open(t.Context(), h.store, keys.NewMaster().Ledger(), now)
	h.must(err)
	h.cfg, err = config.Load(source.File{Text: []byte("notify: [{webhook: " + web.URL + ", timeout: 5m}]")}, "")
	h.must(err)
	h.must(h.outbox().Write(t.Context(), func(tx *index.Tx) error { return notify.Configure(tx, now(), nil, h.cfg.Notify) }))
	return h
}

func (h *home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *home) until(what string, holds func() bool) {
	h.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			h.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (h *home) outbox() *index.Projection { return h.ledger.Projection(index.Notify) }

func (h *home) notifier() *notify.Notifier {
	return notify.New(notify.Parts{
		Ledger:  h.ledger.View,
		Outbox:  h.outbox(),
		Config:  func() *config.Config { return h.cfg },
		URL:     func() string { return "https://behest.example" },
		Resolve: func(_ context.Context, setting string) (string, error) { return setting, nil },
		Scrub:   func(text string) string { return text },
		Paused:  func() bool { return false },
	})
}

// startNode runs a notifier and its jobs until the test ends.
func (h *home) startNode() {
	n := h.notifier()
	var running sync.WaitGroup
	running.Go(func() { n.Run(h.Context()) })
	running.Go(func() {
		handlers := jobs.Handlers{Look: func(context.Context, string) error { return nil }, Deliver: n.Deliver}
		if err := h.store.RunJobs(h.Context(), handlers); err != nil {
			h.Error(err)
		}
	})
	h.Cleanup(running.Wait)
}

// endRuns issues and ends some runs, seals them, and gives their trees.
func (h *home) endRuns(count int) []string {
	var trees []string
	for range count {
		run, _, err := h.ledger.Issue(h.Context(), "ana", "", &entry.Issued{Grant: &grant.Grant{}})
		h.must(err)
		h.must(h.ledger.Update(h.Context(), entry.TreeOf(run), func(tx *ledger.Tx) error {
			tx.Append(entry.Subject{Kind: entry.RunEnded, Run: run, State: string(tree.RunDone)}, &entry.Ended{})
			return nil
		}))
		trees = append(trees, entry.TreeOf(run))
	}
	_, err := h.ledger.Seal(h.Context())
	h.must(err)
	return trees
}

func (h *home) owesNothing() bool {
	owed, err := store.Strings(h.outbox(), `SELECT tree FROM outbox`)
	h.must(err)
	return len(owed) == 0
}

func TestSeveralNodesSendEachMessageOnceAndOneAtATime(t *testing.T) {
	const nodes, runs = 4, 250
	var inside, received atomic.Int32
	var ids sync.Map
	h := newHome(t, func(_ http.ResponseWriter, r *http.Request) {
		_, again := ids.LoadOrStore(r.Header.Get("Webhook-Id"), true)
		together := inside.Add(1)
		if again || together > 1 {
			t.Error("a message came twice, or beside another")
		}
		time.Sleep(2 * time.Millisecond)
		inside.Add(-1)
		received.Add(1)
	})
	// Half are found by the sweeps with which the nodes start, and half as they are sealed.
	h.endRuns(runs / 2)
	for range nodes {
		h.startNode()
	}
	h.until("the first half has come", func() bool { return received.Load() == runs/2 })
	h.endRuns(runs / 2)
	h.until("all have come", func() bool { return received.Load() == runs && h.owesNothing() })
}

func TestRiverTriesAFailingReceiverAgainLaterEachTime(t *testing.T) {
	tries := make(chan time.Time, 10)
	h := newHome(t, func(w http.ResponseWriter, _ *http.Request) {
		tries <- time.Now()
		if len(tries) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	h.endRuns(1)
	h.startNode()
	h.until("the third try has gone through", func() bool { return len(tries) == 3 && h.owesNothing() })
	first, second, third := <-tries, <-tries, <-tries
	if second.Sub(first) < time.Second || third.Sub(second) < 2*time.Second {
		t.Errorf("it waited %s and then %s", second.Sub(first), third.Sub(second))
	}
}

// oweWithNoJob leaves a run's end in the outbox and behind the feed's position, as does a home whose job was lost or never made.
func (h *home) oweWithNoJob() {
	ended := h.endRuns(1)[0]
	seq, err := h.ledger.Length(ended)
	h.must(err)
	h.must(h.outbox().Write(h.Context(), func(tx *index.Tx) error {
		tx.Exec(`INSERT INTO outbox (receiver, tree, seq, due, tries) VALUES ($1, $2, $3, 1, 3)`, h.cfg.Notify[0].ID, ended, seq)
		tx.Unfollow()
		return tx.Follow()
	}))
}

func TestAMessageThatHasNoJobGoesWhenANodeStarts(t *testing.T) {
	var received atomic.Int32
	h := newHome(t, func(http.ResponseWriter, *http.Request) { received.Add(1) })
	h.oweWithNoJob()
	h.startNode()
	h.until("it has come", func() bool { return received.Load() == 1 && h.owesNothing() })
}

func TestAnotherNodeTakesOverFromOneThatStopsInASend(t *testing.T) {
	var received atomic.Int32
	h := newHome(t, func(_ http.ResponseWriter, r *http.Request) {
		if received.Add(1) == 1 {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}
	})
	h.oweWithNoJob()
	receiver := h.cfg.Notify[0]
	var stuck sync.WaitGroup
	stuck.Go(func() { _ = h.notifier().Deliver(t.Context(), receiver.ID) })
	t.Cleanup(stuck.Wait)
	h.until("the first node sends", func() bool { return received.Load() == 1 })

	limit := receiver.Timeout + 15*time.Second
	pending, err := h.store.PendingJobs(t.Context())
	h.must(err)
	takesOver := func(job jobs.Job) bool {
		return job.Args == jobs.Deliver{Receiver: receiver.ID} && time.Until(job.At) > receiver.Timeout/2 && time.Until(job.At) < limit+time.Second
	}
	if !slices.ContainsFunc(pending, takesOver) {
		t.Errorf("no job takes over within %s: %v", limit, pending)
	}
	h.must(h.notifier().Deliver(t.Context(), receiver.ID))
	if received.Load() != 1 {
		t.Fatal("two nodes sent at once")
	}
	h.ahead.Add(int64(limit))
	h.must(h.notifier().Deliver(t.Context(), receiver.ID))
	if received.Load() != 2 || !h.owesNothing() {
		t.Errorf("%d messages came, or one is still owed", received.Load())
	}
}
