package driver

import (
	"context"
	"slices"
	"sync"
)

// Lock is a mutex that is handed on in the order of arrival, but to urgent waiters first. The zero Lock is free.
type Lock struct {
	mu      sync.Mutex
	held    bool
	waiting []*waiter
}

type waiter struct {
	urgent bool
	// granted is closed once the lock is the waiter's.
	granted chan struct{}
}

// Take waits for the lock. If ctx ends first, it gives up its place.
func (l *Lock) Take(ctx context.Context, urgent bool) error {
	w := l.takeOrQueue(urgent)
	if w == nil {
		return nil
	}
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
		l.leave(w)
		return ctx.Err()
	}
}

// Wait is Take for one who cannot give up.
func (l *Lock) Wait(urgent bool) {
	if w := l.takeOrQueue(urgent); w != nil {
		<-w.granted
	}
}

// takeOrQueue gives nil if the lock was free.
func (l *Lock) takeOrQueue(urgent bool) *waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held {
		l.held = true
		return nil
	}
	place := len(l.waiting)
	for urgent && place > 0 && !l.waiting[place-1].urgent {
		place--
	}
	w := &waiter{urgent: urgent, granted: make(chan struct{})}
	l.waiting = slices.Insert(l.waiting, place, w)
	return w
}

// leave takes a waiter out of the queue or, if the lock has just become its own, hands that on.
func (l *Lock) leave(w *waiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	place := slices.Index(l.waiting, w)
	if place < 0 {
		l.handOn()
		return
	}
	l.waiting = slices.Delete(l.waiting, place, place+1)
}

// Release hands the lock on. Any goroutine may do so for its holder.
func (l *Lock) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handOn()
}

func (l *Lock) handOn() {
	if len(l.waiting) == 0 {
		l.held = false
		return
	}
	close(l.waiting[0].granted)
	l.waiting = l.waiting[1:]
}

// Waiting counts those who wait for the lock.
func (l *Lock) Waiting() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting)
}

// Urged reports whether one of them is urgent.
func (l *Lock) Urged() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting) > 0 && l.waiting[0].urgent
}
