package storetest

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay stands between a node and its PostgreSQL, and goes wrong when told to.
type Relay struct {
	// URL is the database's, through the relay.
	URL string

	flowing sync.RWMutex
	fault   atomic.Pointer[fault]
	refused atomic.Pointer[string]
	sends   atomic.Int64
}

// fault is what to do, once, when some text is sent.
type fault struct {
	text    []byte
	arrives bool
	// then, if set, is called in place of breaking anything.
	then func()
}

// NewRelay lasts until the test ends.
func NewRelay(tb testing.TB, database string) *Relay {
	u, err := url.Parse(database)
	if err != nil {
		tb.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	server := u.Host
	u.Host = listener.Addr().String()
	r := &Relay{URL: u.String()}
	go r.serve(listener, server)
	return r
}

func (r *Relay) serve(listener net.Listener, server string) {
	for {
		from, err := listener.Accept()
		if err != nil {
			return
		}
		to, err := net.Dial("tcp", server)
		if err != nil {
			_ = from.Close()
			continue
		}
		r.join(from, to)
	}
}

// Freeze keeps every connection open and passes nothing on, as with a node that is suspended, until thaw is called.
func (r *Relay) Freeze() (thaw func()) {
	r.flowing.Lock()
	return sync.OnceFunc(r.flowing.Unlock)
}

// Break ends the connection that next sends some text: before that arrives, or in place of the answer to it.
func (r *Relay) Break(text string, arrives bool) {
	r.fault.Store(&fault{text: []byte(text), arrives: arrives})
}

// Refuse ends every connection that sends some text from now on, before that arrives.
func (r *Relay) Refuse(text string) { r.refused.Store(&text) }

// After calls then as some text is next sent, which still arrives.
func (r *Relay) After(text string, then func()) {
	r.fault.Store(&fault{text: []byte(text), then: then})
}

// Sends counts the times that the node has sent something, which for short messages is its round trips.
func (r *Relay) Sends() int64 { return r.sends.Load() }

// Broke reports whether the last Break has happened.
func (r *Relay) Broke() bool { return r.fault.Load() == nil }

func (r *Relay) join(node, server net.Conn) {
	var deaf atomic.Bool
	go r.carry(server, node, func([]byte) bool { return !deaf.Load() })
	go r.carry(node, server, func(sent []byte) bool {
		r.sends.Add(1)
		if text := r.refused.Load(); text != nil && bytes.Contains(sent, []byte(*text)) {
			return false
		}
		f := r.takeFault(sent)
		if f == nil {
			return true
		}
		if f.then != nil {
			f.then()
			return true
		}
		deaf.Store(true)
		return f.arrives
	})
}

// takeFault gives the fault that some bytes set off, if any, to only one caller.
func (r *Relay) takeFault(sent []byte) *fault {
	f := r.fault.Load()
	if f == nil || !bytes.Contains(sent, f.text) || !r.fault.CompareAndSwap(f, nil) {
		return nil
	}
	return f
}

func (r *Relay) carry(from, to net.Conn, passes func([]byte) bool) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		r.flowing.RLock()
		r.flowing.RUnlock() //nolint:staticcheck // It only waits out a freeze.
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
