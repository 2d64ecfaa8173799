package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"behest/internal/panics"
	"behest/internal/store/driver"
)

const (
	// RecheckEvery is how often a subscriber should look for itself, in case a notification was lost.
	// It leaves most of the two seconds within which access must end on every node.
	RecheckEvery = 500 * time.Millisecond
	// broadcastPause parts two broadcasts of one node. What is notified meanwhile shares the next.
	broadcastPause = 20 * time.Millisecond
	// reconnectPause parts two attempts to listen.
	reconnectPause = 250 * time.Millisecond
)

// Topic is a kind of thing whose changes other nodes wait for.
type Topic string

// The topics. A notification names the tree that has grown, or the lease that was released. One about holds names nothing.
const (
	Trees  Topic = "trees"
	Holds  Topic = "holds"
	Leases Topic = "leases"
)

// Notify tells the subscribers on other nodes of a change that has been committed. It does not wait, and the
// notification may be lost: it only spares them the wait for their next recheck. On SQLite there is nobody to tell.
func (s *Store) Notify(topic Topic, name string) {
	if s.Shared() {
		s.notifier.post(topic, name)
	}
}

// Subscribe gathers what other nodes notify on a topic, and asks for a recheck once in each period. The caller must close it.
func (s *Store) Subscribe(topic Topic, period time.Duration) *Subscription {
	sub := &Subscription{
		notifier: s.notifier,
		topic:    topic,
		ticker:   time.NewTicker(period),
		ready:    make(chan struct{}, 1),
		names:    map[string]bool{},
	}
	s.notifier.add(sub)
	return sub
}

// Changes is why a subscriber was woken.
type Changes struct {
	// Names lists what other nodes have changed.
	Names []string
	// Recheck means that anything else may have changed too: the period has passed, or notifications have been missed.
	Recheck bool
}

// Subscription holds the notifications that one subscriber has not yet taken.
type Subscription struct {
	notifier *notifier
	topic    Topic
	ticker   *time.Ticker
	ready    chan struct{}

	// The notifier's mutex guards these.
	names  map[string]bool
	missed bool
}

// Next waits for changes. Its only error is that of ctx.
func (s *Subscription) Next(ctx context.Context) (Changes, error) {
	var changes Changes
	select {
	case <-s.ready:
	case <-s.ticker.C:
		changes.Recheck = true
	case <-ctx.Done():
		return changes, ctx.Err()
	}
	s.notifier.mu.Lock()
	defer s.notifier.mu.Unlock()
	changes.Names = slices.Collect(maps.Keys(s.names))
	changes.Recheck = changes.Recheck || s.missed
	clear(s.names)
	s.missed = false
	return changes, nil
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.ticker.Stop()
	s.notifier.mu.Lock()
	defer s.notifier.mu.Unlock()
	delete(s.notifier.subscriptions, s)
}

// message is the text of a broadcast. A topic with no names stands for more than would fit.
type message struct {
	Node   int64              `json:"node"`
	Topics map[Topic][]string `json:"topics"`
}

// notifier sends this node's notifications, outside the transactions that they tell of, and hands out the others'.
type notifier struct {
	// db is nil on SQLite, where subscribers get only their rechecks.
	db   driver.Shared
	node int64

	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup
	// posted signals that there is something unsent.
	posted chan struct{}

	mu            sync.Mutex
	unsent        map[Topic]map[string]bool
	subscriptions map[*Subscription]bool
	listening     bool
}

func startNotifier(db driver.Shared, node int64) *notifier {
	life, end := context.WithCancel(context.Background())
	n := &notifier{
		db:            db,
		node:          node,
		life:          life,
		end:           end,
		posted:        make(chan struct{}, 1),
		unsent:        map[Topic]map[string]bool{},
		subscriptions: map[*Subscription]bool{},
	}
	if db != nil {
		n.working.Go(panics.Restart(n.life, func(context.Context) { n.keepBroadcasting() }))
	}
	return n
}

func (n *notifier) close() {
	n.mu.Lock()
	n.end()
	n.mu.Unlock()
	n.working.Wait()
}

func signal(ready chan struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}

// pause reports whether the store is still open after a time.
func (n *notifier) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-n.life.Done():
		return false
	}
}

func (n *notifier) post(topic Topic, name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unsent[topic] == nil {
		n.unsent[topic] = map[string]bool{}
	}
	n.unsent[topic][name] = true
	signal(n.posted)
}

func (n *notifier) keepBroadcasting() {
	for {
		select {
		case <-n.posted:
		case <-n.life.Done():
			return
		}
		// If this fails, the subscribers' rechecks find the changes.
		_ = n.db.Broadcast(n.life, n.takeUnsent().encode())
		if !n.pause(broadcastPause) {
			return
		}
	}
}

func (n *notifier) takeUnsent() message {
	n.mu.Lock()
	defer n.mu.Unlock()
	m := message{Node: n.node, Topics: map[Topic][]string{}}
	for topic, names := range n.unsent {
		m.Topics[topic] = slices.Collect(maps.Keys(names))
	}
	clear(n.unsent)
	// What was posted since the signal was taken is in this message.
	select {
	case <-n.posted:
	default:
	}
	return m
}

// encode leaves out the names if they would not fit.
func (m message) encode() string {
	text, _ := json.Marshal(m) // Numbers and strings never fail.
	if len(text) <= driver.MaxBroadcast {
		return string(text)
	}
	bare := message{Node: m.Node, Topics: map[Topic][]string{}}
	for topic := range m.Topics {
		bare.Topics[topic] = nil
	}
	return bare.encode()
}

// add begins to listen with the first subscription, so that a store which has none takes no connection for it.
func (n *notifier) add(sub *Subscription) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.subscriptions[sub] = true
	if n.db != nil && !n.listening && n.life.Err() == nil {
		n.listening = true
		n.working.Go(panics.Restart(n.life, func(context.Context) { n.keepListening() }))
	}
}

func (n *notifier) keepListening() {
	for {
		// The heartbeat reports a database that is away, and the subscribers' rechecks go on meanwhile.
		_ = n.db.Listen(n.life, n.catchUp, n.deliver)
		if !n.pause(reconnectPause) {
			return
		}
	}
}

// catchUp has every subscriber look for what was notified while this node did not listen.
func (n *notifier) catchUp() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for sub := range n.subscriptions {
		sub.missed = true
		signal(sub.ready)
	}
}

// deliver ignores a text that is no message, which anyone who may connect to the database can send.
func (n *notifier) deliver(text string) {
	var m message
	if err := json.Unmarshal([]byte(text), &m); err != nil || m.Node == n.node {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for sub := range n.subscriptions {
		names, concerned := m.Topics[sub.topic]
		if !concerned {
			continue
		}
		for _, name := range names {
			sub.names[name] = true
		}
		sub.missed = sub.missed || len(names) == 0
		signal(sub.ready)
	}
}
