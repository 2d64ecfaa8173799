package store

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"behest/internal/store/driver"
	"behest/internal/store/storetest"
)

// never is a period that no test waits out.
const never = time.Hour

func next(t *testing.T, sub *Subscription) Changes {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	changes, err := sub.Next(ctx)
	must(t, err)
	return changes
}

// listening subscribes a store for the first time, and waits for the catch-up that shows that it listens.
func listening(t *testing.T, s *Store, topic Topic) *Subscription {
	t.Helper()
	sub := s.Subscribe(topic, never)
	t.Cleanup(sub.Close)
	if changes := next(t, sub); !changes.Recheck {
		t.Fatalf("it began with %+v", changes)
	}
	return sub
}

func TestANotificationWakesOnlyOtherNodesOnItsTopicInItsSchema(t *testing.T) {
	all, _ := nodes(t, 2)
	stranger := openAt(t, storetest.Postgres(t))
	sub := listening(t, all[0], Trees)
	// Broadcasts arrive in the order of their commits, so these have come before the one that is wanted.
	for sender, m := range map[*Store]message{
		stranger: {stranger.node, map[Topic][]string{Trees: {"another home's"}}},
		all[0]:   {all[0].node, map[Topic][]string{Trees: {"its own"}}},
		all[1]:   {all[1].node, map[Topic][]string{Leases: {"another topic's"}}},
	} {
		must(t, sender.shared.Broadcast(t.Context(), m.encode()))
	}
	must(t, all[1].shared.Broadcast(t.Context(), "no message"))
	all[1].Notify(Trees, "wanted")
	if changes := next(t, sub); changes.Recheck || !slices.Equal(changes.Names, []string{"wanted"}) {
		t.Errorf("it was woken by %+v", changes)
	}
}

func TestANodeCatchesUpWhenItListensAgain(t *testing.T) {
	all, url := nodes(t, 1)
	sub := listening(t, openAt(t, url+"&application_name=catching-up"), Trees)
	if ended := storetest.EndListeners(t, url, "catching-up"); ended != 1 {
		t.Fatalf("%d connections were listening", ended)
	}
	if changes := next(t, sub); !changes.Recheck {
		t.Fatalf("it was woken by %+v", changes)
	}
	all[0].Notify(Trees, "after")
	if changes := next(t, sub); !slices.Equal(changes.Names, []string{"after"}) {
		t.Errorf("it was woken by %+v", changes)
	}
}

func TestASubscriberRechecksThoughNothingIsNotified(t *testing.T) {
	s, _ := open(t)
	sub := s.Subscribe(Trees, time.Millisecond)
	defer sub.Close()
	for range 3 {
		if changes := next(t, sub); !changes.Recheck {
			t.Fatalf("it was woken by %+v", changes)
		}
	}
}

func TestMoreNamesThanFitAskForARecheck(t *testing.T) {
	all, _ := nodes(t, 2)
	sub := listening(t, all[0], Trees)
	var names []string
	for i := range driver.MaxBroadcast {
		names = append(names, strconv.Itoa(i))
	}
	must(t, all[1].shared.Broadcast(t.Context(), message{all[1].node, map[Topic][]string{Trees: names}}.encode()))
	if changes := next(t, sub); !changes.Recheck {
		t.Errorf("it was woken by %+v", changes)
	}
}

func FuzzDeliver(f *testing.F) {
	f.Add(`{"node":2,"topics":{"trees":["a"]}}`)
	f.Add(`{"node":2,"topics":{"trees":null}}`)
	f.Add(`{"node":2,"topics":{"trees":["a"]`)
	f.Fuzz(func(t *testing.T, text string) {
		s := &Store{notifier: startNotifier(nil, 1)}
		sub := s.Subscribe(Trees, never)
		defer sub.Close()
		s.notifier.deliver(text)
		woken, told := len(sub.ready) > 0, sub.missed || len(sub.names) > 0
		if woken != told || woken && !json.Valid([]byte(text)) {
			t.Errorf("woken: %t, with something to look at: %t", woken, told)
		}
	})
}
